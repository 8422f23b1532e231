//! `cudaError_t`. Where the driver has the same error, it has the same number.

use std::{
    cell::Cell,
    ffi::{CStr, c_char},
};

use crate::{driver::cu, entry::plain};

pub type Code = u32;
pub type Result<T = ()> = std::result::Result<T, Code>;

pub const INVALID_VALUE: Code = 1;
pub const INVALID_CONFIGURATION: Code = 9;
pub const INVALID_PITCH: Code = 12;
pub const INVALID_SYMBOL: Code = 13;
pub const INVALID_DIRECTION: Code = 21;
pub const NO_DRIVER: Code = 35;
pub const MISSING_CONFIGURATION: Code = 52;
pub const INVALID_FUNCTION: Code = 98;
pub const NO_KERNEL_IMAGE: Code = 209;
pub const NOT_FOUND: Code = 500;
const NOT_READY: Code = 600;
pub const NOT_SUPPORTED: Code = 801;
pub const UNKNOWN: Code = 999;

thread_local!(static LAST: Cell<Code> = const { Cell::new(0) });

/// Notes a call's error for `cudaGetLastError`. Work that is not finished is none.
pub fn keep(code: Code) -> Code {
    if code != NOT_READY {
        LAST.set(code);
    }
    code
}

fn name(code: Code) -> &'static CStr {
    match code {
        0 => c"cudaSuccess",
        1 => c"cudaErrorInvalidValue",
        2 => c"cudaErrorMemoryAllocation",
        3 => c"cudaErrorInitializationError",
        9 => c"cudaErrorInvalidConfiguration",
        12 => c"cudaErrorInvalidPitchValue",
        13 => c"cudaErrorInvalidSymbol",
        21 => c"cudaErrorInvalidMemcpyDirection",
        35 => c"cudaErrorInsufficientDriver",
        52 => c"cudaErrorMissingConfiguration",
        98 => c"cudaErrorInvalidDeviceFunction",
        100 => c"cudaErrorNoDevice",
        101 => c"cudaErrorInvalidDevice",
        200 => c"cudaErrorInvalidKernelImage",
        201 => c"cudaErrorDeviceUninitialized",
        209 => c"cudaErrorNoKernelImageForDevice",
        215 => c"cudaErrorUnsupportedLimit",
        217 => c"cudaErrorPeerAccessUnsupported",
        218 => c"cudaErrorInvalidPtx",
        301 => c"cudaErrorFileNotFound",
        304 => c"cudaErrorOperatingSystem",
        400 => c"cudaErrorInvalidResourceHandle",
        401 => c"cudaErrorIllegalState",
        500 => c"cudaErrorSymbolNotFound",
        600 => c"cudaErrorNotReady",
        700 => c"cudaErrorIllegalAddress",
        704 => c"cudaErrorPeerAccessAlreadyEnabled",
        705 => c"cudaErrorPeerAccessNotEnabled",
        709 => c"cudaErrorContextIsDestroyed",
        710 => c"cudaErrorAssert",
        712 => c"cudaErrorHostMemoryAlreadyRegistered",
        713 => c"cudaErrorHostMemoryNotRegistered",
        716 => c"cudaErrorMisalignedAddress",
        719 => c"cudaErrorLaunchFailure",
        720 => c"cudaErrorCooperativeLaunchTooLarge",
        801 => c"cudaErrorNotSupported",
        900 => c"cudaErrorStreamCaptureUnsupported",
        901 => c"cudaErrorStreamCaptureInvalidated",
        902 => c"cudaErrorStreamCaptureMerge",
        903 => c"cudaErrorStreamCaptureUnmatched",
        904 => c"cudaErrorStreamCaptureUnjoined",
        905 => c"cudaErrorStreamCaptureIsolation",
        906 => c"cudaErrorStreamCaptureImplicit",
        907 => c"cudaErrorCapturedEvent",
        908 => c"cudaErrorStreamCaptureWrongThread",
        910 => c"cudaErrorGraphExecUpdateFailure",
        999 => c"cudaErrorUnknown",
        _ => c"unrecognized error code",
    }
}

plain! {
    fn cudaGetLastError() -> Code {
        LAST.take()
    }

    fn cudaPeekAtLastError() -> Code {
        LAST.get()
    }

    fn cudaGetErrorName(code: Code) -> *const c_char {
        name(code).as_ptr()
    }

    fn cudaGetErrorString(code: Code) -> *const c_char {
        let mut text = std::ptr::null();
        cu!(cuGetErrorString(code, &mut text)).map_or(name(code).as_ptr(), |()| text)
    }
}
