//! Lowers each body once, when it is first needed.

use std::sync::{
    OnceLock,
    atomic::{AtomicBool, Ordering},
};

use super::{
    Body,
    lower::{lower_constant, lower_function},
};
use crate::program::{ConstantId, FunctionId, Program};

pub struct Bodies<'p> {
    program: &'p Program<'p>,
    functions: Vec<OnceLock<Option<Box<Body>>>>,
    /// Whether a thread has begun to lower each of them in [`Self::prepare`].
    is_taken: Vec<AtomicBool>,
    constants: Vec<OnceLock<Option<Box<Body>>>>,
}

impl<'p> Bodies<'p> {
    pub fn new(program: &'p Program<'p>) -> Self {
        let functions = program.functions().map(|_| OnceLock::new()).collect();
        let is_taken = program.functions().map(|_| AtomicBool::new(false)).collect();
        Self { program, functions, is_taken, constants: program.constants().map(|_| OnceLock::new()).collect() }
    }

    /// `None` if it has no body, or that does not parse.
    pub fn function(&self, id: FunctionId) -> Option<&Body> {
        self.functions[usize::from(id)].get_or_init(|| lower_function(self.program, id).map(Box::new)).as_deref()
    }

    /// Lowers bodies that will all be needed. Threads that need the same ones share the work, and do not wait for each other.
    pub fn prepare(&self, ids: &[FunctionId]) {
        let untaken = ids.iter().filter(|&&id| !self.is_taken[usize::from(id)].swap(true, Ordering::Relaxed));
        untaken.for_each(|&id| _ = self.function(id));
    }

    pub fn initializer(&self, id: ConstantId) -> Option<&Body> {
        self.constants[usize::from(id)].get_or_init(|| lower_constant(self.program, id).map(Box::new)).as_deref()
    }
}
