//! When a call makes the host wait.
//!
//! The rules for copies and memsets are those of the CUDA driver API's chapter "API synchronization behavior".

/// What the host has waited for when a call returns, besides what its action says.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Blocking {
    Never,
    /// The call's own work, and so all before it on its stream.
    Stream,
    /// The same, unless the cuBLAS handle is in device pointer mode.
    UnlessScalarsOnDevice,
    /// As [`CopyCall::wait`] says.
    AsCopy,
    /// All streams of the context.
    Device,
    /// The same with every driver so far, but without a promise, so not under `--strict`. It does not hold for memory
    /// from a pool.
    DeviceInPractice,
}

/// Where a copy's or memset's memory is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Residence {
    Device,
    Managed,
    /// Page-locked host memory.
    Pinned,
    Pageable,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HostWait {
    Nothing,
    /// The stream's earlier work, but not the copy itself.
    Earlier,
    All,
}

/// One copy or memset.
#[derive(Clone, Copy, Debug)]
pub struct CopyCall {
    /// Whether the call takes a stream.
    pub is_async: bool,
    pub to: Residence,
    /// `None` for a memset.
    pub from: Option<Residence>,
    /// Whether `SYNC_MEMOPS` is set on the context, or on the memory of an operand.
    pub syncs_memops: bool,
}

impl CopyCall {
    /// With `is_strict`, only the waits that CUDA promises count.
    pub fn wait(self, is_strict: bool) -> HostWait {
        use Residence::{Device, Pageable, Pinned};
        match (self.is_async, self.to, self.from) {
            (false, ..) if self.syncs_memops => HostWait::All,
            (false, Device, None | Some(Device)) => HostWait::Nothing,
            (false, Device, Some(Pageable)) => HostWait::Earlier,
            (false, ..) => HostWait::All,
            (true, Pinned | Pageable, Some(Pinned | Pageable)) => HostWait::All,
            (true, Device, _) | (true, _, None) => HostWait::Nothing,
            // Seen at every size, but since CUDA 12.2 only said to be possible.
            (true, Pageable, _) | (true, _, Some(Pageable)) if !is_strict => HostWait::All,
            (true, ..) => HostWait::Nothing,
        }
    }
}
