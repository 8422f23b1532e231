//! Contexts, and each thread's stack of them.

use std::{
    cell::{Cell, RefCell},
    mem::ManuallyDrop,
};

use rustc_hash::{FxHashMap, FxHashSet};

use super::{
    Driver, device, driver,
    stream::{self, Stream, StreamHandle},
};
use crate::{
    error::{Error, Result, require},
    ffi::{In, Out, api},
    handle::Handle,
    memory::{self, Owner},
    schedule::{self, Fault, Ticket, Tickets},
};

/// By `CUlimit`: stack, printf buffer, heap, launch depth, pending launches, L2 fetch size, persisting L2.
const DEFAULT_LIMITS: [u64; 7] = [1 << 10, 1 << 20, 8 << 20, 2, 2048, 64, 0];

pub struct Context {
    pub device: usize,
    pub flags: u32,
    pub fault: Fault,
    pub legacy: StreamHandle,
    /// By thread number.
    pub per_thread: FxHashMap<usize, StreamHandle>,
    /// Carries frees that must not overtake earlier work. The program cannot name it.
    pub housekeeping: StreamHandle,
    /// The last operation of each stream, also of a destroyed one while that is unfinished.
    pub tails: FxHashMap<StreamHandle, Ticket>,
    /// The same for the blocking streams that were used since the last operation on the legacy stream.
    pub blocking_tails: FxHashMap<StreamHandle, Ticket>,
    /// What all of its new work waits for.
    pub gates: Tickets,
    limits: [u64; DEFAULT_LIMITS.len()],
    cache_config: u32,
    peers: FxHashSet<Handle<Context>>,
}

impl Context {
    pub fn check(&self) -> Result {
        self.fault.check()
    }

    /// Makes all of its later work wait for an operation.
    pub fn gate(&mut self, ticket: Ticket) {
        self.gates.retain(|gate| !gate.is_done() && !ticket.follows(gate));
        self.gates.push(ticket);
    }

    pub fn all_work(&self) -> Tickets {
        self.tails.values().chain(&self.gates).cloned().collect()
    }
}

// Neither has a destructor: the program's own thread-locals may call the driver while they are dropped.
thread_local! {
    static CURRENT: Cell<Handle<Context>> = const { Cell::new(Handle::NULL) };
    static BELOW: ManuallyDrop<RefCell<Vec<Handle<Context>>>> = const { ManuallyDrop::new(RefCell::new(Vec::new())) };
}

fn push(context: Handle<Context>) {
    let previous = CURRENT.replace(context);
    if previous != Handle::NULL {
        BELOW.with(|below| below.borrow_mut().push(previous));
    }
}

fn pop() -> Handle<Context> {
    CURRENT.replace(BELOW.with(|below| below.borrow_mut().pop()).unwrap_or(Handle::NULL))
}

impl Driver {
    /// This thread's context, if it can take calls.
    pub(super) fn current(&self) -> Result<Handle<Context>> {
        self.or_current(Handle::NULL)
    }

    fn or_current(&self, context: Handle<Context>) -> Result<Handle<Context>> {
        let context = if context == Handle::NULL { CURRENT.get() } else { context };
        self.context(context)?.check().map(|()| context)
    }

    pub(super) fn context(&self, context: Handle<Context>) -> Result<&Context> {
        let error = if context == Handle::NULL { Error::InvalidContext } else { Error::ContextIsDestroyed };
        self.contexts.get(context).or(Err(error))
    }

    fn current_mut(&mut self) -> Result<&mut Context> {
        self.contexts.get_mut(self.current()?)
    }

    pub(super) fn owner(&self, context: Handle<Context>) -> Result<Owner> {
        Ok(Owner { context: context.raw(), device: self.context(context)?.device })
    }

