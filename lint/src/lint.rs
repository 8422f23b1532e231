//! Calls the lint with what the settings say, and judges the allows in what it read.

use std::path::{Path, PathBuf};

use anyhow::Result;
use inflight_analysis::{Coverage, Input, Stats};
use inflight_report::{
    CheckedSource, Gap, Rule, Unmodelled,
    allow::{Allow, Allows},
    text::counted,
};

use crate::{
    project::{Project, Purpose, Unit},
    session::Session,
};

pub fn input_of_paths(session: &mut Session, paths: Vec<PathBuf>) -> Result<Input> {
    let settings = settings(session, paths.iter().map(PathBuf::as_path))?;
    Ok(Input { paths, ..settings })
}

pub fn input_of_units(session: &mut Session, project: &Project, units: &[Unit<'_>], purpose: Purpose) -> Result<Input> {
    for library in ["cudarc", "mpi"] {
        if project.offers(units, library) && !project.uses(units, library)? {
            let advice = "`--features` or `--all-features` brings in the code that uses it";
            session.shell.warn(format_args!("the optional dependency `{library}` is off; {advice}"));
        }
    }
    let crates = project.crates(units)?;
    let settings = settings(session, crates.iter().map(|one| one.package_dir.as_path()))?;
    Ok(Input { crates, skips_unnamed_kernels: project.leaves_out_programs(units, purpose), ..settings })
}

/// What the settings in these folders tell the lint.
fn settings<'a>(session: &mut Session, dirs: impl Iterator<Item = &'a Path>) -> Result<Input> {
    let mut input = Input::default();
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
pub fn run(session: &mut Session, input: &Input) -> Stats {
    let output = inflight_analysis::check(input);
    session.policy.allows = Allows::default();
    output.files.iter().for_each(|file| _ = session.policy.allows.read(file));
    for scope in output.allows {
        session.policy.allows.add(Allow::new(scope.place, scope.lines, scope.rules));
    }
    let mut unmodelled = Unmodelled::default();
    for gap in output.unmodelled.entries() {
        // A dependency's file is not selected. Calls into it are not understood, and no more.
        let is_unchecked =
            gap.is_unchecked && (input.crates.is_empty() || gap.file().is_relative() || is_selected(input, gap.file()));
        unmodelled.insert(Gap { is_unchecked, ..gap });
    }
    if output.files.is_empty() && unmodelled.is_empty() {
        session.report.failures.push("the selection holds no Rust or CUDA source".into());
    }
    session.report.checked.source = Some(checked(&output.stats, &output.files));
    (session.report.findings, session.report.unmodelled) = (output.findings, unmodelled);
    output.stats
}

fn checked(stats: &Stats, files: &[PathBuf]) -> CheckedSource {
    let kinds = [stats.launches, stats.transfers, stats.mpi_calls];
    CheckedSource {
        files: files.len(),
        cuda_files: files
            .iter()
            .filter(|file| file.extension().is_some_and(|ending| ending == "cu" || ending == "cuh"))
            .count(),
        functions: stats.entry_points,
        calls: kinds.iter().map(|kind| kind.calls).sum(),
        buffers: kinds.iter().map(|kind| kind.buffers_followed).sum(),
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
        "{}, {}, {} ({} cut short)\n{:<16}{:>8}{:>10}{:>10}\n",
        counted(stats.files, "file"),
        counted(stats.lines, "line"),
        counted(stats.entry_points, "entry point"),
        stats.entry_points_cut_short,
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
