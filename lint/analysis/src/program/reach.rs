//! Which functions may lead to a call that the API tables describe, judged by names alone.
//!
//! This is cheap and errs towards yes. It decides which bodies are worth parsing again and following.

use std::collections::{BTreeSet, VecDeque};

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Def, Function, FunctionId, Program, Unexpanded, holders::Holders};
use crate::{api, input::ApiRow, source::scan::Mention};

/// The most bytes of function bodies that reach the API in a small program.
const SMALL_PROGRAM: usize = 64 << 10;

/// Methods that so many types have that a call of one only tells something where its type is in sight.
const UBIQUITOUS: [&str; 30] = [
    "new",
    "default",
    "clone",
    "from",
    "into",
    "try_from",
    "try_into",
    "fmt",
    "eq",
    "len",
    "is_empty",
    "get",
    "get_mut",
    "iter",
    "next",
    "push",
    "insert",
    "map",
    "sum",
    "min",
    "max",
    "abs",
    "sqrt",
    "as_ref",
    "as_slice",
    "as_mut_slice",
    "to_vec",
    "clear",
    "fill",
    "take",
];

pub fn is_ubiquitous(method: &str) -> bool {
    UBIQUITOUS.contains(&method)
}

#[derive(Default)]
pub struct Reach {
    /// For each function, through how many calls it reaches the API.
    distances: Vec<Option<u32>>,
    /// The functions whose effects come from a prototype, an attribute or a row of the user's.
    described: FxHashSet<FunctionId>,
    /// For each crate, those and the ones that call the API for more than a wait.
    sources: Vec<Vec<FunctionId>>,
    /// The names of the functions and macros that reach the API, each with their crates. `None` stands for the API itself.
    active: FxHashMap<Mention, Vec<Option<usize>>>,
    callers: FxHashMap<Mention, Vec<Caller>>,
    holders: Holders,
    /// For each crate, itself and its nearest dependencies, as far as they make a small program together.
    small_programs: Vec<Vec<usize>>,
}

#[derive(Clone, Copy)]
enum Caller {
    Function(FunctionId),
    /// A macro, a renaming import or a type alias, which passes a mention on under its own name.
    Alias(Mention),
}

impl Reach {
    pub fn new(program: &Program, rows: &[ApiRow]) -> Self {
        let distances = vec![None; program.functions.len()];
        let mut reach =
            Self { distances, callers: callers(program), holders: Holders::new(program), ..Self::default() };
        let (mut queue, mut sources) = (VecDeque::new(), BTreeSet::new());
        let described = rows.iter().filter_map(|row| row.function.rsplit("::").next());
        let described: FxHashSet<_> = described.collect();
        // A single word such as `send` only counts in a file that speaks of the libraries.
        let telling = api::telling_names();
        let words = telling.iter().filter(|name| !name.contains('_') && **name != "synchronize");
        let words: FxHashSet<_> = words.flat_map(|word| [Mention::plain(word), Mention::method(word)]).collect();
        let waits = telling.iter().filter(|name| api::only_waits(name));
        let waits: FxHashSet<_> = waits.flat_map(|name| [Mention::plain(name), Mention::method(name)]).collect();
        let by_user: FxHashSet<_> = described.iter().flat_map(|it| [Mention::plain(it), Mention::method(it)]).collect();
        let transfers = ["send", "recv"].map(Mention::method);
        let may_mean_api = |id: FunctionId, mention| {
            let krate = &program.crates[program.crate_of(program[id].scope)];
            match krate.uses_api && (krate.communicates || !transfers.contains(&mention)) {
                true => !words.contains(&mention) || program[id].is_near_api,
                false => mention == Mention::C_API || by_user.contains(&mention),
            }
        };
        for name in telling.iter().copied().chain(described.iter().copied()) {
            queue.extend([Mention::plain(name), Mention::method(name)].map(|mention| (mention, None, 0)));
        }
        queue.push_back((Mention::C_API, None, 0));
        for id in program.functions() {
            let function = &program[id];
            let is_opaque = function.attributes.effects.is_some() || function.is_foreign();
            let is_near = function.is_near_api || program.crates[program.crate_of(function.scope)].uses_cudarc;
            if is_opaque && is_near || described.contains(function.name.as_str()) {
                reach.distances[id.0] = Some(0);
                reach.described.insert(id);
                sources.insert(id);
                queue.extend(names(program, function).map(|mention| (mention, Some(id), 0)));
            }
        }
        while let Some((mention, callee, distance)) = queue.pop_front() {
            if let Some(callee) = callee.filter(|&id| Some(mention) == own_name(program, &program[id])) {
                for id in reach.callers_by_type(program, callee, &|id| reach.distances[id.0].is_none()) {
                    reach.distances[id.0] = Some(distance);
                    queue.extend(names(program, &program[id]).map(|mention| (mention, Some(id), distance + 1)));
                }
            }
            let (homes, home) =
                (reach.active.entry(mention).or_default(), callee.map(|id| program.crate_of(program[id].scope)));
            if homes.contains(&home) {
                continue;
            }
            homes.push(home);
            for &caller in reach.callers.get(&mention).into_iter().flatten() {
                if let (Caller::Function(id), None) = (caller, callee)
                    && may_mean_api(id, mention)
                    && !waits.contains(&mention)
                {
                    sources.insert(id);
                }
                match caller {
                    Caller::Alias(name) => queue.push_front((name, callee, distance)),
                    Caller::Function(id) if callee.is_none() && !may_mean_api(id, mention) => {}
                    Caller::Function(id) if reach.distances[id.0].is_none() && may_call(program, id, callee) => {
                        reach.distances[id.0] = Some(distance);
                        queue.extend(names(program, &program[id]).map(|mention| (mention, Some(id), distance + 1)));
                    }
                    Caller::Function(_) => {}
                }
            }
        }
        reach.sources = vec![Vec::new(); program.crates.len()];
        sources.into_iter().for_each(|id| reach.sources[program.crate_of(program[id].scope)].push(id));
        reach.small_programs = reach.small_programs(program);
        reach
    }

