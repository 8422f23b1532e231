//! The smallest host that can run a kernel, for the tests and the benchmarks.

#![allow(unsafe_code)]

use std::cell::{Cell, RefCell};
use std::ops::Range;

use bytemuck::Pod;
use inflight_machine::{Host, Kernel, Launch, Module, Outcome, Purpose};

/// Unallocated bytes around each allocation.
const MARGIN: usize = 256;

#[derive(Default)]
pub struct Device {
    allocations: RefCell<Vec<Allocation>>,
    /// Stands in for the rest of the program while a kernel waits for it.
    pub on_wait: Option<OnWait>,
}

type OnWait = Box<dyn Fn(&Device)>;

struct Allocation {
    bytes: Range<u64>,
    storage: Vec<Cell<u8>>,
}

// SAFETY: the ranges lie in cells, which stay until they are freed.
unsafe impl Host for Device {
    fn allocation(&self, address: u64) -> Option<Range<u64>> {
        self.allocations
            .borrow()
            .iter()
            .map(|allocation| allocation.bytes.clone())
            .find(|bytes| bytes.contains(&address))
    }

    fn allocate(&self, len: u64, _: Purpose) -> Option<u64> {
        let storage = (len < 1 << 28).then(|| vec![Cell::new(0xcd); len as usize + 3 * MARGIN])?;
        let start = (storage.as_ptr() as usize + MARGIN).next_multiple_of(MARGIN) as u64;
        self.allocations.borrow_mut().push(Allocation { bytes: start..start + len, storage });
        Some(start)
    }

    fn free(&self, address: u64) {
        self.allocations.borrow_mut().retain(|allocation| allocation.bytes.start != address);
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
        self.with_cells(address, |cells| cells.iter().zip(bytes).for_each(|(cell, &byte)| cell.set(byte)));
    }

    /// All from `address` to the end of its allocation.
    pub fn download<T: Pod>(&self, address: u64) -> Vec<T> {
        let bytes: Vec<u8> = self.with_cells(address, |cells| cells.iter().map(Cell::get).collect());
        bytes.chunks_exact(size_of::<T>()).map(bytemuck::pod_read_unaligned).collect()
    }

    fn with_cells<R>(&self, address: u64, work: impl FnOnce(&[Cell<u8>]) -> R) -> R {
        let allocations = self.allocations.borrow();
        let found = allocations.iter().find(|allocation| allocation.bytes.contains(&address)).expect("it is allocated");
        let base = found.storage.as_ptr() as u64;
        work(&found.storage[(address - base) as usize..(found.bytes.end - base) as usize])
    }

    pub fn load(&self, ptx: &str) -> Module {
        Module::load(ptx, self).unwrap_or_else(|error| panic!("{error}"))
    }

    /// Runs a one-dimensional launch.
    pub fn run(&self, kernel: &Kernel, blocks: u32, threads: u32, args: &[u64]) -> Outcome {
        kernel.run(&launch([blocks, 1, 1], [threads, 1, 1], &params(kernel, args)), self)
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
