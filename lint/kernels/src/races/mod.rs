//! Checks the kernels of many modules for races between their threads, each kernel once.

mod finding;
mod global;
mod routes;
mod search;
mod shapes;

use std::hash::Hash;
use std::path::PathBuf;

use inflight_protocol::Rule;
use inflight_report::{Finding, Location, Role};
use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

use self::finding::{Evidence, describe};
use self::routes::{Callers, Route};
use self::search::Search;
use crate::builtin_functions::{Builtin, builtin};
use crate::builtin_types::scalar;
use crate::item::{Item, ItemKind};
use crate::launch::Launch;
use crate::lex::Token;
use crate::module::Module;
use crate::run::{Instance, Loss, instances};
use crate::syntax::Function;
use crate::traits::Traits;
use crate::unit::Unit;

/// Of the launches of one kernel in host code, so many unlike ones are run.
const MOST_INSTANCES: usize = 3;
/// The work after which no more of them are run.
const INSTANCES_FUEL: usize = 60_000;
/// Of the other kernels that share a fault, so many are listed under it.
const MOST_LISTED: usize = 12;

/// A launch that Rust code makes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct KnownLaunch<'k> {
    /// An index into the modules that are checked.
    pub module: usize,
    pub kernel: &'k str,
    pub facts: Launch,
}

/// Two threads of one launch that conflict.
#[derive(Clone, Debug)]
pub struct KernelRace {
    /// The index of the launch that shows it, if it took one.
    pub launch: Option<usize>,
    pub finding: Finding,
}

/// What was found in the kernels.
#[derive(Debug, Default)]
pub struct Verdict {
    pub races: Vec<KernelRace>,
    /// For each kernel that was not checked in full, the first place that was not understood, and why.
    pub gaps: Vec<(Location, String)>,
    /// How many kernels were run.
    pub kernels: usize,
}

/// One kernel to check.
struct Job<'a> {
    unit: &'a Unit,
    item: &'a Item,
    traits: Traits,
    /// Each with its index, and each unlike the others.
    launches: Vec<(usize, &'a Launch)>,
    /// For each host function that names it, the ways there.
    routes: Vec<Vec<Route<'a>>>,
}

pub fn check(modules: &[&Module], launches: &[KnownLaunch]) -> Verdict {
    let mut jobs: Vec<_> = modules.par_iter().enumerate().flat_map_iter(|(at, it)| jobs(at, it, launches)).collect();
    // A header's kernel is checked where most is known of its launches.
    jobs.sort_by_cached_key(|job| {
        let user = job.routes.iter().flatten().next().and_then(|route| route.last());
        (job.launches.is_empty(), !user.is_some_and(|user| routes::launches(user)), user.is_none())
    });
    let mut seen = FxHashSet::default();
    jobs.retain(|job| {
        let key = (std::ptr::from_ref(&*job.unit.compiler).addr(), job.item.span, job.item.names[0]);
        seen.insert(key) || !job.launches.is_empty()
    });
    let (mut copies, mut seen) = (FxHashMap::<_, usize>::default(), FxHashSet::default());
    jobs.iter().for_each(|job| *copies.entry(job.item.span).or_default() += 1);
    jobs.retain(|job| copies[&job.item.span] == 1 || job.likeness().is_none_or(|likeness| seen.insert(likeness)));
    merge(jobs.par_iter().with_max_len(1).map(Job::check).collect())
}

