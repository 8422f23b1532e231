//! The two protection keys: one whose pages a watched thread cannot write, and one whose pages it cannot touch.
//!
//! Each thread has its own rights to a key, which a new thread inherits, and the rights of all but a watched thread are
//! full. The kernel ignores them when it works for another process or a device. So a key changes nothing for those.

use std::{
    env, fs,
    os::unix::fs::MetadataExt,
    sync::atomic::{AtomicBool, AtomicI32, AtomicU32, Ordering::Relaxed},
};

use super::{claims::Forbids, processor};

/// The first kernels that can say whether a thread uses io_uring, and that deliver a signal on a stack with a key.
const USABLE_SINCE: [u32; 2] = [5, 18];
const ON_STACKS_SINCE: [u32; 2] = [6, 12];

/// By [`Forbids`].
static KEYS: [AtomicI32; 2] = [const { AtomicI32::new(0) }; 2];

/// The bits of the rights register that are set on a watched thread. None if there are no keys.
#[unsafe(link_section = ".data.often")]
pub static DENIALS: AtomicU32 = AtomicU32::new(0);

static IS_USABLE: AtomicBool = AtomicBool::new(false);
static FITS_STACKS: AtomicBool = AtomicBool::new(false);

#[used]
#[unsafe(link_section = ".init_array")]
static AT_START: extern "C" fn() = reserve;

/// A thread that is already there would have no rights to a new key.
extern "C" fn reserve() {
    let is_alone = || fs::metadata("/proc/self/task").is_ok_and(|threads| threads.nlink() == 3);
    if !cfg!(target_arch = "x86_64") || env::var_os(inflight_protocol::options::VARIABLE).is_none() || !is_alone() {
        return;
    }
    let release = fs::read_to_string("/proc/sys/kernel/osrelease").unwrap_or_default();
    let mut numbers = release.split(|it: char| !it.is_ascii_digit()).map(|number| number.parse().unwrap_or(0));
    let version = [(); 2].map(|()| numbers.next().unwrap_or(0));
    // SAFETY: a new key protects nothing yet.
    let allocate = || unsafe { libc::syscall(libc::SYS_pkey_alloc, 0u64, 0u64) } as i32;
    if version >= USABLE_SINCE
        && let (unwritable @ 1.., untouchable @ 1..) = (allocate(), allocate())
    {
        KEYS[Forbids::Writes as usize].store(unwritable, Relaxed);
        KEYS[Forbids::All as usize].store(untouchable, Relaxed);
        // Each key has two bits: no access, and no writing. A handler starts with the first set for both keys.
        DENIALS.store(3 << (2 * unwritable) | 3 << (2 * untouchable), Relaxed);
        IS_USABLE.store(true, Relaxed);
        FITS_STACKS.store(version >= ON_STACKS_SINCE, Relaxed);
    }
}

pub fn are_usable() -> bool {
    IS_USABLE.load(Relaxed)
}

pub fn fit_stacks() -> bool {
    FITS_STACKS.load(Relaxed)
}

/// No further page gets a key, and no thread is watched again.
pub fn give_up() {
    IS_USABLE.store(false, Relaxed);
}

pub fn key_for(forbids: Forbids) -> i32 {
    KEYS[forbids as usize].load(Relaxed)
}

pub fn is_ours(key: i32) -> bool {
    key != 0 && KEYS.iter().any(|ours| ours.load(Relaxed) == key)
}

/// A thread's `rights`, with those to our keys set for being watched or not.
pub fn rights(rights: u32, is_watched: bool) -> u32 {
    let denied = 2 << (2 * key_for(Forbids::Writes)) | 1 << (2 * key_for(Forbids::All));
    rights & !DENIALS.load(Relaxed) | if is_watched { denied } else { 0 }
}

/// Sets the rights of this thread.
pub fn enforce(is_watched: bool) {
    if DENIALS.load(Relaxed) != 0 {
        // SAFETY: the processor has keys, as the kernel gave some.
        unsafe { processor::change_rights(|before| rights(before, is_watched)) };
    }
}
