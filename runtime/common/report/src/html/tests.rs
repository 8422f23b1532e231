//! The page as a browser sees it.

use std::{fs, path::Path, process::Command};

use serde_json::{Value, json};

use super::page;
use crate::{
    Device, Finding, Location, Observed, Report, Role, Rule, RunVerdict, Source, Verdict,
    timeline::{Lane, Peer, Place, Step, StepKind, Timeline},
};

/// Tries to leave an element, an attribute in either quotes, a comment and a code span. It is a valid file name.
const HOSTILE: &str = r#""'><img src=x onerror=document.title=1>`<script>--><u>&lt;"#;

/// Reports what the browser made of the page.
const PROBE: &str = r##"<script id="probe">
const all = selector => [...document.querySelectorAll(selector)];
const middle = selector => { const box = all(selector)[0].getBoundingClientRect(); return box.top + box.height / 2 };
const text = all("main")[0].innerText;
const facts = {
    title: document.title,
    foreign: all("img, u, script:not(#probe), [src], [onerror], a:not([href^='#'])").length,
    mentions: text.split("<img src=x onerror=document.title=1>").length - 1,
    links: all("a").length,
    brokenLinks: all("a").filter(link => !document.getElementById(link.hash.slice(1))).length,
    lanes: all("svg text").map(label => label.textContent),
    edges: ["wait", "missing", "message"].map(kind => all(`svg g.${kind}`).length),
    aligned: ["earlier", "later"].every(kind => Math.abs(middle(`circle.${kind}`) - middle(`li.${kind}`)) < 1),
    verdicts: all(".verdicts .tag").map(tag => tag.textContent),
    overflows: document.documentElement.scrollWidth > innerWidth,
};
document.body.textContent = `FACTS${JSON.stringify(facts)}FACTS`;
</script>"##;

fn hostile_report(file: &Path) -> Report {
    let location = |line, role| Location { file: file.into(), line, column: 1, end: None, label: HOSTILE.into(), role };
    let place = |line| Some(Place { file: file.into(), line });
    let step = |line, lane, kind| Step { lane, what: HOSTILE.into(), kind, place: place(line) };
    let steps = vec![
        step(1, Lane::Stream(1), StepKind::Earlier),
        step(2, Lane::Host, StepKind::Wait(vec![Lane::Stream(2)])),
        step(3, Lane::Request(7), StepKind::Later),
    ];
    let peer = Peer { rank: 5, step: 2, sends: true, what: Some(HOSTILE.into()), place: place(9) };
    let timeline =
        Some(Timeline { rank: Some(4), steps, peer: Some(peer), names: [(Lane::Stream(2), "<comm>".into())].into() });
    let locations = vec![location(3, Role::Primary), location(1, Role::Other)];
    let finding = Finding {
        verdict: Some(Verdict::Confirmed),
        runs: vec![
            RunVerdict { n: 4, verdict: Verdict::NotReproduced },
            RunVerdict { n: 9, verdict: Verdict::Confirmed },
        ],
        notes: vec![HOSTILE.into()],
        observed: Some(Observed { count: 2, timeline, ..Observed::default() }),
        ..Finding::new(Rule::UnsyncedMpiBuffer, Source::Both, HOSTILE.into(), HOSTILE.into(), locations)
    };
    let mut report = Report { device: Some(Device::Sim), findings: vec![finding], ..Report::default() };
    report.unmodelled.add(HOSTILE, HOSTILE);
    report
}

/// Opens the page without its content policy, so that only escaping keeps hostile text from running.
fn facts_in_chromium(html: &str, folder: &Path) -> Value {
    let file = folder.join("page.html");
    fs::write(&file, html.replace("Content-Security-Policy", "none") + PROBE).unwrap();
    let mut command = Command::new("chromium");
    command.args(["--headless", "--no-sandbox", "--disable-gpu", "--no-first-run", "--window-size=1280,900"]);
    command.args(["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND", "--dump-dom"]);
    command.arg(format!("--user-data-dir={}", folder.join("profile").display())).arg(file);
    let output = command.output().expect("chromium did not start; `scripts/setup --tests` installs it");
    let dom = String::from_utf8_lossy(&output.stdout);
    let facts = dom.split("FACTS").nth(1).unwrap_or_else(|| panic!("{dom}{}", String::from_utf8_lossy(&output.stderr)));
    // The dump escapes the probe's text once.
    let facts = facts.replace("&lt;", "<").replace("&gt;", ">");
    serde_json::from_str(&facts).unwrap_or_else(|_| panic!("the probe did not run:\n{dom}"))
}

#[test]
fn a_browser_draws_the_timeline_and_keeps_hostile_text_as_text() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join(format!("{HOSTILE}.rs"));
    fs::write(&file, format!("// </code></main> {HOSTILE} {}\n", "x".repeat(300)).repeat(9)).unwrap();
    let html = page(&hostile_report(&file), &[HOSTILE.into()], folder.path());
    let mut facts = facts_in_chromium(&html, folder.path());
    assert!(facts["mentions"].take().as_u64().unwrap() >= 20);
    let expected = json!({
        "title": "inflight report",
        "foreign": 0,
        "mentions": null,
        "links": 4,
        "brokenLinks": 0,
        "lanes": ["rank 4", "host", "stream 1", "<comm>", "request 7", "rank 5", "MPI"],
        "edges": [1, 1, 1],
        "aligned": true,
        "verdicts": ["not reproduced at 4 ranks", "confirmed at 9 ranks"],
        "overflows": false,
    });
    assert_eq!(facts, expected);
}

#[test]
fn a_run_that_failed_is_not_called_clean() {
    let (report, root) = (Report::default(), Path::new("."));
    assert!(page(&report, &[], root).contains("No race was found"));
    assert!(!page(&report, &["rank 1 was killed".into()], root).contains("No race was found"));
}

#[test]
fn a_finding_whose_source_is_gone_keeps_its_labels() {
    let html = page(&hostile_report(Path::new("/no/such/file.rs")), &[], Path::new("."));
    assert_eq!(html.matches(r#"<div class="label"#).count(), 2);
    assert!(!html.contains("<a "));
}

#[test]
fn only_a_wait_for_the_racing_lane_is_called_too_early() {
    let mut report = hostile_report(Path::new("gone.rs"));
    assert!(!page(&report, &[], Path::new(".")).contains("too early"));
    let timeline = report.findings[0].observed.as_mut().unwrap().timeline.as_mut().unwrap();
    timeline.steps[1].kind = StepKind::Wait(vec![Lane::Stream(1)]);
    assert!(page(&report, &[], Path::new(".")).contains("too early"));
}
