//! What `check`, `effects` and `allow` make a run find, with line tables and without.
//!
//! A line that ends with `//~ RULE BUFFER` must be the later access of such a finding, and there must be no other.

use std::{collections::BTreeSet, env, ffi::c_void, path::Path, process::Command, sync::Arc};

use cudarc::driver::{result, sys, CudaContext, CudaSlice, CudaStream, DevicePtr, DevicePtrMut, PinnedHostSlice};
use inflight_launch::{Logs, Sources};
use mpi::{collective::SystemOperation, topology::SimpleCommunicator, traits::*};

use crate::{one_test, Result};

const N: usize = 16;

/// Pinned memory, of which a copy is still using the first half.
struct Busy {
    stream: Arc<CudaStream>,
    device: CudaSlice<u32>,
    pinned: PinnedHostSlice<u32>,
}

#[repr(C)]
struct Pair {
    first: [u32; N / 2],
    second: u32,
}

impl Busy {
    #[inflight::check]
    fn new(ctx: &Arc<CudaContext>) -> Result<Self> {
        let stream = ctx.default_stream();
        let (device, pinned) = (stream.alloc_zeros(N / 2)?, unsafe { ctx.alloc_pinned(N) }?);
        Ok(Self { stream, device, pinned })
    }

    fn downloading(&mut self) -> Result<&mut [u32]> {
        self.stream.synchronize()?;
        let cells = self.pinned.as_mut_slice()?;
        self.stream.memcpy_dtoh(&self.device, &mut cells[..N / 2])?;
        Ok(cells)
    }

    fn uploading(&mut self) -> Result<&mut [u32]> {
        self.stream.synchronize()?;
        let cells = self.pinned.as_mut_slice()?;
        self.stream.memcpy_htod(&cells[..N / 2], &mut self.device)?;
        Ok(cells)
    }
}

#[rustfmt::skip]
#[inflight::check]
impl Busy {
    fn host_reads(&mut self, at: usize) -> Result<u32> {
        let mut sum = 0;
        let cells = self.downloading()?;
        sum += cells[at]; //~ unsynced_host_access cells
        let cells = self.downloading()?;
        sum += cells.iter().copied().sum::<u32>(); //~ unsynced_host_access cells
        let cells = self.downloading()?;
        for cell in &cells[..2] { sum += cell } //~ unsynced_host_access cells
        let cells = self.downloading()?;
        sum += (0..2).map(|at| cells[at].pow(2)).sum::<u32>(); //~ unsynced_host_access cells
        let cells = self.downloading()?;
        assert!(cells[at + 1] < 1); //~ unsynced_host_access cells
        let cells = self.downloading()?;
        sum += format!("{}", cells[0]).len() as u32; //~ unsynced_host_access cells
        let cells = self.downloading()?;
        [0; N].copy_from_slice(cells); //~ unsynced_host_access cells
        let start = self.downloading()?.as_ptr();
        sum += unsafe { *start.add(1) }; //~ unsynced_host_access start
        self.downloading()?;
        sum += self.pinned.as_slice()?[at]; //~ unsynced_host_access self.pinned
        self.downloading()?;
        assert_eq!(self.pinned.as_slice()?.to_vec()[0], 0); //~ unsynced_host_access self.pinned
        Ok(sum)
    }

    fn host_writes(&mut self, at: usize) -> Result {
        let cells = self.uploading()?;
        cells[at] = 0; //~ async_input_reuse cells
        let cells = self.uploading()?;
        cells[at.pow(2)] *= 2; //~ async_input_reuse cells
        let cells = self.uploading()?;
        cells[at..N].fill(0); //~ async_input_reuse cells
        let cells = self.uploading()?;
        cells.iter_mut().for_each(|cell| *cell = 0); //~ async_input_reuse cell
        let start = self.uploading()?.as_mut_ptr();
        unsafe { std::ptr::copy_nonoverlapping(start.add(N / 2), start, 2) }; //~ async_input_reuse start
        let pairs = self.uploading()?.as_mut_ptr().cast::<Pair>();
        unsafe { (*pairs).first[at] = 0 }; //~ async_input_reuse pairs
        self.downloading()?[at] = 0; //~ unsynced_host_access pinned
        Ok(())
    }

    fn near_misses(&mut self, at: usize) -> Result<u32> {
        let stream = self.stream.clone();
        let waited = |value| stream.synchronize().map(|()| value);
        let cells = self.uploading()?;
        let mut sum = cells[at] + cells.iter().sum::<u32>();
        cells[N / 2..].fill(0);
        cells[at] = waited(0)?;
        let cells = self.uploading()?;
        cells.fill(waited(0)?);
        let cells = self.downloading()?;
        cells[N - 1] += cells[N / 2] + cells.len() as u32;
        sum += cells.iter().skip(N / 2).sum::<u32>() + cells.iter().rev().take(2).sum::<u32>();
        sum += unsafe { (*cells.as_ptr().cast::<Pair>()).second };
        let (first, rest) = (&cells[0], cells.iter());
        sum += waited(0)? + *first + rest.sum::<u32>();
        Ok(sum)
    }
}

/// The library behind these functions is as opaque as can be: they do nothing.
mod library {
    use super::*;

    pub struct Plan {
        pub stream: Arc<CudaStream>,
        pub scratch: CudaSlice<f32>,
    }

    #[inflight::effects(reads(input), writes(output), on = stream)]
    pub fn transform(stream: &Arc<CudaStream>, input: &impl DevicePtr<f32>, output: &mut impl DevicePtrMut<f32>) {
        let _guards = (input.device_ptr(stream), output.device_ptr_mut(stream));
    }

