//! Adds a wait between the two accesses.

use inflight_report::{Edit, Fix};

use super::{
    Candidate, Clue, Name, What,
    file::Files,
    hazards::Hazards,
    indirection,
    safety::Facts,
    site::{Site, sites},
};

/// Narrowest first. A stream that waits leaves the host free, and an event holds less work than its stream.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Width {
    StreamForEvent,
    StreamForStream,
    HostForEvent,
    HostForStream,
    /// Right behind the earlier access, which gives up all overlap with it.
    HostAtOnce,
    HostForContext,
}

pub(super) struct Wait {
    pub width: Width,
    /// The call, without the handling of its error.
    pub call: String,
}

impl Wait {
    pub fn statement(&self, site: &Site) -> String {
        format!("{}{};", self.call, site.error_handling())
    }

    fn candidate(&self, site: &Site, width: Width, edits: Vec<Edit>) -> Candidate {
        let fix = Fix { title: format!("add `{}`", self.call), edits };
        let function = Some((site.frame.file.clone(), site.bodies[0].range.clone()));
        Candidate { fix, wait: Some(self.call.clone()), width: Some(width), function }
    }
}

/// The waits for one finding's earlier access.
pub(super) struct Waits<'a> {
    hazards: &'a Hazards<'a>,
    may_stall: bool,
}

impl<'a> Waits<'a> {
    pub fn new(hazards: &'a Hazards<'a>, clue: &Clue) -> Self {
        Self { hazards, may_stall: hazards.may_stall_a_stream(clue) }
    }

    /// Those that can be written at a site, narrowest first.
    pub fn at(&self, site: &Site) -> Vec<Wait> {
        self.with_names(site, site.frame.names.iter())
    }

    fn with_names<'n>(&self, site: &Site, names: impl Iterator<Item = &'n Name>) -> Vec<Wait> {
        let usable: Vec<_> = names.filter(|name| site.can_use(&name.text)).collect();
        let first = |what| {
            let names = usable.iter().filter(|name| name.what == what).map(|name| &name.text);
            names.min_by_key(|text| (indirection(text), text.len()))
        };
        let (earlier, later, event) = (first(What::EarlierStream), first(What::LaterStream), first(What::Event));
        let raw = |stream| format!("unsafe {{ cudarc::driver::result::stream::synchronize({stream}) }}");
        let own_stream = first(What::Buffer).map(|buffer| format!("{buffer}.stream()"));
        let context =
            first(What::Context).cloned().or(later.or(own_stream.as_ref()).map(|stream| format!("{stream}.context()")));
        let calls = [
            (Width::StreamForEvent, later.zip(event).map(|(later, event)| format!("{later}.wait(&{event})"))),
            (Width::StreamForStream, later.zip(earlier).map(|(later, earlier)| format!("{later}.join(&{earlier})"))),
            (Width::HostForEvent, event.map(|event| format!("{event}.synchronize()"))),
            (Width::HostForStream, earlier.or(own_stream.as_ref()).map(|stream| format!("{stream}.synchronize()"))),
            (Width::HostForStream, first(What::RawEarlierStream).map(raw)),
            (Width::HostForContext, context.map(|context| format!("{context}.synchronize()"))),
        ];
        let is_safe = |wait: &Wait| match wait.width < Width::HostForEvent {
            true => self.hazards.lets_a_stream_wait(site),
            false => self.hazards.lets_the_host_wait(site) && !self.may_stall,
        };
        calls.into_iter().filter_map(|(width, call)| Some(Wait { width, call: call? })).filter(is_safe).collect()
    }

    /// By width, and then the nearest to the later access first.
    pub fn insert(&self, files: &Files, clue: &Clue) -> Vec<Candidate> {
        let (mut candidates, later) = (Vec::new(), sites(files, &clue.later));
        for site in later.iter().flatten() {
            let before = |wait: Wait| wait.candidate(site, wait.width, site.before(&[wait.statement(site)]));
            candidates.extend(self.at(site).into_iter().map(before));
        }
        for site in sites(files, &clue.earlier).iter().flatten() {
            let after =
                |wait: Wait| Some(wait.candidate(site, Width::HostAtOnce, site.after(&[wait.statement(site)])?));
            let waits = self.with_names(site, later.iter().flatten().flat_map(|later| shared_names(site, later)));
            candidates.extend(waits.into_iter().filter(|it| it.width == Width::HostForStream).filter_map(after));
        }
        candidates.sort_by_key(|candidate| candidate.width);
        candidates
    }
}

/// Names are only known at the later access. These are the ones that mean the same at an earlier site of its function.
fn shared_names<'f>(earlier: &Site, later: &Site<'f>) -> Vec<&'f Name> {
    if !std::ptr::eq(earlier.file, later.file) || earlier.bodies[0].range != later.bodies[0].range {
        return Vec::new();
    }
    let (first, bindings) = (earlier.range.start.min(later.range.start), Facts::of(later.bodies[0].code).bindings);
    let is_bound_later = |root: &str| bindings.iter().any(|(bound, at)| bound == root && *at >= first);
    later.frame.names.iter().filter(|name| !name.text.split(['.', '[']).next().is_some_and(is_bound_later)).collect()
}
