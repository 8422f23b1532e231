//! Events, and the waits between streams that they make.

use std::sync::{Arc, atomic::AtomicU32};

use super::{Driver, capture::Position, context::Context, driver, enqueuing, ipc::Progress, stream::StreamHandle};
use crate::{
    error::{Error, Result, require},
    ffi::{Out, api},
    handle::Handle,
    schedule::{self, Kind, Ticket, Work},
};

const DISABLE_TIMING: u32 = 2;
const INTERPROCESS: u32 = 4;
const ALL_FLAGS: u32 = 7;
/// The flag of a record or a wait that makes it a node of a captured graph.
const EXTERNAL: u32 = 1;

/// A point in a stream's work.
#[derive(Clone)]
pub enum Point {
    Enqueued(Ticket),
    Captured(Position),
}

pub struct Event {
    pub context: Handle<Context>,
    pub(super) timed: bool,
    pub(super) recorded: Option<Point>,
    pub(super) polls: Arc<AtomicU32>,
    pub(super) is_interprocess: bool,
    /// Set once another process may have it.
    pub(super) progress: Option<Arc<Progress>>,
}

impl Event {
    pub(super) fn new(context: Handle<Context>, timed: bool) -> Self {
        Self { context, timed, recorded: None, polls: Arc::default(), is_interprocess: false, progress: None }
    }
}

impl Driver {
    /// The point that a resolved stream has reached.
    pub(super) fn mark(&mut self, stream: StreamHandle) -> Result<Point> {
        match self.position(stream)? {
            Some(position) => Ok(Point::Captured(position)),
            None => self.enqueue(stream, Work::NOTHING, &[]).map(Point::Enqueued),
        }
    }

    /// Makes later work on a resolved stream wait for a point.
    pub(super) fn follow(&mut self, stream: StreamHandle, point: &Point) -> Result {
        match point {
            Point::Captured(position) => self.join_capture(stream, position),
            Point::Enqueued(_) if self.is_capturing(stream)? => Err(self.invalidate(stream, Error::CaptureIsolation)),
            Point::Enqueued(ticket) => self.enqueue(stream, Work::NOTHING, std::slice::from_ref(ticket)).map(drop),
        }
    }

    fn event(&self, event: Handle<Event>) -> Result<&Event> {
        let event = self.events.get(event)?;
        self.context(event.context)?.check().map(|()| event)
    }

    /// What the host waits for when it waits for an event.
    pub(super) fn ticket(&mut self, event: Handle<Event>) -> Result<Option<Ticket>> {
        match self.event(event)?.recorded.clone() {
            None => Ok(None),
            Some(Point::Enqueued(ticket)) => Ok(Some(ticket)),
            Some(Point::Captured(position)) => Err(self.refuse_captured_event(&position)),
        }
    }

    pub(super) fn record(&mut self, event: Handle<Event>, ticket: Ticket) -> Result {
        self.events.get_mut(event).map(|event| event.recorded = Some(Point::Enqueued(ticket)))
    }

    fn time(&mut self, event: Handle<Event>) -> Result<f64> {
        let timed = self.event(event)?.timed;
        self.ticket(event)?.filter(|_| timed).ok_or(Error::InvalidHandle)?.ended().ok_or(Error::NotReady)
    }
}

/// A graph's node that records an event, or waits for one from outside.
///
/// A graph runs as one piece, so its launch waits before its first node and records after its last.
#[derive(Clone, Copy)]
pub struct EventNode {
    pub event: Handle<Event>,
    pub records: bool,
}

impl EventNode {
    pub fn work(self) -> Work {
        Work::marker(if self.records { Kind::Record } else { Kind::Wait }).with_details(Arc::new(vec![self]))
    }

    /// The event nodes in a piece of work, which may be a whole graph.
    pub fn within(work: &Work) -> &[Self] {
        work.details::<Vec<Self>>().map_or(&[], Vec::as_slice)
    }

    /// What a call with the flag for an external event does.
    fn capture(self, stream: StreamHandle) -> Result {
        let mut driver = driver()?;
        driver.event(self.event)?;
        let stream = driver.usable(stream)?;
        driver.capture(stream, self.work())
    }
}

