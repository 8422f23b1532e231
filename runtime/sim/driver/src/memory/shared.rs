//! Memory that other processes can map: a file without a name, which they open through `/proc`.

use std::{
    fs::File,
    os::{fd::AsRawFd, unix::fs::MetadataExt},
    process,
};

use super::{Allocation, MAP, Owner, Space, raw, slots};
use crate::{
    error::{Error, Result, require},
    lock,
};

/// A `CUipcMemHandle` or a `CUipcEventHandle`.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct IpcHandle {
    process: u64,
    descriptor: u64,
    /// Tells the file from a later one with the same descriptor.
    inode: u64,
    len: u64,
    unused: [u64; 4],
}

/// Gives the block's pages a file, if they have none.
pub fn export(block: &Allocation) -> Result<IpcHandle> {
    let files = &mut lock(&MAP).files;
    let file = match files.remove(&block.start) {
        Some(file) => file,
        None => {
            let mut bytes = Vec::new();
            raw::append(&mut bytes, block.start, block.len.next_multiple_of(4));
            let file = slots::file_of(c"inflight-ipc", &bytes).ok_or(Error::OutOfMemory)?;
            slots::share(block.start, block.len, &file).ok_or(Error::OutOfMemory)?;
            file
        }
    };
    let (descriptor, inode) = (file.as_raw_fd() as u64, file.metadata().map_or(0, |about| about.ino()));
    files.insert(block.start, file);
    Ok(IpcHandle { process: process::id().into(), descriptor, inode, len: block.len, ..IpcHandle::default() })
}

/// Maps another process's block.
pub fn import(handle: IpcHandle, owner: Owner) -> Result<u64> {
    if handle.process == u64::from(process::id()) {
        return Err(Error::InvalidContext);
    }
    let path = format!("/proc/{}/fd/{}", handle.process, handle.descriptor);
    let is_meant = |about: std::fs::Metadata| about.ino() == handle.inode && about.len() >= handle.len;
    require(handle.len > 0 && std::fs::metadata(&path).is_ok_and(is_meant))?;
    let file = File::options().read(true).write(true).open(path).map_err(|_| Error::InvalidValue)?;
    let start = super::allocate(handle.len, Space::Imported, owner, 0)?;
    slots::share(start, handle.len, &file).ok_or(Error::OutOfMemory)?;
    lock(&MAP).files.insert(start, file);
    Ok(start)
}
