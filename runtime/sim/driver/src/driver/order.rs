//! What a stream's next operation must follow, and the ways of putting work on a stream.

use super::{
    Driver,
    context::Context,
    driver, enqueuing,
    stream::{Role, StreamHandle},
};
use crate::{
    error::{Error, Result},
    handle::Handle,
    schedule::{self, Ticket, Tickets, Work},
};

impl Driver {
    /// The operations that anything new on this stream must follow: its own last one, and those of the legacy rule.
    pub(super) fn frontier(&self, handle: StreamHandle) -> Result<Tickets> {
        let stream = self.streams.get(handle)?;
        let context = self.context(stream.context)?;
        let mut tickets: Tickets = stream.tail.iter().chain(&context.gates).cloned().collect();
        match stream.role {
            Role::Legacy => tickets.extend(context.blocking_tails.values().cloned()),
            Role::Blocking => tickets.extend(self.streams.get(context.legacy)?.tail.clone()),
            Role::NonBlocking => {}
        }
        Ok(tickets)
    }

    /// Puts work on a resolved stream that is not capturing, behind `also` as well.
    pub(super) fn enqueue(&mut self, handle: StreamHandle, work: Work, also: &[Ticket]) -> Result<Ticket> {
        let mut after = self.frontier(handle)?;
        after.extend(also.iter().cloned());
        let stream = self.streams.get_mut(handle)?;
        let context = self.contexts.get_mut(stream.context)?;
        let ticket = schedule::push(handle.raw(), work, after, context.fault.clone());
        stream.tail = Some(ticket.clone());
        context.tails.insert(handle, ticket.clone());
        match stream.role {
            Role::Legacy => context.blocking_tails.clear(),
            Role::Blocking => drop(context.blocking_tails.insert(handle, ticket.clone())),
            Role::NonBlocking => {}
        }
        Ok(ticket)
    }

    /// Puts work behind all that a context has so far. Nothing later waits for it, except a wait for the context.
    pub(super) fn enqueue_behind_all(&mut self, context: Handle<Context>, work: Work) -> Result<Ticket> {
        let context = self.context(context)?;
        self.enqueue(context.housekeeping, work, &context.all_work())
    }

    /// Enqueues work on the program's stream, or captures it, in which case there is no ticket.
    pub(super) fn submit(&mut self, stream: StreamHandle, work: Work) -> Result<Option<Ticket>> {
        let stream = self.usable(stream)?;
        if self.is_capturing(stream)? {
            self.capture(stream, work).map(|()| None)
        } else {
            self.enqueue(stream, work, &[]).map(Some)
        }
    }

    /// What a host wait for the program's stream must see ended.
    pub(super) fn awaited(&mut self, stream: StreamHandle) -> Result<Tickets> {
        let stream = self.usable(stream)?;
        if self.is_capturing(stream)? {
            return Err(self.invalidate(stream, Error::CaptureUnsupported));
        }
        self.frontier(stream)
    }
}

pub fn submit(stream: StreamHandle, work: Work) -> Result {
    enqueuing(|driver| driver.submit(stream, work)).map(drop)
}

/// For a call that returns only when its work is done, which rules capture out.
pub fn submit_and_wait(stream: StreamHandle, work: Work) -> Result {
    let ticket = enqueuing(|driver| {
        driver.awaited(stream)?;
        driver.submit(stream, work)
    })?;
    wait(stream, ticket.as_slice())
}

pub fn synchronize(stream: StreamHandle) -> Result {
    let tickets = driver()?.awaited(stream)?;
    wait(stream, &tickets)
}

/// Waits, and gives the failure of the stream's context if there was one.
fn wait(stream: StreamHandle, tickets: &[Ticket]) -> Result {
    schedule::wait(tickets);
    driver()?.resolve(stream).map(drop)
}

/// One operation that stands on several streams at once, and also follows `also`. There is no ticket under capture.
pub fn submit_joined(streams: &[StreamHandle], work: Work, also: &[Ticket]) -> Result<Option<Ticket>> {
    enqueuing(|driver| {
        let streams = streams.iter().map(|&stream| driver.usable(stream)).collect::<Result<Vec<_>>>()?;
        let (&first, others) = streams.split_first().ok_or(Error::InvalidValue)?;
        for &other in others {
            let point = driver.mark(other)?;
            driver.follow(first, &point)?;
        }
        let ticket = if driver.is_capturing(first)? {
            driver.submit(first, work)?
        } else {
            Some(driver.enqueue(first, work, also)?)
        };
        for &other in others {
            let point = driver.mark(first)?;
            driver.follow(other, &point)?;
        }
        Ok(ticket)
    })
}
