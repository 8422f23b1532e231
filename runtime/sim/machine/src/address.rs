//! The generic address space.
//!
//! Global and constant addresses are those of this process. The other spaces lie in windows that no process can map.
//! Only a shared address has a short form, its low 32 bits; the others are the same in their own space as in this one.

pub const SHARED: u64 = 0x7100_0000_0000_0000;
pub const LOCAL: u64 = 0x7200_0000_0000_0000;
/// The parameters of the kernel. Those of a device function are local.
pub const PARAM: u64 = 0x7300_0000_0000_0000;
/// A function's address is this plus its index in the module.
pub const FUNCTION: u64 = 0x7400_0000_0000_0000;

pub const WINDOW_BITS: u64 = 0xff << 56;

/// Each shared variable lies in the middle of a stretch of this size, so that an overrun cannot reach the next one.
const SHARED_STRIDE: u32 = 1 << 20;
pub const MAX_SHARED_VARIABLES: usize = (u32::MAX / SHARED_STRIDE) as usize;

/// The window that `address` is in or just before.
#[inline(always)]
pub fn window(address: u64) -> u64 {
    address.wrapping_add(1 << 55) & WINDOW_BITS
}

/// The short address of a shared variable.
pub fn of_shared(variable: usize) -> u32 {
    variable as u32 * SHARED_STRIDE + SHARED_STRIDE / 2
}

/// The shared variable nearest to `address`, and the offset from its start, which wraps around before it.
#[inline(always)]
pub fn in_shared(address: u64) -> (usize, u64) {
    let address = address as u32;
    ((address / SHARED_STRIDE) as usize, u64::from(address % SHARED_STRIDE).wrapping_sub((SHARED_STRIDE / 2).into()))
}

/// The offset of a local or a parameter's address, which wraps around before the start.
#[inline(always)]
pub fn offset(address: u64) -> u64 {
    address as i32 as u64
}
