//! Building graphs node by node, and reading them back.

use super::{Graph, NodeHandle};
use crate::{
    driver::{
        Driver,
        copy::Copy3D,
        driver,
        event::{Event, EventNode},
        fill::FillNode,
        host::HostNode,
        launch::{KernelNode, KernelNodeV2},
    },
    error::{Error, Result, require},
    ffi::{In, Out, Text, api},
    handle::Handle,
    schedule::Work,
};

impl Driver {
    fn graph_of(&mut self, node: NodeHandle) -> Result<&mut Graph> {
        self.graphs.values_mut().find(|graph| graph.position(node).is_ok()).ok_or(Error::InvalidValue)
    }
}

impl Graph {
    fn to_dot(&self) -> String {
        let nodes = self.nodes.iter().enumerate().map(|(id, node)| format!("{id} [label=\"{:?}\"];\n", node.work.kind));
        let edges = self.edges().map(|(from, to)| format!("{from} -> {to};\n"));
        format!("digraph {{\n{}}}\n", nodes.chain(edges).collect::<String>())
    }
}

fn add(node: Out<NodeHandle>, graph: Handle<Graph>, after: In<NodeHandle>, count: usize, work: Work) -> Result {
    require(!node.is_null())?;
    node.set(driver()?.graphs.get_mut(graph)?.add(work, &after.items(count)?)?)
}

fn replace(node: NodeHandle, work: Work) -> Result {
    driver()?.graph_of(node)?.replace(node, work)
}

/// Answers a query in the API's way: a null array asks for the count, and spare room is filled with nulls.
fn list(array: Out<NodeHandle>, count: Out<usize>, nodes: Vec<NodeHandle>) -> Result {
    if array.is_null() {
        return count.set(nodes.len());
    }
    let room = count.get()?;
    count.set(room.min(nodes.len()))?;
    array.set_all(nodes.into_iter().chain(std::iter::repeat(Handle::NULL)).take(room))
}

/// Lists the other ends of the edges that `other_end` picks for a node.
fn neighbours(
    node: NodeHandle,
    array: Out<NodeHandle>,
    count: Out<usize>,
    other_end: fn(usize, (usize, usize)) -> Option<usize>,
) -> Result {
    let mut driver = driver()?;
    let graph = driver.graph_of(node)?;
    let own = graph.position(node)?;
    list(
        array,
        count,
        graph.edges().filter_map(|edge| other_end(own, edge)).map(|other| graph.nodes[other].handle).collect(),
    )
}

/// Every edge is of the default kind, whose `CUgraphEdgeData` is zero.
fn plain_edges(data: Out<u64>, count: Out<usize>) -> Result {
    if data.is_null() { Ok(()) } else { data.set_all(std::iter::repeat_n(0, count.get()?)) }
}

