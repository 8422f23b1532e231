//! The smallest host that can run a kernel, for the tests and the benchmarks.

#![allow(unsafe_code)]

use std::cell::Cell;
use std::ops::Range;
use std::sync::Mutex;

use bytemuck::Pod;
use inflight_machine::{Host, Kernel, Launch, Module, Outcome, Purpose};

/// Unallocated bytes around each allocation.
const MARGIN: usize = 256;

#[derive(Default)]
pub struct Device {
    allocations: Mutex<Vec<Allocation>>,
    /// Stands in for the rest of the program while a kernel waits for it.
    pub on_wait: Option<OnWait>,
    /// The threads that may help with a launch.
    pub helpers: usize,
}

type OnWait = Box<dyn Fn(&Device) + Sync>;

struct Allocation {
    bytes: Range<u64>,
    storage: Vec<Cell<u8>>,
}

// SAFETY: the ranges lie in cells, which stay until they are freed.
unsafe impl Host for Device {
    fn allocation(&self, address: u64) -> Option<Range<u64>> {
        self.allocations
            .lock()
            .unwrap()
            .iter()
            .map(|allocation| allocation.bytes.clone())
            .find(|bytes| bytes.contains(&address))
    }

    fn allocate(&self, len: u64, _: Purpose) -> Option<u64> {
        let storage = (len < 1 << 28).then(|| vec![Cell::new(0xcd); len as usize + 3 * MARGIN])?;
        let start = (storage.as_ptr() as usize + MARGIN).next_multiple_of(MARGIN) as u64;
        self.allocations.lock().unwrap().push(Allocation { bytes: start..start + len, storage });
        Some(start)
    }

    fn free(&self, address: u64) {
        self.allocations.lock().unwrap().retain(|allocation| allocation.bytes.start != address);
    }

    fn cores(&self) -> usize {
        1 + self.helpers
    }

    fn keep_waiting(&self) -> bool {
        self.on_wait.as_ref().map(|on_wait| on_wait(self)).is_some()
    }
}

impl Device {
    pub fn upload<T: Pod>(&self, values: &[T]) -> u64 {
        let address = self.allocate(size_of_val(values) as u64, Purpose::Heap).expect("the buffer is small");
        self.write(address, values);
        address
    }

    pub fn write<T: Pod>(&self, address: u64, values: &[T]) {
        let bytes: &[u8] = bytemuck::cast_slice(values);
        // SAFETY: the cells have room, and may be changed. Byte by byte this would take most of the tests' time.
        self.with_cells(address, |cells| unsafe {
            bytes.as_ptr().copy_to(cells[..bytes.len()].as_ptr() as *mut u8, bytes.len())
        });
    }

    /// All from `address` to the end of its allocation.
    pub fn download<T: Pod>(&self, address: u64) -> Vec<T> {
        self.with_cells(address, |cells| {
            let mut values = vec![T::zeroed(); cells.len() / size_of::<T>()];
            let bytes: &mut [u8] = bytemuck::cast_slice_mut(&mut values);
            // SAFETY: there are no more bytes than cells.
            unsafe { bytes.as_mut_ptr().copy_from(cells.as_ptr().cast(), bytes.len()) };
            values
        })
    }

    fn with_cells<R>(&self, address: u64, work: impl FnOnce(&[Cell<u8>]) -> R) -> R {
        let allocations = self.allocations.lock().unwrap();
        let found = allocations.iter().find(|allocation| allocation.bytes.contains(&address)).expect("it is allocated");
        let base = found.storage.as_ptr() as u64;
        work(&found.storage[(address - base) as usize..(found.bytes.end - base) as usize])
    }

    pub fn load(&self, ptx: &str) -> Module {
        Module::load(ptx, self).unwrap_or_else(|error| panic!("{error}"))
    }

    /// Runs a one-dimensional launch.
    pub fn run(&self, kernel: &Kernel, blocks: u32, threads: u32, args: &[u64]) -> Outcome {
        self.run_both_ways(kernel, &launch([blocks, 1, 1], [threads, 1, 1], &params(kernel, args))).0
    }

    /// Runs a launch by warps, and says whether lockstep can run it too. That must do the very same, or else leave
    /// memory such that a run by warps does.
    pub fn run_both_ways(&self, kernel: &Kernel, launch: &Launch<'_>) -> (Outcome, bool) {
        let before = self.contents();
        let fast = kernel.run_in_lockstep(launch, self);
        let in_lockstep = fast.is_some();
        let first = fast.or_else(|| (self.contents() != before).then(|| kernel.run_by_warps(launch, self)));
        let after = self.contents();
        before.iter().for_each(|(start, bytes)| self.write(*start, bytes));
        let outcome = kernel.run_by_warps(launch, self);
        if let Some(first) = first {
            assert_eq!(format!("{first:x?}"), format!("{outcome:x?}"), "the outcomes of `{}` differ", kernel.name);
            assert!(after == self.contents(), "the results of `{}` differ", kernel.name);
        }
        (outcome, in_lockstep)
    }

    fn contents(&self) -> Vec<(u64, Vec<u8>)> {
        let all: Vec<_> = self.allocations.lock().unwrap().iter().map(|allocation| allocation.bytes.clone()).collect();
        all.into_iter()
            .filter(|bytes| !bytes.is_empty())
            .map(|bytes| (bytes.start, self.download(bytes.start)))
            .collect()
    }
}

pub fn launch(grid: [u32; 3], block: [u32; 3], params: &[u8]) -> Launch<'_> {
    Launch { grid, block, dynamic_shared_bytes: 0, params, cooperative: false }
}

/// Lays out arguments of up to 8 bytes each.
pub fn params(kernel: &Kernel, args: &[u64]) -> Vec<u8> {
    let mut bytes = vec![0; kernel.params_size];
    for (param, arg) in kernel.params.iter().zip(args) {
        bytes[param.offset..][..param.size].copy_from_slice(&arg.to_le_bytes()[..param.size]);
    }
    bytes
}
