//! Stream capture: work becomes the nodes of a graph, and does not run.

use std::cell::Cell;

use super::{
    Driver,
    context::Context,
    driver,
    graph::{Graph, NodeHandle},
    stream::{Role, Stream, StreamHandle, this_thread},
};
use crate::{
    error::{Error, Result, require},
    ffi::{In, Out, api},
    handle::Handle,
    schedule::Work,
};

const RELAXED: u32 = 2;

pub struct Capture {
    origin: StreamHandle,
    /// The thread that must end it, unless it is relaxed.
    thread: Option<usize>,
    graph: Handle<Graph>,
    invalid: bool,
}

/// A point in a capture: the nodes that the next one depends on.
#[derive(Clone)]
pub struct Position {
    capture: Handle<Capture>,
    nodes: Vec<NodeHandle>,
}

impl Driver {
    /// Resolves a stream for new work. The legacy stream takes none while it would have to wait for a capture.
    pub(super) fn usable(&mut self, stream: StreamHandle) -> Result<StreamHandle> {
        let handle = self.resolve(stream)?;
        match self.capture_behind_legacy(handle)? {
            Some(capturing) => Err(self.invalidate(capturing, Error::CaptureImplicit)),
            None => Ok(handle),
        }
    }

    fn capture_behind_legacy(&self, handle: StreamHandle) -> Result<Option<StreamHandle>> {
        let stream = self.streams.get(handle)?;
        let blocks = |other: &Stream| {
            stream.role == Role::Legacy && other.role == Role::Blocking && other.context == stream.context
        };
        Ok(self.origin_where(blocks))
    }

    fn origin_where(&self, test: impl Fn(&Stream) -> bool) -> Option<StreamHandle> {
        self.captures.values().map(|capture| capture.origin).find(|&origin| self.streams.get(origin).is_ok_and(&test))
    }

    /// For a call that would wait for all of a context's streams.
    pub(super) fn forbid_during_capture(&mut self, context: Handle<Context>) -> Result {
        match self.origin_where(|stream| stream.context == context) {
            Some(origin) => Err(self.invalidate(origin, Error::CaptureUnsupported)),
            None => Ok(()),
        }
    }

    pub(super) fn is_capturing(&self, stream: StreamHandle) -> Result<bool> {
        Ok(self.streams.get(stream)?.capturing.is_some())
    }

    pub(super) fn position(&self, stream: StreamHandle) -> Result<Option<Position>> {
        match &self.streams.get(stream)?.capturing {
            Some(position) if self.captures.get(position.capture)?.invalid => Err(Error::CaptureInvalidated),
            position => Ok(position.clone()),
        }
    }

    /// Spoils the capture that a stream is in, and passes the cause on.
    pub(super) fn invalidate(&mut self, stream: StreamHandle, error: Error) -> Error {
        if let Some(position) = self.streams.get(stream).ok().and_then(|stream| stream.capturing.clone()) {
            self.spoil(position.capture);
        }
        error
    }

    fn spoil(&mut self, capture: Handle<Capture>) -> bool {
        self.captures.get_mut(capture).map(|capture| capture.invalid = true).is_ok()
    }

    /// The error for a host wait on an event that was last recorded in a capture.
    pub(super) fn refuse_captured_event(&mut self, position: &Position) -> Error {
        if self.spoil(position.capture) { Error::CapturedEvent } else { Error::InvalidValue }
    }

    pub(super) fn capture(&mut self, stream: StreamHandle, work: Work) -> Result {
        let Position { capture, nodes } = self.position(stream)?.ok_or(Error::IllegalState)?;
        let node = self.graphs.get_mut(self.captures.get(capture)?.graph)?.add(work, &nodes)?;
        self.streams.get_mut(stream)?.capturing = Some(Position { capture, nodes: vec![node] });
        Ok(())
    }

    /// A wait for a captured event, which draws the stream into that capture.
    pub(super) fn join_capture(&mut self, handle: StreamHandle, other: &Position) -> Result {
        if self.captures.get(other.capture).or(Err(Error::InvalidValue))?.invalid {
            return Err(Error::CaptureInvalidated);
        }
        let stream = self.streams.get_mut(handle)?;
        let error = match &mut stream.capturing {
            _ if stream.role == Role::Legacy => Error::CaptureImplicit,
            Some(own) if own.capture != other.capture => Error::CaptureMerge,
            own => {
                let nodes = &mut own.get_or_insert_with(|| other.clone()).nodes;
                let new: Vec<_> = other.nodes.iter().filter(|node| !nodes.contains(node)).collect();
                nodes.extend(new);
                return Ok(());
            }
        };
        self.spoil(other.capture);
        Err(self.invalidate(handle, error))
    }

    /// A capture does not outlive the stream that began it.
    pub(super) fn abandon_capture(&mut self, handle: StreamHandle, stream: &Stream) {
        let Some(position) = &stream.capturing else { return };
        if self.captures.get(position.capture).is_ok_and(|capture| capture.origin == handle) {
            let _ = self.close_capture(position.capture).and_then(|capture| self.graphs.remove(capture.graph));
        }
    }

    fn close_capture(&mut self, capture: Handle<Capture>) -> Result<Capture> {
        for stream in self.streams.values_mut() {
            stream.capturing.take_if(|position| position.capture == capture);
        }
        self.captures.remove(capture)
    }

