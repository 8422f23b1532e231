//! The file in which the processes of one machine list their work on the memory that they share.

use std::{fs::File, io, os::unix::fs::FileExt};

use inflight_protocol::{
    Span,
    log::{AccessKind, ChainId, Lane, LoggedAccess},
    options::{LEDGER_SUFFIX, Options},
};
use serde::{Deserialize, Serialize};

use super::{MOST_LISTED, hearing::Meeting};

/// Names an allocation in all processes: a hash of its IPC handle, or of its window and rank.
pub type Key = u64;

#[derive(Default, Serialize, Deserialize)]
pub struct Ledger {
    /// Whether some process orders its work with that of others by means that are not followed.
    pub is_void: bool,
    /// The exported allocations, with their sizes.
    pub blocks: Vec<(Key, u64)>,
    pub entries: Vec<Entry>,
}

/// One access of a stream's operation.
#[derive(Serialize, Deserialize)]
pub struct Entry {
    pub process: u32,
    pub op: u64,
    pub block: Key,
    /// The start from the block's, and the length, stride and number of the rows.
    pub bytes: (u64, (u64, u64, u64)),
    pub mode: AccessKind,
    pub chain: ChainId,
    pub what: String,
    pub stage: Stage,
    /// Whether a shared event has been recorded behind it.
    pub is_signalled: bool,
    /// Whether its rank has made an MPI call that can tell others while it was in flight.
    pub is_overtaken: bool,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Stage {
    InFlight,
    /// Its rank has waited for it, but has told no other.
    Finished,
    /// Its rank has since made an MPI call that can tell others, at this time and after this meeting.
    Told(u64, Meeting),
}

impl Ledger {
    /// The entry takes the place of an earlier one like it, and else of its process's oldest if that has too many.
    ///
    /// Returns whether that was one in flight.
    pub fn add(&mut self, new: Entry) -> bool {
        let key = |it: &Entry| (it.process, it.block, it.chain, it.bytes, it.mode);
        self.entries.retain(|entry| key(entry) != key(&new));
        let mut own = (0..self.entries.len()).filter(|&index| self.entries[index].process == new.process);
        let oldest = own.next().filter(|_| own.count() + 1 >= MOST_LISTED).map(|index| self.entries.remove(index));
        self.entries.push(new);
        if oldest.is_some() {
            crate::bounds::count(|bounds| &mut bounds.unshared_accesses);
        }
        oldest.is_some_and(|entry| entry.stage == Stage::InFlight)
    }

    /// When the last entry that may race in a window was told of.
    fn latest(&self) -> u64 {
        let time = |entry: &Entry| match entry.stage {
            Stage::Finished | Stage::Told(..) if !entry.is_overtaken => 0,
            Stage::Told(time, _) => time,
            _ => u64::MAX,
        };
        self.entries.iter().map(time).max().unwrap_or(0)
    }
}

impl Entry {
    /// As another process logs it.
    pub fn access(&self) -> LoggedAccess {
        let Self { process, chain, mode, ref what, .. } = *self;
        let (lane, what) = (Lane::Process(process), what.clone());
        LoggedAccess { chain, lane, mode, what, link: None, captured: None, kernel_place: None }
    }

    pub fn span(&self, start: u64) -> Span {
        let (offset, (len, stride, count)) = self.bytes;
        Span::strided(start + offset, len, stride, count)
    }
}

/// It starts with [`Ledger::latest`], which can be read without the lock.
pub struct LedgerFile(File);

impl LedgerFile {
    pub fn open(options: &Options) -> io::Result<Self> {
        let path = options.log_dir.join(format!("{}.{}{LEDGER_SUFFIX}", options.job(), crate::log::host()));
        File::options().read(true).write(true).create(true).truncate(false).open(path).map(Self)
    }

    pub fn latest(&self) -> u64 {
        let mut word = [0; size_of::<u64>()];
        self.0.read_exact_at(&mut word, 0).map_or(0, |()| u64::from_le_bytes(word))
    }

    pub fn change<T>(&self, change: impl FnOnce(&mut Ledger) -> T) -> io::Result<T> {
        self.0.lock()?;
        let run = || {
            let mut bytes = vec![0; self.0.metadata()?.len() as usize];
            self.0.read_exact_at(&mut bytes, 0)?;
            let stored = bytes.get(size_of::<u64>()..).map(postcard::from_bytes);
            let mut ledger: Ledger = stored.transpose().map_err(invalid)?.unwrap_or_default();
            let result = change(&mut ledger);
            let bytes = postcard::to_extend(&ledger, ledger.latest().to_le_bytes().to_vec()).map_err(invalid)?;
            self.0.write_all_at(&bytes, 0).map(|()| result)
        };
        let result = run();
        self.0.unlock().and(result)
    }
}

fn invalid(_: postcard::Error) -> io::Error {
    io::ErrorKind::InvalidData.into()
}
