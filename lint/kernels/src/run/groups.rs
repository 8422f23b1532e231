//! Cooperative groups, and the shuffles of a warp.

use std::rc::Rc;

use super::call::Operand;
use super::number::{Lanes, Number, Taint, UNKNOWN};
use super::value::{Ty, Value};
use super::{Block, WARP};
use crate::builtin_types::Scalar;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Group {
    /// The grid or a cluster.
    Blocks,
    Block,
    /// So many threads of a warp.
    Tile(i64),
}

impl<'a> Block<'a> {
    /// The functions of `cooperative_groups`.
    pub(super) fn group_function(
        &mut self,
        name: &str,
        generics: &[Value<'a>],
        operands: &[Operand<'a>],
    ) -> Option<Value<'a>> {
        match name {
            "this_thread_block" => return Some(Value::Group(Group::Block)),
            "this_grid" | "this_cluster" => return Some(Value::Group(Group::Blocks)),
            _ => {}
        }
        let Value::Group(group) = self.peek(&operands.first()?.place) else { return None };
        match name {
            "tiled_partition" => {
                let size = generics.first().cloned().or_else(|| Some(self.peek(&operands.get(1)?.place)))?.known()?;
                (1..=WARP as i64).contains(&size).then_some(Value::Group(Group::Tile(size)))
            }
            "wait" | "wait_prior" => self.group_method(group, "sync", &[]),
            _ => self.group_method(group, name, &operands[1..]),
        }
    }

    pub(super) fn group_method(&mut self, group: Group, name: &str, operands: &[Operand<'a>]) -> Option<Value<'a>> {
        let threads = self.threads as i64;
        let size = if let Group::Tile(size) = group { size } else { threads };
        let lanes = match (name, group) {
            ("sync", Group::Tile(_)) => {
                self.shared.meet(self.active, true);
                return Some(Value::Unknown);
            }
            ("sync", _) => {
                self.finish_copies(0);
                self.barrier();
                return Some(Value::Unknown);
            }
            ("thread_rank" | "block_rank", Group::Blocks) if self.index != [0; 3] => return Some(Value::Unknown),
            ("thread_rank", _) => Lanes::of((0..threads).map(|thread| thread % size)),
            ("block_rank", _) => Lanes::Same(0),
            (_, Group::Blocks) => return (!name.contains("barrier") && operands.is_empty()).then_some(Value::Unknown),
            ("meta_group_rank", _) => Lanes::of((0..threads).map(|thread| thread / size)),
            ("size" | "num_threads", _) => Lanes::Same(size),
            ("meta_group_size", _) => Lanes::Same((threads + size - 1) / size),
            ("thread_index" | "group_index" | "dim_threads" | "group_dim", Group::Block) => {
                let variable = match name {
                    "thread_index" => "threadIdx",
                    "group_index" => "blockIdx",
                    _ => "blockDim",
                };
                let axes = (0..3).filter_map(|axis| self.axis_of(variable, axis)).map(Value::Number);
                return Some(Value::Aggregate(Ty::built_in("dim3")?, Rc::new(axes.collect())));
            }
            ("memcpy_async", _) | (_, Group::Block) => return None,
            (_, Group::Tile(_)) => {
                let values = self.load_all(operands);
                return Some(self.shuffle(name, &values, size));
            }
        };
        Some(Value::Number(Number::new(lanes, Scalar::UNSIGNED, Taint::NONE)))
    }

    /// A shuffle, a vote or a reduction of the first value, among groups of `width` lanes.
    pub(super) fn shuffle(&mut self, name: &str, values: &[Value<'a>], width: i64) -> Value<'a> {
        self.shared.meet(self.active, false);
        values.iter().for_each(|value| self.consume(value));
        let Some(Value::Number(value)) = values.first() else { return Value::Unknown };
        let source: Option<fn(i64, i64) -> i64> = match name.trim_start_matches('_').trim_end_matches("_sync") {
            "shfl" => Some(|_, lane| lane),
            "shfl_up" => Some(|own, delta| own.wrapping_sub(delta)),
            "shfl_down" => Some(|own, delta| own.wrapping_add(delta)),
            "shfl_xor" => Some(|own, mask| own ^ mask),
            _ => None,
        };
        let other = values.get(1).cloned().unwrap_or(Value::Unknown).number();
        let Some(source) = source.filter(|_| !value.is_unknown() && !other.is_unknown() && width > 0) else {
            let is_input = value.is_unknown() && (source.is_some() || value.ty.is_float());
            return Value::Number(Number::unknown(value.ty, if is_input { value.taint } else { Taint::OPAQUE }));
        };
        let fetch = |thread: i64| {
            let (own, operand) = (thread % width, other.lanes.at(thread as usize));
            let lane = Some(source(own, operand)).filter(|lane| (0..width).contains(lane)).unwrap_or(own);
            let from = (thread - own + lane) as usize;
            if operand == UNKNOWN || from >= self.threads { UNKNOWN } else { value.lanes.at(from) }
        };
        Value::Number(Number::new(Lanes::of((0..self.threads as i64).map(fetch)), value.ty, value.taint | other.taint))
    }
}
