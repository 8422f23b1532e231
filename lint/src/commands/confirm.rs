//! `confirm`: the lint and the runs, joined.

use std::{collections::BTreeSet, path::Path};

use anyhow::Result;
use inflight_analysis::Input;
use inflight_launch::{Merged, Sources};
use inflight_report::Rule;

use super::{DENIED, report, run::Plan};
use crate::{
    args::Confirm,
    cargo, join, lint,
    project::{self, Project, Purpose, Unit},
    session::Session,
    shell,
};

pub fn confirm(session: &mut Session, flags: &Confirm) -> Result<u8> {
    session.spares_unconfirmed = !flags.deny_unconfirmed;
    if flags.logs.is_empty() { with_runs(session, flags) } else { with_logs(session, flags) }
}

fn with_runs(session: &mut Session, flags: &Confirm) -> Result<u8> {
    let program = &flags.program;
    let project = Project::load(&program.selection)?;
    let purpose = if program.selection.targets.names_tests() { Purpose::Test } else { Purpose::Run };
    let units = project.units(purpose)?;
    session.enter(&project, &units)?;
    lint::warn_of_hidden_code(session, &project, &units)?;
    let input = lint::input_of_units(session, &project, &units, purpose)?;
    predict(session, flags, std::slice::from_ref(&input));

    let mut ranks = if flags.ranks.is_empty() { session.config.ranks.clone() } else { flags.ranks.clone() };
    let mut seen = BTreeSet::new();
    ranks.retain(|&count| seen.insert(count));
    let in_kernels = session.report.findings.iter().filter(|finding| finding.rule == Rule::SharedMemoryRace);
    let suspects = in_kernels.cloned().collect();
    let plan = Plan { project: &project, units: &units, flags: program, purpose, ranks: &ranks };
    let merged = match plan.carry_out(session, suspects) {
        Ok((mut logs, _)) => session.merge(&mut logs, &Sources::built_in(&project.root)),
        // What the lint found is worth showing even so.
        Err(error) => Merged { failures: vec![format!("{error:#}")], ..Merged::default() },
    };
    judge(session, Some(&project), &input, merged)
}

fn with_logs(session: &mut Session, flags: &Confirm) -> Result<u8> {
    let (mut logs, selection) = (report::read(&flags.logs)?, &flags.program.selection);
    let project = match project::manifest(selection)?.map(|_| Project::load(selection)) {
        Some(Err(error)) if error.is::<cargo::Missing>() => None,
        project => project.transpose()?,
    };
    let root = project.as_ref().map_or(&session.root, |project| &project.root).clone();
    let merged = session.merge(&mut logs, &Sources::moved_to(&root));
    let chains = || merged.reached.values().flat_map(|reached| &reached.chains);
    let ran: BTreeSet<&Path> = chains().flatten().filter(|site| site.line > 0).map(|site| &*site.file).collect();
    if !ran.is_empty() && !ran.iter().any(|file| file.starts_with(&root)) {
        let advice = "run this where the program's source is, or name it with `--manifest-path`";
        session.report.failures.push(format!("the logs name no source file below `{}`; {advice}", root.display()));
    }

    let inputs = if let Some(project) = &project {
        let by_logs = selection.targets.is_default();
        lint::inputs_of_project(session, project, Purpose::AnyProgram, |project| {
            units_that_ran(project, &ran, by_logs)
        })?
    } else {
        session.stay()?;
        let is_rust = |file: &Path| file.extension().is_some_and(|ending| ending == "rs") && file.is_file();
        let programs: BTreeSet<_> = chains().filter_map(|chain| chain.last()).map(|site| site.file.clone()).collect();
        let programs: Vec<_> = programs.into_iter().filter(|file| is_rust(file)).collect();
        let paths = if programs.is_empty() { vec![root] } else { programs };
        vec![lint::input_of_paths(session, &flags.program.selection, paths)?]
    };
    predict(session, flags, &inputs);
    judge(session, project.as_ref(), &inputs[0], merged)
}

/// Where no flag names a target, the logs do: a program's first file is in its call chains.
fn units_that_ran<'p>(project: &'p Project, ran: &BTreeSet<&Path>, by_logs: bool) -> Result<Vec<Unit<'p>>> {
    let mut units = project.units(Purpose::AnyProgram)?;
    if by_logs {
        units.retain(|unit| ran.contains(unit.target.src_path.as_std_path()));
        if units.iter().any(|unit| !unit.test) {
            units.retain(|unit| !unit.test || unit.target.is_test());
        }
    }
    if units.is_empty() { project.units(Purpose::Check) } else { Ok(units) }
}

fn predict(session: &mut Session, flags: &Confirm, inputs: &[Input]) {
    let stats = lint::run(session, inputs);
    // Before the join, so that an allowed warning takes no other race with it.
    session.policy.allows.apply(&mut session.report.findings);
    if flags.stats {
        shell::stderr(&lint::describe(&stats));
    }
}

fn judge(session: &mut Session, project: Option<&Project>, input: &Input, merged: Merged) -> Result<u8> {
    session.take_troubles(&merged);
    let has_failed = !session.report.failures.is_empty();
    let warnings = std::mem::take(&mut session.report.findings);
    session.report.findings = join::join(warnings, merged, &session.root);
    if !has_failed {
        lint::report_unused_allows(session, input);
    }
    session.conclude(project)?;
    Ok(session.exit_code(DENIED))
}