    pub(super) fn open_context(&mut self, handle: Handle<Context>, device: usize, flags: u32) {
        let context = Context {
            device,
            flags,
            fault: Fault::default(),
            legacy: self.streams.add(Stream::new(handle, stream::Role::Legacy)),
            per_thread: FxHashMap::default(),
            housekeeping: self.streams.add(Stream::new(handle, stream::Role::NonBlocking)),
            tails: FxHashMap::default(),
            blocking_tails: FxHashMap::default(),
            gates: Tickets::new(),
            limits: DEFAULT_LIMITS,
            cache_config: 0,
            peers: FxHashSet::default(),
        };
        self.contexts.insert(handle, context);
    }

    /// Destroys a context and all that belongs to it. Its work has been drained.
    pub(super) fn close_context(&mut self, context: Handle<Context>) {
        if self.contexts.remove(context).is_ok() {
            self.streams.retain(|stream| stream.context != context);
            self.events.retain(|event| event.context != context);
            self.unload_modules_of(context);
            memory::free_context(context.raw());
        }
    }
}

/// Whether the thread's context makes copies and memsets without a stream wait for their end.
pub fn synchronizes_memory_operations() -> bool {
    const SYNC_MEMOPS: u32 = 0x80;
    driver().is_ok_and(|driver| driver.context(CURRENT.get()).is_ok_and(|context| context.flags & SYNC_MEMOPS != 0))
}

/// Waits for all of a context's work, whatever became of it.
pub fn drain(context: Handle<Context>) {
    let work = driver().and_then(|driver| Ok(driver.context(context)?.all_work()));
    schedule::wait(&work.unwrap_or_default());
}

/// The same for the thread's context, if it has one.
pub fn drain_current() {
    drain(CURRENT.get());
}

pub fn synchronize(context: Handle<Context>) -> Result {
    let context = {
        let mut driver = driver()?;
        let context = driver.or_current(context)?;
        driver.forbid_during_capture(context)?;
        context
    };
    drain(context);
    driver()?.context(context)?.check()
}

/// Does something with another context current.
pub fn within<T>(context: Handle<Context>, action: impl FnOnce() -> T) -> T {
    let outer = CURRENT.replace(context);
    let result = action();
    CURRENT.set(outer);
    result
}

pub fn bind_first_device() -> Result {
    if CURRENT.get() == Handle::NULL {
        CURRENT.set(driver()?.retain_primary(device::ordinal(0)?));
    }
    driver()?.current().map(drop)
}