api!(
    fn cuGraphCreate(graph: Out<Handle<Graph>>, flags: u32) -> Result {
        require(flags == 0 && !graph.is_null())?;
        graph.set(driver()?.graphs.add(Graph::default()))
    }

    fn cuGraphDestroy(graph: Handle<Graph>) -> Result {
        driver()?.graphs.remove(graph).map(drop).or(Err(Error::InvalidValue))
    }

    fn cuGraphClone(clone: Out<Handle<Graph>>, graph: Handle<Graph>) -> Result {
        let mut driver = driver()?;
        let mut copy = Graph::default();
        for node in &driver.graphs.get(graph)?.nodes {
            let handle = copy.push(node.work.clone(), node.after.clone());
            copy.copies.insert(node.handle, handle);
        }
        clone.set(driver.graphs.add(copy))
    }

    fn cuGraphAddEmptyNode(node: Out<NodeHandle>, graph: Handle<Graph>, after: In<NodeHandle>, count: usize) -> Result {
        add(node, graph, after, count, Work::NOTHING)
    }

    fn cuGraphAddKernelNode(
        node: Out<NodeHandle>,
        graph: Handle<Graph>,
        after: In<NodeHandle>,
        count: usize,
        kernel: In<KernelNode>,
    ) -> Result {
        add(node, graph, after, count, kernel.get()?.work()?)
    }

    fn cuGraphAddKernelNode_v2(
        node: Out<NodeHandle>,
        graph: Handle<Graph>,
        after: In<NodeHandle>,
        count: usize,
        kernel: In<KernelNodeV2>,
    ) -> Result {
        add(node, graph, after, count, kernel.get()?.work()?)
    }

    fn cuGraphAddMemcpyNode(
        node: Out<NodeHandle>,
        graph: Handle<Graph>,
        after: In<NodeHandle>,
        count: usize,
        copy: In<Copy3D>,
    ) -> Result {
        add(node, graph, after, count, copy.get()?.transfer()?.node()?)
    }

    fn cuGraphAddMemsetNode(
        node: Out<NodeHandle>,
        graph: Handle<Graph>,
        after: In<NodeHandle>,
        count: usize,
        fill: In<FillNode>,
    ) -> Result {
        add(node, graph, after, count, fill.get()?.work()?)
    }

    fn cuGraphAddHostNode(
        node: Out<NodeHandle>,
        graph: Handle<Graph>,
        after: In<NodeHandle>,
        count: usize,
        host: In<HostNode>,
    ) -> Result {
        add(node, graph, after, count, host.get()?.work()?)
    }

    fn cuGraphAddChildGraphNode(
        node: Out<NodeHandle>,
        graph: Handle<Graph>,
        after: In<NodeHandle>,
        count: usize,
        child: Handle<Graph>,
    ) -> Result {
        let work = driver()?.graphs.get(child)?.as_work()?;
        add(node, graph, after, count, work)
    }

    fn cuGraphAddEventRecordNode(
        node: Out<NodeHandle>,
        graph: Handle<Graph>,
        after: In<NodeHandle>,
        count: usize,
        event: Handle<Event>,
    ) -> Result {
        add(node, graph, after, count, EventNode { event, records: true }.work())
    }

    fn cuGraphAddEventWaitNode(
        node: Out<NodeHandle>,
        graph: Handle<Graph>,
        after: In<NodeHandle>,
        count: usize,
        event: Handle<Event>,
    ) -> Result {
        add(node, graph, after, count, EventNode { event, records: false }.work())
    }

    fn cuGraphKernelNodeSetParams(node: NodeHandle, kernel: In<KernelNode>) -> Result {
        replace(node, kernel.get()?.work()?)
    }

    fn cuGraphKernelNodeSetParams_v2(node: NodeHandle, kernel: In<KernelNodeV2>) -> Result {
        replace(node, kernel.get()?.work()?)
    }

    fn cuGraphMemcpyNodeSetParams(node: NodeHandle, copy: In<Copy3D>) -> Result {
        replace(node, copy.get()?.transfer()?.node()?)
    }

    fn cuGraphMemsetNodeSetParams(node: NodeHandle, fill: In<FillNode>) -> Result {
        replace(node, fill.get()?.work()?)
    }

    fn cuGraphHostNodeSetParams(node: NodeHandle, host: In<HostNode>) -> Result {
        replace(node, host.get()?.work()?)
    }

    fn cuGraphAddDependencies(graph: Handle<Graph>, from: In<NodeHandle>, to: In<NodeHandle>, count: usize) -> Result {
        let mut driver = driver()?;
        let graph = driver.graphs.get_mut(graph)?;
        for index in 0..count {
            let (from, to) = (graph.position(from.at(index)?)?, graph.position(to.at(index)?)?);
            require(from != to && !graph.nodes[to].after.contains(&from))?;
            graph.nodes[to].after.push(from);
        }
        Ok(())
    }

    fn cuGraphAddDependencies_v2(
        graph: Handle<Graph>,
        from: In<NodeHandle>,
        to: In<NodeHandle>,
        data: In<u64>,
        count: usize,
    ) -> Result {
        if data.items(count).is_ok_and(|data| data.iter().any(|&edge| edge != 0)) {
            return Err(Error::unsupported("cuGraphAddDependencies", "programmatic edges are not simulated"));
        }
        cuGraphAddDependencies(graph, from, to, count)
    }

    fn cuGraphGetNodes(graph: Handle<Graph>, nodes: Out<NodeHandle>, count: Out<usize>) -> Result {
        list(nodes, count, driver()?.graphs.get(graph)?.nodes.iter().map(|node| node.handle).collect())
    }

    fn cuGraphGetRootNodes(graph: Handle<Graph>, nodes: Out<NodeHandle>, count: Out<usize>) -> Result {
        let driver = driver()?;
        let roots = driver.graphs.get(graph)?.nodes.iter().filter(|node| node.after.is_empty());
        list(nodes, count, roots.map(|node| node.handle).collect())
    }

    fn cuGraphGetEdges(graph: Handle<Graph>, from: Out<NodeHandle>, to: Out<NodeHandle>, count: Out<usize>) -> Result {
        let driver = driver()?;
        let graph = driver.graphs.get(graph)?;
        let (sources, targets) =
            graph.edges().map(|(from, to)| (graph.nodes[from].handle, graph.nodes[to].handle)).unzip();
        list(from, count, sources)?;
        list(to, count, targets)
    }

    fn cuGraphGetEdges_v2(
        graph: Handle<Graph>,
        from: Out<NodeHandle>,
        to: Out<NodeHandle>,
        data: Out<u64>,
        count: Out<usize>,
    ) -> Result {
        cuGraphGetEdges(graph, from, to, count)?;
        plain_edges(data, count)
    }

    fn cuGraphNodeGetDependencies(node: NodeHandle, nodes: Out<NodeHandle>, count: Out<usize>) -> Result {
        neighbours(node, nodes, count, |own, (from, to)| (to == own).then_some(from))
    }

    fn cuGraphNodeGetDependencies_v2(
        node: NodeHandle,
        nodes: Out<NodeHandle>,
        data: Out<u64>,
        count: Out<usize>,
    ) -> Result {
        cuGraphNodeGetDependencies(node, nodes, count)?;
        plain_edges(data, count)
    }

    fn cuGraphNodeGetDependentNodes(node: NodeHandle, nodes: Out<NodeHandle>, count: Out<usize>) -> Result {
        neighbours(node, nodes, count, |own, (from, to)| (from == own).then_some(to))
    }

    fn cuGraphNodeGetDependentNodes_v2(
        node: NodeHandle,
        nodes: Out<NodeHandle>,
        data: Out<u64>,
        count: Out<usize>,
    ) -> Result {
        cuGraphNodeGetDependentNodes(node, nodes, count)?;
        plain_edges(data, count)
    }

    fn cuGraphNodeGetType(node: NodeHandle, kind: Out<u32>) -> Result {
        kind.set(driver()?.graph_of(node)?.node(node)?.work.kind as u32)
    }

    fn cuGraphKernelNodeGetParams(node: NodeHandle, kernel: Out<KernelNode>) -> Result {
        kernel.set(KernelNode::describe(&driver()?.graph_of(node)?.node(node)?.work)?)
    }

    fn cuGraphKernelNodeGetParams_v2(node: NodeHandle, kernel: Out<KernelNodeV2>) -> Result {
        kernel.set(KernelNode::describe(&driver()?.graph_of(node)?.node(node)?.work)?.into())
    }

    fn cuGraphNodeFindInClone(copy: Out<NodeHandle>, original: NodeHandle, clone: Handle<Graph>) -> Result {
        copy.set(*driver()?.graphs.get(clone)?.copies.get(&original).ok_or(Error::InvalidValue)?)
    }

    fn cuGraphDestroyNode(node: NodeHandle) -> Result {
        driver()?.graph_of(node)?.remove(node)
    }

    fn cuGraphRemoveDependencies(
        graph: Handle<Graph>,
        from: In<NodeHandle>,
        to: In<NodeHandle>,
        count: usize,
    ) -> Result {
        let mut driver = driver()?;
        let graph = driver.graphs.get_mut(graph)?;
        for index in 0..count {
            let from = graph.position(from.at(index)?)?;
            let after = &mut graph.node(to.at(index)?)?.after;
            require(after.contains(&from))?;
            after.retain(|&position| position != from);
        }
        Ok(())
    }

    fn cuGraphRemoveDependencies_v2(
        graph: Handle<Graph>,
        from: In<NodeHandle>,
        to: In<NodeHandle>,
        _data: In<u64>,
        count: usize,
    ) -> Result {
        cuGraphRemoveDependencies(graph, from, to, count)
    }

    fn cuGraphDebugDotPrint(graph: Handle<Graph>, path: Text) -> Result {
        let text = driver()?.graphs.get(graph)?.to_dot();
        std::fs::write(path.get()?, text).or(Err(Error::OperatingSystem))
    }
);
