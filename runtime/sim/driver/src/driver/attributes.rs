//! What the simulated device says of itself. Its limits are those of an H100.

use inflight_protocol::observer::SIMULATED_ARCHITECTURE;

pub const COMPUTE_CAPABILITY: (i32, i32) = (SIMULATED_ARCHITECTURE / 10, SIMULATED_ARCHITECTURE % 10);
pub const WARP: u32 = 32;
pub const MAX_BLOCK: [u32; 3] = [1024, 1024, 64];
pub const MAX_GRID: [u32; 3] = [i32::MAX as u32, 65_535, 65_535];
pub const THREADS_PER_BLOCK: u32 = 1024;
pub const THREADS_PER_PROCESSOR: u32 = 2048;
pub const BLOCKS_PER_PROCESSOR: u32 = 32;
/// Few, since programs size their grids by it.
pub const PROCESSORS: u32 = 8;
pub const SHARED_PER_BLOCK: u32 = 48 << 10;
pub const SHARED_PER_BLOCK_OPT_IN: u32 = 227 << 10;
pub const SHARED_PER_PROCESSOR: u32 = 228 << 10;
pub const SHARED_RESERVED_PER_BLOCK: u32 = 1 << 10;
pub const PITCH_ALIGNMENT: u64 = 512;

/// The value of a `CUdevice_attribute`. Features that are not listed, such as textures, are absent.
pub fn value(attribute: u32, device: usize) -> Option<i32> {
    let value = match attribute {
        1 => THREADS_PER_BLOCK,
        2..=4 => MAX_BLOCK[attribute as usize - 2],
        5..=7 => MAX_GRID[attribute as usize - 5],
        8 => SHARED_PER_BLOCK,
        9 => 64 << 10, // TOTAL_CONSTANT_MEMORY
        10 => WARP,
        11 => i32::MAX as u32,  // MAX_PITCH
        12 | 82 => 64 << 10,    // MAX_REGISTERS_PER_BLOCK, _PER_MULTIPROCESSOR
        13 | 36 => 1_000_000,   // CLOCK_RATE, MEMORY_CLOCK_RATE
        14 | 30 | 51 => PITCH_ALIGNMENT as u32,
        16 => PROCESSORS,
        33 => pci_bus(device),
        37 => 512,     // GLOBAL_MEMORY_BUS_WIDTH
        38 => 4 << 20, // L2_CACHE_SIZE
        39 => THREADS_PER_PROCESSOR,
        40 => 2, // ASYNC_ENGINE_COUNT
        75 => COMPUTE_CAPABILITY.0 as u32,
        76 => COMPUTE_CAPABILITY.1 as u32,
        81 => SHARED_PER_PROCESSOR,
        87 => 2, // SINGLE_TO_DOUBLE_PRECISION_PERF_RATIO
        97 => SHARED_PER_BLOCK_OPT_IN,
        106 => BLOCKS_PER_PROCESSOR,
        111 => SHARED_RESERVED_PER_BLOCK,
        15 // GPU_OVERLAP
        | 19 // CAN_MAP_HOST_MEMORY
        | 31 // CONCURRENT_KERNELS
        | 41 // UNIFIED_ADDRESSING
        | 78 // STREAM_PRIORITIES_SUPPORTED
        | 83 // MANAGED_MEMORY
        | 89 // CONCURRENT_MANAGED_ACCESS
        | 91 // CAN_USE_HOST_POINTER_FOR_REGISTERED_MEM
        | 95 // COOPERATIVE_LAUNCH
        | 99 // HOST_REGISTER_SUPPORTED
        | 115 // MEMORY_POOLS_SUPPORTED
        | 122 // CAN_USE_64_BIT_STREAM_MEM_OPS
        | 123 // CAN_USE_STREAM_WAIT_VALUE_NOR
        | 125 // IPC_EVENT_SUPPORTED
        => 1,
        // Leaves room for the attributes of later releases.
        17..=200 => 0,
        _ => return None,
    };
    Some(value as i32)
}

pub fn pci_bus(device: usize) -> u32 {
    device as u32 + 1
}
