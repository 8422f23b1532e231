//! The programs in `rules` and `constructs` say what the lint must find in them.
//!
//! `//~ RULE` marks the line of a finding's later access, and no other line may have one. `//~ needed` marks a wait
//! whose removal must add a finding, `//~ lost` a place where the lint says that it lost track, and `//~ missed` a race
//! that it is known not to report. `//@ cudarc VERSION` chooses the release. The programs in `rules` also have snapshots
//! of their diagnostics, which `BLESS=1` rewrites.

use std::{
    fs,
    path::{Path, PathBuf},
};

use inflight_analysis::{Crate, Dependency, Input, Output, Version};
use inflight_report::{Finding, Location, Report, Rule, render};

pub fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

fn programs(folder: &str) -> Vec<(PathBuf, String)> {
    let paths = fs::read_dir(root().join(folder)).unwrap().map(|entry| entry.unwrap().path());
    let sources = paths.filter(|path| path.extension().is_some_and(|extension| extension == "rs"));
    let programs: Vec<_> = sources.map(|path| (path.clone(), fs::read_to_string(path).unwrap())).collect();
    assert!(!programs.is_empty());
    programs
}

fn release(text: &str) -> Option<Version> {
    let version = text.lines().find_map(|line| line.strip_prefix("//@ cudarc "))?;
    let parts: Vec<u64> = version.split('.').map(|part| part.parse().unwrap()).collect();
    Some((parts[0], parts[1], parts[2]))
}

/// Lints a program, with `text` in place of what is on disk.
fn lint(path: &Path, text: &str) -> Vec<Finding> {
    check(path, text, false).findings
}

pub fn check(path: &Path, text: &str, prefers_summaries: bool) -> Output {
    check_crate(program(path, text), text, prefers_summaries)
}

fn support() -> Crate {
    Crate { name: "support".into(), root: root().join("support.rs"), edition: 2024, ..Crate::default() }
}

pub fn program(path: &Path, text: &str) -> Crate {
    Crate {
        name: "program".into(),
        root: path.to_owned(),
        selected: true,
        dependencies: vec![Dependency { name: "support".into(), package: "support".into(), index: Some(0) }],
        package_dir: root().join("rules"),
        cudarc: release(text),
        ..support()
    }
}

pub fn input(program: Crate, text: &str, prefers_summaries: bool) -> Input {
    Input {
        prefers_summaries,
        overlay: [(program.root.clone(), text.to_owned())].into(),
        crates: vec![support(), program],
        redundant_sync: text.contains("//~ redundant_sync"),
        ..Input::default()
    }
}

fn check_crate(program: Crate, text: &str, prefers_summaries: bool) -> Output {
    let path = &program.root.clone();
    let mut output = inflight_analysis::check(&input(program, text, prefers_summaries));
    assert!(output.unmodelled.entries().all(|gap| gap.place.is_some() && !gap.is_unchecked), "{:?}", output.unmodelled);
    output.findings.retain(|finding| finding.locations.iter().any(|place| place.file == *path));
    output
}

fn marks(text: &str) -> impl Iterator<Item = (usize, &str)> {
    text.lines().enumerate().filter_map(|(index, line)| Some((index + 1, line.split_once("//~ ")?.1.trim())))
}

/// Where a program's marks and the lint disagree.
fn mismatches(path: &Path, text: &str) -> Vec<String> {
    let Output { findings, unmodelled, .. } = check(path, text, false);
    let line_of = |finding: &Finding| finding.primary_chain().iter().find(|it| it.file == path).map(|it| it.line);
    let lost = unmodelled.entries().filter_map(|gap| gap.place).filter(|place| place.file == path);
    let found = findings.iter().map(|finding| (line_of(finding).unwrap_or(0) as usize, finding.rule.name()));
    let mut said: Vec<_> = found.chain(lost.map(|place| (place.line as usize, "lost"))).collect();

    let races = |findings: Vec<Finding>| findings.into_iter().flat_map(Finding::unfold).count();
    let is_needed = |line: usize| {
        let mut lines: Vec<_> = text.lines().collect();
        // A function's last expression leaves a value behind.
        lines[line - 1] = if lines[line - 1].contains([';', '}', ',']) { "" } else { "Ok(())" };
        races(lint(path, &lines.join("\n"))) > races(findings.clone())
    };
    let mut wrong = Vec::new();
    for (line, mark) in marks(text).filter(|(_, mark)| *mark != "missed") {
        let holds = match mark {
            "needed" => is_needed(line),
            _ => said.iter().position(|it| *it == (line, mark)).map(|at| said.remove(at)).is_some(),
        };
        wrong.extend((!holds).then(|| format!("{}:{line}: `{mark}` does not hold", path.display())));
    }
    wrong.extend(said.iter().map(|(line, mark)| format!("{}:{line}: `{mark}` is not marked", path.display())));
    wrong
}

