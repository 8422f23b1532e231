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

pub const SPARSE: &[Status] = &[
    (0, c"CUSPARSE_STATUS_SUCCESS", c"success"),
    (2, c"CUSPARSE_STATUS_ALLOC_FAILED", c"out of memory"),
    (3, c"CUSPARSE_STATUS_INVALID_VALUE", c"invalid argument"),
    (6, c"CUSPARSE_STATUS_EXECUTION_FAILED", c"device work failed"),
    (7, c"CUSPARSE_STATUS_INTERNAL_ERROR", c"the simulator failed"),
    (10, c"CUSPARSE_STATUS_NOT_SUPPORTED", c"the simulator does not support this"),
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
    const LIBRARIES: [&str; 6] = ["cublas", "cufft", "curand", "cusolver", "cusparse", "nccl"];
    let codes = match error {
        Error::InvalidHandle => [1, 1, 101, 1, 3, 4],
        Error::OutOfMemory => [3, 2, 102, 2, 2, 1],
        Error::InvalidValue | Error::InvalidDevice => [7, 4, 104, 3, 3, 4],
        Error::InvalidType => [7, 3, 104, 3, 3, 4],
        Error::OddLength | Error::InvalidSize => [7, 8, 105, 3, 3, 4],
        Error::NotSupported | Error::IllegalState => [15, 16, 103, 9, 10, 5],
        Error::OperatingSystem => [14, 5, 999, 7, 7, 2],
        Error::Unknown => [14, 5, 999, 7, 7, 3],
        _ => [13, 6, 201, 6, 6, 1],
    };
    LIBRARIES.iter().position(|prefix| function.starts_with(prefix)).map_or(error as u32, |library| codes[library])
}
