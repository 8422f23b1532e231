//! Instantiating, updating and launching graphs.

use std::{collections::BTreeSet, sync::Arc};

use super::{Graph, NodeHandle};
use crate::{
    OPTIONS,
    driver::{
        Driver, StreamHandle,
        copy::Copy3D,
        driver, enqueuing,
        event::{Event, EventNode},
        fill::FillNode,
        host::HostNode,
        launch::{KernelNode, KernelNodeV2},
    },
    error::{Error, Result, require},
    ffi::{In, Out, api},
    handle::Handle,
    observer,
    schedule::{Footprint, Kind, Ticket, Tickets, Work},
};

const AUTO_FREE: u64 = 1;
const DEVICE_LAUNCH: u64 = 4;
const ALL_FLAGS: u64 = 15;

pub struct Executable {
    graph: Graph,
    /// All of its nodes as one piece of work, until one of them changes.
    whole: Option<Work>,
    flags: u64,
    /// Launches of one executable never overlap.
    last_launch: Option<Ticket>,
}

#[repr(C)]
#[derive(Clone, Copy)]
struct InstantiateParameters {
    flags: u64,
    upload_stream: usize,
    error_node: usize,
    result: u32,
}

#[repr(C)]
struct UpdateResult {
    result: u32,
    error_nodes: [usize; 2],
}

impl Graph {
    /// Runs the nodes one after another, in an order that the dependencies allow.
    pub(super) fn as_work(&self) -> Result<Work> {
        let interactive = self.nodes.iter().any(|node| node.work.interactive);
        // Interactive nodes keep their order: two ranks must meet in the same NCCL call.
        let order = self.sorted(OPTIONS.provoke && !interactive)?;
        let steps: Arc<[Work]> = order
            .into_iter()
            .map(|position| &self.nodes[position])
            .filter(|node| node.enabled)
            .map(|node| node.work.clone())
            .collect();
        let events: Vec<EventNode> = steps.iter().flat_map(EventNode::within).copied().collect();
        let known = steps.clone();
        let work = Work::tagged(Kind::Graph, move |tag| steps.iter().try_for_each(|step| step.run(tag)));
        let work = work.touching(move || Footprint::union(known.iter().filter_map(Work::footprint)));
        Ok(work.interactive(interactive).with_details(Arc::new(events)))
    }

    /// A topological order. Fails on a cycle.
    fn sorted(&self, youngest_first: bool) -> Result<Vec<usize>> {
        let mut followers = vec![Vec::new(); self.nodes.len()];
        self.edges().for_each(|(from, to)| followers[from].push(to));
        let mut missing: Vec<usize> = self.nodes.iter().map(|node| node.after.len()).collect();
        let mut ready: BTreeSet<usize> = (0..missing.len()).filter(|&node| missing[node] == 0).collect();
        let mut order = Vec::new();
        while let Some(node) = if youngest_first { ready.pop_last() } else { ready.pop_first() } {
            order.push(node);
            for &follower in &followers[node] {
                missing[follower] -= 1;
                if missing[follower] == 0 {
                    ready.insert(follower);
                }
            }
        }
        require(order.len() == self.nodes.len()).map(|()| order)
    }

    /// The `CUgraphExecUpdateResult` of taking over `other`'s work.
    fn compare(&self, other: &Self) -> u32 {
        const TOPOLOGY_CHANGED: u32 = 2;
        const NODE_TYPE_CHANGED: u32 = 3;
        if self.nodes.len() != other.nodes.len() || !self.edges().eq(other.edges()) {
            TOPOLOGY_CHANGED
        } else if self.nodes.iter().zip(&other.nodes).any(|(own, other)| own.work.kind != other.work.kind) {
            NODE_TYPE_CHANGED
        } else {
            0
        }
    }
}

impl Driver {
    fn launch_graph(&mut self, handle: Handle<Executable>, stream: StreamHandle, tag: u64) -> Result {
        let stream = self.usable(stream)?;
        if self.is_capturing(stream)? {
            return Err(self.invalidate(stream, Error::CaptureUnsupported));
        }
        let executable = self.executables.get_mut(handle).or(Err(Error::InvalidValue))?;
        let whole = executable.whole.take().map_or_else(|| executable.graph.as_work(), Ok)?;
        executable.whole = Some(whole.clone());
        let mut earlier: Tickets = executable.last_launch.iter().cloned().collect();
        let events = EventNode::within(&whole).to_vec();
        for node in events.iter().filter(|node| !node.records) {
            earlier.extend(self.ticket(node.event)?);
        }
        let ticket = self.enqueue(stream, whole.launched_as(tag), &earlier)?;
        self.executables.get_mut(handle)?.last_launch = Some(ticket.clone());
        events.iter().filter(|node| node.records).try_for_each(|node| self.record(node.event, ticket.clone()))
    }
}

fn set_node(executable: Handle<Executable>, node: NodeHandle, work: Work) -> Result {
    let mut driver = driver()?;
    let executable = driver.executables.get_mut(executable)?;
    executable.whole = None;
    executable.graph.replace(node, work)
}

