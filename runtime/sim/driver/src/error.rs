//! The driver's error codes, as far as the simulator gives them. [`crate::status`] has those of the libraries.

use std::ffi::CStr;

use crate::observer;

pub type Result<T = (), E = Error> = std::result::Result<T, E>;

macro_rules! errors {
    ($($variant:ident = $code:literal, $name:literal, $text:literal;)*) => {
        /// A `CUresult` other than success.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Error {
            $($variant = $code,)*
            /// Only from cuRAND, which makes normal deviates in pairs.
            OddLength,
            /// Only from cuFFT, as is the next.
            InvalidType,
            InvalidSize,
        }

        const ERRORS: &[(Error, &CStr, &CStr)] = &[$((Error::$variant, $name, $text),)*];
    };
}

errors! {
    InvalidValue = 1, c"CUDA_ERROR_INVALID_VALUE", c"invalid argument";
    OutOfMemory = 2, c"CUDA_ERROR_OUT_OF_MEMORY", c"out of memory";
    NotInitialized = 3, c"CUDA_ERROR_NOT_INITIALIZED", c"cuInit has not been called";
    NoDevice = 100, c"CUDA_ERROR_NO_DEVICE", c"no device is visible";
    InvalidDevice = 101, c"CUDA_ERROR_INVALID_DEVICE", c"invalid device ordinal (--sim-devices sets how many exist)";
    InvalidImage = 200, c"CUDA_ERROR_INVALID_IMAGE", c"the image is neither PTX nor a CUDA binary";
    InvalidContext = 201, c"CUDA_ERROR_INVALID_CONTEXT", c"invalid device context";
    NoBinaryForGpu = 209, c"CUDA_ERROR_NO_BINARY_FOR_GPU", c"the image holds no PTX that the simulator can run";
    UnsupportedLimit = 215, c"CUDA_ERROR_UNSUPPORTED_LIMIT", c"unknown limit";
    PeerAccessUnsupported = 217, c"CUDA_ERROR_PEER_ACCESS_UNSUPPORTED", c"the contexts are on one device";
    InvalidPtx = 218, c"CUDA_ERROR_INVALID_PTX", c"the PTX does not parse";
    FileNotFound = 301, c"CUDA_ERROR_FILE_NOT_FOUND", c"file not found";
    OperatingSystem = 304, c"CUDA_ERROR_OPERATING_SYSTEM", c"a call of the operating system failed";
    InvalidHandle = 400, c"CUDA_ERROR_INVALID_HANDLE", c"invalid resource handle";
    IllegalState = 401, c"CUDA_ERROR_ILLEGAL_STATE", c"the resource is in the wrong state for this call";
    NotFound = 500, c"CUDA_ERROR_NOT_FOUND", c"named symbol not found";
    NotReady = 600, c"CUDA_ERROR_NOT_READY", c"device not ready";
    IllegalAddress = 700, c"CUDA_ERROR_ILLEGAL_ADDRESS", c"device work used memory that is not allocated";
    PeerAccessAlreadyEnabled = 704, c"CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED", c"peer access is already enabled";
    PeerAccessNotEnabled = 705, c"CUDA_ERROR_PEER_ACCESS_NOT_ENABLED", c"peer access is not enabled";
    ContextIsDestroyed = 709, c"CUDA_ERROR_CONTEXT_IS_DESTROYED", c"the context is destroyed";
    Assert = 710, c"CUDA_ERROR_ASSERT", c"a kernel's assertion failed";
    AlreadyRegistered = 712, c"CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED", c"the memory is already registered";
    NotRegistered = 713, c"CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED", c"the memory is not registered";
    MisalignedAddress = 716, c"CUDA_ERROR_MISALIGNED_ADDRESS", c"a kernel used a misaligned address";
    LaunchFailed = 719, c"CUDA_ERROR_LAUNCH_FAILED", c"device work failed";
    CooperativeLaunchTooLarge = 720, c"CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE", c"the blocks do not all fit at once";
    NotSupported = 801, c"CUDA_ERROR_NOT_SUPPORTED", c"the simulator does not support this";
    CaptureUnsupported = 900, c"CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED", c"the call is not allowed during capture";
    CaptureInvalidated = 901, c"CUDA_ERROR_STREAM_CAPTURE_INVALIDATED", c"an earlier error ended the capture";
    CaptureMerge = 902, c"CUDA_ERROR_STREAM_CAPTURE_MERGE", c"the call would merge two captures";
    CaptureUnmatched = 903, c"CUDA_ERROR_STREAM_CAPTURE_UNMATCHED", c"the capture began on another stream";
    CaptureUnjoined = 904, c"CUDA_ERROR_STREAM_CAPTURE_UNJOINED", c"a captured stream was not joined";
    CaptureIsolation = 905, c"CUDA_ERROR_STREAM_CAPTURE_ISOLATION", c"captured work would wait for work outside";
    CaptureImplicit = 906, c"CUDA_ERROR_STREAM_CAPTURE_IMPLICIT", c"the legacy stream would wait for a capture";
    CapturedEvent = 907, c"CUDA_ERROR_CAPTURED_EVENT", c"the event was last recorded in a capture";
    CaptureWrongThread = 908, c"CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD", c"the capture began on another thread";
    GraphUpdateFailure = 910, c"CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE", c"the graphs differ in shape";
    Unknown = 999, c"CUDA_ERROR_UNKNOWN", c"the simulator failed";
}

/// The name and the description of a `CUresult`.
pub fn describe(code: u32) -> Option<(&'static CStr, &'static CStr)> {
    let found = ERRORS.iter().find(|(error, ..)| *error as u32 == code).map(|&(_, name, text)| (name, text));
    found.or((code == 0).then_some((c"CUDA_SUCCESS", c"no error")))
}

/// Checks an argument.
pub fn require(valid: bool) -> Result {
    if valid { Ok(()) } else { Err(Error::InvalidValue) }
}

impl Error {
    /// The same as [`Self::unsupported`] for device work, without which the check is incomplete.
    pub fn not_run(name: &str, reason: &str) -> Self {
        observer::not_run(name, reason);
        Self::NotSupported
    }

    /// Reports that `name` is refused, and gives the error to refuse it with.
    pub fn unsupported(name: &str, reason: &str) -> Self {
        observer::unsupported(name, reason);
        Self::NotSupported
    }
}
