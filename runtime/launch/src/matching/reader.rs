//! Reads one rank's trace, which may still be growing.

use std::{
    fs::File,
    io::{Read, Seek, SeekFrom, Write},
    path::{Path, PathBuf},
};

use inflight_protocol::{
    options::job_of,
    trace::{Event, IS_CUT_OFF, MAGIC, READ_AT, RING_AT, RING_BYTES, WRITTEN_AT},
};

/// The ranks take turns of this size, so that none gets far ahead in memory.
const TURN: u64 = 256 << 10;

/// It opens the file for each turn. A job may have more ranks than a process may have open files, and a file system shows
/// another machine's writes only to those who open a file anew.
#[derive(Clone)]
pub(super) struct Reader {
    pub path: PathBuf,
    pub job: String,
    pub host: String,
    pub rank: u32,
    pub size: u32,
    read: u64,
    is_cut_off: bool,
    /// The start of an event that a turn has cut.
    rest: Vec<u8>,
}

impl Reader {
    /// `None` until it has its first event, and if that has been overwritten.
    pub fn open(path: &Path) -> Option<Self> {
        const MOST_RANKS: u32 = 1 << 20;
        let file = &mut File::open(path).ok()?;
        let written = counter(file)? & !IS_CUT_OFF;
        (written <= RING_BYTES && word(file, 0)? == MAGIC).then_some(())?;
        let first = postcard::from_bytes(&bytes(file, RING_AT, written.min(4096))?);
        let Ok(Event::Start { run, host, rank, size, .. }) = first else { return None };
        let (path, job) = (path.into(), job_of(&run).into());
        let reader = Self { path, job, host, rank, size, read: 0, is_cut_off: false, rest: Vec::new() };
        (rank < size && size <= MOST_RANKS).then_some(reader)
    }

    /// Gives the next events to `take`, and returns whether there were any. `frees` lets the rank overwrite them.
    pub fn read(&mut self, frees: bool, mut take: impl FnMut(Event)) -> bool {
        let opened = File::options().read(true).write(frees).open(&self.path);
        let Ok(file) = &mut opened.or_else(|_| File::open(&self.path)) else {
            take(Event::Lost);
            return false;
        };
        let counter = counter(file).unwrap_or(0);
        let written = counter & !IS_CUT_OFF;
        if written <= self.read {
            (self.is_cut_off || counter != written).then(|| take(Event::Lost));
            return false;
        }
        let place = self.read % RING_BYTES;
        let Some(bytes) = bytes(file, RING_AT + place, (written - self.read).min(TURN).min(RING_BYTES - place)) else {
            return false;
        };
        self.read += bytes.len() as u64;
        self.rest.extend(bytes);
        let mut unread = &self.rest[..];
        while let Ok((event, rest)) = postcard::take_from_bytes(unread) {
            take(event);
            unread = rest;
        }
        self.rest = unread.to_vec();
        self.is_cut_off |= self.read == written && !self.rest.is_empty();
        if frees {
            // If this fails the ring fills up, which the rank reports.
            _ = file.seek(SeekFrom::Start(READ_AT)).and_then(|_| file.write_all(&self.read.to_le_bytes()));
        }
        true
    }

    /// How long the trace is.
    pub fn written(&self) -> Option<u64> {
        Some(counter(&mut File::open(&self.path).ok()?)? & !IS_CUT_OFF)
    }
}

/// The kernel may copy the counter byte by byte while the rank changes it, so two reads must agree. A rank that is too
/// busy for that stops once its ring is full.
fn counter(file: &mut File) -> Option<u64> {
    loop {
        let [first, second] = [word(file, WRITTEN_AT)?, word(file, WRITTEN_AT)?];
        if first == second {
            return Some(u64::from_le_bytes(first));
        }
    }
}

fn word(file: &mut File, place: u64) -> Option<[u8; 8]> {
    bytes(file, place, 8)?.try_into().ok()
}

fn bytes(file: &mut File, place: u64, len: u64) -> Option<Vec<u8>> {
    let mut bytes = vec![0; len as usize];
    file.seek(SeekFrom::Start(place)).and_then(|_| file.read_exact(&mut bytes)).ok()?;
    Some(bytes)
}
