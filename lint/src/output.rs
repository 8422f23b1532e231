//! Puts a report out: on the terminal in the chosen format, and in the files that were asked for.

use std::{
    fs::{self, File},
    io::{Read, Seek, Write},
    path::Path,
};

use anyhow::{Context, Result, ensure};
use inflight_report::{
    Level, Report, Verdict, html,
    render::{self, Style},
    text::counted,
};

use crate::{
    args::{Common, Format},
    files,
    project::Project,
    session::Session,
    shell,
};

/// Fails now, and not after a run of hours.
pub fn check_writable(flags: &Common) -> Result<()> {
    for path in [&flags.report, &flags.html, &flags.write_baseline].into_iter().flatten() {
        let failed = || format!("cannot write `{}`", path.display());
        ensure!(!path.is_dir(), "{}: it is a folder", failed());
        if !path.exists() {
            let dir = files::absolute(path)?.parent().map(Path::to_owned).unwrap_or_default();
            fs::create_dir_all(&dir).and_then(|()| tempfile::tempfile_in(&dir)).with_context(failed)?;
        }
    }
    Ok(())
}

/// `accepted` is the number of findings that the baseline hides.
pub fn show(session: &Session, project: Option<&Project>, accepted: usize) -> Result<()> {
    let printed = print(session, project);
    let written = write_files(session);
    session.report.failures.iter().for_each(|failure| session.shell.error(failure));
    if let Some(first) = session.report.findings.first().filter(|_| is_for_people(session)) {
        let (logs, rule) = (session.kept_logs.as_ref(), first.rule);
        match logs.map(|dir| dir.display()) {
            Some(dir) => {
                session.shell.note(format_args!("`cargo inflight report --logs {dir}` shows all ranks in full"))
            }
            None => session.shell.note(format_args!("`cargo inflight explain {rule}` says more about this rule")),
        }
    }
    summarize(session, accepted);
    written.and(printed)
}

/// For a command that broke off. Its own error is the one to tell, and not one in telling it.
pub fn show_failure(session: &Session) {
    if !matches!(session.flags.chosen_format(), Some(Format::Human | Format::Short)) {
        let _ = print(session, None);
    }
    let _ = write_files(session);
    session.report.failures.iter().for_each(|failure| session.shell.error(failure));
    session.shell.status("Summary", incomplete(&session.report.failures).unwrap_or_default());
}

fn is_for_people(session: &Session) -> bool {
    session.flags.chosen_format() == Some(Format::Human) || session.kept_logs.is_some()
}

/// Whether the places that were not understood are listed, and not only counted. A large program has hundreds.
fn lists_places(session: &Session) -> bool {
    session.shell.verbose > 0 || session.report.unmodelled_denied
}

fn print(session: &Session, project: Option<&Project>) -> Result<()> {
    let Session { report: whole, root, flags, .. } = session;
    let unmodelled = whole.unmodelled.entries().filter(|gap| lists_places(session) || !gap.is_place()).collect();
    let report = &Report { unmodelled, ..whole.clone() };
    let style = Style { root: root.clone(), color: session.shell.color };
    let repository = files::repository(root).unwrap_or(root);
    match flags.chosen_format() {
        Some(Format::Human) => shell::stderr(&render::human(report, &style)),
        Some(Format::Short) => shell::stderr(&render::short(report, &style)),
        Some(Format::Json) => shell::stdout(render::json(whole, root))?,
        Some(Format::Sarif) => shell::stdout(render::sarif(whole, repository))?,
        Some(Format::Github) => shell::stdout(render::github(report, repository))?,
        None => {
            let target_of = |file: &Path| {
                project.and_then(|project| project.target_of(file)).unwrap_or_else(|| render::Target::loose(file))
            };
            let colored = Style { color: flags.colors_editor_messages(), ..style.clone() };
            shell::stdout(render::compiler_messages(report, &colored, target_of))?;
        }
    }
    if !matches!(flags.chosen_format(), Some(Format::Human | Format::Short)) {
        shell::stderr(&render::unmodelled(report, &style));
    }
    Ok(())
}

