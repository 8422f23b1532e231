//! Groups. A call outside one is a group of its own.

use std::cell::RefCell;

use super::{
    communicator::{self, CommunicatorHandle},
    exchange::Exchange,
    mesh::Joining,
};
use crate::{
    driver::{self, StreamHandle},
    error::{Error, Result},
    ffi::api,
    schedule::{Kind, Work},
};

/// The calls that the thread has made since its outermost `ncclGroupStart`.
#[derive(Default)]
pub struct Group {
    depth: u32,
    pub joinings: Vec<(CommunicatorHandle, Joining)>,
    pub operations: Vec<(CommunicatorHandle, StreamHandle, Exchange)>,
}

thread_local! {
    static OPEN: RefCell<Group> = RefCell::default();
}

pub fn is_open() -> bool {
    OPEN.with_borrow(|group| group.depth > 0)
}

pub fn add(call: impl FnOnce(&mut Group)) -> Result {
    OPEN.with_borrow_mut(call);
    if is_open() { Ok(()) } else { OPEN.take().finish() }
}

impl Group {
    fn finish(self) -> Result {
        communicator::connect(self.joinings)?;
        let (mut communicators, mut streams, mut exchanges) = (Vec::new(), Vec::new(), Vec::new());
        for (communicator, stream, exchange) in self.operations {
            if !streams.contains(&stream) {
                streams.push(stream);
            }
            communicators.push(communicator);
            exchanges.push(exchange);
        }
        if exchanges.is_empty() {
            return Ok(());
        }
        let work = Work::new(Kind::Kernel, move || {
            let done = exchanges
                .iter()
                .try_for_each(Exchange::send)
                .and_then(|()| exchanges.iter().try_for_each(Exchange::receive));
            // The peers must not wait for a rank that has failed.
            done.inspect_err(|_| exchanges.iter().for_each(|exchange| exchange.mesh.close()))
        });
        let earlier = communicator::last_operations(&communicators)?;
        let ticket = driver::submit_joined(&streams, work.interactive(true), &earlier)?;
        ticket.map_or(Ok(()), |ticket| communicator::set_last_operation(&communicators, &ticket))
    }
}

api!(
    fn ncclGroupStart() -> Result {
        OPEN.with_borrow_mut(|group| group.depth += 1);
        Ok(())
    }

    fn ncclGroupEnd() -> Result {
        if !is_open() {
            return Err(Error::IllegalState);
        }
        add(|group| group.depth -= 1)
    }
);
