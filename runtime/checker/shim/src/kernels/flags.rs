//! What a kernel's PTX says about the flags by which it and the host signal each other while it runs.

use std::sync::Mutex;

use inflight_footprint::{Analysis, Launch};
use inflight_order::{Mode, Span};
use inflight_ptx::{Function, Instruction, Module, Space};

use super::Kernel;

pub struct Flags {
    /// Footprints in which just the flags that it sets, and just those that it polls, are atomic.
    set: Option<Mutex<Analysis>>,
    polled: Option<Mutex<Analysis>>,
    /// Whether it orders its other accesses with them, for the whole system.
    pub is_fenced: bool,
    /// Whether such a kernel finds some addresses in memory.
    pub may_hide_some: bool,
}

fn is_global(it: &Instruction) -> bool {
    matches!(it.space(), None | Some(Space::Global))
}

fn is_fence(it: &Instruction) -> bool {
    ["membar", "fence"].contains(&it.opcode()) && it.has("sys")
}

fn is_for_host(it: &Instruction) -> bool {
    is_global(it) && ["volatile", "sys", "cv", "wt"].iter().any(|modifier| it.has(modifier))
}

/// Tells the flags among the instructions of a function, which it is given in their order.
type Choice = fn(&Instruction, &mut bool) -> bool;

/// The first store behind a fence is a flag even if it is a plain one.
fn sets(it: &Instruction, is_behind_fence: &mut bool) -> bool {
    *is_behind_fence |= is_fence(it);
    ["st", "atom", "red"].contains(&it.opcode())
        && is_global(it)
        && (std::mem::take(is_behind_fence) || is_for_host(it))
}

fn polls(it: &Instruction, _: &mut bool) -> bool {
    it.opcode() == "ld" && is_for_host(it)
}

/// The kernel and what it may call.
fn code<'a>(module: &'a Module, kernel: &'a Function) -> impl Iterator<Item = &'a [Instruction]> {
    let calls = kernel.body.iter().flat_map(|body| &body.instructions).any(|it| it.opcode() == "call");
    let functions = module.functions.iter().filter(move |function| calls && !function.is_kernel).chain([kernel]);
    functions.flat_map(|function| &function.body).map(|body| &body.instructions[..])
}

/// `None` if the kernel has no such flag.
fn marked(module: &Module, kernel: &Function, is_flag: Choice) -> Option<Analysis> {
    let has_any = |instructions: &[Instruction]| {
        instructions.iter().scan(false, |state, it| Some(is_flag(it, state))).any(|is| is)
    };
    let copy = |function: &Function| match function.is_kernel && function.name != kernel.name {
        true => Function { name: String::new(), params: Vec::new(), returns: Vec::new(), body: None, ..*function },
        false => function.clone(),
    };
    let functions = code(module, kernel).any(has_any).then(|| module.functions.iter().map(copy).collect())?;
    let mut module = Module { functions, variables: module.variables.clone(), ..Module::default() };
    for body in module.functions.iter_mut().flat_map(|function| &mut function.body) {
        let mut state = false;
        for it in &mut body.instructions {
            let opcode = match (is_flag(it, &mut state), it.opcode()) {
                (true, "ld") => "atom",
                (true, "st") => "red",
                (false, "atom") => "ld",
                (false, "red") => "st",
                _ => continue,
            };
            it.name = it.name.replacen(it.opcode(), opcode, 1).into();
        }
    }
    Analysis::of(&module, &kernel.name)
}

impl Flags {
    fn of(module: &Module, kernel: &Function) -> Option<Self> {
        let [set, polled] = [sets, polls].map(|is_flag: Choice| marked(module, kernel, is_flag));
        let orders =
            |it: &Instruction| it.has("sys") && ["release", "acquire", "acq_rel"].iter().any(|order| it.has(order));
        let is_fenced = code(module, kernel).flatten().any(|it| is_fence(it) || orders(it));
        let may_hide_some = is_fenced && set.as_ref().is_some_and(Analysis::follows_loaded_pointers);
        let (set, polled) = (set.map(Mutex::new), polled.map(Mutex::new));
        (set.is_some() || polled.is_some()).then_some(Self { set, polled, is_fenced, may_hide_some })
    }
}

impl Kernel {
    /// `None` if it has none, or if the process has no memory that both it and the host can reach.
    #[inline]
    pub fn flags(&self) -> Option<&Flags> {
        let find = || self.ptx().and_then(|(module, kernel)| Flags::of(module, kernel)).map(Box::new);
        crate::guard::has_had_blocks().then(|| self.flags.get_or_init(find).as_deref())?
    }

    /// The flags of a launch, each with whether the kernel polls it.
    pub fn flags_of(&self, launch: &Launch) -> Vec<(Span, bool)> {
        let mut found = Vec::new();
        for (analysis, is_polled) in self.flags().into_iter().flat_map(|it| [(&it.set, false), (&it.polled, true)]) {
            if let Some(analysis) = analysis {
                self.analyze(analysis, launch, |it| {
                    found.extend((it.mode == Mode::Atomic).then_some((it.span, is_polled)))
                });
            }
        }
        found
    }
}
