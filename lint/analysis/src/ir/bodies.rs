//! Lowers each body once, when it is first needed.

use std::sync::OnceLock;

use super::{
    Body,
    lower::{lower_constant, lower_function},
};
use crate::program::{ConstantId, FunctionId, Program};

pub struct Bodies<'p> {
    program: &'p Program<'p>,
    functions: Vec<OnceLock<Option<Box<Body>>>>,
    constants: Vec<OnceLock<Option<Box<Body>>>>,
}

impl<'p> Bodies<'p> {
    pub fn new(program: &'p Program<'p>) -> Self {
        let functions = program.functions().map(|_| OnceLock::new()).collect();
        Self { program, functions, constants: program.constants().map(|_| OnceLock::new()).collect() }
    }

    /// `None` if it has no body, or that does not parse.
    pub fn function(&self, id: FunctionId) -> Option<&Body> {
        self.functions[usize::from(id)].get_or_init(|| lower_function(self.program, id).map(Box::new)).as_deref()
    }

    pub fn initializer(&self, id: ConstantId) -> Option<&Body> {
        self.constants[usize::from(id)].get_or_init(|| lower_constant(self.program, id).map(Box::new)).as_deref()
    }
}
