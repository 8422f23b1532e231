//! Turns a bug into a finding: its places, its buffer's name and what the run saw.

use inflight_protocol::{
    Rule,
    log::{ChainId, Lane, LoggedAccess},
};
use inflight_report::{
    Finding, Level, Location, Observed, Role, Source,
    outline::Destination,
    source::SourceCache,
    text::counted,
    timeline::{StreamNames, Timeline},
    wording::{ALLOCATION, EARLIER_CALLER, LATER_CALLER, buffer_phrase},
};

use super::{CallSite, annotations, kernel_source, races::Bug, sources::Resolver, timeline, wording};
use crate::logs::Log;

pub(super) struct Describer<'a, 'r> {
    pub logs: &'a [Log],
    pub resolver: &'r mut Resolver<'a>,
    pub cache: SourceCache,
}

impl<'a> Describer<'a, '_> {
    pub fn finding(&mut self, bug: &Bug<'a>) -> Finding {
        let Bug { log, race, .. } = *bug;
        let mut notes = Vec::new();
        let mut locations = self.side(bug, &race.access, [Role::Primary, Role::PrimaryCaller], &mut notes);
        if let Some(other) = &race.other {
            locations.extend(self.side(bug, other, [Role::Other, Role::OtherCaller], &mut notes));
        }
        locations.sort_by_key(|place| place.role);
        let earlier = locations.iter().find(|place| place.role == Role::Other).unwrap_or(&locations[0]);
        let names = self.stream_names(bug);
        let help = wording::help(log, race, &locations[0], earlier, &names);
        let related = self.related(bug, &locations);
        locations.extend(related);

        let buffer = self.buffer_name(bug);
        let mut finding = Finding::new(
            race.rule,
            Source::Runtime,
            wording::message(race, buffer.as_deref(), &names),
            help,
            locations,
        );
        if race.rule == Rule::OutOfBounds && race.buffer.size > 0 {
            let whole = if race.buffer.kind == "shared" { "array" } else { "allocation" };
            notes.push(format!("the {whole} has {}", counted(race.buffer.size, "byte")));
        }
        for part in bug.parts.iter().filter(|part| part.race.rule == Rule::OutOfBounds && part.race.buffer.size > 0) {
            let name = buffer_phrase(self.buffer_name(part).as_deref(), &part.race.buffer.kind);
            notes.push(format!("it also reaches outside {name}, which has {}", counted(part.race.buffer.size, "byte")));
        }
        if let Some(guess) = &race.guess {
            finding.level = finding.level.min(Level::Warn);
            finding.message += " (a guess)";
            notes.push(format!("this is a guess, and so only a warning: {guess}"));
        }
        let observed = observed(bug, &names);
        let timeline = timeline::of(self.logs, log, race, self.resolver).map(|timeline| Timeline { names, ..timeline });
        let observed = Some(Observed { timeline, ..observed });
        let folded = bug.parts.iter().map(|part| self.finding(part)).collect();
        Finding { ranks: bug.ranks.iter().copied().collect(), buffer, notes, observed, folded, ..finding }
    }

    fn buffer_name(&mut self, &Bug { log, race, .. }: &Bug<'a>) -> Option<String> {
        let name = race.buffer.name.clone().or_else(|| annotations::buffer_name(log, race));
        name.or_else(|| self.name_given_at(log, race.buffer.allocated?))
    }

    /// Streams that have one name, as those of a loop do, keep their numbers.
    fn stream_names(&mut self, &Bug { log, race, .. }: &Bug<'a>) -> StreamNames {
        let name = |&(number, chain): &(u32, ChainId)| {
            let site = self.innermost(log, chain);
            let written = self.cache.get(&site.file).and_then(|file| created_stream(file.line(site.line)?));
            Some((Lane::Stream(number), written.or_else(|| self.name_given_at(log, chain))?))
        };
        let all: StreamNames = race.streams.iter().filter_map(name).collect();
        let is_unique = |name: &String| all.values().filter(|other| *other == name).count() == 1;
        all.clone().into_iter().filter(|(_, name)| is_unique(name)).collect()
    }

    /// One access and the call sites that lead to it. A fault inside a kernel starts at the kernel's own line.
    fn side(
        &mut self,
        bug: &Bug<'a>,
        access: &LoggedAccess,
        roles: [Role; 2],
        notes: &mut Vec<String>,
    ) -> Vec<Location> {
        let chain = self.resolver.chain(bug.log, access.chain);
        let in_kernel = self.kernel_site(bug.log, access);
        let label = wording::label(bug.race, access, roles[0] == Role::Other);
        if let Some(place) = access.kernel_place.as_ref().filter(|place| in_kernel.is_none() && place.line > 0) {
            let is_named = place.source.is_none() && place.file.contains('.');
            let file = if is_named { format!("`{}`", place.file) } else { "the kernel's source".into() };
            let code = place.source.as_deref().and_then(|source| source.lines().nth(place.line as usize - 1));
            let code = code.map(|code| format!(": `{}`", code.trim())).unwrap_or_default();
            notes.push(format!("{}at line {} of {file}{code}", label.trim_end_matches("here"), place.line));
        }
        let label_of = |depth: usize| match depth {
            0 => label.as_str(),
            1 if in_kernel.is_some() => "launched here",
            _ if roles[0] == Role::Other => EARLIER_CALLER,
            _ => LATER_CALLER,
        };
        let sites = in_kernel.iter().chain(chain.iter()).enumerate();
        sites.map(|(depth, site)| site.location(roles[depth.min(1)], label_of(depth))).collect()
    }

    fn kernel_site(&mut self, log: &'a Log, access: &LoggedAccess) -> Option<CallSite> {
        let place = access.kernel_place.as_ref()?;
        let (named, launch) = (self.resolver.file(log, &place.file), self.resolver.chain(log, access.chain));
        kernel_source::locate(place, &named, &launch, &self.resolver.sources.root, &mut self.cache)
    }

    fn related(&mut self, bug: &Bug<'a>, shown: &[Location]) -> Vec<Location> {
        let Bug { log, race, .. } = *bug;
        let mut related = Vec::new();
        for access in &bug.further {
            related
                .extend(self.kernel_site(log, access).map(|site| site.location(Role::Related, "this line races too")));
        }
        for access in [&race.access].into_iter().chain(&race.other) {
            let captured = access.captured.map(|id| self.innermost(log, id));
            related.extend(captured.map(|site| site.location(Role::Related, "captured into the graph here")));
            related.extend(self.matching_call(log, access));
        }
        if let Some(wait) = &race.nearest_sync {
            related.push(self.innermost(log, wait.chain).location(Role::Related, &wording::near_miss(race, wait)));
        }
        let allocation = race.buffer.allocated.map(|id| self.innermost(log, id).location(Role::Related, ALLOCATION));
        let is_shown =
            |place: &Location| shown.iter().any(|other| (&other.file, other.line) == (&place.file, place.line));
        related.extend(allocation.filter(|place| !is_shown(place)));
        related
    }

    fn matching_call(&mut self, log: &'a Log, access: &LoggedAccess) -> Option<Location> {
        let (link, (theirs, chain)) = (access.link?, timeline::matching_call(self.logs, log, access)?);
        let call = if link.sends { "receive" } else { "send" };
        let label = format!("the matching {call} of rank {}'s peer, rank {}", log.rank.unwrap_or(0), link.peer?);
        Some(self.innermost(theirs, chain).location(Role::Peer, &label))
    }

    fn innermost(&mut self, log: &'a Log, chain: ChainId) -> CallSite {
        self.resolver.chain(log, chain)[0].clone()
    }

    /// The variable or field that an allocation is stored in, by whichever caller does not just hand it on.
    fn name_given_at(&mut self, log: &'a Log, allocation: ChainId) -> Option<String> {
        for site in self.resolver.chain(log, allocation).iter() {
            match Destination::of(&*self.cache.get(&site.file)?, &site.location(Role::Related, "")) {
                Destination::Named(name) => return Some(name),
                Destination::Returned => {}
                Destination::Unknown => break,
            }
        }
        None
    }
}

