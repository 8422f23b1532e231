//! Calls the lint with what the settings say, and judges the allows in what it read.

use std::path::{Path, PathBuf};

use anyhow::Result;
use inflight_analysis::{Coverage, Input, Stats};
use inflight_report::{
    CheckedSource, Finding, Gap, Rule, Unmodelled,
    allow::{Allow, Allows},
    silence,
    text::counted,
};

use crate::{
    args::Selection,
    project::{Project, Purpose, Unit, features_of_paths},
    session::Session,
};

pub fn input_of_paths(session: &mut Session, selection: &Selection, paths: Vec<PathBuf>) -> Result<Input> {
    let settings = settings(session, paths.iter().map(PathBuf::as_path))?;
    Ok(Input { features: features_of_paths(selection, &paths)?, paths, ..settings })
}

/// One input for each set of features that the project is to be read with, the largest first. `units_of` selects targets.
pub fn inputs_of_project(
    session: &mut Session,
    project: &Project,
    purpose: Purpose,
    units_of: impl Fn(&Project) -> Result<Vec<Unit<'_>>>,
) -> Result<Vec<Input>> {
    let configurations = project.configurations(purpose)?;
    let (largest, units) = (&configurations[0], units_of(&configurations[0])?);
    session.enter(largest, &units)?;
    if let features @ [_, ..] = &largest.features_turned_on()[..] {
        session
            .shell
            .note(format_args!("these features are on, as they gate CUDA or MPI code: {}", features.join(", ")));
    }
    warn_of_hidden_code(session, largest, &units)?;
    configurations.iter().map(|project| input_of_units(session, project, &units_of(project)?, purpose)).collect()
}

