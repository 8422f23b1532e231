//! Walks the stack with cached unwind rules.
//!
//! A general unwinder decodes an object's tables anew for each frame. Nearly every frame's rule comes down to two
//! offsets, so those are kept by return address. Any other frame, stack or processor is left to the C library.

use std::{
    cell::Cell,
    mem,
    ops::Range,
    slice,
    sync::{
        LazyLock, Mutex,
        atomic::{AtomicU64, Ordering},
    },
};

use gimli::{
    BaseAddresses, CfaRule, EhFrame, EhFrameHdr, NativeEndian, RegisterRule, UnwindContext, UnwindSection, X86_64,
};
use rustc_hash::FxHashMap;

use super::{
    object::{Tables, tables_for},
    trails::{Trail, ValueHome},
};
use crate::lock;

const MAX_FRAMES: usize = 96;

/// A function may keep its caller's registers this far below its stack pointer.
const RED_ZONE: usize = 128;

/// Return addresses, innermost first.
pub type Addresses = Vec<usize>;

/// By return address, with the value of [`UNLOADS`] that they are good for.
static RULES: LazyLock<Mutex<(FxHashMap<usize, Rule>, u64)>> = LazyLock::new(Mutex::default);
#[unsafe(link_section = ".data.often")]
static UNLOADS: AtomicU64 = AtomicU64::new(0);

#[derive(Clone, Copy)]
pub struct Registers {
    pub pc: usize,
    pub sp: usize,
    pub fp: usize,
    #[cfg(target_arch = "aarch64")]
    pub link: usize,
}

/// How to get from a frame to its caller's.
#[derive(Clone, Copy)]
enum Rule {
    /// The caller's stack pointer is `offset` above this frame's stack or frame pointer. Its frame pointer is saved at
    /// `saved_fp` from there, or unchanged if that is 0.
    Step {
        from_fp: bool,
        offset: i32,
        saved_fp: i32,
    },
    Last,
    Unusual,
}

/// Takes the number of objects that have been unloaded. All that is cached by address goes when that grows.
pub fn note_unloads(count: u64) {
    UNLOADS.fetch_max(count, Ordering::Relaxed);
}

pub fn unloads() -> u64 {
    UNLOADS.load(Ordering::Relaxed)
}

/// The chain above the live frame that `registers` are those of, and its trail if the cached rules gave it.
pub fn from_frame(registers: Option<Registers>) -> (Addresses, Option<Trail>) {
    let mut addresses = Addresses::with_capacity(MAX_FRAMES);
    let trail = registers.and_then(|registers| walk(registers, &mut addresses));
    if trail.is_none() {
        addresses.resize(MAX_FRAMES, 0);
        // SAFETY: the array has room for this many addresses.
        let count = unsafe { libc::backtrace(addresses.as_mut_ptr().cast(), MAX_FRAMES as i32) };
        addresses.truncate(count as usize);
        addresses.retain(|&address| address != 0);
    }
    (addresses, trail)
}

/// As much of the chain as the cached rules give.
#[cfg(not(target_arch = "aarch64"))]
pub fn from_signal(registers: Registers) -> Addresses {
    let mut addresses = vec![registers.pc];
    if cfg!(target_arch = "x86_64") {
        walk(registers, &mut addresses);
    }
    addresses
}

/// Follows the frame records, each of which holds the address of the next and a return address.
#[cfg(target_arch = "aarch64")]
pub fn from_signal(Registers { pc, sp, mut fp, link }: Registers) -> Addresses {
    // A function such as `memcpy` makes no record, and has its return address in the link register.
    let is_in_library =
        super::object::Place::of(pc).is_some_and(|place| place.file.kind != super::object::Kind::Program);
    let mut addresses: Addresses = [pc].into_iter().chain(is_in_library.then_some(link)).collect();
    let mut live = own_stack().filter(|stack| stack.contains(&sp)).map_or(0..0, |stack| sp..stack.end - 16);
    while live.contains(&fp) && addresses.len() < MAX_FRAMES {
        // SAFETY: the record is in the live part of this thread's stack.
        let [next, caller] = unsafe { (fp as *const [usize; 2]).read_unaligned() };
        addresses.extend((caller != 0).then_some(caller));
        (live.start, fp) = (fp + 1, next);
    }
    addresses
}

#[cfg(target_arch = "x86_64")]
#[inline(always)]
pub fn registers() -> Option<Registers> {
    let (pc, sp, fp);
    // SAFETY: this only reads registers.
    unsafe {
        std::arch::asm!("lea rax, [rip]", "mov rcx, rsp", "mov rdx, rbp", out("rax") pc, out("rcx") sp, out("rdx") fp);
    }
    Some(Registers { pc, sp, fp })
}

#[cfg(not(target_arch = "x86_64"))]
pub fn registers() -> Option<Registers> {
    None
}