fn observed(bug: &Bug<'_>, names: &StreamNames) -> Observed {
    let lanes = bug.race.other.iter().chain([&bug.race.access]).map(|access| access.lane);
    let mut streams: Vec<String> = lanes
        .filter(|lane| matches!(lane, Lane::Stream(_) | Lane::DefaultStream))
        .map(|lane| wording::lane(lane, names))
        .collect();
    streams.dedup();
    Observed {
        count: bug.count,
        rank_counts: bug.rank_counts.iter().copied().collect(),
        streams,
        bytes: (bug.race.buffer.start, bug.race.buffer.end),
        still_running: bug.still_running,
        timeline: None,
    }
}

/// The variable that a line hands to `cuStreamCreate` or its kin, if it has one such call.
fn created_stream(line: &str) -> Option<String> {
    let (_, call) = line.split_once("StreamCreate").filter(|(_, rest)| !rest.contains("StreamCreate"))?;
    let place = call.split_once('(')?.1.split([',', ')']).next()?.trim().strip_prefix('&')?;
    let name = place.trim_start_matches("raw ").trim_start_matches("mut ").trim();
    Some(name.to_owned()).filter(|name| name.chars().all(|it| it.is_alphanumeric() || "_.->".contains(it)))
}

#[cfg(test)]
mod tests {
    use super::created_stream;

    #[test]
    fn a_stream_is_named_by_the_place_that_receives_it() {
        let name = |line| created_stream(line).unwrap_or_default();
        assert_eq!(name("CHECK(cudaStreamCreateWithFlags(&halo->comm, cudaStreamNonBlocking));"), "halo->comm");
        assert_eq!(name("unsafe { sys::cuStreamCreate(&raw mut comm, 1) };"), "comm");
        assert_eq!(name("cudaStreamCreate(&a), cudaStreamCreate(&b);") + &name("cudaStreamCreate(&all[i]);"), "");
    }
}