    fn small_programs(&self, program: &Program) -> Vec<Vec<usize>> {
        let mut sizes = vec![0; program.crates.len()];
        for function in program.functions().filter(|&id| self.distance(id).is_some()).map(|id| &program[id]) {
            sizes[program.crate_of(function.scope)] += function.syntax.body.map_or(0, |body| body.range().len());
        }
        let nearest = program.crates.iter().map(|krate| {
            let mut total = 0;
            let fits = |krate: &usize| {
                total += sizes[*krate];
                total <= SMALL_PROGRAM
            };
            krate.visible.iter().copied().take_while(fits).collect()
        });
        nearest.collect()
    }

    /// Whether `krate` and all the crates between it and `other` have little code that reaches the API.
    pub fn is_in_small_program(&self, krate: usize, other: usize) -> bool {
        self.small_programs[krate].contains(&other)
    }

    pub fn sees_only_a_small_program(&self, program: &Program, krate: usize) -> bool {
        self.small_programs[krate].len() == program.crates[krate].visible.len()
    }

    /// A crate's functions that may touch a buffer through the API themselves, or start a race otherwise.
    pub fn sources_in(&self, krate: usize) -> &[FunctionId] {
        &self.sources[krate]
    }

    pub fn is_described(&self, id: FunctionId) -> bool {
        self.described.contains(&id)
    }

    /// Through how many other functions this one reaches the API, if it may.
    pub fn distance(&self, id: FunctionId) -> Option<u32> {
        self.distances[id.0]
    }

    /// The functions in whose bodies a name stands.
    pub fn mentioning(&self, mention: Mention) -> impl Iterator<Item = FunctionId> {
        let callers = self.callers.get(&mention).into_iter().flatten();
        callers.filter_map(|caller| if let Caller::Function(id) = caller { Some(*id) } else { None })
    }

    /// These mentions, and the macros and the other names that stand for them.
    pub fn with_aliases(&self, mut mentions: Vec<Mention>) -> Vec<Mention> {
        let mut next = 0;
        while let Some(mention) = mentions.get(next) {
            for &caller in self.callers.get(mention).into_iter().flatten() {
                if let Caller::Alias(name) = caller {
                    mentions.extend((!mentions.contains(&name)).then_some(name));
                }
            }
            next += 1;
        }
        mentions
    }

    /// The functions that may call this one by its name, or through macros and renaming imports.
    pub fn callers(&self, program: &Program, id: FunctionId) -> Vec<FunctionId> {
        let mentions = self.with_aliases(names(program, &program[id]).collect());
        let found = mentions.into_iter().flat_map(|mention| self.mentioning(mention));
        let by_name = found.filter(|&caller| caller != id && may_call(program, caller, Some(id)));
        by_name.chain(self.callers_by_type(program, id, &|caller| caller != id)).collect()
    }

    /// For a method with a very common name, the `wanted` functions that call one of that name and have its type in sight.
    fn callers_by_type(
        &self,
        program: &Program,
        id: FunctionId,
        wanted: &dyn Fn(FunctionId) -> bool,
    ) -> Vec<FunctionId> {
        let method = &program[id];
        let Some(owner) = method.scope.owner.filter(|_| method.syntax.has_receiver && is_ubiquitous(method.name))
        else {
            return Vec::new();
        };
        let own_trait = program.implemented(owner).map(|it| program[it].name);
        let types =
            self.holders.around([program[owner].name].into_iter().chain(own_trait).map(|it| Mention::plain(&it)));
        let sees_type = |caller: &Function| {
            caller.scope.owner.is_some_and(|own| types.contains(&Mention::plain(&program[own].name)))
                || caller.syntax.mentions.iter().chain(&caller.syntax.in_parameters).any(|it| types.contains(it))
        };
        let callers = self.mentioning(Mention::method(method.name)).filter(|&caller| wanted(caller));
        callers.filter(|&caller| may_call(program, caller, Some(id)) && sees_type(&program[caller])).collect()
    }

