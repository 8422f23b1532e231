//! rsmpi's safe interface. The C programs cover MPI call by call.

use cudarc::driver::result;
use mpi::{
    collective::SystemOperation,
    datatype::{PartitionMut, UserDatatype, View},
    request::{StaticScope, WaitGuard, multiple_scope, scope},
    traits::{Communicator, CommunicatorCollectives, Destination, Equivalence, Root, Source},
};

use super::Scenario;
use crate::rig::{LEN, Result, Rig, Words, neighbours, receive, set, world};

pub const ALL: &[Scenario] = &[
    a_barrier_waits_for_no_stream,
    the_root_of_a_broadcast_only_reads,
    a_guard_waits_at_the_end_of_its_block,
    small_sends_share_a_handle_but_not_a_wait,
    each_completed_receive_may_be_unpacked,
    freeing_under_a_pending_send,
    a_count_past_the_allocation,
    views_and_partitions_leave_gaps,
    a_reduction_overlaps_other_work,
];

fn a_barrier_waits_for_no_stream(rig: &Rig) -> Result {
    let ([part, sum], [stream]) = (rig.buffers(), rig.streams());
    rig.fill(&stream, part)?;
    world().barrier();
    rig.cure(|| stream.synchronize())?;
    world().all_reduce_into(&part.outgoing(), &mut sum.incoming(), SystemOperation::sum()); //~ unsynced_mpi_buffer
    Ok(())
}

fn the_root_of_a_broadcast_only_reads(rig: &Rig) -> Result {
    let ([data, sum], [stream], world) = (rig.buffers(), rig.streams(), world());
    rig.mix(&stream, sum, data)?;
    if world.rank() != 0 {
        stream.synchronize()?;
    }
    world.process_at_rank(0).broadcast_into(&mut data.incoming());
    Ok(())
}

fn a_guard_waits_at_the_end_of_its_block(rig: &Rig) -> Result {
    let ([from, to, sum], [stream], world) = (rig.buffers(), rig.streams(), world());
    let ([previous, next], mut incoming) = (neighbours(&world), to.incoming());
    scope(|scope| {
        let guard = WaitGuard::from(previous.immediate_receive_into(scope, &mut incoming));
        next.send(&from.outgoing());
        let _kept = (!rig.ordered).then_some(guard);
        rig.mix(&stream, sum, to) //~ pending_request_buffer
    })
}

fn small_sends_share_a_handle_but_not_a_wait(rig: &Rig) -> Result {
    let ([first, second], [stream], world) = (rig.buffers(), rig.streams(), world());
    let ([previous, next], outgoing) = (neighbours(&world), [first, second].map(|from| from.part(0..1).outgoing()));
    scope(|scope| {
        let [early, late] = outgoing.each_ref().map(|from| next.immediate_send(scope, from));
        late.wait();
        set(&stream, second, 1)?;
        let _kept = (!rig.ordered).then_some(WaitGuard::from(early));
        set(&stream, first, 1) //~ pending_request_buffer
    })?;
    (0..2).for_each(|_| _ = previous.receive_vec::<u32>());
    Ok(())
}

fn each_completed_receive_may_be_unpacked(rig: &Rig) -> Result {
    let (inboxes, [from, sum], [stream], world) = (rig.buffers::<3>(), rig.buffers(), rig.streams(), world());
    let ([previous, next], mut incoming) = (neighbours(&world), inboxes.map(Words::incoming));
    multiple_scope(3, |scope, requests| {
        incoming.iter_mut().for_each(|inbox| _ = requests.add(previous.immediate_receive_into(scope, inbox)));
        (0..3).for_each(|_| next.send(&from.outgoing()));
        while requests.incomplete() > 0 {
            let (index, ..) = requests.wait_any().ok_or("no request")?;
            rig.mix(&stream, sum, inboxes[index])?;
        }
        Ok(())
    })
}

fn freeing_under_a_pending_send(rig: &Rig) -> Result {
    let ([stream], world) = (rig.streams(), world());
    let data = Words { address: unsafe { result::malloc_async(stream.cu_stream(), 4 * LEN) }?, len: LEN };
    stream.synchronize()?;
    let [previous, next] = neighbours(&world);
    let request = next.immediate_send(StaticScope, Box::leak(Box::new(data.outgoing())));
    previous.receive_vec::<u32>();
    let _kept = (!rig.ordered).then_some(WaitGuard::from(request));
    unsafe { result::free_async(data.address, stream.cu_stream()) }?; //~ freed_in_flight
    Ok(())
}

fn a_count_past_the_allocation(rig: &Rig) -> Result {
    let ([data], world) = (rig.buffers(), world());
    let ([previous, next], len) = (neighbours(&world), if rig.ordered { LEN } else { LEN + 1 });
    let mut incoming = data.part(0..len).incoming();
    scope(|scope| {
        let _guard = WaitGuard::from(previous.immediate_receive_into(scope, &mut incoming)); //~ out_of_bounds
        next.send(&1u32);
    });
    receive(data);
    Ok(())
}

fn views_and_partitions_leave_gaps(rig: &Rig) -> Result {
    let ([grid, gathered], [stream], world) = (rig.buffers(), rig.streams(), world());
    let column = UserDatatype::vector(8, 1, 8, &u32::equivalent_datatype());
    let counts = vec![8; world.size() as usize];
    let starts: Vec<i32> = (0..world.size()).map(|rank| 16 * rank).collect();
    set(&stream, grid.part(49..56), 1)?;
    set(&stream, gathered.part(8..if rig.ordered { 16 } else { 17 }), 1)?;
    let (from, mut to) = (grid.outgoing(), gathered.incoming());
    let from = unsafe { View::with_count_and_datatype(&from, 1, &column) };
    world.all_gather_varcount_into(&from, &mut PartitionMut::new(&mut to, counts, starts)); //~ unsynced_mpi_buffer
    Ok(())
}

/// Open MPI's immediate reductions take no device memory.
fn a_reduction_overlaps_other_work(rig: &Rig) -> Result {
    let (part, sum, [other], [stream], world) = (rig.pinned()?, rig.pinned()?, rig.buffers(), rig.streams(), world());
    let (from, mut to) = (part.outgoing(), sum.incoming());
    scope(|scope| {
        let guard = WaitGuard::from(world.immediate_all_reduce_into(scope, &from, &mut to, SystemOperation::sum()));
        rig.mix(&stream, other, part)?;
        let _kept = (!rig.ordered).then_some(guard);
        rig.fill(&stream, part) //~ pending_request_buffer
    })
}
