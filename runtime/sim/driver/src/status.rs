//! The status codes of the libraries. Inside the simulator, every failure is the driver's [`Error`].

use std::ffi::CStr;

use crate::error::Error;

/// A code, with its name and its description.
pub type Status = (u32, &'static CStr, &'static CStr);

pub const BLAS: &[Status] = &[
    (0, c"CUBLAS_STATUS_SUCCESS", c"success"),
    (1, c"CUBLAS_STATUS_NOT_INITIALIZED", c"the handle is not valid"),
    (3, c"CUBLAS_STATUS_ALLOC_FAILED", c"out of memory"),
    (7, c"CUBLAS_STATUS_INVALID_VALUE", c"invalid argument"),
    (13, c"CUBLAS_STATUS_EXECUTION_FAILED", c"device work failed"),
    (14, c"CUBLAS_STATUS_INTERNAL_ERROR", c"the simulator failed"),
    (15, c"CUBLAS_STATUS_NOT_SUPPORTED", c"the simulator does not support this"),
];

pub const NCCL: &[Status] = &[
    (0, c"ncclSuccess", c"no error"),
    (1, c"ncclUnhandledCudaError", c"device work failed"),
    (2, c"ncclSystemError", c"the ranks cannot reach each other"),
    (3, c"ncclInternalError", c"the simulator failed"),
    (4, c"ncclInvalidArgument", c"invalid argument"),
    (5, c"ncclInvalidUsage", c"invalid usage, or a call that the simulator does not support"),
];

/// The name and the description of a library's code.
pub fn describe(library: &[Status], code: u32) -> (&'static CStr, &'static CStr) {
    let found = library.iter().find(|status| status.0 == code);
    found.map_or((c"unknown", c"unknown status"), |&(_, name, text)| (name, text))
}

/// What the entry point with this name returns for an error.
pub fn code(function: &str, error: Error) -> u32 {
    let (blas, random, nccl) = match error {
        Error::InvalidHandle => (1, 101, 4),
        Error::OutOfMemory => (3, 102, 1),
        Error::InvalidValue | Error::InvalidDevice => (7, 104, 4),
        Error::OddLength => (7, 105, 4),
        Error::NotSupported | Error::IllegalState => (15, 103, 5),
        Error::OperatingSystem => (14, 999, 2),
        Error::Unknown => (14, 999, 3),
        _ => (13, 201, 1),
    };
    let libraries = [("cublas", blas), ("curand", random), ("nccl", nccl)];
    libraries.into_iter().find(|(prefix, _)| function.starts_with(prefix)).map_or(error as u32, |(_, code)| code)
}
