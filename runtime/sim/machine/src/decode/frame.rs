//! Where a function keeps its parameters and its local variables.

use inflight_ptx::{Body, Function, Space, Symbol, Variable};

use crate::program::Span;

#[derive(Default)]
pub struct FrameLayout {
    pub bytes: u64,
    pub align: u64,
    /// Empty for a kernel, whose parameters have a space of their own.
    pub params: Vec<Span>,
    pub returns: Vec<Span>,
    /// For each variable of the body that is in the frame.
    variables: Vec<Option<Span>>,
}

impl FrameLayout {
    pub fn of(function: &Function, body: &Body) -> Self {
        let mut layout = Self { align: 16, ..Self::default() };
        if !function.is_kernel {
            layout.params = function.params.iter().map(|param| layout.place(&param.variable)).collect();
            layout.returns = function.returns.iter().map(|param| layout.place(&param.variable)).collect();
        }
        // The local variables come last, so that running off their end leaves the frame.
        layout.variables = vec![None; body.variables.len()];
        for space in [Space::Param, Space::Local] {
            for (index, variable) in body.variables.iter().enumerate().filter(|(_, variable)| variable.space == space) {
                layout.variables[index] = Some(layout.place(variable));
            }
        }
        layout
    }

    fn place(&mut self, variable: &Variable) -> Span {
        self.reserve(variable.size, variable.align)
    }

    pub fn reserve(&mut self, size: u64, align: u64) -> Span {
        let start = self.bytes.next_multiple_of(align);
        // No launch gets past a frame that is anywhere near this large.
        (self.bytes, self.align) = ((start + size).min(1 << 48), self.align.max(align));
        start as usize..self.bytes as usize
    }

    pub fn span(&self, symbol: Symbol) -> Option<Span> {
        match symbol {
            Symbol::Param(index) => self.params.get(index).cloned(),
            Symbol::Return(index) => self.returns.get(index).cloned(),
            Symbol::Body(index) => self.variables[index].clone(),
            _ => None,
        }
    }
}