fn walk(Registers { mut pc, mut sp, mut fp, .. }: Registers, addresses: &mut Addresses) -> Option<Trail> {
    let stack = sp.saturating_sub(RED_ZONE)..own_stack().filter(|stack| stack.contains(&sp))?.end - size_of::<usize>();
    // SAFETY: the address is in the live part of this thread's stack.
    let read = |address: usize| stack.contains(&address).then(|| unsafe { (address as *const usize).read_unaligned() });
    let (mut trail, mut fp_source) = (Trail::with_capacity(MAX_FRAMES), ValueHome::FramePointer);
    while addresses.len() < MAX_FRAMES {
        let (from_fp, offset, saved_fp) = match rule_at(pc) {
            Rule::Step { from_fp, offset, saved_fp } => (from_fp, offset, saved_fp),
            Rule::Last => break,
            Rule::Unusual => return None,
        };
        trail.extend(from_fp.then_some((fp_source, fp)));
        sp = if from_fp { fp } else { sp }.wrapping_add_signed(offset as isize);
        if saved_fp != 0 {
            let place = sp.wrapping_add_signed(saved_fp as isize);
            (fp, fp_source) = (read(place)?, ValueHome::Stack(place));
        }
        let place = sp.wrapping_sub(size_of::<usize>());
        pc = read(place)?;
        trail.push((ValueHome::Stack(place), pc));
        if pc == 0 {
            break;
        }
        addresses.push(pc);
    }
    Some(trail)
}

fn rule_at(pc: usize) -> Rule {
    let mut rules = lock(&RULES);
    if rules.1 != unloads() {
        *rules = (FxHashMap::default(), unloads());
    }
    let known = rules.0.get(&pc).copied();
    // The loader's lock is not taken under ours.
    drop(rules);
    known.unwrap_or_else(|| {
        let rule = tables_for(pc - 1).and_then(|tables| decode(&tables, pc as u64 - 1)).unwrap_or(Rule::Last);
        lock(&RULES).0.insert(pc, rule);
        rule
    })
}

pub fn own_stack() -> Option<Range<usize>> {
    thread_local!(static STACK: Cell<(usize, usize)> = const { Cell::new((0, 0)) });
    if STACK.get().1 == 0 {
        // SAFETY: the attributes are plain data, filled in before they are read and destroyed.
        unsafe {
            let (mut attributes, mut start, mut size) = (mem::zeroed(), std::ptr::null_mut(), 0);
            if libc::pthread_getattr_np(libc::pthread_self(), &raw mut attributes) != 0 {
                return None;
            }
            libc::pthread_attr_getstack(&raw const attributes, &raw mut start, &raw mut size);
            libc::pthread_attr_destroy(&raw mut attributes);
            STACK.set((start as usize, start as usize + size));
        }
    }
    let (start, end) = STACK.get();
    Some(start..end)
}

fn decode(tables: &Tables, address: u64) -> Option<Rule> {
    // SAFETY: the object is mapped there, and stays so while its code is on this thread's stack.
    let bytes = |range: Range<u64>| unsafe { slice::from_raw_parts(range.start as *const u8, range.count()) };
    let bases = BaseAddresses::default().set_eh_frame_hdr(tables.index.start);
    let index = EhFrameHdr::new(bytes(tables.index.clone()), NativeEndian).parse(&bases, 8).ok()?;
    let start = index.eh_frame_ptr().direct().ok()?;
    let end = tables.segments.iter().find(|segment| segment.contains(&start))?.end;
    let (frames, bases) = (EhFrame::new(bytes(start..end), NativeEndian), bases.set_eh_frame(start));
    let mut context = Box::new(UnwindContext::new());
    let row = index.table()?.unwind_info_for_address(&frames, &bases, &mut context, address, EhFrame::cie_from_offset);
    let row = row.ok()?;
    let saved_fp = match row.register(X86_64::RBP) {
        Some(RegisterRule::Offset(offset)) => offset as i32,
        None | Some(RegisterRule::Undefined | RegisterRule::SameValue) => 0,
        Some(_) => return Some(Rule::Unusual),
    };
    Some(match (row.cfa(), row.register(X86_64::RA)) {
        (_, None | Some(RegisterRule::Undefined)) => Rule::Last,
        (
            &CfaRule::RegisterAndOffset { register: base @ (X86_64::RSP | X86_64::RBP), offset },
            Some(RegisterRule::Offset(-8)),
        ) => Rule::Step { from_fp: base == X86_64::RBP, offset: offset as i32, saved_fp },
        _ => Rule::Unusual,
    })
}

#[cfg(all(test, target_arch = "x86_64"))]
mod tests {
    use std::hint::black_box;

    use super::*;

    #[inline(never)]
    fn compare_at(depth: usize) {
        if depth > 0 {
            compare_at(black_box([depth - 1; 300])[0]);
            return black_box(());
        }
        let (mut walked, mut expected) = (Addresses::new(), [0usize; MAX_FRAMES]);
        walk(registers().unwrap(), &mut walked).expect("ordinary frames need no fallback");
        // SAFETY: the array has room for this many addresses.
        let count = unsafe { libc::backtrace(expected.as_mut_ptr().cast(), MAX_FRAMES as i32) } as usize;
        assert_eq!(walked[..count - 1], expected[1..count]);
    }

    #[test]
    fn cached_rules_give_the_same_chain_as_the_c_library() {
        [0, 3, 3, 200].into_iter().for_each(compare_at);
    }
}