/// The kernels that share a helper, a template or a macro share its faults. The calls of the others are listed.
fn merge(verdicts: Vec<Verdict>) -> Verdict {
    let key = |place: &Location| -> (PathBuf, u32, u32) { (place.file.clone(), place.line, place.column) };
    let (mut all, mut races, mut gaps) = (Verdict::default(), FxHashMap::default(), FxHashSet::default());
    for verdict in verdicts {
        all.kernels += verdict.kernels;
        all.gaps.extend(verdict.gaps.into_iter().filter(|gap| gaps.insert(key(&gap.0))));
        for race in verdict.races {
            let places = &race.finding.locations;
            let first = *races.entry([key(&places[0]), key(&places[1])]).or_insert(all.races.len());
            let Some(known) = all.races.get_mut(first).map(|known| &mut known.finding.locations) else {
                all.races.push(race);
                continue;
            };
            let call = places.iter().rfind(|place| place.role == Role::PrimaryCaller);
            let has_room = known.iter().filter(|place| place.role == Role::Related).count() < MOST_LISTED;
            if let Some(call) = call.filter(|call| has_room && known.iter().all(|place| key(place) != key(call))) {
                known.push(Location {
                    role: Role::Related,
                    label: "this call has the same race".into(),
                    ..call.clone()
                });
            }
        }
    }
    all
}

fn jobs<'a>(index: usize, module: &'a Module, launches: &'a [KnownLaunch]) -> Vec<Job<'a>> {
    let launches: Vec<_> = launches.iter().enumerate().filter(|(_, launch)| launch.module == index).collect();
    let has_shared = module.selection().is_ok_and(|selection| selection.mentions_shared);
    let Some(unit) = (has_shared || !launches.is_empty()).then(|| module.unit().ok()).flatten() else {
        return Vec::new();
    };
    let mut callers = None;
    let job = |item: &'a Item| {
        let mut own: Vec<(usize, &Launch)> = Vec::new();
        for (at, launch) in launches.iter().filter(|(_, launch)| item.names[0] == launch.kernel) {
            own.extend(own.iter().all(|known| *known.1 != launch.facts).then_some((*at, &launch.facts)));
        }
        let traits = (has_shared || !own.is_empty()).then(|| unit.traits(item))?;
        let routes = match traits.uses_shared {
            true => callers.get_or_insert_with(|| Callers::new(unit)).routes(item.names[0]),
            false => Vec::new(),
        };
        let job = Job { unit, item, traits, launches: own, routes };
        (traits.uses_shared || !job.launches.is_empty()).then_some(job)
    };
    let own = unit.items[unit.first_own..].iter().map(|item| &**item);
    unit.kernels().chain(own.filter(|item| is_hidden_kernel(unit, item))).filter_map(job).collect()
}

/// Whether a function has shared memory and no caller, and a macro that was not found may stand for `__global__`.
fn is_hidden_kernel(unit: &Unit, item: &Item) -> bool {
    item.kind == ItemKind::Function
        && !item.is_marked("__device__")
        && item.is_marked("void")
        && item.words().iter().any(|word| *word == "__shared__")
        && unit.items.iter().all(|other| other.names == item.names || !other.words().contains(&item.names[0]))
}

