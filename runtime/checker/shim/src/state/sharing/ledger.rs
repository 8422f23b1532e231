//! The file in which the processes of one machine list their work on the memory that they share.

use std::{fs::File, io, os::unix::fs::FileExt};

use inflight_protocol::{
    Span,
    log::{AccessKind, ChainId},
    options::{LEDGER_SUFFIX, Options},
};
use serde::{Deserialize, Serialize};

/// Names an allocation in all processes: a hash of its IPC handle.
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
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Stage {
    InFlight,
    /// Its rank has waited for it, but has told no other.
    Finished,
    /// Its rank has since made an MPI call that can tell others, at this time.
    Told(u64),
}

impl Entry {
    pub fn span(&self, start: u64) -> Span {
        let (offset, (len, stride, count)) = self.bytes;
        Span::strided(start + offset, len, stride, count)
    }
}

pub struct LedgerFile(File);

impl LedgerFile {
    pub fn open(options: &Options) -> io::Result<Self> {
        let host = std::fs::read_to_string("/proc/sys/kernel/hostname")?.trim().replace('/', "_");
        let path = options.log_dir.join(format!("{}.{host}{LEDGER_SUFFIX}", options.job()));
        File::options().read(true).write(true).create(true).truncate(false).open(path).map(Self)
    }

    pub fn change<T>(&self, change: impl FnOnce(&mut Ledger) -> T) -> io::Result<T> {
        self.0.lock()?;
        let run = || {
            let mut bytes = vec![0; self.0.metadata()?.len() as usize];
            self.0.read_exact_at(&mut bytes, 0)?;
            let mut ledger =
                if bytes.is_empty() { Ledger::default() } else { postcard::from_bytes(&bytes).map_err(invalid)? };
            let result = change(&mut ledger);
            self.0.write_all_at(&postcard::to_extend(&ledger, Vec::new()).map_err(invalid)?, 0).map(|()| result)
        };
        let result = run();
        self.0.unlock().and(result)
    }
}

fn invalid(_: postcard::Error) -> io::Error {
    io::ErrorKind::InvalidData.into()
}
