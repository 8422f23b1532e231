//! Traces that are matched after their run.

use std::fs;

use inflight_launch::{Logs, Sources};
use inflight_protocol::trace::{Basic, Envelope, Event, MAGIC, RING_AT, SUFFIX, Signature};

use crate::logs::{Log, lines};

fn trace(events: &[Event]) -> Vec<u8> {
    let ring = events.iter().fold(Vec::new(), |ring, event| postcard::to_extend(event, ring).unwrap());
    let mut file = [MAGIC, (ring.len() as u64).to_le_bytes()].concat();
    file.resize(RING_AT as usize, 0);
    [file, ring].concat()
}

#[test]
fn calls_are_matched_across_nodes_that_have_their_own_names_for_the_job() {
    let dir = tempfile::tempdir().unwrap();
    for rank in 0..2 {
        let (run, envelope) = (format!("{}+own", 700 + rank), Envelope { comm: 1, peer: Some(1 - rank), tag: Some(0) });
        let mut log = Log::new(rank, 2).chain(0, &[("/app/src/main.rs", 10 + rank)]).end();
        log.records[0]["run"] = run.clone().into();
        let one = |basic| Signature { runs: vec![(basic, 1)], elements: 1 };
        let call = match rank {
            0 => Event::Send { id: 1, chain: 0, envelope, signature: one(Basic::Float(4)), is_buffered: false },
            _ => Event::Receive { id: 1, chain: 0, envelope, signature: Some(one(Basic::Signed(4))) },
        };
        let start = Event::Start { run, host: format!("n{rank}"), rank, size: 2, is_thread_multiple: false, chain: 0 };
        fs::write(dir.path().join(format!("{rank}{SUFFIX}")), trace(&[start, call])).unwrap();
        fs::write(dir.path().join(format!("{rank}.inflight.jsonl")), log.text()).unwrap();
    }
    assert_eq!(lines(&Logs::read(dir.path()).unwrap().merge(&Sources::built_in("/app"))), [[11, 10]]);
}
