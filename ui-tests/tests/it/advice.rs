//! What a finding's help and labels say: names that are in scope, a wait on the racing path, a cure that fits the call.

use std::fs;

use inflight_analysis::Input;
use inflight_report::{Finding, Report, render};

const PRELUDE: &str = "use cudarc::driver::*; use mpi::{ffi::*, topology::SimpleCommunicator, traits::*}; use std::sync::Arc; \
    fn cells(data: &CudaSlice<f32>) -> &'static [f32] { \
        unsafe { std::slice::from_raw_parts(data.device_ptr(data.stream()).0 as *const f32, 8) } }";

/// The only finding of a program, and its diagnostic. The prelude shares the program's first line.
fn finding(program: &str) -> (Finding, String) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("lib.rs");
    fs::write(&path, format!("{PRELUDE}{program}")).unwrap();
    let findings = inflight_analysis::check(&Input { paths: vec![path], ..Input::default() }).findings;
    assert_eq!(findings.len(), 1, "{findings:#?}");
    let report = Report { findings, ..Report::default() };
    (report.findings[0].clone(), render::human(&report, &render::Style::plain(folder.path())))
}

#[test]
fn the_names_of_a_wait_are_in_scope_at_the_line_that_it_names() {
    let (race, _) = finding(
        "
        struct Streams { inner: Arc<CudaStream>, edge: Arc<CudaStream> }
        struct Timer { streams: Arc<Streams> }
        fn pack(edge: &Arc<CudaStream>, field: &CudaSlice<f32>) { edge.clone_dtoh(field).unwrap(); }
        struct Solver { streams: Arc<Streams> }
        impl Solver {
            fn step(&self) {
                let timer = Timer { streams: self.streams.clone() };
                let field = self.streams.inner.alloc_zeros::<f32>(8).unwrap();
                pack(&self.streams.edge, &field);
            }
        }
        fn main() {
            let context = CudaContext::new(0).unwrap();
            unsafe { context.disable_event_tracking() };
            let (inner, edge) = (context.new_stream().unwrap(), context.new_stream().unwrap());
            Solver { streams: Arc::new(Streams { inner, edge }) }.step();
        }",
    );
    assert!(
        race.help.starts_with("call `self.streams.edge.join(&self.streams.inner)` before line 10"),
        "{}",
        race.help
    );
}

#[test]
fn the_wait_that_is_blamed_is_on_the_way_to_the_race() {
    let (race, shown) = finding(
        "
        pub fn share(world: &SimpleCommunicator, is_staged: bool) {
            let context = CudaContext::new(0).unwrap();
            let (compute, io) = (context.new_stream().unwrap(), context.new_stream().unwrap());
            let field = compute.alloc_zeros::<f32>(8).unwrap();
            if is_staged {
                compute.synchronize().unwrap();
            } else {
                io.synchronize().unwrap();
                world.process_at_rank(0).send(cells(&field));
            }
        }",
    );
    let lines: Vec<_> = race.locations.iter().map(|place| place.line).collect();
    assert!(lines.contains(&9) && !lines.contains(&7), "{shown}");
}

#[test]
fn a_put_has_no_request_and_the_race_is_shown_before_the_allocation() {
    let (race, shown) = finding(
        "
        pub unsafe fn put(stream: &Arc<CudaStream>, window: MPI_Win) {
            let mut face = stream.alloc_zeros::<f32>(8).unwrap();
            stream.synchronize().unwrap();
            MPI_Put(cells(&face).as_ptr().cast(), 8, RSMPI_FLOAT, 1, 0, 8, RSMPI_FLOAT, window);
            stream.memset_zeros(&mut face).unwrap();
            MPI_Win_fence(0, window);
        }",
    );
    assert!(race.help.starts_with("end the window's epoch") && !race.message.contains("request"), "{shown}");
    assert!(shown.find("writes it here").unwrap() < shown.find("allocated here").unwrap(), "{shown}");
}

#[test]
fn an_event_inside_an_nccl_group_is_said_to_cover_nothing() {
    let (race, shown) = finding(
        "
        pub fn relay(world: &SimpleCommunicator, id: cudarc::nccl::Id) {
            let stream = CudaContext::new(0).unwrap().new_stream().unwrap();
            let comm = cudarc::nccl::Comm::from_rank(stream.clone(), 0, 2, id).unwrap();
            let mut inbox = stream.alloc_zeros::<f32>(8).unwrap();
            cudarc::nccl::group_start().unwrap();
            comm.recv(&mut inbox, 1).unwrap();
            let received = stream.record_event(None).unwrap();
            cudarc::nccl::group_end().unwrap();
            received.synchronize().unwrap();
            world.process_at_rank(0).send(cells(&inbox));
        }",
    );
    assert!(race.help.contains("call `stream.synchronize()`") && race.help.contains("covers nothing"), "{shown}");
}

#[test]
fn a_wait_before_a_drop_may_name_any_field_of_what_is_dropped() {
    let (race, _) = finding(
        "
        struct Solver { side: Arc<CudaStream>, field: CudaSlice<f32> }
        fn main() {
            let context = CudaContext::new(0).unwrap();
            unsafe { context.disable_event_tracking() };
            let (own, side) = (context.new_stream().unwrap(), context.new_stream().unwrap());
            let mut solver = Solver { side, field: own.alloc_zeros(8).unwrap() };
            own.synchronize().unwrap();
            solver.side.memset_zeros(&mut solver.field).unwrap();
        }",
    );
    assert!(race.help.starts_with("call `solver.side.synchronize()` before line 10"), "{}", race.help);
}