/// The last line: what was found, and either what was covered or why that was not all.
fn summarize(session: &Session, accepted: usize) {
    let Session { report, shell, .. } = session;
    let mut clauses = Vec::new();
    if !report.findings.is_empty() || report.failures.is_empty() {
        clauses.push(tally(report));
    }
    if accepted > 0 {
        clauses.push(format!("the baseline accepts {accepted} more"));
    }
    clauses.extend(report.checked.describe().filter(|_| report.failures.is_empty()));
    if let gaps @ 1.. = report.unmodelled.not_understood().count() {
        let hint = if report.unmodelled.entries().any(|gap| gap.is_place()) && !lists_places(session) {
            " (`-v` lists them)"
        } else {
            ""
        };
        let subject = if gaps == 1 { "place or call was" } else { "places or calls were" };
        clauses.push(format!("{gaps} {subject} not understood{hint}"));
    }
    clauses.extend(incomplete(&report.failures));
    // A job of many ranks should not say that it is well many times.
    match inflight_launch::own_rank().filter(|_| session.is_wrapper) {
        Some(rank) if rank == 0 || !report.failures.is_empty() => {
            shell.status("Summary", format_args!("of rank {rank} alone: {}", clauses.join("; ")));
        }
        Some(_) => {}
        None => shell.status("Summary", clauses.join("; ")),
    }
}

fn incomplete(failures: &[String]) -> Option<String> {
    let (first, others) = failures.split_first()?;
    let more = if others.is_empty() { String::new() } else { format!(" (and {} more)", others.len()) };
    Some(format!("the check is incomplete: {}{more}", first.lines().next().unwrap_or_default().trim_end_matches(':')))
}

/// `2 errors and 1 warning (2 confirmed, 1 not reached)`.
fn tally(report: &Report) -> String {
    let levels = [Level::Deny, Level::Warn].into_iter().filter(|&level| report.count(level) > 0);
    let counts: Vec<String> = levels.map(|level| counted(report.count(level), level.severity())).collect();
    let mut summary = if counts.is_empty() { "no findings".to_owned() } else { counts.join(" and ") };

    let verdicts = [Verdict::Confirmed, Verdict::RuntimeOnly, Verdict::NotReproduced, Verdict::NotReached];
    let tally = |verdict| (report.findings.iter().filter(|finding| finding.verdict == Some(verdict)).count(), verdict);
    let tallies = verdicts.map(tally).into_iter().filter(|&(count, _)| count > 0);
    let tallies: Vec<String> = tallies.map(|(count, verdict)| format!("{count} {}", verdict.words())).collect();
    if !tallies.is_empty() {
        summary += &format!(" ({})", tallies.join(", "));
    }
    summary
}

/// Writes `--report` and `--html`.
fn write_files(session: &Session) -> Result<()> {
    let Session { report, root, flags, is_wrapper, .. } = session;
    match &flags.report {
        Some(path) if *is_wrapper && is_shareable(path) => {
            add_to_shared(path, report.relative_to(root))
                .with_context(|| format!("cannot write `{}`", path.display()))?;
        }
        Some(path) => files::write(path, &render::json(report, root))?,
        None => {}
    }
    // A rank that is clean must not write over the page of one that is not.
    let is_wanted =
        |path: &&Path| !is_wrapper || !report.findings.is_empty() || !report.failures.is_empty() || !path.exists();
    if let Some(path) = flags.html.as_deref().filter(is_wanted) {
        files::write(path, &html::page(report, &report.failures, root))?;
    }
    Ok(())
}

/// Every wrapper does this before its rank starts, and no rank ends before all have started MPI. So what a wrapper
/// finds in these files at its end is from its own job.
pub fn clear_shared(flags: &Common) {
    for path in [&flags.report, &flags.html].into_iter().flatten().filter(|path| is_shareable(path)) {
        // Another wrapper may have been first.
        let _ = fs::remove_file(path);
    }
}

fn is_shareable(path: &Path) -> bool {
    !files::is_stream(path) && (path.is_file() || !path.exists())
}

/// The wrappers take turns, and each adds its findings to those of the others.
fn add_to_shared(path: &Path, mut report: Report) -> Result<()> {
    let mut file = File::options().read(true).write(true).create(true).truncate(false).open(path)?;
    // Some cluster file systems have no locks, and a report is still better than none.
    let _ = file.lock();
    let mut bytes = Vec::new();
    file.read_to_end(&mut bytes)?;
    if let Ok(earlier) = serde_json::from_slice(&bytes) {
        report.merge(earlier);
    }
    file.rewind()?;
    file.set_len(0)?;
    Ok(file.write_all(render::json(&report, Path::new("")).as_bytes())?)
}
