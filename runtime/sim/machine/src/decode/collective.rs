//! Instructions in which the lanes of a warp exchange values: shuffles, votes, matches and reductions.

use inflight_ptx::{Operand, Type};

use super::function::Decoder;
use crate::lanes::{self, Mask};
use crate::math::number;
use crate::modifiers::Modifiers;
use crate::program::{Collective, Finish, Meeting, Other};
use crate::registers::{Registers, Slot};

/// The rows of `d|p`.
type Results = (Slot, Option<Slot>);

impl Decoder<'_, '_> {
    pub fn collective(&mut self, opcode: &str, modifiers: &mut Modifiers<'_>, operands: &[Operand]) -> Option<()> {
        let ty = modifiers.ty().unwrap_or(Type::B32);
        let (results, args) = operands.split_first()?;
        let results = self.destinations(results)?;
        if opcode == "activemask" {
            self.emit(Other::ActiveMask(results.0));
            return Some(());
        }
        let (members, args) = if modifiers.flag("sync") {
            let (members, args) = args.split_last()?;
            (self.word(members)?, args)
        } else {
            let members = self.temporary(false);
            self.emit(Other::ActiveMask(members));
            (members, args)
        };
        let value = args.first().map_or(Some(members), |value| self.source(value, ty))?;
        let finish = match (opcode, args) {
            ("shfl", [_, lane, bounds]) => shuffle(modifiers, results, self.word(lane)?, self.word(bounds)?)?,
            ("vote", [_]) => vote(modifiers, results)?,
            ("match", [_]) => matching(modifiers, results)?,
            ("redux", [_]) if !ty.is_float() => reduce(modifiers, results, ty)?,
            ("elect", []) => by_lane(results, |_, meeting, lane| {
                let leader = lanes::first(meeting.lanes);
                (leader as u64, lane == leader)
            }),
            _ => return None,
        };
        self.emit(Other::Collective(Collective { members, value, orders: false, finish }));
        Some(())
    }

    pub fn synchronize_warp(&mut self, members: Slot) {
        self.emit(Other::Collective(Collective {
            members,
            value: members,
            orders: true,
            finish: Box::new(|_, _, _| {}),
        }));
    }

    pub fn synchronize_whole_warp(&mut self) {
        let members = self.constant(lanes::ALL.into(), Type::B32);
        self.synchronize_warp(members);
    }
}

fn by_lane(
    (result, flag): Results,
    eval: impl Fn(&Registers, &Meeting, usize) -> (u64, bool) + Send + Sync + 'static,
) -> Finish {
    Box::new(move |registers, mask, meeting| {
        for lane in lanes::each(mask) {
            let (value, second) = eval(registers, meeting, lane);
            registers.set(result, lane, value);
            flag.inspect(|&flag| registers.set(flag, lane, second.into()));
        }
    })
}

/// For a result that is the same in all lanes.
fn uniform((result, flag): Results, eval: impl Fn(&Meeting) -> (u32, bool) + Send + Sync + 'static) -> Finish {
    Box::new(move |registers, mask, meeting| {
        let (value, second) = eval(meeting);
        registers.write(result, mask, [value; lanes::LANES]);
        flag.inspect(|&flag| registers.write(flag, mask, [u32::from(second); lanes::LANES]));
    })
}

fn shuffle(modifiers: &mut Modifiers<'_>, results: Results, operand: Slot, bounds: Slot) -> Option<Finish> {
    let mode = modifiers.take(|name| ["up", "down", "bfly", "idx"].iter().position(|mode| *mode == name))?;
    Some(by_lane(results, move |registers, meeting, lane| {
        let (own, operand, bounds) =
            (lane as i32, registers.row::<i32>(operand)[lane] & 31, registers.row::<i32>(bounds)[lane]);
        let segment = bounds >> 8 & 31;
        let (first, limit) = (own & segment, own & segment | bounds & 31 & !segment);
        let source = [own - operand, own + operand, own ^ operand, first | operand & !segment][mode];
        let is_valid = if mode == 0 { source >= limit } else { source <= limit };
        (meeting.values[if is_valid { source as usize } else { lane }], is_valid)
    }))
}

fn vote(modifiers: &mut Modifiers<'_>, results: Results) -> Option<Finish> {
    let count: fn(Mask, Mask) -> u32 = match modifiers.one_of(&["all", "any", "uni", "ballot"])? {
        "all" => |ayes, voters| (ayes == voters).into(),
        "any" => |ayes, _| (ayes != 0).into(),
        "uni" => |ayes, voters| (ayes == 0 || ayes == voters).into(),
        _ => |ayes, _| ayes,
    };
    Some(uniform(results, move |meeting| {
        (count(lanes::select(|lane| meeting.values[lane] != 0), meeting.lanes), false)
    }))
}

fn matching(modifiers: &mut Modifiers<'_>, results: Results) -> Option<Finish> {
    let peers = |meeting: &Meeting, own: usize| {
        meeting.lanes & lanes::select(|lane| meeting.values[lane] == meeting.values[own])
    };
    Some(match modifiers.one_of(&["any", "all"])? {
        "any" => by_lane(results, move |_, meeting, lane| (peers(meeting, lane).into(), false)),
        _ => uniform(results, move |meeting| {
            let agree = peers(meeting, lanes::first(meeting.lanes)) == meeting.lanes;
            (if agree { meeting.lanes } else { 0 }, agree)
        }),
    })
}

fn reduce(modifiers: &mut Modifiers<'_>, results: Results, ty: Type) -> Option<Finish> {
    let op: fn(i128, i128) -> i128 = match modifiers.one_of(&["add", "min", "max", "and", "or", "xor"])? {
        "add" => |a, b| a + b,
        "min" => i128::min,
        "max" => i128::max,
        "and" => |a, b| a & b,
        "or" => |a, b| a | b,
        _ => |a, b| a ^ b,
    };
    Some(uniform(results, move |meeting| {
        (lanes::each(meeting.lanes).map(|lane| number(ty, meeting.values[lane])).reduce(op).unwrap_or(0) as u32, false)
    }))
}
