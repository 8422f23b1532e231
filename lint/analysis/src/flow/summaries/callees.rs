//! Analyses each function once, when it is first needed.
//!
//! Functions that call each other get no summaries of each other, whichever of them is asked for first, so results do
//! not depend on the order of the threads. Such cycles are found on the way, by Tarjan's algorithm.

use std::{
    cell::{Cell, RefCell},
    rc::Rc,
    sync::{
        Mutex, OnceLock, PoisonError,
        atomic::{AtomicBool, Ordering},
    },
};

use inflight_kernels::Memo;

use crate::{
    api::Memory,
    flow::{Analysis, World, start},
    program::{FunctionId, Program},
};

/// How many analyses may wait for each other on one thread's stack.
const MAX_NESTING: usize = 400;

/// How many may be waiting there when the thread turns to other work.
const MAX_SET_ASIDE: usize = 32;

thread_local! {
    /// How many analyses this thread has set aside.
    static SET_ASIDE: Cell<usize> = const { Cell::new(0) };
}

pub struct Analyses {
    done: Vec<OnceLock<Box<Analysis>>>,
    is_begun: Vec<AtomicBool>,
    /// Held while the functions of one cycle are entered, so that they all come from one thread.
    entering: Mutex<()>,
    /// What the facts have said of the memory behind each chain of fields, by the chain's hash.
    pub(in crate::flow) host_memory: Memo<u64, Option<Memory>>,
}

/// The analyses that one thread has under way.
#[derive(Default)]
pub struct Search {
    /// The functions that are being analysed, or whose cycle is not complete. The latter have their results.
    open: Vec<(FunctionId, Option<Analysis>)>,
    /// The first of those that the present analysis has led back to.
    earliest: usize,
    nesting: usize,
}

impl Analyses {
    pub fn new(program: &Program) -> Self {
        Self {
            done: program.functions().map(|_| OnceLock::new()).collect(),
            is_begun: program.functions().map(|_| AtomicBool::new(false)).collect(),
            entering: Mutex::default(),
            host_memory: Memo::default(),
        }
    }

    pub fn of<'p>(world: World<'p>, id: FunctionId) -> &'p Analysis {
        Self::of_callee(world, &Rc::default(), id).expect("nothing is open that it could lead back to")
    }

    /// If another thread has begun with a function, this one does other work meanwhile. It never waits: with no such work
    /// left, it analyses the function too.
    fn left_to_others(&self, id: FunctionId, nesting: usize) -> Option<&Analysis> {
        let (done, before) = (&self.done[usize::from(id)], SET_ASIDE.get());
        if self.is_begun[usize::from(id)].swap(true, Ordering::Relaxed) && before + nesting < MAX_SET_ASIDE {
            SET_ASIDE.set(before + nesting + 1);
            while done.get().is_none() && rayon::yield_now() == Some(rayon::Yield::Executed) {}
            SET_ASIDE.set(before);
        }
        done.get().map(|analysis| &**analysis)
    }

    /// `None` if the callee leads back to a function that is being analysed.
    pub(in crate::flow) fn of_callee<'p>(
        world: World<'p>,
        search: &Rc<RefCell<Search>>,
        id: FunctionId,
    ) -> Option<&'p Analysis> {
        let analyses = world.analyses;
        if let Some(known) = analyses.done[usize::from(id)].get() {
            return Some(known);
        }
        let (at, outer) = {
            let search = &mut *search.borrow_mut();
            if let Some(at) = search.open.iter().position(|open| open.0 == id) {
                search.earliest = search.earliest.min(at);
                return None;
            } else if search.nesting == MAX_NESTING {
                return None;
            } else if let Some(known) = analyses.left_to_others(id, search.nesting) {
                return Some(known);
            }
            search.open.push((id, None));
            search.nesting += 1;
            (search.open.len() - 1, std::mem::replace(&mut search.earliest, usize::MAX))
        };
        let analysis = start::analyse(world, search, id);
        let search = &mut *search.borrow_mut();
        search.open[at].1 = Some(analysis);
        search.nesting -= 1;
        if search.earliest < at {
            search.earliest = search.earliest.min(outer);
            return None;
        }
        search.earliest = outer;
        let _entering = analyses.entering.lock().unwrap_or_else(PoisonError::into_inner);
        for (member, analysis) in search.open.drain(at..) {
            analysis.into_iter().for_each(|analysis| _ = analyses.done[usize::from(member)].set(analysis.into()));
        }
        analyses.done[usize::from(id)].get().map(|analysis| &**analysis)
    }
}
