//! The types of the toolkit's libraries: WMMA's fragments, CUB's collectives, and the traits of the standard library.

use std::rc::Rc;

use super::call::Operand;
use super::mask::{Mask, WARP};
use super::number::Number;
use super::value::{Place, Ty, Value};
use super::{Block, Operation};
use crate::builtin_types::Scalar;
use crate::source::Span;
use crate::syntax::{Argument, Operator, Path, Type};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum LibraryType {
    /// An accumulator's layout is given where it is loaded or stored.
    Fragment {
        rows: i64,
        columns: i64,
        is_by_column: bool,
    },
    Collective(Collective),
    /// A collective's `TempStorage`. It is taken to have a word for each warp.
    Storage,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Collective {
    /// Each warp leaves a word, and after a barrier the first thread reads them all.
    Reduce,
    /// The same, but every thread reads.
    Scan,
    /// A block's collective that may need no memory, as a direct load does.
    Other,
    Warp,
}

impl LibraryType {
    pub fn bytes(self) -> Option<i64> {
        (self == Self::Storage).then_some(4 * WARP as i64)
    }
}

fn last_word(argument: &Argument) -> Option<&'static str> {
    if let Argument::Type(Type::Named(path)) = argument { Some(path.name.as_str()) } else { None }
}

impl<'a> Block<'a> {
    /// What a name without a definition stands for, if it is a library's.
    pub(super) fn library_name(&mut self, path: &'a Path) -> Option<Value<'a>> {
        let library = match (path.name.as_str(), &path.arguments[..]) {
            ("fragment", [role, m, n, k, rest @ ..]) => {
                let [m, n, k] = [m, n, k].map(|size| self.argument(size).known());
                let (rows, columns) = match last_word(role)? {
                    "matrix_a" => (m?, k?),
                    "matrix_b" => (k?, n?),
                    _ => (m?, n?),
                };
                LibraryType::Fragment {
                    rows,
                    columns,
                    is_by_column: rest.get(1).and_then(last_word) == Some("col_major"),
                }
            }
            ("BlockReduce", [_, ..]) => LibraryType::Collective(Collective::Reduce),
            ("BlockScan", [_, ..]) => LibraryType::Collective(Collective::Scan),
            (name, [_, ..]) if path.is_in("cub") && name.starts_with("Block") => {
                LibraryType::Collective(Collective::Other)
            }
            (name, [_, ..]) if path.is_in("cub") && name.starts_with("Warp") => {
                LibraryType::Collective(Collective::Warp)
            }
            ("INFINITY" | "CUDART_INF_F" | "FLT_MAX" | "DBL_MAX" | "HUGE_VALF", []) => {
                return Some(Value::Number(Number::float(f64::MAX, Default::default())));
            }
            ("INT_MAX" | "INT32_MAX", []) => return Some(Value::integer(i32::MAX.into())),
            ("INT_MIN" | "INT32_MIN", []) => return Some(Value::integer(i32::MIN.into())),
            ("UINT_MAX" | "UINT32_MAX", []) => {
                return Some(Value::Number(Number::constant(u32::MAX.into(), Scalar::UNSIGNED)));
            }
            ("mem_row_major", []) => return Some(Value::integer(0)),
            ("mem_col_major", []) => return Some(Value::integer(1)),
            ("is_same_v", [a, b]) => return self.are_same_type(a, b),
            ("conditional_t", [test, then, otherwise]) => return self.choose_type(test, [otherwise, then]),
            ("remove_cv_t" | "remove_const_t" | "remove_reference_t" | "decay_t", [ty]) => {
                return Some(self.argument(ty));
            }
            ("value" | "type", []) => {
                return match (path.scope.as_ref()?.name.as_str(), &path.scope.as_ref()?.arguments[..]) {
                    ("is_same", [a, b]) => self.are_same_type(a, b),
                    ("conditional", [test, then, otherwise]) => self.choose_type(test, [otherwise, then]),
                    _ => None,
                };
            }
            _ => return None,
        };
        Some(Value::Type(Ty::Library(library)))
    }

    fn are_same_type(&mut self, a: &'a Argument, b: &'a Argument) -> Option<Value<'a>> {
        let (Value::Type(a), Value::Type(b)) = (self.argument(a), self.argument(b)) else { return None };
        Some(Value::Number(Number::boolean(a.is_same(&b))))
    }

    fn choose_type(&mut self, test: &'a Argument, choices: [&'a Argument; 2]) -> Option<Value<'a>> {
        let holds = self.argument(test).known()? != 0;
        Some(self.argument(choices[usize::from(holds)]))
    }

    /// WMMA's functions. Each lane is taken to touch one row or one column of the tile.
    pub(super) fn matrix_function(&mut self, name: &str, operands: &[Operand<'a>], span: Span) -> Option<Value<'a>> {
        let (fragment, memory, operation) = match (name, operands) {
            ("load_matrix_sync", [fragment, memory, _, ..]) => (fragment, memory, Operation::Read),
            ("store_matrix_sync", [memory, fragment, _, ..]) => (fragment, memory, Operation::Write),
            ("fill_fragment" | "mma_sync", _) => return Some(Value::Unknown),
            _ => return None,
        };
        let Ty::Library(LibraryType::Fragment { rows, columns, is_by_column }) = self.type_at(&fragment.place) else {
            return None;
        };
        let (pointer, rest) = (self.load(memory.place.clone(), span).pointer(), self.load_all(&operands[2..]));
        let is_by_column = rest.get(1).map_or(Some(is_by_column), |layout| Some(layout.known()? != 0))?;
        let (lines, length) = if is_by_column { (columns, rows) } else { (rows, columns) };
        let line = self.lane().convert(Scalar::LONG).binary(Operator::Multiply, &rest[0].clone().number());
        let mut pointer = self.advance(pointer, Operator::Add, line);
        pointer.pointee = Ty::Array(Rc::new(pointer.pointee), Some(length));
        self.warp_access(&pointer, lines.max(0) as usize, operation, span);
        Some(Value::Unknown)
    }

    /// A collective keeps a reference to its storage. Without one it has storage of its own.
    pub(super) fn make_collective(&mut self, ty: &Ty<'a>, operands: &[Operand<'a>]) -> Value<'a> {
        let storage = operands.iter().map(|operand| Value::Reference(Box::new(operand.place.clone())));
        Value::Aggregate(ty.clone(), Rc::new(storage.collect()))
    }

    pub(super) fn call_collective(
        &mut self,
        kind: Collective,
        storage: Value<'a>,
        operands: &[Operand<'a>],
        span: Span,
    ) {
        for operand in operands {
            let value = self.load(operand.place.clone(), operand.span);
            self.consume(&value);
            if kind != Collective::Reduce {
                self.clobber(operand.place.clone().address().region);
            }
        }
        let storage = Place::of(storage).address();
        self.clobber(storage.region);
        match kind {
            Collective::Warp => self.shared.meet(self.active, true),
            Collective::Other => self.assume_barrier(),
            Collective::Reduce | Collective::Scan => {
                let (active, warps) = (self.active, self.threads.div_ceil(WARP) as i64);
                let words = super::number::Lanes::of((0..self.threads).map(|thread| (thread / WARP * 4) as i64));
                let own =
                    storage.clone().into_bytes(Some(4)).moved(&Number::new(words, Scalar::LONG, Default::default()));
                self.warp_access(&own, 1, Operation::Write, span);
                self.barrier();
                self.active = if kind == Collective::Reduce { active & Mask::first(1) } else { active };
                self.warp_access(&storage.into_bytes(Some(4 * warps)), 1, Operation::Read, span);
                self.active = active;
            }
        }
    }
}
