//! Chooses the wait that a finding's help spells out, from the names that are in scope where it belongs.

use inflight_report::{Role, wording::Wait};

use crate::{
    fix::spelled,
    observed::{PredictedRace, What, indirection},
    source::Sources,
};

/// The narrowest wait in the first frame that can name one. The innermost frame that both accesses share comes first,
/// since the two meet there; then those further out, then those further in.
pub fn wait_in_scope(race: &PredictedRace, sources: &Sources) -> Option<Wait> {
    let outer_calls = race.frames.iter().skip(1).rev().take_while(|(call, _)| race.earlier.chain[1..].contains(call));
    let shared = race.frames.len().checked_sub(outer_calls.count() + 1)?;
    let mut frames = race.frames[shared..].iter().chain(race.frames[..shared].iter().rev());
    frames.find_map(|(span, names)| {
        let text = sources.file(span.file).text.clone();
        // A field that this file never uses may be private to another module.
        let is_visible = |name: &&String| name.split('.').skip(1).all(|field| text.contains(&format!(".{field}")));
        let named = |wanted| {
            let fitting = names.iter().filter(|(_, what)| *what == wanted).map(|(name, _)| name);
            fitting.filter(is_visible).min_by_key(|name| indirection(name)).map(|name| spelled(name))
        };
        let (earlier, event) = (named(What::EarlierStream), named(What::Event));
        let call = if race.rule == inflight_report::Rule::CrossStreamRace {
            let later = named(What::LaterStream)?;
            event.map(|event| format!("{later}.wait(&{event})")).or(earlier.map(|it| format!("{later}.join(&{it})")))
        } else {
            let raw = named(What::RawEarlierStream).map(|stream| format!("cuStreamSynchronize({stream})"));
            event.or(earlier).map(|name| format!("{name}.synchronize()")).or(raw)
        };
        Some(Wait { call: call?, before: sources.locate(*span, Role::Related, "") })
    })
}