    fn end_capture(&mut self, stream: StreamHandle) -> Result<Handle<Graph>> {
        let stream = self.resolve(stream)?;
        let position = self.streams.get(stream)?.capturing.clone().ok_or(Error::IllegalState)?;
        if self.captures.get(position.capture)?.origin != stream {
            return Err(self.invalidate(stream, Error::CaptureUnmatched));
        }
        let capture = self.close_capture(position.capture)?;
        let error = if capture.thread.is_some_and(|thread| thread != this_thread()) {
            Error::CaptureWrongThread
        } else if capture.invalid {
            Error::CaptureInvalidated
        } else if self.graphs.get(capture.graph)?.leaves().any(|leaf| !position.nodes.contains(&leaf)) {
            Error::CaptureUnjoined
        } else {
            return Ok(capture.graph);
        };
        self.graphs.remove(capture.graph)?;
        Err(error)
    }
}

api!(
    #[per_thread("_ptsz")]
    fn cuStreamBeginCapture_v2(stream: StreamHandle, mode: u32) -> Result {
        require(mode <= RELAXED)?;
        let mut driver = driver()?;
        let origin = driver.resolve(stream)?;
        if driver.streams.get(origin)?.role == Role::Legacy {
            return Err(Error::CaptureUnsupported);
        }
        if driver.is_capturing(origin)? {
            return Err(Error::IllegalState);
        }
        let graph = driver.graphs.add(Graph::default());
        let capture =
            driver.captures.add(Capture { origin, thread: (mode != RELAXED).then(this_thread), graph, invalid: false });
        driver.streams.get_mut(origin)?.capturing = Some(Position { capture, nodes: Vec::new() });
        Ok(())
    }

    #[per_thread("_ptsz")]
    fn cuStreamEndCapture(stream: StreamHandle, graph: Out<Handle<Graph>>) -> Result {
        let ended = driver()?.end_capture(stream);
        graph.offer(ended.unwrap_or(Handle::NULL));
        ended.map(drop)
    }

    #[per_thread("_ptsz")]
    fn cuStreamIsCapturing(stream: StreamHandle, status: Out<u32>) -> Result {
        let mut driver = driver()?;
        let stream = driver.resolve(stream)?;
        if driver.capture_behind_legacy(stream)?.is_some() {
            return Err(Error::CaptureImplicit);
        }
        // None, active, invalidated.
        status.set(driver.position(stream).map_or(2, |position| position.is_some().into()))
    }

    #[per_thread("_ptsz")]
    fn cuStreamGetCaptureInfo(stream: StreamHandle, status: Out<u32>, id: Out<u64>) -> Result {
        cuStreamIsCapturing(stream, status)?;
        if let Some(position) = &driver()?.stream(stream)?.capturing {
            id.offer(position.capture.raw() as u64);
        }
        Ok(())
    }

    #[per_thread("_ptsz")]
    fn cuStreamGetCaptureInfo_v2(
        stream: StreamHandle,
        status: Out<u32>,
        id: Out<u64>,
        graph: Out<Handle<Graph>>,
        nodes: Out<*const NodeHandle>,
        count: Out<usize>,
    ) -> Result {
        cuStreamGetCaptureInfo(stream, status, id)?;
        let mut driver = driver()?;
        let stream = driver.resolve(stream)?;
        if let Some(position) = &driver.streams.get(stream)?.capturing {
            graph.offer(driver.captures.get(position.capture)?.graph);
            // Valid until the next call on this stream, as the API says.
            nodes.offer(position.nodes.as_ptr());
            count.offer(position.nodes.len());
        }
        Ok(())
    }

    #[per_thread("_ptsz")]
    fn cuStreamGetCaptureInfo_v3(
        stream: StreamHandle,
        status: Out<u32>,
        id: Out<u64>,
        graph: Out<Handle<Graph>>,
        nodes: Out<*const NodeHandle>,
        edge_data: Out<usize>,
        count: Out<usize>,
    ) -> Result {
        edge_data.offer(0);
        cuStreamGetCaptureInfo_v2(stream, status, id, graph, nodes, count)
    }

    #[per_thread("_ptsz")]
    fn cuStreamUpdateCaptureDependencies(
        stream: StreamHandle,
        nodes: In<NodeHandle>,
        count: usize,
        flags: u32,
    ) -> Result {
        const REPLACE: u32 = 1;
        let (mut driver, mut nodes) = (driver()?, nodes.items(count)?);
        let position = driver.stream(stream)?.capturing.as_mut().ok_or(Error::IllegalState)?;
        if flags == REPLACE {
            position.nodes.clear();
        }
        nodes.retain(|node| !position.nodes.contains(node));
        position.nodes.extend(nodes);
        Ok(())
    }

    #[per_thread("_ptsz")]
    fn cuStreamUpdateCaptureDependencies_v2(
        stream: StreamHandle,
        nodes: In<NodeHandle>,
        _data: usize,
        count: usize,
        flags: u32,
    ) -> Result {
        cuStreamUpdateCaptureDependencies(stream, nodes, count, flags)
    }

    /// The simulator forbids no call by the mode alone, so it only keeps the value.
    fn cuThreadExchangeStreamCaptureMode(mode: Out<u32>) -> Result {
        thread_local!(static MODE: Cell<u32> = const { Cell::new(0) });
        let new = mode.get()?;
        require(new <= RELAXED)?;
        mode.set(MODE.replace(new))
    }
);
