//! Hardware watchpoints. One stops nothing, so it cannot break a program, and it leaves its neighbours at full speed.
//!
//! But a thread has only four, of eight bytes each. They cover small buffers on the stack of the thread that put them in
//! flight, and the first word of what can have no key.

use std::{
    ops::Range,
    os::fd::{FromRawFd, OwnedFd},
};

use inflight_order::{Access, Mode, Span};

use super::claims::{Claim, Forbids};

const MAX_WIRES: usize = 4;

/// The `si_code` of a watchpoint's signal.
pub const TRAP_PERF: i32 = 6;

/// The high half of the data that our watchpoints' signals carry. The low half numbers them.
const OURS: u64 = 0x696E_666C << 32;

/// `perf_event_attr`, as far as Linux 5.14.
#[derive(Default)]
#[repr(C)]
struct Attributes {
    kind: u32,
    size: u32,
    config: u64,
    period: u64,
    sample_and_format: [u64; 2],
    flags: u64,
    wakeup: u32,
    accesses: u32,
    address: u64,
    len: u64,
    unused: [u64; 6],
    signal_data: u64,
}

const BREAKPOINT: u32 = 5;
/// `exclude_kernel`, `exclude_hv`, `remove_on_exec` and `sigtrap`.
const FLAGS: u64 = 1 << 5 | 1 << 6 | 1 << 36 | 1 << 37;
const CLOSE_ON_EXEC: u64 = 8;
const WRITES: u32 = 2;
const READS_AND_WRITES: u32 = 3;

struct Wire {
    claim: Claim,
    word: Range<u64>,
    data: u64,
    _event: OwnedFd,
}

pub struct Tripwires {
    wires: Vec<Wire>,
    made: u32,
    is_refused: bool,
}

pub fn is_ours(data: u64) -> bool {
    data >> 32 == OURS >> 32
}

impl Attributes {
    /// For this thread, on any processor and in no group.
    fn open(&self) -> Option<OwnedFd> {
        // SAFETY: the attributes have the size that they give, and the descriptor is new.
        unsafe {
            let event = libc::syscall(libc::SYS_perf_event_open, self, 0i64, -1i64, -1i64, CLOSE_ON_EXEC);
            (event >= 0).then(|| OwnedFd::from_raw_fd(event as i32))
        }
    }
}

/// `bytes` as aligned words that a watchpoint can cover.
pub fn words(mut bytes: Range<u64>) -> impl Iterator<Item = Range<u64>> {
    std::iter::from_fn(move || {
        let fits = |&len: &u64| bytes.start.is_multiple_of(len) && bytes.start + len <= bytes.end;
        let len = [8, 4, 2, 1].into_iter().find(fits)?;
        bytes.start += len;
        Some(bytes.start - len..bytes.start)
    })
}

impl Tripwires {
    pub const fn new() -> Self {
        // Other processors trap before the access, and would not get past it.
        Self { wires: Vec::new(), made: 0, is_refused: !cfg!(target_arch = "x86_64") }
    }

    /// How many more there can be.
    pub fn room(&self) -> usize {
        if self.is_refused { 0 } else { MAX_WIRES - self.wires.len() }
    }

    /// Returns whether the kernel gave one.
    pub fn add(&mut self, claim: Claim, word: Range<u64>) -> bool {
        if self.room() == 0 {
            return false;
        }
        self.made = self.made.wrapping_add(1);
        let data = OURS | u64::from(self.made);
        let attributes = Attributes {
            kind: BREAKPOINT,
            size: size_of::<Attributes>() as u32,
            period: 1,
            flags: FLAGS,
            accesses: if claim.forbids == Forbids::Writes { WRITES } else { READS_AND_WRITES },
            address: word.start,
            len: word.end - word.start,
            signal_data: data,
            ..Attributes::default()
        };
        match attributes.open() {
            Some(event) => self.wires.push(Wire { claim, word, data, _event: event }),
            None => self.is_refused = true,
        }
        !self.is_refused
    }

    pub fn remove(&mut self, claim: &Claim) {
        self.wires.retain(|wire| wire.claim != *claim);
    }

    /// The claim of the wire whose signal carries `data`, and the least that the host has done to trip it.
    pub fn find(&self, data: u64) -> Option<(Claim, Access)> {
        let Wire { claim, word, .. } = self.wires.iter().find(|wire| wire.data == data)?;
        let mode = if claim.forbids == Forbids::Writes { Mode::Write } else { Mode::Read };
        Some((*claim, Access::new(mode, Span::new(word.start, word.end - word.start))))
    }
}
