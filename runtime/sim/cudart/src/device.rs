//! Each thread's device, which is the one of its current context.

use std::{cell::Cell, collections::BTreeMap, sync::Mutex};

use crate::{
    driver::{PER_THREAD, Word, ask, cu},
    entry::{Pointer, calls},
    error::{self, Result},
    linked,
};

/// The primary contexts that this library has retained, by device.
static PRIMARIES: Mutex<BTreeMap<i32, u64>> = Mutex::new(BTreeMap::new());

/// The numbers in `cudaDeviceProp` that are not zero on the simulator: each one's attribute, and its offsets up to CUDA 12
/// and from CUDA 13, or 0 where it is gone.
const PROPERTIES: &[(u32, [usize; 2])] = &[
    (8, [296, 296]),   // sharedMemPerBlock
    (12, [304, 304]),  // regsPerBlock
    (10, [308, 308]),  // warpSize
    (11, [312, 312]),  // memPitch
    (1, [320, 320]),   // maxThreadsPerBlock
    (2, [324, 324]),   // maxThreadsDim[0]
    (3, [328, 328]),   // maxThreadsDim[1]
    (4, [332, 332]),   // maxThreadsDim[2]
    (5, [336, 336]),   // maxGridSize[0]
    (6, [340, 340]),   // maxGridSize[1]
    (7, [344, 344]),   // maxGridSize[2]
    (13, [348, 0]),    // clockRate
    (9, [352, 352]),   // totalConstMem
    (75, [360, 360]),  // major
    (76, [364, 364]),  // minor
    (14, [368, 368]),  // textureAlignment
    (51, [376, 376]),  // texturePitchAlignment
    (15, [384, 0]),    // deviceOverlap
    (16, [388, 384]),  // multiProcessorCount
    (19, [400, 392]),  // canMapHostMemory
    (30, [568, 552]),  // surfaceAlignment
    (31, [576, 560]),  // concurrentKernels
    (33, [584, 568]),  // pciBusID
    (40, [600, 584]),  // asyncEngineCount
    (41, [604, 588]),  // unifiedAddressing
    (36, [608, 0]),    // memoryClockRate
    (37, [612, 592]),  // memoryBusWidth
    (38, [616, 596]),  // l2CacheSize
    (39, [624, 604]),  // maxThreadsPerMultiProcessor
    (78, [628, 608]),  // streamPrioritiesSupported
    (81, [640, 624]),  // sharedMemPerMultiprocessor
    (82, [648, 632]),  // regsPerMultiprocessor
    (83, [652, 636]),  // managedMemory
    (87, [668, 0]),    // singleToDoublePrecisionPerfRatio
    (89, [676, 656]),  // concurrentManagedAccess
    (91, [684, 664]),  // canUseHostPointerForRegisteredMem
    (95, [688, 668]),  // cooperativeLaunch
    (97, [696, 672]),  // sharedMemPerBlockOptin
    (106, [712, 688]), // maxBlocksPerMultiProcessor
    (111, [720, 696]), // reservedSharedMemPerBlock
    (99, [728, 704]),  // hostRegisterSupported
    (115, [744, 720]), // memoryPoolsSupported
    (125, [768, 744]), // ipcEventSupported
];
const NAME_BYTES: usize = 256;
const UUID_OFFSET: usize = 256;
const MEMORY_OFFSET: usize = 288;

/// Makes the first device's primary context current, unless the thread has one.
pub fn bind() -> Result {
    thread_local!(static SEEN: Cell<u64> = const { Cell::new(0) });
    let context: u64 = ask!(cuCtxGetCurrent()).or_else(|_| cu!(cuInit(0)).map(|()| 0))?;
    if context == 0 {
        select(0)
    } else if SEEN.replace(context) == context {
        Ok(())
    } else {
        // The program may release a primary context of its own while the runtime still uses it.
        primary(current().unwrap_or(0)).map(drop)
    }
}

pub fn current() -> Result<i32> {
    ask!(cuCtxGetDevice())
}

