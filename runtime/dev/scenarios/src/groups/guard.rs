//! What the protection of pages in flight must survive, and what it must still find.

use std::{
    fs::File,
    hint::black_box,
    io::{IoSliceMut, Read},
    os::fd::AsRawFd,
    ptr, slice,
    sync::atomic::{AtomicU32, Ordering},
    thread,
};

use cudarc::driver::{result, sys};
use mpi::{
    request::{WaitGuard, scope},
    traits::{Destination, Source},
};

use super::Scenario;
use crate::rig::{LEN, Result, Rig, Words, call_back, copy, neighbours, send, world};

/// Three pages of words.
const LARGE: usize = 3 << 10;

pub const ALL: &[Scenario] = &[
    a_sweep_runs_into_the_part_in_flight,
    a_recorded_event_does_not_end_the_watch,
    a_system_call_is_a_host_access,
    vectored_and_raw_system_calls_work,
    the_programs_own_handler_gets_its_signals,
    threads_that_block_all_signals_share_a_page,
    freed_pinned_memory_stays_guarded,
    whole_pages_of_registered_memory,
    a_pending_send_may_not_be_written,
    the_neighbours_of_a_pending_receive_are_free,
    a_host_function_races_with_another_stream,
    a_host_function_may_send,
];

fn bytes<'a>(words: Words) -> &'a mut [u8] {
    unsafe { slice::from_raw_parts_mut(words.pointer(), words.bytes()) }
}

fn a_sweep_runs_into_the_part_in_flight(rig: &Rig) -> Result {
    let ([data], staging, [stream]) = (rig.buffers(), rig.pinned()?, rig.streams());
    copy(&stream, staging.part(60..64), data.part(0..4))?;
    rig.cure(|| stream.synchronize())?;
    (0..LEN).for_each(|index| _ = staging.load(index)); //~ unsynced_host_access
    Ok(())
}

fn a_recorded_event_does_not_end_the_watch(rig: &Rig) -> Result {
    let ([data], staging, [stream]) = (rig.buffers(), rig.pinned()?, rig.streams());
    let done = rig.context.new_event(None)?;
    copy(&stream, staging.part(8..24), data.part(0..16))?;
    done.record(&stream)?;
    rig.cure(|| done.synchronize())?;
    staging.load(20); //~ unsynced_host_access
    Ok(())
}

fn a_system_call_is_a_host_access(rig: &Rig) -> Result {
    let ([data], staging, [stream]) = (rig.buffers(), rig.pinned()?, rig.streams());
    copy(&stream, data, staging)?;
    rig.cure(|| stream.synchronize())?;
    Ok(File::open("/dev/zero")?.read_exact(bytes(staging))?) //~ async_input_reuse
}

fn vectored_and_raw_system_calls_work(rig: &Rig) -> Result {
    let ([data], staging, [stream]) = (rig.buffers(), rig.pinned()?, rig.streams());
    copy(&stream, staging.part(0..32), data.part(0..32))?;
    let (mut zeros, parts) = (File::open("/dev/zero")?, [staging.part(32..40), staging.part(48..56)]);
    assert_eq!(zeros.read_vectored(&mut parts.map(|part| IoSliceMut::new(bytes(part))))?, 64);
    assert_eq!(unsafe { libc::syscall(libc::SYS_read, zeros.as_raw_fd(), parts[0].address, 32usize) }, 32);
    Ok(())
}

fn the_programs_own_handler_gets_its_signals(rig: &Rig) -> Result {
    static CAUGHT: AtomicU32 = AtomicU32::new(0);
    extern "C" fn count(_: i32) {
        CAUGHT.fetch_add(1, Ordering::Relaxed);
    }
    let ([data], staging, [stream]) = (rig.buffers(), rig.pinned()?, rig.streams());
    let [mut own, mut before]: [libc::sigaction; 2] = unsafe { std::mem::zeroed() };
    own.sa_sigaction = count as *const () as usize;
    unsafe { libc::sigaction(libc::SIGSEGV, &raw const own, &raw mut before) };
    copy(&stream, staging.part(0..32), data.part(0..32))?;
    staging.store(40, 1);
    unsafe { libc::raise(libc::SIGSEGV) };
    unsafe { libc::sigaction(libc::SIGSEGV, &raw const before, ptr::null_mut()) };
    assert_eq!(CAUGHT.load(Ordering::Relaxed), 1);
    Ok(())
}

