//! What the attributes of the `inflight` crate have put into a log: buffers' names, and allows.

use std::path::Path;

use inflight_protocol::log::{AccessKind, ChainId, LoggedAccess, LoggedRace, Names, Record};
use inflight_report::{Finding, Location, Role, source::normalized};

use crate::logs::Log;

/// The names at the innermost annotated call of a chain.
fn names(log: &Log, chain: ChainId) -> Option<&Names> {
    log.frames(chain).iter().find_map(|frame| frame.annotated.as_deref())
}

fn candidates<'a>(log: &'a Log, access: &LoggedAccess) -> &'a [String] {
    let names = names(log, access.captured.unwrap_or(access.chain));
    names.map_or(&[], |names| if access.mode == AccessKind::Read { &names.reads } else { &names.writes })
}

/// What the source calls the race's buffer.
///
/// A launch has several buffers, and a helper has names of its own for what it is given. So the name counts that most
/// of the two accesses and the allocation agree on. Next comes that of an access with just one buffer, the later first.
pub(super) fn buffer_name(log: &Log, race: &LoggedRace) -> Option<String> {
    let allocated = race.buffer.allocated.and_then(|chain| names(log, chain)?.binds.as_ref());
    let sides = [&race.access].into_iter().chain(&race.other).map(|side| candidates(log, side));
    let sides: Vec<&[String]> = sides.collect();
    let votes = |name: &str| {
        let is_same = |other: &String| last(other) == last(name);
        // Buffers that are swapped keep the name of their allocation, so an access weighs more.
        2 * sides.iter().filter(|names| names.iter().any(is_same)).count() + usize::from(allocated.is_some_and(is_same))
    };
    let is_sole = |names: &[String]| names.len() == 1 && race.access.kernel_place.is_none();
    let all = sides.iter().flat_map(|names| names.iter().map(|name| ((votes(name), is_sole(names)), name)));
    let best = all.clone().map(|(merit, _)| merit).max().filter(|&(votes, is_sole)| votes > 2 || is_sole);
    let mut winners = all.filter(|(merit, _)| Some(*merit) == best).map(|(_, name)| name);
    let is_decided = best.is_some_and(|(_, is_sole)| is_sole);
    let winner = winners.next().filter(|first| is_decided || winners.all(|other| last(other) == last(first)));
    winner.or(allocated).filter(|_| race.buffer.kind != "shared").cloned()
}

/// `face` of `self.face`.
fn last(name: &str) -> &str {
    name.rsplit('.').next().unwrap_or(name)
}

/// Whether a logged `#[inflight::allow]` covers the finding in a file that is not on this machine. Where the source is
/// at hand, the caller applies the allows that it reads there, and so learns which are unused.
pub(super) fn is_allowed(logs: &[Log], finding: &Finding) -> bool {
    let mut records = logs.iter().flat_map(|log| &log.records);
    records.any(|record| {
        let Record::Allow { file, first_line, last_line, rules } = &**record else { return false };
        let covers = |place: &Location| {
            !matches!(place.role, Role::Related | Role::Peer)
                && (*first_line..=*last_line).contains(&place.line)
                && place.file.ends_with(normalized(Path::new(file)))
                && !place.file.is_file()
        };
        rules.iter().any(|rule| rule == finding.rule.name()) && finding.locations.iter().any(covers)
    })
}
