//! NCCL between processes, and between the devices of one.

use std::{fs, ptr::null_mut, sync::Arc, thread, time::Duration};

use cudarc::{
    driver::{CudaContext, CudaSlice, CudaStream},
    nccl::{Comm, Id, ReduceOp, group_end, group_start, result, sys},
};

use crate::harness::{correct, correct_on, folder};

const RANKS: usize = 3;

/// Rank 0 makes the id, and hands it over in a file.
fn shared_id(rank: usize) -> Id {
    let (draft, file) = (folder().join("draft"), folder().join("id"));
    if rank == 0 {
        fs::write(&draft, Id::new().unwrap().internal().map(|byte| byte as u8))
            .and_then(|()| fs::rename(&draft, &file))
            .unwrap();
    }
    while !file.exists() {
        thread::sleep(Duration::from_millis(1));
    }
    Id::uninit(<[u8; 128]>::try_from(fs::read(file).unwrap()).unwrap().map(|byte| byte as _))
}

fn join(rank: usize, ranks: usize) -> (Arc<CudaStream>, Comm) {
    let stream = CudaContext::new(rank).unwrap().new_stream().unwrap();
    (stream.clone(), Comm::from_rank(stream, rank, ranks, shared_id(rank)).unwrap())
}

#[test]
fn collectives_between_processes() {
    correct_on(RANKS, |rank| {
        let (stream, comm) = join(rank, RANKS);
        let own = stream.clone_htod(&[1, 10, -100].map(|value| value * (rank as i32 + 1))).unwrap();
        let after = |len, call: &dyn Fn(&mut CudaSlice<i32>) -> Result<result::NcclStatus, result::NcclError>| {
            let mut target = stream.alloc_zeros(len).unwrap();
            call(&mut target).unwrap();
            stream.clone_dtoh(&target).unwrap()
        };
        assert_eq!(after(3, &|to| comm.all_reduce(&own, to, &ReduceOp::Sum)), [6, 60, -600]);
        assert_eq!(after(3, &|to| comm.all_reduce(&own, to, &ReduceOp::Max)), [3, 30, -100]);
        assert_eq!(after(3, &|to| comm.all_reduce(&own, to, &ReduceOp::Avg)), [2, 20, -200]);
        assert_eq!(after(1, &|to| comm.reduce_scatter(&own, to, &ReduceOp::Min)), [[1, 10, -300][rank]]);
        assert_eq!(after(3, &|to| comm.all_gather(&own.slice(1..2), to)), [10, 20, 30]);
        assert_eq!(after(3, &|to| comm.broadcast(Some(&own), to, 1)), [2, 20, -200]);
        assert_eq!(after(1, &|to| comm.reduce(&own.slice(..1), Some(to), &ReduceOp::Prod, 2)), [[0, 0, 6][rank]]);
    });
}

#[test]
fn a_group_passes_large_messages_around_a_ring() {
    correct_on(RANKS, |rank| {
        let (stream, comm) = join(rank, RANKS);
        let (next, previous, len) = ((rank + 1) % RANKS, (rank + RANKS - 1) % RANKS, 1 << 20);
        let (own, mut other) =
            (stream.clone_htod(&vec![rank as u8; len]).unwrap(), stream.alloc_zeros::<u8>(len).unwrap());
        group_start().unwrap();
        comm.recv(&mut other, previous as i32).unwrap();
        comm.send(&own, next as i32).unwrap();
        group_end().unwrap();
        assert!(stream.clone_dtoh(&other).unwrap() == vec![previous as u8; len]);
    });
}

#[test]
fn one_thread_drives_several_devices_on_their_default_streams() {
    correct(|| {
        let streams: Vec<_> = (0..RANKS).map(|device| CudaContext::new(device).unwrap().default_stream()).collect();
        let comms = Comm::from_devices(streams.clone()).unwrap();
        let mut values: Vec<_> =
            streams.iter().zip([0.5, 1.0, 2.0_f32]).map(|(on, value)| on.clone_htod(&[value]).unwrap()).collect();
        group_start().unwrap();
        for (comm, value) in comms.iter().zip(&mut values) {
            comm.all_reduce_in_place(value, &ReduceOp::Sum).unwrap();
        }
        group_end().unwrap();
        assert!(values.into_iter().all(|value| Vec::try_from(value).unwrap() == [3.5]));
    });
}

#[test]
fn a_split_orders_ranks_by_their_keys() {
    correct_on(RANKS, |rank| unsafe {
        let (stream, mut whole, mut part) = (CudaContext::new(0).unwrap().default_stream(), null_mut(), null_mut());
        let id = sys::ncclUniqueId { internal: *shared_id(rank).internal() };
        result::comm_init_rank(&mut whole, RANKS as i32, id, rank as i32).unwrap();
        sys::ncclCommSplit(whole, rank as i32 % 2, -(rank as i32), &mut part, null_mut()).result().unwrap();
        let (own, all) =
            (stream.clone_htod(&[rank as u8]).unwrap().leak(), stream.clone_htod(&[9_u8; 2]).unwrap().leak());
        result::all_gather(own as _, all as _, 1, sys::ncclDataType_t::ncclUint8, part, null_mut()).unwrap();
        assert_eq!(Vec::<u8>::try_from(stream.upgrade_device_ptr(all, 2)).unwrap(), [[2, 0], [1, 9]][rank % 2]);
    });
}

#[test]
fn calls_that_do_not_match_fail_and_do_not_hang() {
    let outputs = correct_on(2, |rank| {
        let (stream, comm) = join(rank, 2);
        let mut values = stream.alloc_zeros::<f32>(1 + rank).unwrap();
        comm.all_reduce_in_place(&mut values, &ReduceOp::Sum).unwrap();
        assert!(stream.synchronize().is_err());
    });
    assert!(outputs.is_empty() || outputs.concat().contains("differs in kind, root or size"), "{outputs:?}");
}
