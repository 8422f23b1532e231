//! How many blocks fit on the simulated device at once.

use std::sync::Arc;

use inflight_machine::Kernel;

use super::{
    attributes::{
        BLOCKS_PER_PROCESSOR, PROCESSORS, SHARED_PER_PROCESSOR, SHARED_RESERVED_PER_BLOCK, THREADS_PER_PROCESSOR, WARP,
    },
    driver,
    function::Function,
    launch::LaunchShape,
    library,
};
use crate::{
    error::{Error, Result, require},
    ffi::{In, Out, api},
    handle::Handle,
};

type SharedBytesOf = Option<extern "C" fn(threads: i32) -> u64>;

/// What limits a function's blocks.
pub struct Demand {
    kernel: Arc<Kernel>,
    max_dynamic_bytes: u64,
}

impl Demand {
    pub fn of(function: &Function) -> Self {
        Self { kernel: function.kernel.clone(), max_dynamic_bytes: function.max_dynamic_shared_bytes().into() }
    }

    fn find(function: Handle<Function>) -> Result<Self> {
        let function = library::resolve(function)?;
        driver()?.functions.get(function).map(Self::of)
    }

    /// How many blocks of a launch the device holds at once. Zero if it cannot be launched.
    pub fn resident_blocks(&self, shape: LaunchShape) -> u32 {
        let threads = shape.block.into_iter().fold(1, u32::saturating_mul);
        PROCESSORS * self.blocks_per_processor(threads, shape.dynamic_shared_bytes.into())
    }

    fn blocks_per_processor(&self, threads: u32, dynamic_bytes: u64) -> u32 {
        if threads == 0 || threads > self.kernel.max_threads || dynamic_bytes > self.max_dynamic_bytes {
            return 0;
        }
        let by_shared = u64::from(SHARED_PER_PROCESSOR) / (self.static_bytes() + dynamic_bytes);
        (THREADS_PER_PROCESSOR / threads.next_multiple_of(WARP)).min(BLOCKS_PER_PROCESSOR).min(by_shared as u32)
    }

    fn static_bytes(&self) -> u64 {
        self.kernel.shared_bytes + u64::from(SHARED_RESERVED_PER_BLOCK)
    }
}

fn positive(value: i32) -> Result<u32> {
    require(value > 0).map(|()| value as u32)
}

api!(
    #[alias(cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags)]
    fn cuOccupancyMaxActiveBlocksPerMultiprocessor(
        blocks: Out<u32>,
        function: Handle<Function>,
        threads: i32,
        dynamic_bytes: u64,
    ) -> Result {
        blocks.set(Demand::find(function)?.blocks_per_processor(positive(threads)?, dynamic_bytes))
    }

    #[alias(cuOccupancyMaxPotentialBlockSizeWithFlags)]
    fn cuOccupancyMaxPotentialBlockSize(
        grid: Out<u32>,
        block: Out<u32>,
        function: Handle<Function>,
        bytes_of: SharedBytesOf,
        dynamic_bytes: u64,
        limit: i32,
    ) -> Result {
        let demand = Demand::find(function)?;
        let limit = if limit == 0 { u32::MAX } else { positive(limit)? }.min(demand.kernel.max_threads);
        let sizes = (WARP..limit).step_by(WARP as usize).chain([limit]);
        let bytes = |threads: u32| bytes_of.map_or(dynamic_bytes, |bytes_of| bytes_of(threads as i32));
        let choices = sizes.map(|threads| (threads, demand.blocks_per_processor(threads, bytes(threads))));
        // Of equals this takes the last, so the largest block.
        let best = choices.filter(|&(_, blocks)| blocks > 0).max_by_key(|(threads, blocks)| threads * blocks);
        let (threads, blocks) = best.unwrap_or_default();
        grid.set(blocks * PROCESSORS)?;
        block.set(threads)
    }

    fn cuOccupancyAvailableDynamicSMemPerBlock(
        bytes: Out<u64>,
        function: Handle<Function>,
        blocks: i32,
        threads: i32,
    ) -> Result {
        let (demand, blocks) = (Demand::find(function)?, positive(blocks)?);
        require(demand.blocks_per_processor(positive(threads)?, 0) >= blocks)?;
        let spare = u64::from(SHARED_PER_PROCESSOR / blocks).checked_sub(demand.static_bytes());
        bytes.set(spare.ok_or(Error::InvalidValue)?.min(demand.max_dynamic_bytes))
    }

    /// A cluster has one block here.
    fn cuOccupancyMaxPotentialClusterSize(blocks: Out<u32>, function: Handle<Function>) -> Result {
        Demand::find(function).and_then(|_| blocks.set(1))
    }

    fn cuOccupancyMaxActiveClusters(
        clusters: Out<u32>,
        function: Handle<Function>,
        configuration: In<LaunchShape>,
    ) -> Result {
        clusters.set(Demand::find(function)?.resident_blocks(configuration.get()?))
    }
);
