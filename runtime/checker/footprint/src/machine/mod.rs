//! For a kernel without PTX: which of its pointers it reads through, and which it writes through.
//!
//! The upper half of each pointer is followed from the parameters to the loads and stores of the machine code. That
//! gives no extents. NVIDIA does not document the encoding, so whatever is not understood ends as a pointer of unknown use.

mod flow;
mod instruction;

use object::{Object, ObjectSection, read::elf::ElfFile64};
use smallvec::SmallVec;

use crate::{Direction, read_param};

/// Where the parameters start in the constant bank on Hopper. Older devices have them before, and newer ones behind.
const HOPPER_PARAMS: u16 = 0x210;

type Offsets = SmallVec<[u16; 4]>;

/// What the machine code of one kernel does with its parameters.
#[derive(Debug)]
pub struct MachineCode {
    /// The kinds of access, each with the offsets of the parameter words that its address may come from.
    accesses: Vec<(Direction, Offsets)>,
    /// Whether the instructions that carry pointers are all known for its architecture.
    is_well_known: bool,
}

/// What a launch does through one of its pointers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PointerUse {
    pub address: u64,
    /// `None` if the kernel may do anything with it, or nothing.
    pub mode: Option<Direction>,
    /// Whether some instruction of this mode can go through no other pointer.
    pub is_sure: bool,
}

impl MachineCode {
    /// `None` if the cubin has no such kernel.
    pub fn of(cubin: &[u8], kernel: &str) -> Option<Self> {
        let file = ElfFile64::<object::Endianness>::parse(cubin).ok()?;
        let section = |prefix: &str| file.section_by_name(&format!("{prefix}{kernel}"))?.data().ok();
        let (code, params) = (section(".text.")?, params_start(section(".nv.info.")?)?);
        let decode = |(index, &bits)| instruction::decode(u128::from_le_bytes(bits), index, params);
        let instructions: Vec<_> = code.as_chunks().0.iter().enumerate().map(decode).collect();
        Some(Self { accesses: flow::accesses(&instructions), is_well_known: params <= HOPPER_PARAMS })
    }

    /// Whether the word at this offset of the packed arguments has any bearing on the [uses](Self::uses).
    pub fn may_use(&self, offset: usize) -> bool {
        self.accesses.iter().any(|(_, offsets)| offsets.is_empty() || offsets.contains(&(offset as u16)))
    }

    /// The uses of those words of the packed arguments that `is_pointer` takes.
    pub fn uses(&self, params: &[u8], is_pointer: impl Fn(u64) -> bool) -> SmallVec<[PointerUse; 8]> {
        let pointer = |offset: usize| read_param(params, offset, 8).filter(|&word| is_pointer(word));
        let (mut uses, mut open, mut has_untraced) = (SmallVec::<[PointerUse; 8]>::new(), Vec::new(), false);
        for (mode, offsets) in &self.accesses {
            let mut addresses = offsets.iter().filter_map(|&offset| pointer(offset.into()));
            // An access through a parameter that is null does not happen.
            has_untraced |= offsets.is_empty();
            let Some(address) = addresses.next() else { continue };
            match addresses.find(|&other| other != address) {
                None => add(&mut uses, PointerUse { address, mode: Some(*mode), is_sure: self.is_well_known }),
                Some(other) => open.push((*mode, [address, other].into_iter().chain(addresses).collect::<Vec<_>>())),
            }
        }
        // A register may seem to hold a pointer that it held earlier. One that is known to have this use explains it.
        open.retain(|(mode, addresses)| {
            !uses.iter().any(|it| it.mode == Some(*mode) && addresses.contains(&it.address) && *mode != Direction::Read)
        });
        for (mode, addresses) in open {
            let mode = Some(mode).filter(|&mode| mode == Direction::Read);
            addresses.into_iter().for_each(|address| add(&mut uses, PointerUse { address, mode, is_sure: false }));
        }
        for address in (0..if has_untraced { params.len() } else { 0 }).step_by(8).filter_map(pointer) {
            if uses.iter().all(|known| known.address != address) {
                uses.push(PointerUse { address, mode: None, is_sure: false });
            }
        }
        uses.sort_unstable_by_key(|it| (it.address, it.mode));
        uses
    }
}

/// Of two like uses the first stays, and those that are sure come first.
fn add(uses: &mut SmallVec<[PointerUse; 8]>, new: PointerUse) {
    if uses.iter().all(|known| (known.address, known.mode) != (new.address, new.mode)) {
        uses.push(new);
    }
}

/// Finds the attribute that places the parameters. Each has a format, a name and 16 bits, which may count further bytes.
fn params_start(mut attributes: &[u8]) -> Option<u16> {
    const WITH_BYTES: u8 = 4;
    const PARAM_BANK: u8 = 10;
    loop {
        let (&[format, name, low, high], rest) = attributes.split_first_chunk()?;
        let (value, rest) =
            rest.split_at_checked(if format == WITH_BYTES { u16::from_le_bytes([low, high]).into() } else { 0 })?;
        if name == PARAM_BANK {
            return read_param(value, 4, 2).map(|start| start as u16);
        }
        attributes = rest;
    }
}
