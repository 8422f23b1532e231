//! Damaged input gives a result or an error, and never a panic. `FUZZ_ROUNDS` sets the length of a longer search.

use std::fs;

use inflight_report::{
    allow,
    baseline::Baseline,
    outline::{Destination, Outline},
    render::{self, Style, Target},
    source::SourceFile,
};

use crate::{PROGRAM, project, race, report_of};

const PIECES: [&str; 24] = [
    "// inflight: allow(",
    "#[inflight::allow(",
    "#[inflight::test(expect",
    "#[cfg",
    "__global__",
    "/*",
    "*/",
    "r#\"",
    "\"",
    "'",
    "\\",
    "#",
    "[",
    "]",
    "{",
    "}",
    ")",
    ",",
    "\r",
    "\n",
    "\u{feff}",
    "面",
    "\0",
    "-1e999",
];

/// Seeded variants of `text`, with pieces put in and stretches cut out.
fn mutants(text: &str, rounds: u64) -> impl Iterator<Item = (fastrand::Rng, String)> {
    let rounds = std::env::var("FUZZ_ROUNDS").map_or(rounds, |rounds| rounds.parse().unwrap());
    (0..rounds).map(move |seed| {
        let (mut random, mut chars) = (fastrand::Rng::with_seed(seed), text.chars().collect::<Vec<_>>());
        for _ in 0..random.usize(1..12) {
            let start = random.usize(..=chars.len());
            let end = chars.len().min(start + random.usize(..3) * random.usize(..20));
            chars.splice(start..end, random.choice(PIECES).unwrap().chars());
        }
        (random, chars.into_iter().collect())
    })
}

#[test]
fn allows_lie_within_any_text() {
    let text =
        format!("#[inflight::allow(a, reason = \"b\")]\n{PROGRAM}// inflight: allow(c)\nlet k = \"__global__ {{}}\";");
    for (_, text) in mutants(&text, 3000) {
        for allow in ["a.rs", "a.cu"].into_iter().flat_map(|name| allow::scan(name.as_ref(), text.clone())) {
            assert!(*allow.lines.end() as usize <= text.matches('\n').count() + 1, "{text:?}");
        }
    }
}

#[test]
fn a_damaged_baseline_is_refused_or_read_as_it_is_written() {
    for (_, text) in mutants(crate::baseline::VERSION_1, 3000) {
        if let Ok(baseline) = Baseline::parse(&text) {
            assert_eq!(Baseline::parse(&baseline.to_json()).unwrap(), baseline);
        }
    }
}

#[test]
fn any_place_in_any_text_is_rendered() {
    let dir = project(PROGRAM);
    let (mut report, style) = (report_of(race(dir.path())), Style::plain(dir.path()));
    for (mut random, text) in mutants(PROGRAM, 400) {
        fs::write(dir.path().join("src/main.rs"), &text).unwrap();
        let mut number = |most| if random.u8(..20) == 0 { u32::MAX } else { random.u32(..most) };
        for place in &mut report.findings[0].locations {
            (place.line, place.column, place.end) = (number(10), number(30), Some((number(10), number(30))));
            Outline::around(&SourceFile::new(text.clone()), place);
            Destination::of(&SourceFile::new(text.clone()), place);
        }
        let human = render::human(&report, &style);
        assert!(human.contains("MPI reads `face`") && human.contains("Primary"), "{text:?}\n{human}");
        render::compiler_messages(&report, &style, Target::loose);
    }
}
