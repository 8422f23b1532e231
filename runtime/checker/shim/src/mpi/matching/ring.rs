//! The file that holds a trace.

use std::{
    ffi::c_void,
    fs::File,
    mem,
    os::fd::AsRawFd,
    path::Path,
    ptr,
    sync::atomic::{AtomicU64, Ordering},
    thread,
    time::{Duration, Instant},
};

use inflight_protocol::trace::{Event, IS_CUT_OFF, MAGIC, READ_AT, RING_AT, RING_BYTES, WRITTEN_AT};

/// The file gets its disk space in steps, before that is written to. A store to a page without any would be fatal.
const STEP: u64 = 256 << 10;

/// How long a full ring waits for a launcher that has been reading along.
const PATIENCE: Duration = Duration::from_secs(5);

pub struct Ring {
    file: File,
    mapping: usize,
    reserved: u64,
    written: u64,
    encoded: Vec<u8>,
    /// The thread that started MPI, and the number of the one that wrote last.
    threads: Option<(u64, u64)>,
    /// Why an event could not be written.
    pub failure: Option<&'static str>,
}

impl Ring {
    pub fn create(path: &Path) -> Option<Self> {
        let file = File::create_new(path).ok()?;
        let (len, access) = ((RING_AT + RING_BYTES) as usize, libc::PROT_READ | libc::PROT_WRITE);
        // SAFETY: a new mapping overlaps nothing.
        let mapping = unsafe { libc::mmap(ptr::null_mut(), len, access, libc::MAP_SHARED, file.as_raw_fd(), 0) };
        let mapping = Some(mapping).filter(|&mapping| mapping != libc::MAP_FAILED)? as usize;
        let mut ring =
            Self { file, mapping, reserved: 0, written: 0, encoded: Vec::new(), threads: None, failure: None };
        ring.reserve(RING_AT).then(|| ring.store(0, &MAGIC))?;
        Some(ring)
    }

    /// From now on, the trace says which thread each event is from.
    pub fn tell_threads_apart(&mut self) {
        self.threads = Some((crate::this_thread() as u64, 0));
    }

    pub fn written(&self) -> u64 {
        self.written
    }

    pub fn write(&mut self, event: &Event) {
        if let Some((first, last)) = self.threads.filter(|_| !matches!(event, Event::Stalled { .. })) {
            let number = (crate::this_thread() as u64).wrapping_sub(first);
            if number != last {
                self.threads = Some((first, number));
                self.append(&Event::Thread { number });
            }
        }
        self.append(event);
    }

    fn append(&mut self, event: &Event) {
        let mut bytes = mem::take(&mut self.encoded);
        bytes.clear();
        let bytes = postcard::to_extend(event, bytes).expect("an event has a plain form");
        let end = self.written + bytes.len() as u64;
        if self.failure.is_some() {
            return;
        } else if !self.has_room(end) {
            self.failure = Some("the trace is full, as no launcher on this machine reads along");
        } else if !self.reserve(RING_AT + end.min(RING_BYTES)) {
            self.failure = Some("the disk has no room for the trace");
        } else {
            let place = self.written % RING_BYTES;
            let (first, rest) = bytes.split_at(bytes.len().min((RING_BYTES - place) as usize));
            self.store(RING_AT + place, first);
            self.store(RING_AT, rest);
            self.written = end;
            self.counter(WRITTEN_AT).store(end.to_le(), Ordering::Release);
        }
        self.encoded = bytes;
    }

    fn has_room(&self, end: u64) -> bool {
        let mut since = None;
        loop {
            let read = u64::from_le(self.counter(READ_AT).load(Ordering::Acquire));
            if end <= read.saturating_add(RING_BYTES) {
                return true;
            }
            if read == 0 || since.get_or_insert_with(Instant::now).elapsed() > PATIENCE {
                return false;
            }
            thread::sleep(Duration::from_millis(1));
        }
    }

    fn reserve(&mut self, len: u64) -> bool {
        if len > self.reserved {
            let (wanted, mut limit) = (len.next_multiple_of(STEP), libc::rlimit { rlim_cur: 0, rlim_max: 0 });
            // SAFETY: the first call fills the structure in. To go past that limit would raise a signal.
            let is_granted = unsafe {
                libc::getrlimit(libc::RLIMIT_FSIZE, &raw mut limit);
                wanted <= limit.rlim_cur && libc::posix_fallocate(self.file.as_raw_fd(), 0, wanted as i64) == 0
            };
            self.reserved = if is_granted { wanted } else { self.reserved };
        }
        len <= self.reserved
    }

    fn store(&self, place: u64, bytes: &[u8]) {
        // SAFETY: the callers stay within what is reserved.
        unsafe { ptr::copy_nonoverlapping(bytes.as_ptr(), (self.mapping + place as usize) as *mut u8, bytes.len()) };
    }

    fn counter(&self, place: u64) -> &AtomicU64 {
        // SAFETY: the header is reserved, and its counters are aligned.
        unsafe { AtomicU64::from_ptr((self.mapping + place as usize) as *mut u64) }
    }
}

/// A whole trace lasts as long as its process.
impl Drop for Ring {
    fn drop(&mut self) {
        if self.reserved > 0 {
            self.counter(WRITTEN_AT).store((self.written | IS_CUT_OFF).to_le(), Ordering::Release);
        }
        // SAFETY: the mapping is this ring's alone.
        unsafe { libc::munmap(self.mapping as *mut c_void, (RING_AT + RING_BYTES) as usize) };
    }
}
