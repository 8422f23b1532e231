//! Streams.

use std::{
    cell::Cell,
    sync::{Arc, atomic::AtomicU32},
};

use rustc_hash::FxHashMap;

use super::{Driver, capture::Position, context::Context, driver, order};
use crate::{
    error::{Error, Result, require},
    ffi::{self, In, Out, api},
    handle::Handle,
    schedule::{self, Ticket},
};

pub type StreamHandle = Handle<Stream>;

const LEGACY: StreamHandle = Handle::from_raw(1);
const PER_THREAD: StreamHandle = Handle::from_raw(2);
const NON_BLOCKING: u32 = 1;
const PRIORITY_ATTRIBUTE: u32 = 8;
pub const GREATEST_PRIORITY: i32 = -5;

/// How a stream is ordered with its context's legacy stream.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Legacy,
    Blocking,
    NonBlocking,
}

pub struct Stream {
    pub(super) context: Handle<Context>,
    pub(super) role: Role,
    pub(super) tail: Option<Ticket>,
    /// Where it stands in a capture.
    pub(super) capturing: Option<Position>,
    priority: i32,
    /// Hints that are only kept for the program to read back, by `CUstreamAttrID`.
    hints: FxHashMap<u32, Hint>,
    polls: Arc<AtomicU32>,
}

/// A `CUstreamAttrValue`, as far as its oldest revision goes.
type Hint = [u32; 8];

impl Stream {
    pub(super) fn new(context: Handle<Context>, role: Role) -> Self {
        Self {
            context,
            role,
            tail: None,
            capturing: None,
            priority: 0,
            hints: FxHashMap::default(),
            polls: Arc::default(),
        }
    }
}

thread_local! {
    /// What the null stream means in the call at hand.
    static DEFAULT: Cell<StreamHandle> = const { Cell::new(LEGACY) };
    static THREAD: usize = StreamHandle::fresh().raw();
}

/// Runs a `_ptsz` or `_ptds` entry point.
pub fn guard_per_thread(name: &str, body: &mut dyn FnMut() -> Result) -> u32 {
    let outer = DEFAULT.replace(PER_THREAD);
    let code = ffi::guard(name, body);
    DEFAULT.set(outer);
    code
}

/// A number that no other thread has had.
pub fn this_thread() -> usize {
    THREAD.with(|&number| number)
}

impl Driver {
    /// Turns the names of default streams into handles, and checks that the stream's context can take calls.
    pub(super) fn resolve(&mut self, stream: StreamHandle) -> Result<StreamHandle> {
        let stream = if stream == Handle::NULL { DEFAULT.get() } else { stream };
        if stream != LEGACY && stream != PER_THREAD {
            return self.context(self.streams.get(stream)?.context)?.check().map(|()| stream);
        }
        let current = self.current()?;
        let context = self.contexts.get_mut(current)?;
        if stream == LEGACY {
            return Ok(context.legacy);
        }
        let create = || self.streams.add(Stream::new(current, Role::Blocking));
        Ok(*context.per_thread.entry(this_thread()).or_insert_with(create))
    }

    pub(super) fn stream(&mut self, stream: StreamHandle) -> Result<&mut Stream> {
        let stream = self.resolve(stream)?;
        self.streams.get_mut(stream)
    }
}

api!(
    fn cuStreamCreate(stream: Out<StreamHandle>, flags: u32) -> Result {
        cuStreamCreateWithPriority(stream, flags, 0)
    }

    fn cuStreamCreateWithPriority(stream: Out<StreamHandle>, flags: u32, priority: i32) -> Result {
        require(flags <= NON_BLOCKING && !stream.is_null())?;
        let role = if flags == NON_BLOCKING { Role::NonBlocking } else { Role::Blocking };
        let mut driver = driver()?;
        let created = Stream { priority: priority.clamp(GREATEST_PRIORITY, 0), ..Stream::new(driver.current()?, role) };
        stream.set(driver.streams.add(created))
    }

    /// Its pending work still runs.
    fn cuStreamDestroy_v2(handle: StreamHandle) -> Result {
        let mut driver = driver()?;
        let stream = driver.streams.remove(handle)?;
        driver.abandon_capture(handle, &stream);
        let context = driver.contexts.get_mut(stream.context)?;
        context.tails.retain(|_, tail| !tail.is_done());
        context.blocking_tails.retain(|_, tail| !tail.is_done());
        Ok(())
    }

    #[per_thread("_ptsz")]
    fn cuStreamSynchronize(stream: StreamHandle) -> Result {
        order::synchronize(stream)
    }

    #[per_thread("_ptsz")]
    fn cuStreamQuery(stream: StreamHandle) -> Result {
        let (tickets, polls) = {
            let mut driver = driver()?;
            (driver.awaited(stream)?, driver.stream(stream)?.polls.clone())
        };
        let done = schedule::poll(&tickets, &polls);
        driver()?.resolve(stream)?;
        if done { Ok(()) } else { Err(Error::NotReady) }
    }

    #[per_thread("_ptsz")]
    fn cuStreamGetFlags(stream: StreamHandle, flags: Out<u32>) -> Result {
        flags.set((driver()?.stream(stream)?.role == Role::NonBlocking).into())
    }

    #[per_thread("_ptsz")]
    fn cuStreamGetPriority(stream: StreamHandle, priority: Out<i32>) -> Result {
        priority.set(driver()?.stream(stream)?.priority)
    }

    #[per_thread("_ptsz")]
    fn cuStreamGetId(stream: StreamHandle, id: Out<u64>) -> Result {
        id.set(driver()?.resolve(stream)?.raw() as u64)
    }

    #[per_thread("_ptsz")]
    fn cuStreamGetCtx(stream: StreamHandle, context: Out<Handle<Context>>) -> Result {
        context.set(driver()?.stream(stream)?.context)
    }

    #[per_thread("_ptsz")]
    fn cuStreamGetCtx_v2(stream: StreamHandle, context: Out<Handle<Context>>, green: Out<usize>) -> Result {
        green.offer(0);
        cuStreamGetCtx(stream, context)
    }

    #[per_thread("_ptsz")]
    fn cuStreamGetDevice(stream: StreamHandle, device: Out<i32>) -> Result {
        let mut driver = driver()?;
        let context = driver.stream(stream)?.context;
        device.set(driver.context(context)?.device as i32)
    }

    #[per_thread("_ptsz")]
    fn cuStreamSetAttribute(stream: StreamHandle, attribute: u32, value: In<Hint>) -> Result {
        let (mut driver, value) = (driver()?, value.get()?);
        let stream = driver.stream(stream)?;
        if attribute == PRIORITY_ATTRIBUTE {
            stream.priority = (value[0] as i32).clamp(GREATEST_PRIORITY, 0);
        } else {
            stream.hints.insert(attribute, value);
        }
        Ok(())
    }

    #[per_thread("_ptsz")]
    fn cuStreamGetAttribute(stream: StreamHandle, attribute: u32, value: Out<Hint>) -> Result {
        if attribute == PRIORITY_ATTRIBUTE {
            return cuStreamGetPriority(stream, value.cast());
        }
        value.set(driver()?.stream(stream)?.hints.get(&attribute).copied().unwrap_or_default())
    }

    #[per_thread("_ptsz")]
    fn cuStreamCopyAttributes(to: StreamHandle, from: StreamHandle) -> Result {
        let mut driver = driver()?;
        let (priority, hints) = driver.stream(from).map(|from| (from.priority, from.hints.clone()))?;
        driver.stream(to).map(|to| (to.priority, to.hints) = (priority, hints))
    }
);
