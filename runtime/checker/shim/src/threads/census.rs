//! Which threads are the program's, and whether any of them can still act.

use std::{
    cell::Cell,
    collections::BTreeMap,
    ffi::{c_int, c_void},
    fs, io,
    sync::{
        Arc, LazyLock, Mutex,
        atomic::{
            AtomicBool,
            Ordering::{Release, SeqCst},
        },
    },
};

use inflight_protocol::threads::{Create, Start};

use super::lifetime;
use crate::{call, loader::next, lock};

static HAS_STARTED_ANY: AtomicBool = AtomicBool::new(false);
static HAS_HOST_FUNCTIONS: AtomicBool = AtomicBool::new(false);
#[unsafe(link_section = ".data.often")]
static IS_TAKEN: AtomicBool = AtomicBool::new(false);

/// The threads that have made a hooked call or that a library has started, by their ids.
static KNOWN: Mutex<BTreeMap<i32, Arc<Marks>>> = Mutex::new(BTreeMap::new());

#[derive(Default)]
struct Marks {
    is_librarys: AtomicBool,
    is_in_call: AtomicBool,
}

struct Entry(i32, Arc<Marks>);

thread_local!(static IS_LIBRARYS: Cell<bool> = const { Cell::new(false) });

/// Lists this thread until it ends.
///
/// The entry hangs on a key, since a `thread_local!` with a destructor takes the loader's lock. The driver waits for a
/// new thread in `cuInit`, and UCX calls that while it is being loaded.
#[inline(never)]
fn with_own(work: impl FnOnce(&Marks)) {
    static KEY: LazyLock<Option<libc::pthread_key_t>> = LazyLock::new(|| lifetime::new_key(unlist));
    let Some(key) = *KEY else { return };
    // SAFETY: the key's value is null, or this thread's boxed entry.
    unsafe {
        let mut entry = libc::pthread_getspecific(key).cast::<Entry>();
        if entry.is_null() {
            let (id, marks) = (libc::syscall(libc::SYS_gettid) as i32, Arc::<Marks>::default());
            lock(&KNOWN).insert(id, marks.clone());
            entry = Box::into_raw(Box::new(Entry(id, marks)));
            libc::pthread_setspecific(key, entry.cast());
        }
        work(&(*entry).1);
    }
}

unsafe extern "C" fn unlist(entry: *mut c_void) {
    // SAFETY: the key no longer holds the box.
    let entry = unsafe { Box::from_raw(entry.cast::<Entry>()) };
    if !crate::fault::has_stopped() {
        lock(&KNOWN).remove(&entry.0);
    }
}

/// A thread is a library's if it starts inside a hooked call, or from another such thread.
#[unsafe(no_mangle)]
unsafe extern "C" fn pthread_create(
    place: *mut usize,
    options: *const c_void,
    start: Start,
    data: *mut c_void,
) -> c_int {
    unsafe extern "C-unwind" fn begin(child: *mut c_void) -> *mut c_void {
        // SAFETY: the box is this thread's, and holds what the library has given.
        unsafe {
            let (start, data) = *Box::from_raw(child.cast::<(Start, *mut c_void)>());
            IS_LIBRARYS.set(true);
            with_own(|own| own.is_librarys.store(true, SeqCst));
            start(data)
        }
    }
    // SAFETY: the program's arguments. The box is the new thread's, if there is one.
    unsafe {
        let real = next!("pthread_create" as Create);
        if crate::fault::has_stopped() || call::is_users_code() && (!IS_LIBRARYS.get() || call::is_in_callback()) {
            HAS_STARTED_ANY.store(true, SeqCst);
            return real(place, options, start, data);
        }
        let child = Box::into_raw(Box::new((start, data)));
        let status = real(place, options, begin, child.cast());
        if status != 0 {
            drop(Box::from_raw(child));
        }
        status
    }
}

/// Whether the program itself has started a thread.
pub fn has_started_any() -> bool {
    HAS_STARTED_ANY.load(SeqCst)
}

/// A host function may run at any time, and then wake a thread or call MPI.
pub fn note_host_function() {
    HAS_HOST_FUNCTIONS.store(true, SeqCst);
}

/// From now on [`stalled`] can tell.
pub fn start() {
    IS_TAKEN.store(true, SeqCst);
}

/// A hooked call starts or ends.
#[inline]
pub fn set_in_call(is_in_call: bool) {
    if IS_TAKEN.load(SeqCst) {
        with_own(|own| own.is_in_call.store(is_in_call, Release));
    }
}

#[derive(PartialEq)]
enum Doing {
    Calling,
    /// With the kernel's counts of its runs.
    Sleeping(String),
}

/// How many of the program's threads are in hooked calls, if none of the others can wake by itself.
pub fn stalled() -> Option<u32> {
    // One thread may wake another that has been looked at, and then fall asleep itself.
    let all = survey().filter(|first| !HAS_HOST_FUNCTIONS.load(SeqCst) && survey().as_ref() == Some(first))?;
    Some(all.values().filter(|&doing| *doing == Doing::Calling).count() as u32)
}

fn survey() -> Option<BTreeMap<i32, Doing>> {
    let id = |entry: io::Result<fs::DirEntry>| entry.ok()?.file_name().to_str()?.parse().ok();
    let threads: Vec<i32> = fs::read_dir("/proc/self/task").ok()?.map(id).collect::<Option<_>>()?;
    let known = lock(&KNOWN).clone();
    let doing = |&thread: &i32| match known.get(&thread) {
        Some(marks) if marks.is_librarys.load(SeqCst) => None,
        Some(marks) if marks.is_in_call.load(SeqCst) => Some(Some((thread, Doing::Calling))),
        _ => Some(sleep_of(thread, &threads).map(|runs| (thread, Doing::Sleeping(runs)))),
    };
    threads.iter().filter_map(doing).collect()
}

/// The counts of a thread's runs, if only one of `threads` can end its sleep.
fn sleep_of(thread: i32, threads: &[i32]) -> Option<String> {
    let read = |name: &str| fs::read_to_string(format!("/proc/self/task/{thread}/{name}")).ok();
    let status = read("status")?;
    (status.contains("State:\tS") && is_endless_wait(&read("syscall")?, threads))
        .then(|| status.lines().filter(|line| line.contains("ctxt_switches")).collect())
}

/// Whether the kernel's line on a system call tells of a wait without a time limit: on a futex that no other process
/// has, or for the end of one of `threads`.
fn is_endless_wait(line: &str, threads: &[i32]) -> bool {
    let mut words = line.split_whitespace();
    let is_futex = words.next().and_then(|number| number.parse().ok()) == Some(libc::SYS_futex);
    let arguments: Vec<u64> = words.map_while(|word| u64::from_str_radix(word.strip_prefix("0x")?, 16).ok()).collect();
    let [_, operation, value, 0, ..] = arguments[..] else { return false };
    let command = operation as c_int & !(libc::FUTEX_PRIVATE_FLAG | libc::FUTEX_CLOCK_REALTIME);
    is_futex
        && [libc::FUTEX_WAIT, libc::FUTEX_WAIT_BITSET].contains(&command)
        && (operation as c_int & libc::FUTEX_PRIVATE_FLAG != 0 || threads.contains(&(value as i32)))
}
