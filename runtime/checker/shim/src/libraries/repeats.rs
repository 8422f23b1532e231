//! Recognises a call that this thread has made before, as looking its accesses up costs far less than evaluating its row.

use std::{cell::RefCell, hash::BuildHasher, ptr, slice};

use inflight_effects::{Batch, Extent, Operand, Row};
use inflight_order::Access;
use rustc_hash::{FxBuildHasher, FxHashMap};
use smallvec::SmallVec;

use super::{handles::Handle, operation::Operation};
use crate::{
    call::Call,
    table::{Arguments, Library, Word},
};

/// A thread forgets all its calls when they are this many, and keeps none that has more accesses.
const MOST_CALLS: usize = 1 << 11;
const MOST_ACCESSES: usize = 16;

thread_local!(static KNOWN: RefCell<FxHashMap<u64, Known>> = RefCell::default());

/// The parts of the host's memory that a row has read, such as a factor that may be zero, each with what it held.
type Reads = SmallVec<[(Word, SmallVec<[u8; 8]>); 1]>;

/// A call's accesses, and all that they were worked out from.
struct Known {
    row: &'static Row,
    has_scalars_on_device: bool,
    reads: Reads,
    words: Box<[Word]>,
    accesses: Box<[Access]>,
}

/// Answers for a handle, and notes what is read.
struct Reader<'a>(&'a Handle, RefCell<Reads>);

/// # Safety
/// There are so many bytes at `start`.
unsafe fn bytes<'a>(start: Word, len: usize) -> &'a [u8] {
    // SAFETY: the caller's promise.
    unsafe { slice::from_raw_parts(start.0 as *const u8, len) }
}

impl Library for Reader<'_> {
    fn has_scalars_on_device(&self) -> bool {
        self.0.has_scalars_on_device()
    }

    unsafe fn note_read(&self, start: Word, len: usize) {
        // SAFETY: the caller's promise.
        self.1.borrow_mut().push((start, unsafe { bytes(start, len) }.into()));
    }
}

/// What a call on `handle` queues.
///
/// # Safety
/// `words` are the program's arguments for the function of `row`.
#[inline]
pub unsafe fn describe(call: &Call, row: &'static Row, words: &[Word], handle: &Handle) -> Operation {
    let key = FxBuildHasher.hash_one((ptr::from_ref(row), words));
    let is_same = |known: &&Known| {
        ptr::eq(known.row, row)
            && known.has_scalars_on_device == handle.has_scalars_on_device()
            && *known.words == *words
            // SAFETY: as all before it is the same, the row would read this next.
            && known.reads.iter().all(|(start, held)| unsafe { bytes(*start, held.len()) } == &held[..])
    };
    let mut operation = Operation::on(handle.stream);
    let recall = |all: &RefCell<FxHashMap<u64, Known>>| {
        all.try_borrow().ok()?.get(&key).filter(is_same).map(|known| operation.add(&known.accesses))
    };
    match KNOWN.try_with(recall) {
        Ok(Some(())) => operation,
        // SAFETY: the caller's promise.
        _ => unsafe { evaluate(call, row, words, handle, key) },
    }
}

/// # Safety
/// As for [`describe`].
#[inline(never)]
unsafe fn evaluate(call: &Call, row: &'static Row, words: &[Word], handle: &Handle, key: u64) -> Operation {
    let reader = Reader(handle, RefCell::default());
    // SAFETY: the caller's promise.
    let arguments = unsafe { Arguments::new(row, words) }.asking(&reader);
    let operation = Operation::on(handle.stream).with_row(call, &arguments).with_scratch(&arguments);
    // A descriptor or a list of operands may change behind its address.
    let is_self_contained = |operand: &Operand| {
        matches!(operand.batch, Batch::Once | Batch::Strided { .. }) && !matches!(operand.extent, Extent::Described(..))
    };
    let accesses = operation.accesses();
    if operation.is_complete() && accesses.len() <= MOST_ACCESSES && row.operands.iter().all(is_self_contained) {
        let (has_scalars_on_device, reads) = (handle.has_scalars_on_device(), reader.1.take());
        let known = Known { row, has_scalars_on_device, reads, words: words.into(), accesses: accesses.into() };
        _ = KNOWN.try_with(|all| {
            let mut all = all.try_borrow_mut().ok()?;
            if all.len() >= MOST_CALLS {
                all.clear();
            }
            all.insert(key, known)
        });
    }
    operation
}
