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

pub(super) struct Reader {
    pub path: PathBuf,
    pub job: String,
    pub host: String,
    pub rank: u32,
    pub size: u32,
    file: File,
    read: u64,
    is_cut_off: bool,
    /// The start of an event that a turn has cut.
    rest: Vec<u8>,
}

impl Reader {
    /// `None` until it has its first event, and if that has been overwritten.
    pub fn open(path: &Path) -> Option<Self> {
        const MOST_RANKS: u32 = 1 << 20;
        let file = File::options().read(true).write(true).open(path).or_else(|_| File::open(path)).ok()?;
        let (job, host, rest) = Default::default();
        let mut reader =
            Self { path: path.into(), job, host, rank: 0, size: 0, file, read: 0, is_cut_off: false, rest };
        let written = reader.written().filter(|&written| written <= RING_BYTES && reader.word(0) == Some(MAGIC))?;
        let Ok(Event::Start { run, host, rank, size, .. }) = postcard::from_bytes(&reader.bytes(0, written.min(4096))?)
        else {
            return None;
        };
        let job = job_of(&run).into();
        (rank < size && size <= MOST_RANKS).then_some(Self { job, host, rank, size, ..reader })
    }

    /// Gives the next events to `take`, and returns whether there were any. `frees` lets the rank overwrite them.
    pub fn read(&mut self, frees: bool, mut take: impl FnMut(Event)) -> bool {
        let Some(written) = self.written().filter(|&written| written > self.read) else {
            self.is_cut_off.then(|| take(Event::Lost));
            return false;
        };
        let place = self.read % RING_BYTES;
        let Some(bytes) = self.bytes(place, (written - self.read).min(TURN).min(RING_BYTES - place)) else {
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
            _ = self.file.seek(SeekFrom::Start(READ_AT)).and_then(|_| self.file.write_all(&self.read.to_le_bytes()));
        }
        true
    }

    /// The kernel may copy the counter byte by byte while the rank changes it, so two reads must agree. A rank that is
    /// too busy for that stops once its ring is full.
    pub fn written(&mut self) -> Option<u64> {
        loop {
            let [first, second] = [self.word(WRITTEN_AT)?, self.word(WRITTEN_AT)?];
            if first == second {
                self.is_cut_off |= u64::from_le_bytes(first) & IS_CUT_OFF != 0;
                return Some(u64::from_le_bytes(first) & !IS_CUT_OFF);
            }
        }
    }

    fn word(&mut self, place: u64) -> Option<[u8; 8]> {
        let mut word = [0; 8];
        self.file.seek(SeekFrom::Start(place)).and_then(|_| self.file.read_exact(&mut word)).ok().map(|()| word)
    }

    fn bytes(&mut self, place: u64, len: u64) -> Option<Vec<u8>> {
        let mut bytes = vec![0; len as usize];
        self.file.seek(SeekFrom::Start(RING_AT + place)).and_then(|_| self.file.read_exact(&mut bytes)).ok()?;
        Some(bytes)
    }
}