    #[inflight::effects(writes(_output), on = _stream)]
    pub fn fill_raw(_stream: sys::CUstream, _output: *mut c_void) {}

    #[inflight::effects(syncs(_stream))]
    pub fn finish(_stream: &CudaStream) {}

    #[inflight::effects(reads(_cells))]
    pub fn checksum(_cells: &PinnedHostSlice<u32>) {} //~ unsynced_host_access _cells

    impl Plan {
        #[inflight::effects(writes(self.scratch), on = self.stream)]
        pub fn run(&mut self) {}
    }
}

#[rustfmt::skip]
#[inflight::check]
fn declared_effects(world: &SimpleCommunicator, ctx: &Arc<CudaContext>) -> Result {
    let (first, second) = (ctx.new_stream()?, ctx.new_stream()?);
    let (input, mut output) = (first.alloc_zeros::<f32>(N)?, second.alloc_zeros::<f32>(N)?);
    let address = output.device_ptr(&first).0;
    let sent = unsafe { std::slice::from_raw_parts(address as *const f32, N) };
    let send = || world.all_reduce_into(sent, &mut [0.0f32; N], SystemOperation::sum());
    ctx.synchronize()?;

    // cudarc's tracking orders these, through the waits and the events within the function.
    second.memset_zeros(&mut output)?;
    library::transform(&first, &input.slice(..), &mut output);
    second.clone_dtoh(&output)?;
    library::transform(&first, &input, &mut output);
    library::finish(&first);
    send();

    library::transform(&first, &input, &mut output);
    world.all_reduce_into(sent, &mut [0.0f32; N], SystemOperation::sum()); //~ unsynced_mpi_buffer output
    ctx.synchronize()?;

    library::fill_raw(first.cu_stream(), address as *mut c_void);
    unsafe { result::memset_d8_async(address, 0, 4, second.cu_stream()) }?; //~ cross_stream_race output
    ctx.synchronize()?;

    let mut plan = library::Plan { stream: first.clone(), scratch: output };
    plan.run();
    second.memset_zeros(&mut plan.scratch)?; //~ cross_stream_race plan.scratch
    Ok(ctx.synchronize()?)
}

#[inflight::allow(async_input_reuse, reason = "tests the attribute")]
fn allowed(busy: &mut Busy) -> Result {
    busy.uploading()?[0] = 0;
    let cells = busy.downloading()?;
    cells[2] = 0; //~ unsynced_host_access cells
    Ok(())
}

#[inflight::test(ranks = 1)]
#[ignore = "fails on purpose"]
fn races(world: &SimpleCommunicator) -> Result {
    let ctx = CudaContext::new(0)?;
    let mut busy = Busy::new(&ctx)?;
    busy.host_reads(1)?;
    busy.host_writes(1)?;
    busy.near_misses(1)?;
    allowed(&mut busy)?;
    busy.downloading()?;
    library::checksum(&busy.pinned);
    declared_effects(world, &ctx)
}

/// The line, rule and buffer of each finding of [`races`], with the source below `root` or nowhere.
fn found(binary: &Path, root: &Path) -> Result<BTreeSet<String>> {
    let logs = tempfile::tempdir()?;
    let output = one_test(binary, "findings::races").env("INFLIGHT_LOG_DIR", logs.path()).output()?;
    let mut merged = Logs::read(logs.path())?.merge(&Sources::built_in(root));
    assert_eq!(merged.failures, [""; 0], "{}", String::from_utf8_lossy(&output.stdout));
    // The extent behind a declared address is not known.
    // Whether there are protection keys depends on the machine.
    let names = merged.report.unmodelled.iter().map(|(name, _)| name).filter(|name| !name.contains("protection keys"));
    assert_eq!(names.collect::<Vec<_>>(), ["_output"]);
    inflight_report::allow::apply_in_place(&mut merged.report.findings);
    let describe = |finding: &inflight_report::Finding| {
        format!("{:03} {} {}", finding.locations[0].line, finding.rule, finding.buffer.as_deref().unwrap_or("-"))
    };
    Ok(merged.report.findings.iter().map(describe).collect())
}

fn marked() -> BTreeSet<String> {
    let lines = (1..).zip(include_str!("findings.rs").lines()).filter(|(_, line)| !line.starts_with("//!"));
    let mark = |(number, line): (u32, &str)| Some(format!("{number:03} {}", line.split_once(concat!(" //", "~ "))?.1));
    lines.filter_map(mark).collect()
}

#[test]
fn a_debug_build_finds_the_marked_lines() -> Result {
    assert_eq!(found(&env::current_exe()?, Path::new(env!("CARGO_MANIFEST_DIR")))?, marked());
    Ok(())
}

#[test]
fn so_does_a_stripped_binary_without_its_source() -> Result {
    let folder = tempfile::tempdir()?;
    let stripped = folder.path().join("stripped");
    assert!(Command::new("strip").arg("-o").arg(&stripped).arg(env::current_exe()?).status()?.success());
    assert_eq!(found(&stripped, folder.path())?, marked());
    Ok(())
}

/// Pinned memory makes the runtime look at every host access.
#[inflight::test(ranks = 1)]
fn odd_code_does_the_same_in_a_checked_run_and_has_no_finding() -> Result {
    let _pinned = unsafe { CudaContext::new(0)?.alloc_pinned::<u8>(1) }?;
    crate::syntax::compare_all();
    Ok(())
}
