//! Carries a random program out with CUDA and MPI.

use std::sync::Arc;

use cudarc::driver::{CudaEvent, CudaStream, result, sys};
use mpi::{
    datatype::{DynBuffer, DynBufferMut},
    request::{Request, StaticScope},
    traits::{Communicator, Destination, Source},
};

use super::program::{BUFFERS, Cells, EVENTS, STREAMS, Statement, WORDS, initial_memory};
use crate::rig::{Result, Rig, Words, copy, download, neighbours, set, shift, world};

/// Keeps posted messages apart from blocking ones.
const POSTED: i32 = 1;

type Post = (Request<'static, DynBuffer<'static>>, Request<'static, DynBufferMut<'static>>);

pub struct Machine<'a> {
    rig: &'a Rig,
    buffers: [Words; BUFFERS],
    streams: [Arc<CudaStream>; STREAMS],
}

impl<'a> Machine<'a> {
    pub fn new(rig: &'a Rig) -> Result<Self> {
        let ([a, b], [first, second]) = (rig.buffers(), rig.streams());
        let buffers = [a, b, rig.pinned()?].map(|buffer| buffer.part(0..WORDS));
        Ok(Self { rig, buffers, streams: [rig.context.default_stream(), rig.blocking_stream()?, first, second] })
    }

    /// The memory at the end.
    pub fn run(&self, steps: &[Statement]) -> Result<Vec<u32>> {
        let (context, stream) = (&self.rig.context, &self.streams[0]);
        for (buffer, values) in self.buffers.iter().zip(initial_memory(world().rank() as usize).chunks(WORDS)) {
            unsafe { result::memcpy_htod_sync(buffer.address, values) }?;
        }
        context.synchronize()?;
        let events = (0..EVENTS).map(|_| context.new_event(None)).collect::<std::result::Result<Vec<_>, _>>()?;
        let mut posts = Vec::new();
        for step in steps {
            self.step(step, &events, &mut posts)?;
        }
        context.synchronize()?;
        let parts = self.buffers.map(|buffer| download(stream, buffer));
        context.synchronize()?;
        Ok(parts.into_iter().collect::<Result<Vec<_>>>()?.concat())
    }

    fn at(&self, cells: &Cells) -> Words {
        self.buffers[cells.start / WORDS].part(cells.start % WORDS..cells.start % WORDS + cells.len())
    }

    fn step(&self, step: &Statement, events: &[CudaEvent], posts: &mut Vec<Option<Post>>) -> Result {
        let streams = &self.streams;
        match *step {
            Statement::Set { stream, ref to, value } => set(&streams[stream], self.at(to), value)?,
            Statement::Copy { stream, ref to, ref from } => copy(&streams[stream], self.at(to), self.at(from))?,
            Statement::Mix { stream, ref to, ref from } => {
                self.rig.mix(&streams[stream], self.at(to), self.at(from))?
            }
            Statement::Increment { at } => {
                let word = self.at(&(at..at + 1));
                word.store(0, word.load(0).wrapping_add(1));
            }
            Statement::Shift { ref to, ref from } => shift(self.at(to), self.at(from)),
            Statement::Post { ref to, ref from } => posts.push(Some(post(self.at(to), self.at(from)))),
            Statement::Finish { post, polls } => {
                if let Some((send, receive)) = posts[post].take() {
                    finish(send, polls);
                    finish(receive, polls);
                }
            }
            Statement::Record { event, stream } => events[event].record(&streams[stream])?,
            Statement::StreamWait { stream, event } => streams[stream].wait(&events[event])?,
            Statement::EventWait { event, polls: false } => events[event].synchronize()?,
            Statement::EventWait { event, polls: true } => while !events[event].try_is_complete()? {},
            Statement::Synchronize { stream, polls: false } => streams[stream].synchronize()?,
            Statement::Synchronize { stream, polls: true } => {
                while unsafe { sys::cuStreamQuery(streams[stream].cu_stream()) } == sys::CUresult::CUDA_ERROR_NOT_READY
                {
                }
            }
            Statement::SynchronizeAll => self.rig.context.synchronize()?,
        }
        Ok(())
    }
}

fn post(to: Words, from: Words) -> Post {
    let world = world();
    let [previous, next] = neighbours(&world);
    let receive = previous.immediate_receive_into_with_tag(StaticScope, Box::leak(Box::new(to.incoming())), POSTED);
    (next.immediate_send_with_tag(StaticScope, Box::leak(Box::new(from.outgoing())), POSTED), receive)
}

fn finish<T>(mut request: Request<'static, T>, polls: bool) {
    if polls {
        while let Err(pending) = request.test() {
            request = pending;
        }
    } else {
        request.wait();
    }
}
