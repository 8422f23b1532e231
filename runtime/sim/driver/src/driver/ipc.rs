//! Device memory and events that processes share.

use std::sync::Arc;

use super::{Driver, StreamHandle, allocate, current_owner, driver, enqueuing, event::Event};
use crate::{
    error::{Error, Result, require},
    ffi::{Out, api},
    handle::Handle,
    memory::{
        self, Space, raw,
        shared::{self, IpcHandle},
    },
    schedule::{self, Kind, Work},
};

/// What all handles of one event share: a block with the number of its records, and the latest that has completed.
pub struct Progress(u64);

impl Progress {
    fn recorded(&self) -> u64 {
        raw::counter(self.0, 0)
    }

    fn has_completed(&self, record: u64) -> bool {
        raw::counter(self.0 + 8, 0) >= record
    }

    pub fn is_complete(&self) -> bool {
        self.has_completed(self.recorded())
    }

    fn wait_for(&self, record: u64) {
        while !self.has_completed(record) {
            schedule::pause();
        }
    }

    pub fn wait(&self) {
        self.wait_for(self.recorded());
    }

    /// Counts a new record, and gives the work that completes it.
    fn record(self: Arc<Self>) -> Work {
        let record = raw::counter(self.0, self.recorded() + 1);
        signal(move || _ = raw::counter(self.0 + 8, record))
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        let _ = memory::free(self.0);
    }
}

fn signal(action: impl Fn() + Send + Sync + 'static) -> Work {
    let run = move || {
        action();
        Ok(())
    };
    Work::new(Kind::Signal, run).interactive(true)
}

impl Driver {
    pub(super) fn progress(&self, event: Handle<Event>) -> Result<Option<Arc<Progress>>> {
        Ok(self.events.get(event)?.progress.clone())
    }

    /// The part of a record, or of a stream's wait, that concerns other processes.
    pub(super) fn share(&mut self, event: Handle<Event>, stream: StreamHandle, is_record: bool) -> Result {
        let Some(progress) = self.progress(event)? else { return Ok(()) };
        if self.is_capturing(stream)? {
            return Err(Error::unsupported("a captured event", "graphs do not reach an event's other processes"));
        }
        let record = progress.recorded();
        let work = if is_record { progress.record() } else { signal(move || progress.wait_for(record)) };
        self.enqueue(stream, work, &[]).map(drop)
    }
}

api!(
    fn cuIpcGetMemHandle(handle: Out<IpcHandle>, address: u64) -> Result {
        current_owner()?;
        let block = memory::find_live(address)?;
        require(block.space == Space::Device)?;
        handle.set(shared::export(&block)?)
    }

    #[alias(cuIpcOpenMemHandle)]
    fn cuIpcOpenMemHandle_v2(address: Out<u64>, handle: IpcHandle, flags: u32) -> Result {
        require(flags <= 1 && !address.is_null())?;
        address.set(shared::import(handle, current_owner()?)?)
    }

    fn cuIpcCloseMemHandle(address: u64) -> Result {
        require(address != 0)?;
        allocate::free(address, |space| space == Space::Imported)
    }

    fn cuIpcGetEventHandle(handle: Out<IpcHandle>, event: Handle<Event>) -> Result {
        enqueuing(|driver| {
            let &Event { context, is_interprocess, .. } = driver.events.get(event)?;
            require(is_interprocess)?;
            let progress = match driver.progress(event)? {
                Some(progress) => progress,
                None => {
                    let progress =
                        Arc::new(Progress(memory::allocate(16, Space::Imported, driver.owner(context)?, 0)?));
                    raw::fill(progress.0, &[0], 16);
                    shared::export(&memory::find_live(progress.0)?)?;
                    if let Some(ticket) = driver.ticket(event)? {
                        driver.enqueue(driver.context(context)?.housekeeping, progress.clone().record(), &[ticket])?;
                    }
                    driver.events.get_mut(event)?.progress.insert(progress).clone()
                }
            };
            handle.set(shared::export(&memory::find_live(progress.0)?)?)
        })
    }

    fn cuIpcOpenEventHandle(event: Out<Handle<Event>>, handle: IpcHandle) -> Result {
        require(!event.is_null())?;
        let progress = Some(Arc::new(Progress(shared::import(handle, current_owner()?)?)));
        let mut driver = driver()?;
        let opened = Event { progress, is_interprocess: true, ..Event::new(driver.current()?, false) };
        event.set(driver.events.add(opened))
    }
);