fn assert_marks_hold(folder: &str) {
    let wrong: Vec<_> = programs(folder).iter().flat_map(|(path, text)| mismatches(path, text)).collect();
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn each_rule_fires_and_spares_its_near_misses() {
    assert_marks_hold("rules");
}

#[test]
fn buffers_are_followed_through_each_construct() {
    assert_marks_hold("constructs");
}

/// A summary may know less than the body that it stands for, but must not invent a race.
#[test]
fn summaries_cause_no_false_alarm() {
    let (mut marked, mut found, mut wrong) = (0, 0, Vec::new());
    for (path, text) in ["rules", "constructs", "waits"].into_iter().flat_map(programs) {
        let lines: Vec<_> = marks(&text).filter(|(_, mark)| Rule::from_name(mark).is_some()).map(|it| it.0).collect();
        let is_marked = |place: &Location| place.file == path && lines.contains(&(place.line as usize));
        let findings = check(&path, &text, true).findings;
        (marked, found) = (marked + lines.len(), found + findings.len());
        wrong.extend(findings.into_iter().filter(|finding| !finding.locations.iter().any(is_marked)));
    }
    assert!(wrong.is_empty(), "{}", shown(wrong));
    assert!(4 * found >= 3 * marked, "summaries find {found} of {marked}");
}

#[test]
fn other_reads_of_unwritten_memory_are_counted() {
    let path = root().join("constructs/unwritten.rs");
    let text = fs::read_to_string(&path).unwrap();
    for prefers_summaries in [false, true] {
        let counted = |text: &str| check(&path, text, prefers_summaries).stats.bounds.unwritten_reads;
        assert_eq!(counted(&text), text.matches("// counted").count());
        assert_eq!(counted(&text.replace("alloc::<", "alloc_zeros::<")), 0);
    }
}

#[test]
fn summaries_keep_handles_conditions_and_outputs() {
    for path in ["constructs/summaries.rs", "constructs/outputs.rs"].map(|name| root().join(name)) {
        let text = fs::read_to_string(&path).unwrap();
        let [followed, summarized] = [false, true].map(|prefers_summaries| {
            Vec::from_iter(check(&path, &text, prefers_summaries).findings.into_iter().map(|it| it.locations[0].line))
        });
        assert!(!followed.is_empty());
        assert_eq!(followed, summarized, "{}", path.display());
    }
}

#[test]
fn summaries_miss_what_they_are_known_to_leave_out() {
    let path = root().join("constructs/summary_limits.rs");
    let findings = check(&path, &fs::read_to_string(&path).unwrap(), true).findings;
    assert_eq!(Vec::from_iter(findings.iter().map(|it| &it.message)), Vec::<&String>::new());
}

#[test]
fn one_later_pass_of_a_costly_loop_stands_for_the_others() {
    let path = root().join("constructs/long_loops.rs");
    let outcome = |body: &str, after: &str| {
        let text = format!(
            "use support::*;
            fn main() -> Result {{
                let gpu = Gpu::new()?;
                let stream = gpu.ctx.new_stream()?;
                let mut a = field(&stream)?;
                for step in 0..20 {{ {} {body} }}
                {after}
            }}",
            "let sum = step + 1;".repeat(200)
        );
        let output = check(&path, &text, true);
        (output.findings.len(), output.stats.bounds.sampled_loops)
    };
    let (fill, wait) = ("gpu.fill(&stream, &mut a)?;", "stream.synchronize()?;");
    for pass in [0, 1, 4, 19] {
        assert_eq!(outcome(&format!("{fill} if step == {pass} {{ send(&a); }}"), ""), (1, 1));
        assert_eq!(outcome(&format!("{fill} if step == {pass} {{ {wait} send(&a); }}"), ""), (0, 1));
        assert_eq!(outcome(&format!("if step == 0 {{ {fill} }} if step == {pass} {{ {wait} }}"), "send(&a);"), (0, 1));
        assert_eq!(outcome(&format!("{fill} if step == {pass} {{ {wait} }}"), "send(&a);").0, usize::from(pass < 19));
    }
    assert_eq!(outcome(&format!("send(&a); {fill}"), ""), (1, 1));
}

#[test]
fn a_short_costly_loop_runs_in_full_except_in_a_test() {
    let path = root().join("constructs/long_loops.rs");
    let outcome = |module: &str, body: &str| {
        let text = format!(
            "use support::*;
            fn main() {{ checks::run(); }}
            {module} mod checks {{
                use support::*;
                pub fn run() -> Result {{
                    let gpu = Gpu::new()?;
                    let stream = gpu.ctx.new_stream()?;
                    let mut a = field(&stream)?;
                    for stage in 0..4 {{ {} {body} }}
                }}
            }}",
            "let sum = stage + 1;".repeat(800)
        );
        let program = Crate { test: true, ..program(&path, &text) };
        let output = check_crate(program, &text, true);
        (output.findings.len(), output.stats.bounds.sampled_loops)
    };
    let (fill, wait) = ("gpu.fill(&stream, &mut a)?;", "stream.synchronize()?;");
    for (module, sampled) in [("", 0), ("#[cfg(test)]", 1)] {
        assert_eq!(outcome(module, &format!("{fill} if stage == 2 {{ send(&a); }}")), (1, sampled));
        assert_eq!(outcome(module, &format!("{fill} if stage == 2 {{ {wait} send(&a); }}")), (0, sampled));
        assert_eq!(outcome(module, &format!("send(&a); {fill}")), (1, sampled));
    }
}

#[test]
fn a_race_stays_when_the_code_after_it_outgrows_the_analysis() {
    let path = root().join("constructs/long_loops.rs");
    for padding in [0, 1500] {
        let text = format!(
            "use support::*;
            fn work(gpu: &Gpu, stream: &Arc<CudaStream>, n: usize) -> Result {{
                let mut a = field(stream)?;
                for _ in 0..n {{ send(&a); gpu.fill(stream, &mut a)?; }}
                for _ in 0..3 {{ for _ in 0..3 {{ for _ in 0..3 {{ stream.synchronize()?; {} }} }} }}
            }}
            fn main() -> Result {{ let gpu = Gpu::new()?; work(&gpu, &gpu.ctx.new_stream()?, input(\"N\")) }}",
            "let sum = n + 1;\n".repeat(padding)
        );
        assert_eq!(check(&path, &text, true).findings.len(), 1, "{padding}");
    }
}

#[test]
fn tracking_is_off_in_a_program_that_never_creates_a_stream() {
    let path = root().join("constructs/summaries.rs");
    let text = "use support::*;
        fn main() -> Result {
            let gpu = Gpu::new()?;
            let (stream, mut mirror) = (gpu.ctx.default_stream(), unsafe { gpu.ctx.alloc_pinned::<f32>(64) }?);
            stream.memcpy_dtoh(&field(&stream)?, &mut mirror)?;
            mirror.as_slice()?[0];
        }";
    assert_eq!(check(&path, text, true).findings.len(), 1);
    let with_stream = format!("{text} fn side(gpu: &Gpu) {{ gpu.ctx.new_stream(); }}");
    assert!(check(&path, &with_stream, true).findings.is_empty());
}

#[test]
fn a_wait_that_a_summary_only_assumes_is_a_loss_in_its_callers() {
    let path = root().join("constructs/unseen.rs");
    let text = "use support::*;
        fn finish(stream: &CudaStream) { elsewhere::flush(stream); }
        pub fn step(gpu: &Gpu, stream: &CudaStream, a: &mut Field) { gpu.fill(stream, a); finish(stream); send(a); }";
    for prefers_summaries in [false, true] {
        let output = check(&path, text, prefers_summaries);
        let lines: Vec<_> = output.unmodelled.entries().filter_map(|gap| Some(gap.place?.line)).collect();
        assert_eq!((output.findings.len(), lines), (0, vec![2]));
    }
}

fn shown(findings: Vec<Finding>) -> String {
    render::human(&Report { findings, ..Report::default() }, &render::Style::plain(root()))
}

#[test]
fn diagnostics_match_their_snapshots() {
    for (path, text) in programs("rules") {
        let (shown, snapshot) = (shown(lint(&path, &text)), path.with_extension("stderr"));
        if std::env::var_os("BLESS").is_some() {
            fs::write(&snapshot, &shown).unwrap();
        }
        assert!(shown == fs::read_to_string(&snapshot).unwrap(), "{} differs from:\n{shown}", snapshot.display());
    }
}
