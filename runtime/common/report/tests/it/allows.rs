//! Which findings an `allow` silences, and when it is itself reported.

use inflight_report::allow::{Allows, apply_in_place};

use crate::{PROGRAM, project, race};

/// Whether the race is silenced once `from` is replaced with `to`, and what is said about the allows.
fn judge(from: &str, to: &str) -> (bool, Vec<String>) {
    let dir = project(&PROGRAM.replacen(from, to, 1));
    let (mut allows, mut findings) = (Allows::default(), vec![race(dir.path())]);
    allows.apply(&mut findings);
    (findings.is_empty(), allows.unused(|_, _| true).into_iter().map(|finding| finding.message).collect())
}

#[test]
fn an_allow_covers_either_access_or_a_caller() {
    for (from, to) in [
        ("send(face);", "send(face); // inflight: allow(unsynced_mpi_buffer) the copy is tiny"),
        ("    peer", "    // inflight: allow(unsynced_mpi_buffer)\n    // and a second comment\n\n    peer"),
        ("    stream", "    /* inflight: allow(unsynced-mpi-buffer) */\n    stream"),
        ("    exchange", "    //inflight:allow(inflight::unsynced_mpi_buffer, reason = \"a, b\")\r\n    exchange"),
        ("fn exchange", "// inflight: allow(unsynced_mpi_buffer)\nfn exchange"),
        ("fn exchange", "#[inflight::allow(unsynced_mpi_buffer, reason = \"(x]\")]\n#[inline]\nfn exchange"),
        ("fn exchange", "#[cfg_attr(test, inflight::allow(unsynced_mpi_buffer, reason = \"x\"))]\nfn exchange"),
    ] {
        assert_eq!(judge(from, to), (true, vec![]), "{to}");
    }
}

#[test]
fn text_that_only_looks_like_an_allow_is_none() {
    for line in [
        "let s = \"// inflight: allow(unsynced_mpi_buffer)\";",
        "let s = r#\"\" // inflight: allow(unsynced_mpi_buffer) \"#;",
        "/// inflight: allow(unsynced_mpi_buffer)",
        "/* /* */ // inflight: allow(unsynced_mpi_buffer) */",
        "// inflight: allowed(unsynced_mpi_buffer)",
    ] {
        assert_eq!(judge("    peer", &format!("    {line}\n    peer")), (false, vec![]), "{line}");
    }
}

#[test]
fn an_allow_that_does_nothing_is_reported() {
    let said = |to: &str| {
        let (silenced, messages) = judge("    peer", to);
        assert!(!silenced, "{to}");
        messages.join("; ")
    };
    assert_eq!(said("// inflight: allow(freed_in_flight)\npeer"), "`allow(freed_in_flight)` silences nothing");
    assert_eq!(
        said("// inflight: allow(unsynced_mpi_buffer)\nlog();\npeer"),
        "`allow(unsynced_mpi_buffer)` silences nothing"
    );
    assert_eq!(said("// inflight: allow()\npeer"), "this `allow` names no rule");
    assert_eq!(
        said("// inflight: allow(unsynced_mpi_bufer)\npeer"),
        "`unsynced_mpi_bufer` is not a rule; did you mean `unsynced_mpi_buffer`?"
    );
    assert_eq!(said("// inflight: allow(freed_in_flight, unused_allow)\npeer"), "");
    assert_eq!(said("#[cfg(feature = \"x\")]\n{\n// inflight: allow(freed_in_flight)\nlog();\n}\npeer"), "");
}

#[test]
fn a_race_that_a_test_expects_is_hidden_from_all_but_that_test() {
    let attribute = "#[inflight::test(ranks = [2, 4], expect = \"unsynced_mpi_buffer\")]\nfn main";
    assert_eq!(judge("fn main", attribute), (true, vec![]));

    let dir = project(&PROGRAM.replace("fn main", attribute));
    let mut findings = vec![race(dir.path())];
    apply_in_place(&mut findings);
    assert_eq!(findings.len(), 1);
}

#[test]
fn comments_count_inside_cuda_source() {
    let text = "const K: &str = r#\"\n__global__ void k() {\n  // inflight: allow(shared_memory_race)\n  a[t] = a[t + 1];\n}\"#;";
    let allows = inflight_report::allow::scan("k.rs".as_ref(), text.into());
    assert_eq!(allows.iter().map(|allow| allow.lines.clone()).collect::<Vec<_>>(), [4..=4]);
}
