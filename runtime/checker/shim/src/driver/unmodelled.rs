//! The calls whose effect is not followed. A run that makes one says so.
//!
//! Where such a call may order work, it is taken to order all that it could. That can hide a race but invents none.

use super::{Entry, hooks};
use crate::{log, state, table::Word};

const ACCESSES: &str = "the memory that it touches is not checked";
const SHARED: &str = "what another process or API does with this memory or event is not checked";

hooks! { |entry|
    "cuStreamWaitValue32" + "_ptsz" (stream, _address, _value, _flags) => awaits(entry, stream);
    "cuStreamWaitValue64" + "_ptsz" (stream, _address, _value, _flags) => awaits(entry, stream);
    "cuStreamWaitValue32_v2" + "_ptsz" (stream, _address, _value, _flags) => awaits(entry, stream);
    "cuStreamWaitValue64_v2" + "_ptsz" (stream, _address, _value, _flags) => awaits(entry, stream);
    "cuStreamWriteValue32" + "_ptsz" (stream, _address, _value, _flags) => signals(entry, stream);
    "cuStreamWriteValue64" + "_ptsz" (stream, _address, _value, _flags) => signals(entry, stream);
    "cuStreamWriteValue32_v2" + "_ptsz" (stream, _address, _value, _flags) => signals(entry, stream);
    "cuStreamWriteValue64_v2" + "_ptsz" (stream, _address, _value, _flags) => signals(entry, stream);
    "cuStreamBatchMemOp" + "_ptsz" (stream, _count, _operations, _flags) => (awaits(entry, stream), signals(entry, stream));
    "cuStreamBatchMemOp_v2" + "_ptsz" (stream, _count, _operations, _flags) => (awaits(entry, stream), signals(entry, stream));
    "cuWaitExternalSemaphoresAsync" + "_ptsz" (_semaphores, _params, _count, stream) => awaits(entry, stream);
    "cuSignalExternalSemaphoresAsync" + "_ptsz" (_semaphores, _params, _count, stream) => signals(entry, stream);

    // These take 64 bytes by value: in eight words after the six of the registers, or through a pointer.
    "cuIpcOpenMemHandle" (_a, _b, _c, _d, _e, _f, _g, _h, _i, _j, _k, _l, _m, _n) => note(entry, SHARED);
    "cuIpcOpenMemHandle_v2" (_a, _b, _c, _d, _e, _f, _g, _h, _i, _j, _k, _l, _m, _n) => note(entry, SHARED);
    "cuIpcOpenEventHandle" (_a, _b, _c, _d, _e, _f, _g, _h, _i, _j, _k, _l, _m, _n) => note(entry, SHARED);
    "cuImportExternalMemory" (_memory, _description) => note(entry, SHARED);
    "cuMemImportFromShareableHandle" (_memory, _handle, _kind) => note(entry, SHARED);
    "cuMemPoolImportPointer" (_address, _pool, _data) => note(entry, SHARED);

    "cuLaunch" (_function) => note(entry, ACCESSES);
    "cuLaunchGrid" (_function, _width, _height) => note(entry, ACCESSES);
    "cuLaunchGridAsync" (_function, _width, _height, _stream) => note(entry, ACCESSES);
    "cuLaunchCooperativeKernelMultiDevice" (_launches, _count, _flags) => note(entry, ACCESSES);
    "cuMemcpy3DBatchAsync" + "_ptsz" (_count, _copies, _failed, _flags, _stream) => note(entry, ACCESSES);
    "cuMemcpy3DBatchAsync_v2" + "_ptsz" (_count, _copies, _flags, _stream) => note(entry, ACCESSES);
    "cuMemcpy3DWithAttributesAsync" + "_ptsz" (_copy, _flags, _stream) => note(entry, ACCESSES);
    "cuMemBatchDecompressAsync" + "_ptsz" (_params, _count, _flags, _failed, _stream) => note(entry, ACCESSES);
}

fn note(entry: &Entry, reason: &str) {
    if entry.done().is_some() {
        log::unmodelled(entry.name(), reason);
    }
}

fn awaits(entry: &Entry, stream: Word) -> Option<()> {
    let (_, queue) = entry.on(stream)?;
    note(entry, "it is taken to wait for all work so far");
    state::with(|state| state.order.stream_wait(queue.stream, &state.of_everything().point))
}

fn signals(entry: &Entry, stream: Word) -> Option<()> {
    let (_, queue) = entry.on(stream)?;
    note(entry, "it is taken to tell the host and every stream that its stream has come this far");
    entry.wait(false, |state| Some(state.of_stream(queue)))
}
