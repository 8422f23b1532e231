//! `--fix` and `--diff`: gets the lint's edits, has them compiled, and puts them into the files.

mod changes;
mod compiler;
mod shadow;

use std::collections::BTreeMap;

use anyhow::Result;
use inflight_analysis::{Input, Uncompiled, propose_fixes};
use inflight_report::{Finding, text::relative};

use self::{changes::Changes, compiler::Compiler};
use crate::{args::Check, session::Session, shell};

/// An editor waits for its diagnostics, so their suggestions get this many runs of the lint and no build.
const EDITOR_TRIALS: usize = 100;

/// Does what the flags ask for with the findings that no filter drops. Returns whether it has changed a file.
pub fn run(session: &mut Session, flags: &Check, inputs: &[Input]) -> Result<bool> {
    let edits_files = flags.fix || flags.diff;
    if !edits_files && !flags.common.prints_editor_messages() {
        return Ok(false);
    }
    let all = session.report.findings.clone();
    session.filter()?;
    let left = std::mem::replace(&mut session.report.findings, all);
    let mut wanted: Vec<_> = left.into_iter().flat_map(Finding::unfold).collect();
    // An edit must compile with each set of features.
    let every = Input { crates: inputs.iter().flat_map(|input| input.crates.clone()).collect(), ..inputs[0].clone() };
    let (mut compiler, mut uncompiled) = (Compiler::new(&every, flags, session.shell), Uncompiled(EDITOR_TRIALS));
    for input in inputs {
        let mut unfixed: Vec<_> = wanted.extract_if(.., |finding| finding.fix.is_none()).collect();
        propose_fixes(input, &mut unfixed, if edits_files { &mut compiler } else { &mut uncompiled });
        wanted.extend(unfixed);
    }
    for finding in &mut session.report.findings {
        let same = wanted.iter().find(|it| (it.rule, &it.locations) == (finding.rule, &finding.locations));
        finding.fix = same.and_then(|it| it.fix.clone());
    }
    if !edits_files {
        return Ok(false);
    }

    let changes = Changes::of(&wanted)?;
    let writes = !flags.diff && !changes.is_empty();
    if flags.diff {
        shell::stdout(changes.diff(&session.root))?;
    } else if writes {
        if !flags.allow_dirty {
            changes.require_clean_tree()?;
        }
        changes.write(&session.root, session.shell)?;
    }

    let mut by_cause = BTreeMap::<_, Vec<_>>::new();
    for (file, cause) in compiler.unverified.iter().filter(|(file, _)| changes.has(file)) {
        by_cause.entry(cause).or_default().push(format!("`{}`", relative(file, &session.root)));
    }
    for (cause, files) in by_cause {
        session.shell.warn(format_args!("the edits in {} are unverified, as {cause}", files.join(", ")));
    }
    Ok(writes)
}
