//! Hardware watchpoints, for memory in flight whose pages cannot be protected: the ends of registered memory, which it
//! shares with the heap, and the buffers of requests, which the kernel and other processes reach.
//!
//! A watchpoint stops nothing, so it cannot break a program. But a thread has only four, of eight bytes each, so one
//! covers a buffer's first word for the thread that put it in flight. Where the kernel gives none, nothing is watched.

use std::{
    ops::Range,
    os::fd::{FromRawFd, OwnedFd},
    sync::Arc,
};

use inflight_order::{Access, Mode, Order, Span};

use crate::state::{Info, Op};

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
    op: Arc<Op>,
    /// The least that the host has done if it trips.
    access: Access,
    /// The bytes in flight that start with the watched word.
    row: Range<u64>,
    data: u64,
    _event: OwnedFd,
}

#[derive(Default)]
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

impl Tripwires {
    /// Other processors trap before the access, and would not get past it.
    pub fn has_room(&self) -> bool {
        cfg!(target_arch = "x86_64") && !self.is_refused && self.wires.len() < MAX_WIRES
    }

    pub fn is_empty(&self) -> bool {
        self.wires.is_empty()
    }

    pub fn add(&mut self, op: &Arc<Op>, in_flight: Access) {
        let Some(row) = in_flight.span.rows().next() else { return };
        let fits = |&len: &u64| row.start.is_multiple_of(len) && len <= row.end - row.start;
        let Some(len) = [8, 4, 2, 1].into_iter().find(fits) else { return };
        let (mode, accesses) =
            if in_flight.mode == Mode::Read { (Mode::Write, WRITES) } else { (Mode::Read, READS_AND_WRITES) };
        let access = Access::new(mode, Span::new(row.start, len));
        if let Some(same) = self.wires.iter_mut().find(|wire| wire.access == access) {
            same.op = op.clone();
            return;
        }
        self.made = self.made.wrapping_add(1);
        let data = OURS | u64::from(self.made);
        let attributes = Attributes {
            kind: BREAKPOINT,
            size: size_of::<Attributes>() as u32,
            period: 1,
            flags: FLAGS,
            accesses,
            address: row.start,
            len,
            signal_data: data,
            ..Attributes::default()
        };
        match attributes.open() {
            Some(event) => self.wires.push(Wire { op: op.clone(), access, row, data, _event: event }),
            None => self.is_refused = true,
        }
    }

    pub fn retire(&mut self, order: &Order<Info>) {
        self.wires.retain(|wire| !order.is_finished(&wire.op));
    }

    /// Removes the wire whose signal carries `data`. Gives the host's access, and the bytes that it ran into.
    pub fn take(&mut self, data: u64) -> Option<(Access, Range<u64>)> {
        self.wires.extract_if(.., |wire| wire.data == data).next().map(|wire| (wire.access, wire.row))
    }
}