api!(
    fn cuCtxCreate_v2(context: Out<Handle<Context>>, flags: u32, device: i32) -> Result {
        let (handle, device) = (Handle::fresh(), device::ordinal(device)?);
        context.set(handle)?;
        driver()?.open_context(handle, device, flags);
        push(handle);
        Ok(())
    }

    fn cuCtxCreate_v3(context: Out<Handle<Context>>, _affinity: usize, count: i32, flags: u32, device: i32) -> Result {
        if count != 0 {
            return Err(Error::unsupported("cuCtxCreate", "execution affinity is not simulated"));
        }
        cuCtxCreate_v2(context, flags, device)
    }

    fn cuCtxCreate_v4(context: Out<Handle<Context>>, parameters: In<i32>, flags: u32, device: i32) -> Result {
        // The count of affinity parameters follows a pointer.
        cuCtxCreate_v3(context, 0, parameters.at(2).unwrap_or(0), flags, device)
    }

    fn cuCtxDestroy_v2(context: Handle<Context>) -> Result {
        require(context != Handle::NULL)?;
        if driver().and_then(|driver| Ok(driver.devices[driver.context(context)?.device].primary == context))? {
            return Err(Error::InvalidContext);
        }
        drain(context);
        driver()?.close_context(context);
        if CURRENT.get() == context {
            pop();
        }
        Ok(())
    }

    fn cuCtxGetCurrent(context: Out<Handle<Context>>) -> Result {
        super::DRIVER.get().ok_or(Error::NotInitialized)?;
        context.set(CURRENT.get())
    }

    fn cuCtxSetCurrent(context: Handle<Context>) -> Result {
        let driver = driver()?;
        if context == Handle::NULL {
            pop();
        } else if driver.contexts.get(context).is_ok() || driver.devices.iter().any(|device| device.primary == context)
        {
            CURRENT.set(context);
        } else {
            return Err(Error::InvalidContext);
        }
        Ok(())
    }

    fn cuCtxPushCurrent_v2(context: Handle<Context>) -> Result {
        require(context != Handle::NULL)?;
        driver()?.context(context)?;
        push(context);
        Ok(())
    }

    fn cuCtxPopCurrent_v2(context: Out<Handle<Context>>) -> Result {
        let popped = pop();
        context.offer(popped);
        if popped == Handle::NULL { Err(Error::InvalidContext) } else { Ok(()) }
    }

    fn cuCtxSynchronize() -> Result {
        synchronize(Handle::NULL)
    }

    fn cuCtxSynchronize_v2(context: Handle<Context>) -> Result {
        synchronize(context)
    }

    fn cuCtxGetDevice(device: Out<i32>) -> Result {
        device.set(driver()?.context(CURRENT.get())?.device as i32)
    }

    fn cuCtxGetDevice_v2(device: Out<i32>, context: Handle<Context>) -> Result {
        let driver = driver()?;
        device.set(driver.context(driver.or_current(context)?)?.device as i32)
    }

    fn cuCtxGetId(context: Handle<Context>, id: Out<u64>) -> Result {
        let driver = driver()?;
        // Unlike a primary context's handle, its legacy stream is new after a reset.
        id.set(driver.context(driver.or_current(context)?)?.legacy.raw() as u64)
    }

    fn cuCtxGetApiVersion(context: Handle<Context>, version: Out<u32>) -> Result {
        driver()?.or_current(context)?;
        version.set(3020)
    }

    fn cuCtxGetFlags(flags: Out<u32>) -> Result {
        flags.set(driver()?.current_mut()?.flags)
    }

    fn cuCtxSetFlags(flags: u32) -> Result {
        driver()?.current_mut()?.flags = flags;
        Ok(())
    }

    fn cuCtxGetLimit(value: Out<u64>, limit: u32) -> Result {
        value.set(*driver()?.current_mut()?.limits.get(limit as usize).ok_or(Error::UnsupportedLimit)?)
    }

    fn cuCtxSetLimit(limit: u32, value: u64) -> Result {
        *driver()?.current_mut()?.limits.get_mut(limit as usize).ok_or(Error::UnsupportedLimit)? = value;
        Ok(())
    }

    fn cuCtxGetCacheConfig(config: Out<u32>) -> Result {
        config.set(driver()?.current_mut()?.cache_config)
    }

    fn cuCtxSetCacheConfig(config: u32) -> Result {
        require(config <= 3)?;
        driver()?.current_mut()?.cache_config = config;
        Ok(())
    }

    /// Banks are four bytes wide, whatever is asked for.
    fn cuCtxGetSharedMemConfig(config: Out<u32>) -> Result {
        driver()?.current().and_then(|_| config.set(1))
    }

    /// There is no cache, and no write is ever on its way.
    #[alias(cuCtxSetSharedMemConfig, cuFlushGPUDirectRDMAWrites)]
    fn cuCtxResetPersistingL2Cache() -> Result {
        driver()?.current().map(drop)
    }

    fn cuCtxGetStreamPriorityRange(least: Out<i32>, greatest: Out<i32>) -> Result {
        driver()?.current()?;
        least.offer(0);
        greatest.offer(stream::GREATEST_PRIORITY);
        Ok(())
    }

    fn cuCtxEnablePeerAccess(peer: Handle<Context>, flags: u32) -> Result {
        require(flags == 0)?;
        let mut driver = driver()?;
        let device = driver.context(peer)?.device;
        let context = driver.current_mut()?;
        if context.device == device {
            return Err(Error::PeerAccessUnsupported);
        }
        context.peers.insert(peer).then_some(()).ok_or(Error::PeerAccessAlreadyEnabled)
    }

    fn cuCtxDisablePeerAccess(peer: Handle<Context>) -> Result {
        driver()?.current_mut()?.peers.remove(&peer).then_some(()).ok_or(Error::PeerAccessNotEnabled)
    }
);
