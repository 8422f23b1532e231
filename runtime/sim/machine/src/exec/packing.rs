//! Between the bytes that a warp's lanes move, one lane after another, and the rows of their registers.

use crate::lanes::{self, LANES, Mask};
use crate::math::Extension;
use crate::memory::from_bytes;
use crate::program::LoadOrStore;
use crate::registers::Registers;

/// `bytes` may go on past the warp's.
#[inline(never)]
pub fn unpack(bytes: &[u8], transfer: &LoadOrStore, mask: Mask, registers: &mut Registers) {
    let (stride, size, extension) = (transfer.size(), transfer.ty.size() as usize, Extension::of(transfer.ty));
    if let Some(slot) = transfer.whole_row().filter(|slot| !slot.wide) {
        return registers.write::<u32>(slot, mask, bytemuck::pod_read_unaligned(&bytes[..LANES * size]));
    }
    for (index, &slot) in transfer.values.iter().enumerate() {
        // The sizes are spelt out because a copy of unknown size is a call.
        let bits = match size {
            1 => elements::<1>(&bytes[index * size..], stride),
            2 => elements::<2>(&bytes[index * size..], stride),
            4 => elements::<4>(&bytes[index * size..], stride),
            _ => elements::<8>(&bytes[index * size..], stride),
        };
        if slot.wide {
            registers.write(slot, mask, lanes::map(|lane| extension.apply(bits[lane])));
        } else {
            registers.write(slot, mask, lanes::map(|lane| extension.apply(bits[lane]) as u32));
        }
    }
}

#[inline(always)]
fn elements<const SIZE: usize>(bytes: &[u8], stride: usize) -> [u64; LANES] {
    let mut values = [0; LANES];
    values.iter_mut().zip(bytes.chunks(stride)).for_each(|(value, bytes)| *value = from_bytes(&bytes[..SIZE]));
    values
}

#[inline(never)]
pub fn pack(bytes: &mut [u8], transfer: &LoadOrStore, registers: &Registers) {
    let (stride, size) = (transfer.size(), transfer.ty.size() as usize);
    for (index, &slot) in transfer.values.iter().enumerate() {
        let (bytes, values) = (&mut bytes[index * size..], registers.widened(slot));
        match size {
            1 => set_elements::<1>(bytes, stride, &values),
            2 => set_elements::<2>(bytes, stride, &values),
            4 => set_elements::<4>(bytes, stride, &values),
            _ => set_elements::<8>(bytes, stride, &values),
        }
    }
}

#[inline(always)]
fn set_elements<const SIZE: usize>(bytes: &mut [u8], stride: usize, values: &[u64; LANES]) {
    for (bytes, value) in bytes.chunks_mut(stride).zip(values) {
        bytes[..SIZE].copy_from_slice(&value.to_le_bytes()[..SIZE]);
    }
}
