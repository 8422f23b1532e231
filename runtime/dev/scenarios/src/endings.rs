//! A race between two ranks' buffers, and then an end that runs no exit handler.

use std::time::Duration;

use mpi::traits::{Communicator, CommunicatorCollectives, Destination, Source};

use crate::rig::{Result, Rig, world};

pub fn run(rig: &Rig, how: &str) -> Result {
    let ([data], [stream], world) = (rig.buffers(), rig.streams(), world());
    if world.rank() == 0 {
        let sender = world.process_at_rank(1);
        sender.receive_into(&mut data.incoming());
        sender.receive_into(&mut data.incoming()); // the matching call
        sender.receive_into(&mut data.incoming());
    } else {
        let receiver = world.process_at_rank(0);
        receiver.send(&1u32);
        rig.fill(&stream, data)?;
        receiver.send(&data.outgoing()); //~ unsynced_mpi_buffer
        receiver.send(&3u32);
    }
    world.barrier();
    match (how, world.rank()) {
        ("normally", _) | (_, 0) => {}
        ("killed", _) => _ = unsafe { libc::raise(libc::SIGKILL) },
        ("crashed", _) => unsafe { std::ptr::without_provenance_mut::<u8>(8).write_volatile(0) },
        ("aborted", _) => world.abort(3),
        ("hung", _) => {
            std::fs::write("hung", "")?;
            std::thread::sleep(Duration::from_secs(60));
        }
        ("without-a-log", _) => {
            forbid_writing_files();
            rig.fill(&stream, data)?;
        }
        _ => return Err(format!("there is no ending `{how}`").into()),
    }
    world.barrier();
    Ok(())
}

/// Every write to a file now fails, as on a full disk.
fn forbid_writing_files() {
    unsafe {
        libc::signal(libc::SIGXFSZ, libc::SIG_IGN);
        libc::setrlimit(libc::RLIMIT_FSIZE, &libc::rlimit { rlim_cur: 0, rlim_max: 0 });
    }
}
