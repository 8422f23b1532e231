//! Memory as kernels see it.

#![allow(unsafe_code)]

use std::{
    env,
    num::NonZero,
    ops::Range,
    sync::{LazyLock, Once},
    thread,
    time::Instant,
};

use inflight_machine::{Host, Purpose};

use super::{Owner, Space};
use crate::{
    observer::{self, LONG_WAIT},
    schedule,
};

/// Where Open MPI and MPICH give the number of ranks on this machine.
const LOCAL_RANKS: [&str; 2] = ["OMPI_COMM_WORLD_LOCAL_SIZE", "MPI_LOCALNRANKS"];

// SAFETY: the simulator never unmaps an allocation and makes no reference into one. Registered memory stays mapped
// until the program unregisters it, which waits for earlier work.
unsafe impl Host for Owner {
    /// A freed block counts, so that the shim sees a use after the free and not a wild pointer.
    fn allocation(&self, address: u64) -> Option<Range<u64>> {
        super::find(address).map(|found| found.start..found.end())
    }

    fn is_device_only(&self, start: u64) -> bool {
        super::find(start).is_some_and(|found| !found.space.is_host_accessible())
    }

    fn attempt(&self, attempt: &mut dyn FnMut() -> bool) {
        schedule::count_if(attempt);
    }

    /// The ranks of a machine share its cores, and spin on them while they wait in MPI.
    fn cores(&self) -> usize {
        static CORES: LazyLock<usize> = LazyLock::new(|| {
            let ranks = LOCAL_RANKS.iter().find_map(|name| env::var(name).ok()?.parse::<NonZero<usize>>().ok());
            thread::available_parallelism().map_or(1, |cores| cores.get() / ranks.map_or(1, NonZero::get)).max(1)
        });
        *CORES
    }

    fn allocate(&self, len: u64, purpose: Purpose) -> Option<u64> {
        let space = match purpose {
            Purpose::Variable => Space::Module,
            Purpose::Managed => Space::Managed,
            Purpose::Heap => Space::Heap,
        };
        super::allocate(len.max(1), space, *self, 0).ok()
    }

    fn free(&self, address: u64) {
        if let Ok(allocation) = super::disown(address, |space| matches!(space, Space::Heap | Space::Module)) {
            super::release(&allocation);
        }
    }

    fn keep_waiting(&self) -> bool {
        // A kernel that may wait has a thread of its own.
        thread_local!(static WAITING_SINCE: Instant = Instant::now());
        static SAID: Once = Once::new();
        if WAITING_SINCE.with(Instant::elapsed) > LONG_WAIT {
            SAID.call_once(|| {
                observer::explain(
                    "a kernel has long been polling memory that only the host or another stream can change",
                )
            });
        }
        schedule::pause();
        true
    }

    fn unwritten_byte(&self) -> u8 {
        super::unwritten::byte()
    }
}