    /// Whether any other function names this one, as a library does that calls its users through a trait.
    pub fn is_named_elsewhere(&self, program: &Program, id: FunctionId) -> bool {
        let crate_of = |id: FunctionId| program.crate_of(program[id].scope);
        let mut users = names(program, &program[id]).flat_map(|mention| self.mentioning(mention));
        users.any(|other| other != id && program.are_linked(crate_of(id), crate_of(other)))
    }

    /// Whether a crate, or one that it sees, may drop a future before its end.
    pub fn cancels_futures(&self, program: &Program, krate: usize) -> bool {
        let plain = ["select", "select_biased", "timeout", "timeout_at", "abortable"].map(Mention::plain);
        let mut users = plain
            .into_iter()
            .chain(["poll", "abort", "now_or_never"].map(Mention::method))
            .flat_map(|it| self.mentioning(it));
        users.any(|id| {
            program[id].name != "poll" && program.crates[krate].visible.contains(&program.crate_of(program[id].scope))
        })
    }

    /// Whether the items that a macro makes may call the API.
    pub fn may_be_reached_from(&self, program: &Program, invocation: &Unexpanded) -> bool {
        let mut mentions = invocation.mentions.iter().copied().chain([Mention::plain(invocation.name)]);
        mentions.any(|mention| self.is_active(program, mention, invocation.krate))
    }

    /// Whether a name may lead to the API in a program that has this crate.
    pub fn is_active(&self, program: &Program, mention: Mention, krate: usize) -> bool {
        let mut homes = self.active.get(&mention).into_iter().flatten();
        homes.any(|home| home.is_none_or(|home| program.are_linked(krate, home)))
    }
}

impl Function<'_> {
    /// Whether it is declared in an `extern` block.
    pub fn is_foreign(&self) -> bool {
        self.syntax.body.is_none() && self.scope.owner.is_none()
    }
}

fn callers(program: &Program) -> FxHashMap<Mention, Vec<Caller>> {
    let mut callers: FxHashMap<_, Vec<_>> = FxHashMap::default();
    for id in program.functions().filter(|&id| !program.is_library(program[id].scope.module)) {
        program[id].syntax.mentions.iter().for_each(|&it| callers.entry(it).or_default().push(Caller::Function(id)));
    }
    for (name, definitions) in &program.macros {
        let mentions = definitions.iter().flat_map(|definition| definition.mentions);
        mentions.for_each(|&mention| callers.entry(mention).or_default().push(Caller::Alias(Mention::plain(name))));
    }
    let mut rename = |way: fn(&str) -> Mention, real: &str, alias: &str| {
        callers.entry(way(real)).or_default().push(Caller::Alias(way(alias)));
    };
    for (alias, paths) in program.modules.iter().flat_map(|module| &module.imports) {
        for real in paths.iter().filter_map(|path| path.last()).filter(|real| *real != alias) {
            rename(Mention::plain, real, alias);
            rename(Mention::literal, real, alias);
        }
    }
    for (alias, def) in program.modules.iter().flat_map(|module| &module.types) {
        if let Def::Alias(id) = def {
            rename(Mention::literal, &program[*id].ty.last_word(), alias);
        }
    }
    callers
}

fn may_call(program: &Program, caller: FunctionId, callee: Option<FunctionId>) -> bool {
    let krate = &program.crates[program.crate_of(program[caller].scope)];
    // A library may call back into its dependents, but those are then followed because they hand it their values.
    callee.is_none_or(|callee| krate.visible.contains(&program.crate_of(program[callee].scope)))
}

/// `Type::name`, for a function of a type.
fn own_name(program: &Program, function: &Function) -> Option<Mention> {
    Some(Mention::member(&program[function.scope.owner?].name, function.name))
}

/// The ways to name a function.
fn names(program: &Program, function: &Function) -> impl Iterator<Item = Mention> {
    let name = function.name;
    let names = match function.scope.owner {
        None => vec![Mention::plain(name)],
        // A destructor runs wherever its type is named.
        Some(owner) if program.trait_name(owner) == Some("Drop") => vec![Mention::plain(&program[owner].name)],
        Some(owner) => {
            let is_dispatched =
                (function.syntax.has_receiver || program.trait_name(owner).is_some()) && !is_ubiquitous(name);
            let owners = [Some(program[owner].name.as_str()), program.trait_name(owner)];
            let members = owners.into_iter().flatten().map(|owner| Mention::member(owner, name));
            let through_self = (name != "new").then(|| Mention::member("Self", name));
            members.chain(through_self).chain(is_dispatched.then(|| Mention::method(name))).collect()
        }
    };
    names.into_iter()
}