impl<'a> Job<'a> {
    /// The same for kernels that one macro defines, if they differ only in scalar types and in functions that compute.
    fn likeness(&self) -> Option<impl Hash + Eq + use<'a>> {
        let launches: Vec<_> = self.launches.iter().map(|launch| launch.1).collect();
        let tokens = self.item.tokens.windows(3).filter(|around| !self.is_interchangeable(around));
        let tokens = tokens.map(|around| (around[1].name, around[1].site));
        self.routes.is_empty().then(|| (std::ptr::from_ref(self.unit).addr(), Vec::from_iter(tokens), launches))
    }

    /// Whether the middle one of three tokens is the kernel's name, a number format, or a function that computes.
    fn is_interchangeable(&self, around: &[Token]) -> bool {
        let (unit, name) = (self.unit, around[1].name);
        let is_plain_call = around[2].name == "(" && !matches!(around[0].name.as_str(), "::" | "." | "->");
        match unit.named(name).next() {
            _ if !around[1].is_word() => matches!(name.as_str(), r#""f16""# | r#""bf16""#),
            _ if name == self.item.names[0] || scalar(&name).is_some() => true,
            Some(item) => item.kind == ItemKind::Function && unit.traits_of_name(name).is_quiet(),
            None => is_plain_call && builtin(name).is_none_or(|it| it == Builtin::Pure) && !unit.name_may_sync(name),
        }
    }

    /// The launches to run, each with its index if Rust code makes it.
    fn instances(&self) -> Vec<(Option<usize>, Instance<'a>)> {
        let mut in_host_code: Vec<Instance> = Vec::new();
        for instance in instances(self.unit, self.item.names[0], &self.routes) {
            in_host_code.extend((!in_host_code.iter().any(|known| known.is_like(&instance))).then_some(instance));
        }
        if self.launches.is_empty() {
            let mut shapes = FxHashSet::default();
            in_host_code.sort_by_cached_key(|instance| !shapes.insert(instance.block));
            in_host_code.extend(in_host_code.is_empty().then(Instance::default));
            return in_host_code.into_iter().map(|instance| (None, instance)).collect();
        }
        let template = in_host_code.into_iter().next().unwrap_or_default();
        let instance = |&(at, launch): &(usize, &Launch)| (Some(at), Instance::of(launch).specialized_like(&template));
        self.launches.iter().map(instance).collect()
    }

    fn check(&self) -> Verdict {
        let (mut races, loss) = match self.unit.function(self.item) {
            Some(kernel) if self.traits.uses_shared => self.shared_races(kernel),
            Some(_) => (Vec::new(), None),
            None => (Vec::new(), Some(self.lost("its declaration is not understood"))),
        };
        races.extend(self.unit.function(self.item).and_then(|kernel| self.global_races(kernel)).into_iter().flatten());
        let gap = |Loss { span, reason }| {
            let locate = |span| self.unit.compiler.locate(span, Role::Primary, String::new());
            let reason = format!("the kernel `{}` is not fully checked: {reason}", self.item.names[0]);
            Some((locate(span).or_else(|| locate(self.item.span))?, reason))
        };
        Verdict { races, gaps: loss.and_then(gap).into_iter().collect(), kernels: 1 }
    }

    fn lost(&self, reason: &str) -> Loss {
        Loss { span: self.item.span, reason: reason.into() }
    }

    /// Those of the first launch that has any.
    fn global_races(&self, kernel: &Function) -> Option<Vec<KernelRace>> {
        let mut shapes = FxHashSet::default();
        let unlike = self
            .launches
            .iter()
            .filter(|(_, it)| shapes.insert((it.block, it.grid.map(|grid| grid.map(|blocks| blocks > 1)))));
        unlike.take(MOST_INSTANCES).find_map(|&(at, launch)| {
            let (block, outcome) = global::run_launch(self.unit, kernel, self.traits, launch)?;
            let findings =
                describe(self.unit, kernel, Evidence { rule: Rule::GlobalMemoryRace, block, outcome: &outcome });
            (!findings.is_empty())
                .then(|| findings.into_iter().map(|finding| KernelRace { launch: Some(at), finding }).collect())
        })
    }

    /// The races of the first launch that has any, or else the first loss.
    fn shared_races(&self, kernel: &'a Function) -> (Vec<KernelRace>, Option<Loss>) {
        let (mut loss, mut ran, mut spent) = (None, 0, 0);
        for (launch, instance) in self.instances() {
            let mut search = Search { unit: self.unit, kernel, traits: self.traits, spent: 0 };
            let Some(witness) = search.witness(&instance) else { continue };
            let evidence = Evidence { rule: Rule::SharedMemoryRace, block: witness.block, outcome: &witness.outcome };
            let findings = describe(self.unit, kernel, evidence);
            if !findings.is_empty() {
                return (findings.into_iter().map(|finding| KernelRace { launch, finding }).collect(), None);
            }
            let fit = witness.outcome.fit;
            let misfit = (!fit.in_bounds).then(|| self.lost("no launch that was tried stays inside its shared arrays"));
            ran += usize::from(launch.is_none() && (fit.touches_shared || witness.outcome.loss.is_some()));
            loss = loss.or(witness.outcome.loss).or(misfit);
            spent += search.spent;
            if ran == MOST_INSTANCES || launch.is_none() && spent > INSTANCES_FUEL {
                break;
            }
        }
        (Vec::new(), loss)
    }
}