pub fn warn_of_hidden_code(session: &Session, project: &Project, units: &[Unit<'_>]) -> Result<()> {
    for library in ["cudarc", "mpi"] {
        if project.offers(units, library) && !project.uses(units, library)? {
            let advice = "`--features` or `--all-features` brings in the code that uses it";
            session.shell.warn(format_args!("the optional dependency `{library}` is off; {advice}"));
        }
    }
    Ok(())
}

pub fn input_of_units(session: &mut Session, project: &Project, units: &[Unit<'_>], purpose: Purpose) -> Result<Input> {
    let crates = project.crates(units)?;
    let settings = settings(session, crates.iter().map(|one| one.package_dir.as_path()))?;
    let skips_unnamed_kernels = project.leaves_out_programs(units, purpose);
    Ok(Input { crates, skips_unnamed_kernels, is_whole_workspace: project.checks_everything(purpose), ..settings })
}

/// What the settings in these folders tell the lint.
fn settings<'a>(session: &mut Session, dirs: impl Iterator<Item = &'a Path>) -> Result<Input> {
    let mut input = Input { cargo_home: crate::cargo::home(), parsed: session.parsed.clone(), ..Input::default() };
    for dir in dirs {
        input.redundant_sync |= session.policy.reports(Rule::RedundantSync, dir)?;
        for row in &session.policy.configs.at(dir)?.api {
            if !input.api.contains(row) {
                input.api.push(row.clone());
            }
        }
    }
    Ok(input)
}

/// Puts the lint's findings in the session's report, in place of any earlier ones.
/// The figures are those of the first input.
pub fn run(session: &mut Session, inputs: &[Input]) -> Stats {
    let (mut findings, mut unmodelled, mut figures) = (Vec::<Finding>::new(), Unmodelled::default(), None);
    session.policy.allows = Allows::default();
    for input in inputs {
        let output = inflight_analysis::check(input);
        if !input.summaries_of.is_empty() {
            print_summaries(session, &output.summaries);
        }
        output.annotated.iter().for_each(|file| _ = session.policy.allows.read(file));
        for scope in output.allows {
            session.policy.allows.add(Allow::new(scope.place, scope.lines, scope.rules));
        }
        for gap in output.unmodelled.entries() {
            // A dependency's file is not selected. Calls into it are not understood, and no more.
            let is_selected = || input.crates.is_empty() || gap.file().is_relative() || is_selected(input, gap.file());
            unmodelled.insert(Gap { is_unchecked: gap.is_unchecked && is_selected(), ..gap });
        }
        let known: Vec<_> = findings.iter().cloned().flat_map(Finding::unfold).map(|known| known.identity()).collect();
        let mut found = output.findings;
        silence(&mut found, |finding| known.contains(&finding.identity()));
        findings.extend(found);
        figures.get_or_insert((output.stats, checked(&output.stats, &output.files)));
    }
    let (stats, checked) = figures.unwrap_or_default();
    if checked.files == 0 && unmodelled.is_empty() {
        session.report.failures.push("the selection holds no Rust or CUDA source".into());
    }
    let report = &mut session.report;
    (report.findings, report.unmodelled, report.checked.source) = (findings, unmodelled, Some(checked));
    stats
}

fn print_summaries(session: &mut Session, summaries: &[(String, Vec<String>)]) {
    if summaries.is_empty() {
        session.shell.warn("`--summary` names no function of the selected code");
    }
    for (function, lines) in summaries {
        let lines: String = lines.iter().map(|line| format!("    {line}\n")).collect();
        let body = if lines.is_empty() { "    leaves nothing to its callers\n" } else { &lines };
        crate::shell::stderr(&format!("{function}\n{body}"));
    }
}

fn checked(stats: &Stats, files: &[PathBuf]) -> CheckedSource {
    let kinds = [stats.launches, stats.transfers, stats.mpi_calls];
    CheckedSource {
        files: files.len(),
        cuda_files: files
            .iter()
            .filter(|file| file.extension().is_some_and(|ending| ending == "cu" || ending == "cuh"))
            .count(),
        functions: stats.functions,
        calls: kinds.iter().map(|kind| kind.calls).sum(),
        buffers: kinds.iter().map(|kind| kind.buffers_followed).sum(),
        bounds: stats.bounds,
    }
}

/// Whether a file is of the selected code, and not of a library that this calls.
fn is_selected(input: &Input, file: &Path) -> bool {
    let depth = |root: &Path| root.iter().zip(file).take_while(|(a, b)| a == b).count();
    let owner = input.crates.iter().max_by_key(|one| (depth(&one.root), !one.selected));
    owner.map_or_else(|| input.paths.iter().any(|path| file.starts_with(path)), |owner| owner.selected)
}

/// Adds the allows that have silenced nothing to the report. An allow in a library may serve a caller that was not
/// selected, so only those in selected code are judged.
pub fn report_unused_allows(session: &mut Session, input: &Input) {
    let was_looked_for = |rule| match rule {
        Rule::OutOfBounds => false,
        Rule::RedundantSync => input.redundant_sync,
        _ => true,
    };
    let Session { policy, report, .. } = session;
    policy.allows.apply(&mut report.findings);
    report.findings.extend(policy.allows.unused(|file, rule| was_looked_for(rule) && is_selected(input, file)));
}

/// The table of `--stats`.
pub fn describe(stats: &Stats) -> String {
    let mut text = format!(
        "{}, {}, {} that can reach CUDA or MPI ({} with a loss in readable code)\n{:<16}{:>8}{:>10}{:>10}\n",
        counted(stats.files, "file"),
        counted(stats.lines, "line"),
        counted(stats.functions, "function"),
        stats.functions_with_losses,
        "",
        "calls",
        "buffers",
        "followed",
    );
    for (name, kind) in [("launches", stats.launches), ("transfers", stats.transfers), ("MPI calls", stats.mpi_calls)] {
        let Coverage { calls, buffers, buffers_followed } = kind;
        let share =
            (100 * buffers_followed).checked_div(buffers).map(|share| format!(" ({share}%)")).unwrap_or_default();
        text += &format!("{name:<16}{calls:>8}{buffers:>10}{buffers_followed:>10}{share}\n");
    }
    text
}
