//! NCCL's functions that the simulator refuses.
//!
//! They exist because older releases of cudarc look every symbol up as they load the library.

use crate::ffi::refused;

refused! {
    "this call is not simulated" => [
        ncclCommGetUniqueId ncclCommGrow ncclCommInitRankScalable ncclCommMemStats ncclCommResume ncclCommRevoke
        ncclCommShrink ncclCommSuspend ncclCommWindowDeregister ncclCommWindowRegister ncclGroupSimulateEnd ncclMemAlloc
        ncclMemFree ncclParamBind ncclParamDumpAll ncclParamGet ncclParamGetAllParameterKeys ncclParamGetI16
        ncclParamGetI32 ncclParamGetI64 ncclParamGetI8 ncclParamGetParameter ncclParamGetStr ncclParamGetU16
        ncclParamGetU32 ncclParamGetU64 ncclParamGetU8 ncclPutSignal ncclResetDebugInit ncclSignal ncclWaitSignal
        ncclWinGetUserPtr
    ]
}
