//! `mbarrier`, as atomics on a word of shared memory. Waiting for one is then a loop that polls it, like any other.

use inflight_ptx::{Operand, Space, Type};

use super::function::Decoder;
use super::memory::transfer;
use crate::math::Formula;
use crate::modifiers::Modifiers;
use crate::program::{Action, Address, Atomic, Ordering, Other};
use crate::race::Kind;
use crate::registers::Slot;

/// The state of a barrier, whose encoding PTX leaves open.
#[derive(Clone, Copy)]
pub struct State {
    phase: u64,
    expected: u64,
    pending: u64,
    /// The bytes that have been announced and not copied yet, or the reverse.
    pub bytes: u64,
}

const FIELD_BITS: u32 = 21;
const FIELD: u64 = (1 << FIELD_BITS) - 1;

impl State {
    fn from_bits(bits: u64) -> Self {
        let [bytes, pending, expected, phase] = [0, 1, 2, 3].map(|field| bits >> (field * FIELD_BITS) & FIELD);
        Self { phase, expected, pending, bytes }
    }

    /// Starts the next phase if this one is complete.
    fn to_bits(mut self) -> u64 {
        if (self.pending | self.bytes) & FIELD == 0 {
            (self.phase, self.pending) = (self.phase ^ 1, self.expected);
        }
        [self.phase, self.expected, self.pending, self.bytes]
            .iter()
            .fold(0, |bits, field| bits << FIELD_BITS | field & FIELD)
    }
}

/// Changes a state by an operand.
pub type Change = fn(&mut State, u64);

pub const COMPLETE_BYTES: Change = |state, bytes| state.bytes = state.bytes.wrapping_sub(bytes);
pub const ARRIVE: Change = |state, count| state.pending = state.pending.wrapping_sub(count);

impl Decoder<'_, '_> {
    pub fn mbarrier(&mut self, modifiers: &mut Modifiers<'_>, operands: &[Operand]) -> Option<()> {
        const IDLE: &[&str] = &["b64", "cta", "cluster", "acquire", "release", "relaxed", "noComplete"];
        modifiers.ignore(|modifier| IDLE.contains(&modifier));
        let space = modifiers.space();
        match (modifiers.take(Some)?, operands) {
            ("init", [address, count]) => {
                let start =
                    |[count, ..]: [u64; 4]| State { phase: 0, expected: count, pending: count, bytes: 0 }.to_bits();
                let (address, count, state) = (self.address(address, space)?, self.word(count)?, self.temporary(true));
                self.emit_formula(Formula::new(Type::B64, &[Type::U32], start), state, &[count]);
                self.emit(Action::Store(transfer(address, Type::B64, [state].into(), Kind::Write)?));
            }
            ("inval", [_]) => {}
            (op @ ("expect_tx" | "complete_tx"), [address, bytes]) => {
                let change =
                    if op == "complete_tx" { COMPLETE_BYTES } else { |state: &mut State, bytes| state.bytes += bytes };
                let (address, bytes) = (self.address(address, space)?, self.word(bytes)?);
                self.change_mbarrier(address, change, bytes, None);
            }
            (op @ ("arrive" | "arrive_drop"), [token, address, rest @ ..]) => {
                let change = arrival(op == "arrive_drop", modifiers.flag("expect_tx"));
                let (address, operand) =
                    (self.address(address, space)?, self.word(rest.first().unwrap_or(&Operand::Int(1)))?);
                let token = self.destination(token)?;
                self.change_mbarrier(address, change, operand, Some(token));
            }
            ("test_wait" | "try_wait", [done, address, token, ..]) => {
                self.test_mbarrier(modifiers.flag("parity"), space, [done, address, token])?;
            }
            ("pending_count", [count, token]) => {
                let (token, count) = (self.source(token, Type::B64)?, self.destination(count)?);
                let pending = Formula::new(Type::U32, &[Type::B64], |[token, ..]| State::from_bits(token).pending);
                self.emit_formula(pending, count, &[token]);
            }
            _ => return None,
        }
        Some(())
    }

    pub fn change_mbarrier(&mut self, address: Address, change: Change, operand: Slot, result: Option<Slot>) {
        let update = Box::new(move |old, operand, _| {
            let mut state = State::from_bits(old);
            change(&mut state, operand);
            state.to_bits()
        });
        let (operands, kind) = ([operand; 2], Kind::AtomicWrite);
        self.linker.program.signals = true;
        self.emit(Other::Atomic(Atomic {
            address,
            ty: Type::B64,
            operands,
            result,
            update,
            global_update: None,
            kind,
            acquires: false,
            computes: true,
            ordering: Ordering::default(),
        }));
    }

    fn test_mbarrier(
        &mut self,
        by_parity: bool,
        space: Option<Space>,
        [done, address, token]: [&Operand; 3],
    ) -> Option<()> {
        let (address, token, state) =
            (self.address(address, space)?, self.source(token, Type::B64)?, self.temporary(true));
        self.emit(Action::Load(transfer(address, Type::B64, [state].into(), Kind::AtomicRead)?));
        let is_over = move |[state, token, ..]: [u64; 4]| {
            State::from_bits(state).phase ^ if by_parity { token } else { State::from_bits(token).phase }
        };
        let done = self.destination(done)?;
        self.emit_formula(Formula::new(Type::Pred, &[Type::B64; 2], is_over), done, &[state, token]);
        Some(())
    }
}

fn arrival(drops: bool, announces: bool) -> Change {
    const DROP: Change = |state, count| {
        state.expected = state.expected.wrapping_sub(count);
        ARRIVE(state, count);
    };
    match (drops, announces) {
        (false, false) => ARRIVE,
        (true, false) => DROP,
        (false, true) => |state, bytes| {
            state.bytes += bytes;
            ARRIVE(state, 1);
        },
        (true, true) => |state, bytes| {
            state.bytes += bytes;
            DROP(state, 1);
        },
    }
}