pub fn primary(device: i32) -> Result<u64> {
    let mut primaries = PRIMARIES.lock().or(Err(error::UNKNOWN))?;
    let context = primaries.get(&device).copied().map_or_else(|| ask!(cuDevicePrimaryCtxRetain(device)), Ok)?;
    Ok(*primaries.entry(device).or_insert(context))
}

fn select(device: i32) -> Result {
    cu!(cuCtxSetCurrent(primary(device)?))
}

/// The context starts again at once, since other threads may have it current.
fn reset(device: i32) -> Result {
    cu!(cuDevicePrimaryCtxReset_v2(device))?;
    ask!(cuDevicePrimaryCtxRetain(device)).and_then(|_: u64| cu!(cuDevicePrimaryCtxRelease_v2(device)))
}

fn describe(properties: Pointer<u8>, device: i32, release: u32) -> Result {
    let size = match release {
        ..=11 => 728,
        12 => 1032,
        _ => 1008,
    };
    (0..size).try_for_each(|offset| properties.at(offset).set(0u8))?;
    cu!(cuDeviceGetName(properties, NAME_BYTES, device))?;
    cu!(cuDeviceGetUuid_v2(properties.at::<u8>(UUID_OFFSET), device))?;
    cu!(cuDeviceTotalMem_v2(properties.at::<u64>(MEMORY_OFFSET), device))?;
    let fields = PROPERTIES.iter().map(|(attribute, offsets)| (*attribute, offsets[usize::from(release >= 13)]));
    // A field of type `size_t` gets its low half.
    fields
        .filter(|(_, offset)| (1..size).contains(offset))
        .try_for_each(|(attribute, offset)| cu!(cuDeviceGetAttribute(properties.at::<i32>(offset), attribute, device)))
}

fn entry_point(name: u64, function: u64, version: u32, flags: u64, status: u64) -> Result {
    const PER_THREAD_STREAM: u64 = 2;
    let flags = if flags == 0 && PER_THREAD.get() { PER_THREAD_STREAM } else { flags };
    cu!(cuGetProcAddress_v2(name, function, version, flags, status))
}

fn version() -> u32 {
    1000 * linked::release()
}

calls! {
    cudaSetDevice(device: i32) => select(device);
    cudaInitDevice(device: i32) => primary(device).map(drop);
    cudaDeviceReset() => reset(current()?);
    cudaThreadExit() => reset(current()?);
    cudaSetDeviceFlags(flags: u32) => cu!(cuDevicePrimaryCtxSetFlags_v2(current()?, flags));
    cudaGetDeviceProperties(properties: Pointer<u8>, device: i32) =>
        describe(properties, device, if linked::release() >= 13 { 13 } else { 11 });
    cudaGetDeviceProperties_v2(properties: Pointer<u8>, device: i32) => describe(properties, device, 12);
    // All devices are alike.
    cudaChooseDevice(device: Pointer<i32>) => device.set(0);
    cudaSetValidDevices(devices: Pointer<i32>, count: i32) => if count > 0 { select(devices.get()?) } else { Ok(()) };
    cudaDeviceEnablePeerAccess(peer: i32, flags: u32) => cu!(cuCtxEnablePeerAccess(primary(peer)?, flags));
    cudaDeviceDisablePeerAccess(peer: i32) => cu!(cuCtxDisablePeerAccess(primary(peer)?));
    cudaRuntimeGetVersion(answer: Pointer<u32>) => answer.set(version());
    cudaGetDriverEntryPoint + _ptsz (name: u64, function: u64, flags: u64, status: Pointer<u32>) =>
        entry_point(name, function, version(), flags, if linked::release() >= 12 { status.word() } else { 0 });
    cudaGetDriverEntryPointByVersion + _ptsz (name: u64, function: u64, version: u32, flags: u64, status: u64) =>
        entry_point(name, function, version, flags, status);
    cudaStreamCreate(stream: u64) => cu!(cuStreamCreate(stream, 0));
    cudaEventCreate(event: u64) => cu!(cuEventCreate(event, 0));
}
