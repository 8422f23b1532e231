//! Recognises a call that this thread has made before, as to look its accesses up costs far less than to evaluate its row.

use std::{cell::RefCell, hash::BuildHasher, ptr};

use inflight_effects::{Batch, Extent, Operand, Row};
use inflight_order::Access;
use rustc_hash::{FxBuildHasher, FxHashMap};
use smallvec::SmallVec;

use super::{Arguments, Library, Word};

/// A thread forgets all its calls when they are this many, and keeps none that has more accesses.
const MOST_CALLS: usize = 1 << 11;
const MOST_ACCESSES: usize = 16;

thread_local!(static KNOWN: RefCell<FxHashMap<u64, Known>> = RefCell::default());

pub type Accesses = SmallVec<[Access; 4]>;

/// The parts of the host's memory that a row has read, such as a factor that may be zero, each with what it held.
type Reads = SmallVec<[(Word, SmallVec<[u8; 8]>); 1]>;

/// A call's accesses, and all that they were worked out from.
struct Known {
    row: &'static Row,
    has_scalars_on_device: bool,
    reads: Reads,
    words: SmallVec<[Word; 20]>,
    accesses: Accesses,
}

/// A call whose row asks its library for nothing but the place of its scalars.
pub struct Repeatable<'a> {
    row: &'static Row,
    words: &'a [Word],
    has_scalars_on_device: bool,
    key: u64,
}

/// Answers for the library, and notes what is read.
struct Reader {
    has_scalars_on_device: bool,
    reads: RefCell<Reads>,
}

impl Library for Reader {
    fn has_scalars_on_device(&self) -> bool {
        self.has_scalars_on_device
    }

    unsafe fn note_read(&self, start: Word, len: usize) {
        // SAFETY: the caller's promise.
        self.reads.borrow_mut().extend(unsafe { start.bytes(len) }.map(|held| (start, held.into())));
    }
}

impl<'a> Repeatable<'a> {
    /// # Safety
    /// `words` are the program's arguments for the function of `row`.
    #[inline]
    pub unsafe fn new(row: &'static Row, words: &'a [Word], has_scalars_on_device: bool) -> Self {
        let key = FxBuildHasher.hash_one((ptr::from_ref(row), words));
        Self { row, words, has_scalars_on_device, key }
    }

    /// Its accesses, if the same call has been [evaluated](Self::evaluate).
    #[inline(never)]
    #[unsafe(link_section = ".text.often")]
    pub fn recall(&self) -> Option<Accesses> {
        let is_same = |known: &&Known| {
            ptr::eq(known.row, self.row)
                && known.has_scalars_on_device == self.has_scalars_on_device
                && *known.words == *self.words
                // SAFETY: as all before it is the same, the row would read this next.
                && known.reads.iter().all(|(start, held)| unsafe { start.bytes(held.len()) } == Some(held))
        };
        let find = |all: &FxHashMap<_, _>| Some(Accesses::from_slice(&all.get(&self.key).filter(is_same)?.accesses));
        KNOWN.try_with(|all| find(&*all.try_borrow().ok()?)).ok()?
    }

    /// Runs `evaluate`, and keeps the accesses that `complete` finds in its result.
    #[inline(never)]
    pub fn evaluate<T>(&self, evaluate: impl FnOnce(&Arguments) -> T, complete: fn(&T) -> Option<&[Access]>) -> T {
        let Self { row, words, has_scalars_on_device, key } = *self;
        let reader = Reader { has_scalars_on_device, reads: RefCell::default() };
        // SAFETY: by `new`.
        let result = evaluate(&unsafe { Arguments::new(row, words) }.asking(&reader));
        // A descriptor or a list of operands may change behind its address.
        let is_self_contained = |operand: &Operand| {
            matches!(operand.batch, Batch::Once | Batch::Strided { .. })
                && !matches!(operand.extent, Extent::Described(..))
        };
        if let Some(accesses) = complete(&result).filter(|accesses| accesses.len() <= MOST_ACCESSES)
            && row.operands.iter().all(is_self_contained)
        {
            let reads = reader.reads.take();
            keep(key, Known { row, has_scalars_on_device, reads, words: words.into(), accesses: accesses.into() });
        }
        result
    }
}

fn keep(key: u64, known: Known) {
    _ = KNOWN.try_with(|all| {
        let mut all = all.try_borrow_mut().ok()?;
        if all.len() >= MOST_CALLS {
            all.clear();
        }
        all.insert(key, known)
    });
}