fn threads_that_block_all_signals_share_a_page(rig: &Rig) -> Result {
    let ([data], staging, streams) = (rig.buffers(), rig.pinned()?, rig.streams::<4>());
    let work = |index: usize| -> Result {
        let mut all = unsafe { std::mem::zeroed() };
        unsafe { libc::sigfillset(&raw mut all) };
        unsafe { libc::pthread_sigmask(libc::SIG_BLOCK, &raw const all, ptr::null_mut()) };
        rig.context.bind_to_thread()?;
        let (own, on_device) = (staging.part(16 * index..16 * index + 16), data.part(16 * index..16 * index + 8));
        for round in 0..50 {
            own.store(0, round);
            copy(&streams[index], on_device, own.part(0..8))?;
            copy(&streams[index], own.part(8..16), on_device)?;
            streams[index].synchronize()?;
            assert_eq!(own.load(8), round);
        }
        Ok(())
    };
    thread::scope(|scope| [0, 1, 2, 3].map(|index| scope.spawn(move || work(index))).map(|it| it.join().unwrap()))
        .into_iter()
        .collect()
}

fn freed_pinned_memory_stays_guarded(rig: &Rig) -> Result {
    let staging = rig.pinned()?;
    if !rig.ordered {
        unsafe { result::free_host(staging.pointer()) }?;
    }
    staging.load(0); //~ freed_in_flight
    Ok(())
}

fn whole_pages_of_registered_memory(rig: &Rig) -> Result {
    let (data, [stream], mut own) = (rig.device(LARGE)?, rig.streams(), vec![0u32; LARGE]);
    let staging = Words { address: own.as_mut_ptr() as u64, len: LARGE };
    unsafe { sys::cuMemHostRegister_v2(staging.pointer(), staging.bytes(), 0) }.result()?;
    copy(&stream, staging, data)?;
    rig.cure(|| stream.synchronize())?;
    staging.load(LARGE / 2); //~ unsynced_host_access
    stream.synchronize()?;
    Ok(unsafe { sys::cuMemHostUnregister(staging.pointer()) }.result()?)
}

fn a_pending_send_may_not_be_written(rig: &Rig) -> Result {
    let (staging, world) = (rig.pinned()?, world());
    let ([previous, next], outgoing) = (neighbours(&world), staging.outgoing());
    scope(|scope| {
        let sending = WaitGuard::from(next.immediate_send(scope, &outgoing));
        previous.receive_vec::<u32>();
        staging.load(0);
        let _still_sending = (!rig.ordered).then_some(sending);
        staging.store(0, 1); //~ pending_request_buffer
    });
    Ok(())
}

/// `strlen` reads a whole vector, and so into the buffer after its string.
fn the_neighbours_of_a_pending_receive_are_free(_: &Rig) -> Result {
    #[repr(align(64))]
    struct Line([u32; 8]);
    let (mut line, world) = (Line([u32::from(b'a'); 8]), world());
    let ([previous, next], (text, inbox)) = (neighbours(&world), line.0.split_at_mut(2));
    scope(|scope| {
        let _receiving = WaitGuard::from(previous.immediate_receive_into(scope, inbox));
        assert_eq!(unsafe { libc::strlen(black_box(text.as_ptr()).cast()) }, 1);
        next.send(&[0u32; 6]);
    });
    Ok(())
}

fn a_host_function_races_with_another_stream(rig: &Rig) -> Result {
    let ([data], staging, [copier, caller]) = (rig.buffers(), rig.pinned()?, rig.streams());
    copy(&copier, staging, data)?;
    rig.cure(|| caller.join(&copier))?;
    call_back(&caller, move || _ = staging.load(0))?; //~ unsynced_host_access
    Ok(caller.synchronize()?)
}

fn a_host_function_may_send(rig: &Rig) -> Result {
    let ([data], staging, [stream]) = (rig.buffers(), rig.pinned()?, rig.streams());
    copy(&stream, staging, data)?;
    call_back(&stream, move || send(staging))?;
    copy(&stream, staging, data)?;
    Ok(stream.synchronize()?)
}