api!(
    fn cuGraphInstantiateWithFlags(executable: Out<Handle<Executable>>, graph: Handle<Graph>, flags: u64) -> Result {
        let both = AUTO_FREE | DEVICE_LAUNCH;
        require(flags <= ALL_FLAGS && flags & both != both && !executable.is_null())?;
        if flags & DEVICE_LAUNCH != 0 {
            return Err(Error::unsupported("cuGraphInstantiate", "launching a graph from a kernel is not simulated"));
        }
        let mut driver = driver()?;
        let graph = driver.graphs.get(graph).or(Err(Error::InvalidValue))?.clone();
        let whole = Some(graph.as_work()?);
        executable.set(driver.executables.add(Executable { graph, whole, flags, last_launch: None }))
    }

    #[alias(cuGraphInstantiate)]
    fn cuGraphInstantiate_v2(executable: Out<Handle<Executable>>, graph: Handle<Graph>) -> Result {
        cuGraphInstantiateWithFlags(executable, graph, 0)
    }

    #[per_thread("_ptsz")]
    fn cuGraphInstantiateWithParams(
        executable: Out<Handle<Executable>>,
        graph: Handle<Graph>,
        parameters: Out<InstantiateParameters>,
    ) -> Result {
        let given = parameters.get()?;
        let made = cuGraphInstantiateWithFlags(executable, graph, given.flags);
        parameters.set(InstantiateParameters { error_node: 0, result: made.is_err().into(), ..given })?;
        made
    }

    fn cuGraphExecDestroy(executable: Handle<Executable>) -> Result {
        driver()?.executables.remove(executable).map(drop).or(Err(Error::InvalidValue))
    }

    fn cuGraphExecGetFlags(executable: Handle<Executable>, flags: Out<u64>) -> Result {
        flags.set(driver()?.executables.get(executable)?.flags)
    }

    #[per_thread("_ptsz")]
    fn cuGraphUpload(executable: Handle<Executable>, stream: StreamHandle) -> Result {
        let mut driver = driver()?;
        driver.executables.get(executable)?;
        driver.usable(stream).map(drop)
    }

    #[per_thread("_ptsz")]
    fn cuGraphLaunch(handle: Handle<Executable>, stream: StreamHandle) -> Result {
        let tag = observer::tag();
        enqueuing(|driver| driver.launch_graph(handle, stream, tag))
    }

    fn cuGraphExecUpdate(
        executable: Handle<Executable>,
        graph: Handle<Graph>,
        node: Out<usize>,
        result: Out<u32>,
    ) -> Result {
        let driver = &mut *driver()?;
        let (executable, graph) = (driver.executables.get_mut(executable)?, driver.graphs.get(graph)?);
        let difference = executable.graph.compare(graph);
        node.offer(0);
        result.set(difference)?;
        if difference != 0 {
            return Err(Error::GraphUpdateFailure);
        }
        executable.graph.nodes.iter_mut().zip(&graph.nodes).for_each(|(own, new)| own.work = new.work.clone());
        executable.whole = None;
        Ok(())
    }

    fn cuGraphExecUpdate_v2(executable: Handle<Executable>, graph: Handle<Graph>, info: Out<UpdateResult>) -> Result {
        info.set(UpdateResult { result: 1, error_nodes: [0; 2] })?;
        cuGraphExecUpdate(executable, graph, Out::NULL, info.cast())
    }

    fn cuGraphExecKernelNodeSetParams(
        executable: Handle<Executable>,
        node: NodeHandle,
        kernel: In<KernelNode>,
    ) -> Result {
        set_node(executable, node, kernel.get()?.work()?)
    }

    fn cuGraphExecKernelNodeSetParams_v2(
        executable: Handle<Executable>,
        node: NodeHandle,
        kernel: In<KernelNodeV2>,
    ) -> Result {
        set_node(executable, node, kernel.get()?.work()?)
    }

    fn cuGraphExecMemcpyNodeSetParams(executable: Handle<Executable>, node: NodeHandle, copy: In<Copy3D>) -> Result {
        set_node(executable, node, copy.get()?.transfer()?.node()?)
    }

    fn cuGraphExecMemsetNodeSetParams(executable: Handle<Executable>, node: NodeHandle, fill: In<FillNode>) -> Result {
        set_node(executable, node, fill.get()?.work()?)
    }

    fn cuGraphExecHostNodeSetParams(executable: Handle<Executable>, node: NodeHandle, host: In<HostNode>) -> Result {
        set_node(executable, node, host.get()?.work()?)
    }

    fn cuGraphExecChildGraphNodeSetParams(
        executable: Handle<Executable>,
        node: NodeHandle,
        child: Handle<Graph>,
    ) -> Result {
        let work = driver()?.graphs.get(child)?.as_work()?;
        set_node(executable, node, work)
    }

    fn cuGraphNodeSetEnabled(executable: Handle<Executable>, node: NodeHandle, enabled: u32) -> Result {
        let mut driver = driver()?;
        let executable = driver.executables.get_mut(executable)?;
        executable.whole = None;
        executable.graph.node(node).map(|node| node.enabled = enabled != 0)
    }

    fn cuGraphNodeGetEnabled(executable: Handle<Executable>, node: NodeHandle, enabled: Out<u32>) -> Result {
        enabled.set(driver()?.executables.get_mut(executable)?.graph.node(node)?.enabled.into())
    }

    fn cuGraphExecEventRecordNodeSetEvent(
        executable: Handle<Executable>,
        node: NodeHandle,
        event: Handle<Event>,
    ) -> Result {
        set_node(executable, node, EventNode { event, records: true }.work())
    }

    fn cuGraphExecEventWaitNodeSetEvent(
        executable: Handle<Executable>,
        node: NodeHandle,
        event: Handle<Event>,
    ) -> Result {
        set_node(executable, node, EventNode { event, records: false }.work())
    }
);
