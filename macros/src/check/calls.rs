//! What a call's name says about it. A wrong guess costs a buffer's name or a check, never the program's meaning.

use inflight_effects::{Action, Arg, Role, Row, Wrapper, find_declared, wrappers};
use proc_macro2::Span;
use syn::{
    Expr, Token,
    punctuated::Punctuated,
    visit::{self, Visit},
};

use super::syntax::bare;

/// Methods that read a number, given as their receiver.
pub const ARITHMETIC: &str = "abs ceil clamp cos div_ceil exp floor hypot is_finite is_nan ln max min mul_add \
    pow powf powi rem_euclid round saturating_sub signum sin sqrt tanh to_bits wrapping_add wrapping_mul wrapping_sub";

/// Further calls that reach neither CUDA nor MPI, nor run code that does.
const INERT: &str = "arg as_ref cast cloned cmp copied enumerate expect is_empty is_err is_none is_ok is_some iter \
    iter_mut launch_builder len num_bytes ok_or process_at_rank rank rev size size_of slice slice_mut step_by \
    to_string unwrap zip";

/// The conversions of these types are inert too.
const NUMBERS: &str = "f32 f64 i8 i16 i32 i64 isize u8 u16 u32 u64 usize";

/// Whether `name` is one of the words of `list`.
pub fn listed(list: &str, name: &str) -> bool {
    list.split(' ').any(|word| word == name)
}

/// A call of a function or a method.
pub struct Call<'a> {
    pub name: String,
    /// The path segment before a function's name.
    pub owner: String,
    /// Where a line table would put the call.
    pub span: Span,
    pub receiver: Option<&'a Expr>,
    pub arguments: &'a Punctuated<Expr, Token![,]>,
}

impl<'a> Call<'a> {
    pub fn of(expr: &'a Expr) -> Option<Self> {
        match expr {
            Expr::MethodCall(call) => Some(Self {
                name: call.method.to_string(),
                owner: String::new(),
                span: call.method.span(),
                receiver: Some(&call.receiver),
                arguments: &call.args,
            }),
            Expr::Call(call) => {
                let segments = match bare(&call.func) {
                    Expr::Path(path) => path.path.segments.iter().map(|segment| &segment.ident).collect(),
                    _ => Vec::new(),
                };
                let mut names = segments.iter().rev().map(ToString::to_string);
                let (name, owner) = (names.next().unwrap_or_default(), names.next().unwrap_or_default());
                let span = segments.first().map_or(call.paren_token.span.open(), |first| first.span());
                Some(Self { name, owner, span, receiver: None, arguments: &call.args })
            }
            _ => None,
        }
    }

    /// Whether the call could lead to CUDA or MPI. A tuple constructor must also be left alone, as it is a constant and
    /// extends the lives of temporaries; C's `MPI_Send` and `H5Dwrite_chunk` are told from one by their underscore.
    pub fn may_matter(&self) -> bool {
        let is_constructor = self.name.starts_with(char::is_uppercase) && !self.name.contains('_');
        let is_inert = self.receiver.is_some() && (listed(INERT, &self.name) || listed(ARITHMETIC, &self.name));
        !is_constructor && !is_inert && !listed(NUMBERS, &self.owner)
    }

    pub fn allocates(&self) -> bool {
        ["alloc", "clone", "htod_"].iter().any(|word| self.name.contains(word)) || self.name == "memcpy_stod"
    }

    /// What the call may do with the memory of each argument, by the argument's position.
    pub fn roles(&self) -> Vec<(usize, Role)> {
        if self.name == "drop" {
            return vec![(0, Role::Write)];
        }
        if let Some(row) = find_declared(&self.name) {
            return uses(row).map(|(parameter, role)| (parameter.0, role)).collect();
        }
        let receivers = usize::from(self.receiver.is_some());
        let fits = |it: &&Wrapper| it.name == self.name && it.arguments.len() <= receivers + self.arguments.len();
        let Some(wrapper) = wrappers().iter().filter(fits).min_by_key(|it| it.is_method() != self.receiver.is_some())
        else {
            return Vec::new();
        };
        let supplied =
            |call| uses(call).filter_map(move |(parameter, role)| Some((wrapper.supplier(call, parameter)?, role)));
        // A method of the user's own that is named like a function takes the same arguments.
        let skipped = if wrapper.is_method() { receivers } else { 0 };
        wrapper
            .calls
            .iter()
            .copied()
            .flat_map(supplied)
            .filter_map(|(at, role)| Some((at.checked_sub(skipped)?, role)))
            .collect()
    }
}

/// A free counts as a write.
fn uses(row: &Row) -> impl Iterator<Item = (Arg, Role)> {
    let freed = if let Action::Free { address, .. } = row.action { Some((address, Role::Write)) } else { None };
    row.operands.iter().map(|operand| (operand.address, operand.role)).chain(freed)
}

/// Finds calls that [may matter](Call::may_matter).
#[derive(Default)]
struct Search {
    found: bool,
}

impl Visit<'_> for Search {
    fn visit_expr(&mut self, expr: &Expr) {
        self.found |= Call::of(expr).is_some_and(|call| call.may_matter());
        if !self.found {
            visit::visit_expr(self, expr);
        }
    }
}

pub fn has_call(expr: &Expr) -> bool {
    let mut search = Search::default();
    search.visit_expr(expr);
    search.found
}

pub fn block_has_call(block: &syn::Block) -> bool {
    let mut search = Search::default();
    search.visit_block(block);
    search.found
}
