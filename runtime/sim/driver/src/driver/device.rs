//! Start-up, devices and their primary contexts.

use std::sync::Mutex;

use super::{
    DRIVER, Driver, VERSION, attributes,
    context::{self, Context},
    driver,
    pool::Pool,
};
use crate::{
    OPTIONS,
    error::{Error, Result, require},
    ffi::{Out, Text, api},
    handle::Handle,
    memory, schedule,
};

/// Enough for programs that give each rank of a node its own device.
const DEFAULT_DEVICES: u32 = 8;

pub struct Device {
    /// The same handle each time that the primary context starts.
    pub primary: Handle<Context>,
    retained: u32,
    flags: u32,
    pub default_pool: Handle<Pool>,
    pub pool: Handle<Pool>,
}

fn device_count() -> usize {
    OPTIONS.sim_devices.unwrap_or(DEFAULT_DEVICES) as usize
}

/// Checks a `CUdevice`.
pub fn ordinal(device: i32) -> Result<usize> {
    DRIVER.get().ok_or(Error::NotInitialized)?;
    usize::try_from(device).ok().filter(|&device| device < device_count()).ok_or(Error::InvalidDevice)
}

pub fn initialize() {
    DRIVER.get_or_init(|| {
        if OPTIONS.provoke {
            finish_work_at_exit();
        }
        let mut driver = Driver::default();
        for device in 0..device_count() {
            let pool = driver.pools.add(Pool::new(device));
            driver.devices.push(Device { primary: Handle::fresh(), retained: 0, flags: 0, default_pool: pool, pool });
        }
        Mutex::new(driver)
    });
}

/// A kernel that never ran could not tell the checker what it touches.
#[allow(unsafe_code)]
fn finish_work_at_exit() {
    extern "C" fn finish() {
        schedule::release_all();
    }
    // SAFETY: the C library runs the handler before it would unload this library.
    unsafe { libc::atexit(finish) };
}

impl Driver {
    pub(super) fn retain_primary(&mut self, ordinal: usize) -> Handle<Context> {
        self.devices[ordinal].retained += 1;
        self.start_primary(ordinal)
    }

    pub(super) fn start_primary(&mut self, ordinal: usize) -> Handle<Context> {
        let Device { primary, flags, .. } = self.devices[ordinal];
        if self.contexts.get(primary).is_err() {
            self.open_context(primary, ordinal, flags);
        }
        primary
    }
}

fn bus_id(device: usize) -> String {
    format!("0000:{:02x}:00.0", attributes::pci_bus(device))
}

api!(
    fn cuInit(flags: u32) -> Result {
        require(flags == 0)?;
        initialize();
        if device_count() == 0 { Err(Error::NoDevice) } else { Ok(()) }
    }

    fn cuDriverGetVersion(version: Out<i32>) -> Result {
        version.set(VERSION)
    }

    fn cuDeviceGetCount(count: Out<i32>) -> Result {
        count.set(driver()?.devices.len() as i32)
    }

    fn cuDeviceGet(device: Out<i32>, index: i32) -> Result {
        device.set(ordinal(index)? as i32)
    }

    fn cuDeviceGetName(name: Out<u8>, capacity: i32, device: i32) -> Result {
        ordinal(device)?;
        name.set_text("inflight simulator", capacity.max(0) as usize)
    }

    #[alias(cuDeviceGetUuid)]
    fn cuDeviceGetUuid_v2(uuid: Out<u8>, device: i32) -> Result {
        uuid.set_all(b"inflight-sim".iter().copied().chain((ordinal(device)? as u32).to_be_bytes()))
    }

    fn cuDeviceGetPCIBusId(text: Out<u8>, capacity: i32, device: i32) -> Result {
        text.set_text(&bus_id(ordinal(device)?), capacity.max(0) as usize)
    }

    fn cuDeviceGetByPCIBusId(device: Out<i32>, text: Text) -> Result {
        let text = text.get()?.to_lowercase();
        device.set((0..device_count()).find(|&device| bus_id(device) == text).ok_or(Error::InvalidDevice)? as i32)
    }

    fn cuDeviceTotalMem_v2(bytes: Out<u64>, device: i32) -> Result {
        ordinal(device)?;
        bytes.set(*memory::CAPACITY)
    }

    fn cuDeviceGetAttribute(value: Out<i32>, attribute: u32, device: i32) -> Result {
        value.set(attributes::value(attribute, ordinal(device)?).ok_or(Error::InvalidValue)?)
    }

    fn cuDeviceComputeCapability(major: Out<i32>, minor: Out<i32>, device: i32) -> Result {
        ordinal(device)?;
        major.set(attributes::COMPUTE_CAPABILITY.0)?;
        minor.set(attributes::COMPUTE_CAPABILITY.1)
    }

    fn cuDeviceCanAccessPeer(can: Out<i32>, device: i32, peer: i32) -> Result {
        can.set((ordinal(device)? != ordinal(peer)?).into())
    }

    fn cuDeviceGetP2PAttribute(value: Out<i32>, attribute: u32, device: i32, peer: i32) -> Result {
        const ACCESS_SUPPORTED: u32 = 2;
        const NATIVE_ATOMIC_SUPPORTED: u32 = 3;
        if ordinal(device)? == ordinal(peer)? {
            return Err(Error::InvalidDevice);
        }
        value.set(matches!(attribute, ACCESS_SUPPORTED | NATIVE_ATOMIC_SUPPORTED).into())
    }

    fn cuDevicePrimaryCtxRetain(context: Out<Handle<Context>>, device: i32) -> Result {
        require(!context.is_null())?;
        context.set(driver()?.retain_primary(ordinal(device)?))
    }

    #[alias(cuDevicePrimaryCtxRelease)]
    fn cuDevicePrimaryCtxRelease_v2(device: i32) -> Result {
        let device = ordinal(device)?;
        let (primary, last) =
            driver().map(|driver| (driver.devices[device].primary, driver.devices[device].retained == 1))?;
        if last {
            context::drain(primary);
        }
        // Another thread may have retained it meanwhile.
        let mut driver = driver()?;
        let retained = &mut driver.devices[device].retained;
        *retained = retained.checked_sub(1).ok_or(Error::InvalidContext)?;
        if *retained == 0 {
            driver.close_context(primary);
        }
        Ok(())
    }

    #[alias(cuDevicePrimaryCtxReset)]
    fn cuDevicePrimaryCtxReset_v2(device: i32) -> Result {
        let primary = driver()?.devices[ordinal(device)?].primary;
        context::drain(primary);
        driver()?.close_context(primary);
        Ok(())
    }

    #[alias(cuDevicePrimaryCtxSetFlags)]
    fn cuDevicePrimaryCtxSetFlags_v2(device: i32, flags: u32) -> Result {
        let mut driver = driver()?;
        let device = &mut driver.devices[ordinal(device)?];
        device.flags = flags;
        let primary = device.primary;
        if let Ok(context) = driver.contexts.get_mut(primary) {
            context.flags = flags;
        }
        Ok(())
    }

    fn cuDevicePrimaryCtxGetState(device: i32, flags: Out<u32>, active: Out<i32>) -> Result {
        let driver = driver()?;
        let device = &driver.devices[ordinal(device)?];
        flags.set(device.flags)?;
        active.set(driver.contexts.get(device.primary).is_ok().into())
    }

    /// No profiler is attached, and without one these do nothing on a GPU either.
    #[alias(cuProfilerStop)]
    fn cuProfilerStart() -> Result {
        driver()?.current().map(drop)
    }
);