api!(
    fn cuEventCreate(event: Out<Handle<Event>>, flags: u32) -> Result {
        let timed = flags & DISABLE_TIMING == 0;
        require(flags <= ALL_FLAGS && !(timed && flags & INTERPROCESS != 0) && !event.is_null())?;
        if timed {
            schedule::time_precisely();
        }
        let mut driver = driver()?;
        let context = driver.current()?;
        event.set(driver.events.add(Event { is_interprocess: flags & INTERPROCESS != 0, ..Event::new(context, timed) }))
    }

    fn cuEventDestroy_v2(event: Handle<Event>) -> Result {
        driver()?.events.remove(event).map(drop)
    }

    #[per_thread("_ptsz")]
    fn cuEventRecord(event: Handle<Event>, stream: StreamHandle) -> Result {
        enqueuing(|driver| {
            let stream = driver.usable(stream)?;
            if driver.event(event)?.context != driver.streams.get(stream)?.context {
                return Err(Error::InvalidHandle);
            }
            driver.share(event, stream, true)?;
            driver.events.get_mut(event)?.recorded = Some(driver.mark(stream)?);
            Ok(())
        })
    }

    #[per_thread("_ptsz")]
    fn cuEventRecordWithFlags(event: Handle<Event>, stream: StreamHandle, flags: u32) -> Result {
        require(flags <= EXTERNAL)?;
        if flags == EXTERNAL {
            EventNode { event, records: true }.capture(stream)
        } else {
            cuEventRecord(event, stream)
        }
    }

    #[per_thread("_ptsz")]
    fn cuStreamWaitEvent(stream: StreamHandle, event: Handle<Event>, flags: u32) -> Result {
        require(flags <= EXTERNAL)?;
        if flags == EXTERNAL {
            return EventNode { event, records: false }.capture(stream);
        }
        enqueuing(|driver| {
            let stream = driver.usable(stream)?;
            driver.share(event, stream, false)?;
            driver.event(event)?.recorded.clone().map_or(Ok(()), |point| driver.follow(stream, &point))
        })
    }

    fn cuEventSynchronize(event: Handle<Event>) -> Result {
        let ticket = driver()?.ticket(event)?;
        let progress = driver()?.progress(event)?;
        schedule::wait(ticket.as_slice());
        progress.inspect(|progress| progress.wait());
        driver()?.event(event).map(drop)
    }

    fn cuEventQuery(event: Handle<Event>) -> Result {
        let (ticket, polls) = {
            let mut driver = driver()?;
            (driver.ticket(event)?, driver.event(event)?.polls.clone())
        };
        let done = schedule::poll(ticket.as_slice(), &polls);
        let progress = driver()?.event(event)?.progress.clone();
        if done && progress.is_none_or(|progress| progress.is_complete()) { Ok(()) } else { Err(Error::NotReady) }
    }

    /// For the shim: like `cuEventQuery`, but work that is held back stays so.
    fn inflight_peek_event(event: Handle<Event>) -> Result {
        if driver()?.ticket(event)?.is_none_or(|ticket| ticket.is_done()) { Ok(()) } else { Err(Error::NotReady) }
    }

    #[alias(cuEventElapsedTime)]
    fn cuEventElapsedTime_v2(milliseconds: Out<f32>, start: Handle<Event>, end: Handle<Event>) -> Result {
        // A program may poll with this call as well.
        let _ = (cuEventQuery(start), cuEventQuery(end));
        let mut driver = driver()?;
        milliseconds.set((1e3 * (driver.time(end)? - driver.time(start)?)) as f32)
    }

    fn cuCtxRecordEvent(context: Handle<Context>, event: Handle<Event>) -> Result {
        enqueuing(|driver| {
            driver.forbid_during_capture(context)?;
            if driver.event(event)?.context != context {
                return Err(Error::InvalidHandle);
            }
            let ticket = driver.enqueue_behind_all(context, Work::NOTHING)?;
            driver.record(event, ticket)
        })
    }

    fn cuCtxWaitEvent(context: Handle<Context>, event: Handle<Event>) -> Result {
        let mut driver = driver()?;
        driver.forbid_during_capture(context)?;
        if let Some(ticket) = driver.ticket(event)? {
            driver.contexts.get_mut(context)?.gate(ticket);
        }
        Ok(())
    }
);
