//! Kernel launches.

use std::{
    io::{self, Write},
    sync::{Arc, OnceLock},
};

use inflight_machine::{Failure, FailureKind, Kernel, Launch};

use super::{
    StreamHandle,
    attributes::{MAX_BLOCK, MAX_GRID},
    driver,
    forecast::Forecaster,
    function::Function,
    library,
    occupancy::Demand,
    submit,
};
use crate::{
    error::{Error, Result, require},
    ffi::{In, api},
    handle::Handle,
    memory::Owner,
    observer,
    schedule::{Footprint, Kind, Work},
};

// The keys in a launch's `extra` list.
const EXTRA_END: u64 = 0;
const EXTRA_BUFFER: u64 = 1;
const EXTRA_SIZE: u64 = 2;

// `CUlaunchAttributeID`
const COOPERATIVE: u32 = 2;
const CLUSTER_DIMENSION: u32 = 4;
const PROGRAMMATIC_EVENT: u32 = 7;
const COMPLETION_EVENT: u32 = 12;
const DEVICE_UPDATABLE: u32 = 13;

type Pointers = In<In<u8>>;

#[repr(C)]
#[derive(Clone, Copy)]
pub struct LaunchShape {
    grid: [u32; 3],
    pub block: [u32; 3],
    pub dynamic_shared_bytes: u32,
}

impl LaunchShape {
    fn check(self, function: &Function, cooperative: bool) -> Result {
        let fits = |size: [u32; 3], most: [u32; 3]| size.iter().zip(most).all(|(size, most)| (1..=most).contains(size));
        require(fits(self.grid, MAX_GRID) && fits(self.block, MAX_BLOCK))?;
        let resident = Demand::of(function).resident_blocks(self);
        require(resident > 0)?;
        let blocks: u64 = self.grid.map(u64::from).iter().product();
        if cooperative && blocks > resident.into() { Err(Error::CooperativeLaunchTooLarge) } else { Ok(()) }
    }
}

/// A `CUDA_KERNEL_NODE_PARAMS`, which can describe any launch.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct KernelNode {
    function: Handle<Function>,
    shape: LaunchShape,
    arguments: Pointers,
    extra: Pointers,
}

/// Its second revision, which may name a library's kernel in place of the function.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct KernelNodeV2 {
    node: KernelNode,
    kernel: Handle<Function>,
    context: usize,
}

impl KernelNodeV2 {
    pub fn work(self) -> Result<Work> {
        let function = if self.node.function == Handle::NULL { self.kernel } else { self.node.function };
        KernelNode { function, ..self.node }.work()
    }
}

impl From<KernelNode> for KernelNodeV2 {
    fn from(node: KernelNode) -> Self {
        Self { node, kernel: Handle::NULL, context: 0 }
    }
}

/// A `CUlaunchConfig`.
#[repr(C)]
#[derive(Clone, Copy)]
struct Configuration {
    shape: LaunchShape,
    stream: StreamHandle,
    attributes: In<Attribute>,
    count: u32,
}

#[repr(C, align(8))]
#[derive(Clone, Copy)]
struct Attribute {
    id: u32,
    padding: u32,
    value: [u32; 16],
}

impl KernelNode {
    pub fn work(self) -> Result<Work> {
        self.work_as(false)
    }

    fn work_as(self, cooperative: bool) -> Result<Work> {
        let function = library::resolve(self.function)?;
        let (kernel, forecaster, owner) = {
            let driver = driver()?;
            let function = driver.functions.get(function)?;
            self.shape.check(function, cooperative)?;
            (
                function.kernel.clone(),
                function.forecaster.clone(),
                driver.owner(driver.modules.get(function.module)?.context)?,
            )
        };
        let (interactive, params, tag) = (kernel.may_wait, self.params(&kernel)?, observer::tag());
        let arguments = OnceLock::new();
        let run = Arc::new(Run { function, kernel, owner, shape: self.shape, params, arguments, cooperative, tag });
        let (details, known) = (run.clone(), run.clone());
        let work = Work::tagged(Kind::Kernel, move |graph_tag| run.run(graph_tag)).interactive(interactive);
        Ok(work.with_details(details).touching(move || known.forecast(&forecaster)))
    }

    /// Describes a graph's node. The arguments stay valid as long as the node is unchanged.
    pub fn describe(work: &Work) -> Result<Self> {
        let Some(run) = work.details::<Run>() else {
            require(work.kind == Kind::Kernel)?;
            return Err(Error::unsupported("cuGraphKernelNodeGetParams", "a library's work is not a kernel here"));
        };
        let addresses = || run.kernel.params.iter().map(|param| run.params[param.offset..].as_ptr() as u64).collect();
        let arguments = In::lend(run.arguments.get_or_init(addresses)).cast();
        Ok(Self { function: run.function, shape: run.shape, arguments, extra: In::NULL })
    }

    /// Copies the arguments, since the program may change them once the call returns.
    fn params(self, kernel: &Kernel) -> Result<Vec<u8>> {
        if !self.extra.is_null() {
            require(self.arguments.is_null())?;
            return packed_params(self.extra, kernel.params_size);
        }
        let mut bytes = vec![0; kernel.params_size];
        for (index, param) in kernel.params.iter().enumerate() {
            self.arguments.at(index)?.read_into(&mut bytes[param.offset..][..param.size])?;
        }
        Ok(bytes)
    }
}

