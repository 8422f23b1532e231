//! The graph nodes that name a kernel, a symbol or a direction, or that the driver wants a context for.

use crate::{
    code::{self, within},
    driver::{Record, ask, cu},
    entry::{Pointer, calls},
    error::Result,
    linked,
    memory::Copy3D,
};

/// `cudaKernelNodeParams`, which is the driver's but for how it names the function.
#[repr(C)]
#[derive(Clone, Copy, Default)]
struct KernelNode {
    function: u64,
    rest: [u64; 6],
}

/// `CUDA_KERNEL_NODE_PARAMS_v2`.
#[repr(C)]
#[derive(Default)]
struct DriverNode {
    node: KernelNode,
    kernel: u64,
    context: u64,
}

impl Record for DriverNode {}

fn kernel_node(given: Pointer<KernelNode>) -> Result<DriverNode> {
    let node = given.get()?;
    Ok(DriverNode { node: KernelNode { function: code::function(node.function)?, ..node }, ..DriverNode::default() })
}

fn context() -> Result<u64> {
    ask!(cuCtxGetCurrent())
}

fn add_copy([node, graph, after, count]: [u64; 4], copy: Copy3D) -> Result {
    cu!(cuGraphAddMemcpyNode(node, graph, after, count, &copy.for_driver()?, context()?))
}

fn set_copy(node: u64, copy: Copy3D) -> Result {
    cu!(cuGraphMemcpyNodeSetParams(node, &copy.for_driver()?))
}

fn update_copy(executable: u64, node: u64, copy: Copy3D) -> Result {
    cu!(cuGraphExecMemcpyNodeSetParams(executable, node, &copy.for_driver()?, context()?))
}

calls! {
    cudaGraphInstantiate(executable: u64, graph: u64, flags: u64) =>
        cu!(cuGraphInstantiateWithFlags(executable, graph, if linked::release() >= 12 { flags } else { 0 }));

    cudaGraphAddKernelNode(node: u64, graph: u64, after: u64, count: u64, kernel: Pointer<KernelNode>) =>
        cu!(cuGraphAddKernelNode_v2(node, graph, after, count, &kernel_node(kernel)?));
    cudaGraphKernelNodeSetParams(node: u64, kernel: Pointer<KernelNode>) =>
        cu!(cuGraphKernelNodeSetParams_v2(node, &kernel_node(kernel)?));
    cudaGraphExecKernelNodeSetParams(executable: u64, node: u64, kernel: Pointer<KernelNode>) =>
        cu!(cuGraphExecKernelNodeSetParams_v2(executable, node, &kernel_node(kernel)?));
    cudaGraphKernelNodeGetParams(node: u64, kernel: Pointer<KernelNode>) => {
        let mut found = DriverNode::default();
        cu!(cuGraphKernelNodeGetParams_v2(node, &mut found))?;
        kernel.set(KernelNode { function: code::stand_in(found.node.function), ..found.node })
    };

    cudaGraphAddMemsetNode(node: u64, graph: u64, after: u64, count: u64, fill: u64) =>
        cu!(cuGraphAddMemsetNode(node, graph, after, count, fill, context()?));
    cudaGraphExecMemsetNodeSetParams(executable: u64, node: u64, fill: u64) =>
        cu!(cuGraphExecMemsetNodeSetParams(executable, node, fill, context()?));

    cudaGraphAddMemcpyNode(node: u64, graph: u64, after: u64, count: u64, copy: Pointer<Copy3D>) =>
        add_copy([node, graph, after, count], copy.get()?);
    cudaGraphAddMemcpyNode1D(node: u64, graph: u64, after: u64, count: u64, to: u64, from: u64, len: u64, kind: u32) =>
        add_copy([node, graph, after, count], Copy3D::line(to, from, len, kind));
    cudaGraphAddMemcpyNodeToSymbol(
        node: u64, graph: u64, after: u64, count: u64, symbol: u64, from: u64, len: u64, offset: u64, kind: u32
    ) => add_copy([node, graph, after, count], Copy3D::line(within(symbol, offset, len)?, from, len, kind));
    cudaGraphAddMemcpyNodeFromSymbol(
        node: u64, graph: u64, after: u64, count: u64, to: u64, symbol: u64, len: u64, offset: u64, kind: u32
    ) => add_copy([node, graph, after, count], Copy3D::line(to, within(symbol, offset, len)?, len, kind));

    cudaGraphMemcpyNodeSetParams(node: u64, copy: Pointer<Copy3D>) => set_copy(node, copy.get()?);
    cudaGraphMemcpyNodeSetParams1D(node: u64, to: u64, from: u64, len: u64, kind: u32) =>
        set_copy(node, Copy3D::line(to, from, len, kind));
    cudaGraphMemcpyNodeSetParamsToSymbol(node: u64, symbol: u64, from: u64, len: u64, offset: u64, kind: u32) =>
        set_copy(node, Copy3D::line(within(symbol, offset, len)?, from, len, kind));
    cudaGraphMemcpyNodeSetParamsFromSymbol(node: u64, to: u64, symbol: u64, len: u64, offset: u64, kind: u32) =>
        set_copy(node, Copy3D::line(to, within(symbol, offset, len)?, len, kind));

    cudaGraphExecMemcpyNodeSetParams(executable: u64, node: u64, copy: Pointer<Copy3D>) =>
        update_copy(executable, node, copy.get()?);
    cudaGraphExecMemcpyNodeSetParams1D(executable: u64, node: u64, to: u64, from: u64, len: u64, kind: u32) =>
        update_copy(executable, node, Copy3D::line(to, from, len, kind));
    cudaGraphExecMemcpyNodeSetParamsToSymbol(
        executable: u64, node: u64, symbol: u64, from: u64, len: u64, offset: u64, kind: u32
    ) => update_copy(executable, node, Copy3D::line(within(symbol, offset, len)?, from, len, kind));
    cudaGraphExecMemcpyNodeSetParamsFromSymbol(
        executable: u64, node: u64, to: u64, symbol: u64, len: u64, offset: u64, kind: u32
    ) => update_copy(executable, node, Copy3D::line(to, within(symbol, offset, len)?, len, kind));
}
