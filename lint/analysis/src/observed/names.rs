//! The variables at a race that a wait could be written with.

/// What a name stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum What {
    /// The `CudaStream` of the earlier access.
    EarlierStream,
    /// The same as a `CUstream`.
    RawEarlierStream,
    LaterStream,
    /// A `CudaEvent` that was recorded behind the earlier access.
    Event,
    /// A `CudaContext`, or the `CudaDevice` of older releases.
    Context,
    /// The `CudaSlice` that both accesses touch.
    Buffer,
}

/// Ranks the names of one value, the plainest lowest: by their number of fields, and then `self` before other owners.
pub fn indirection(name: &str) -> (usize, bool) {
    (name.matches(['.', '[']).count(), !name.starts_with("self."))
}