fn packed_params(extra: Pointers, size: usize) -> Result<Vec<u8>> {
    let (mut buffer, mut given) = (In::NULL, 0);
    for index in (0..).step_by(2) {
        match extra.at(index)?.address() {
            EXTRA_END => break,
            EXTRA_BUFFER => buffer = extra.at(index + 1)?,
            EXTRA_SIZE => given = extra.at(index + 1)?.cast::<usize>().get()?,
            _ => return Err(Error::InvalidValue),
        }
    }
    require(given >= size)?;
    buffer.items(size)
}

/// A launch that is ready to run.
struct Run {
    function: Handle<Function>,
    kernel: Arc<Kernel>,
    owner: Owner,
    shape: LaunchShape,
    params: Vec<u8>,
    /// The address of each parameter, once the program has asked for them.
    arguments: OnceLock<Vec<u64>>,
    cooperative: bool,
    tag: u64,
}

impl Run {
    fn run(&self, graph_tag: u64) -> Result {
        let LaunchShape { grid, block, dynamic_shared_bytes } = self.shape;
        let launch = Launch { grid, block, dynamic_shared_bytes, params: &self.params, cooperative: self.cooperative };
        let outcome = self.kernel.run(&launch, &self.owner);
        observer::kernel_ran(self.tag, graph_tag, &outcome);
        outcome.limits.iter().for_each(|limit| observer::unsupported(&self.kernel.name, &limit.to_string()));
        if !outcome.printed.is_empty() {
            let mut output = io::stdout().lock();
            let _ = output.write_all(&outcome.printed).and_then(|()| output.flush());
        }
        outcome.failure.map_or(Ok(()), |failure| self.failed(&failure))
    }

    fn forecast(&self, forecaster: &Forecaster) -> Footprint {
        let launch =
            inflight_footprint::Launch { grid: self.shape.grid, block: self.shape.block, params: &self.params };
        forecaster.footprint(&self.kernel.name, &launch)
    }

    fn failed(&self, failure: &Failure) -> Result {
        let error = match failure.kind {
            // The program is not at fault, so its context stays usable.
            FailureKind::Unsupported => {
                observer::not_run(&self.kernel.name, &failure.message);
                return Ok(());
            }
            FailureKind::InvalidLaunch => Error::InvalidValue,
            FailureKind::Assert => Error::Assert,
            FailureKind::Misaligned => Error::MisalignedAddress,
            FailureKind::IllegalAddress | FailureKind::StackOverflow => Error::IllegalAddress,
            FailureKind::Trap | FailureKind::Deadlock => Error::LaunchFailed,
        };
        observer::explain(failure);
        Err(error)
    }
}

fn launch(node: KernelNode, stream: StreamHandle, cooperative: bool) -> Result {
    submit(stream, node.work_as(cooperative)?)
}

api!(
    #[per_thread("_ptsz")]
    fn cuLaunchKernel(
        function: Handle<Function>,
        grid_x: u32,
        grid_y: u32,
        grid_z: u32,
        block_x: u32,
        block_y: u32,
        block_z: u32,
        dynamic_shared_bytes: u32,
        stream: StreamHandle,
        arguments: Pointers,
        extra: Pointers,
    ) -> Result {
        let shape =
            LaunchShape { grid: [grid_x, grid_y, grid_z], block: [block_x, block_y, block_z], dynamic_shared_bytes };
        launch(KernelNode { function, shape, arguments, extra }, stream, false)
    }

    #[per_thread("_ptsz")]
    fn cuLaunchCooperativeKernel(
        function: Handle<Function>,
        grid_x: u32,
        grid_y: u32,
        grid_z: u32,
        block_x: u32,
        block_y: u32,
        block_z: u32,
        dynamic_shared_bytes: u32,
        stream: StreamHandle,
        arguments: Pointers,
    ) -> Result {
        let shape =
            LaunchShape { grid: [grid_x, grid_y, grid_z], block: [block_x, block_y, block_z], dynamic_shared_bytes };
        launch(KernelNode { function, shape, arguments, extra: In::NULL }, stream, true)
    }

    #[per_thread("_ptsz")]
    fn cuLaunchKernelEx(
        configuration: In<Configuration>,
        function: Handle<Function>,
        arguments: Pointers,
        extra: Pointers,
    ) -> Result {
        let Configuration { shape, stream, attributes, count } = configuration.get()?;
        let mut cooperative = false;
        for Attribute { id, value, .. } in attributes.items(count as usize)? {
            let refuse = |reason| Err(Error::not_run("cuLaunchKernelEx", reason));
            match id {
                COOPERATIVE => cooperative = value[0] != 0,
                CLUSTER_DIMENSION if value[..3] != [1; 3] => return refuse("clusters of blocks are not simulated"),
                PROGRAMMATIC_EVENT | COMPLETION_EVENT => {
                    return refuse("events that a launch records are not simulated");
                }
                DEVICE_UPDATABLE if value[0] != 0 => return refuse("kernels cannot update graphs on the simulator"),
                // The others only allow something or state a preference.
                _ => {}
            }
        }
        launch(KernelNode { function, shape, arguments, extra }, stream, cooperative)
    }
);
