//! Keeps a fault of the checker from ending the program, and from passing as a clean run.
//!
//! After a panic the model cannot be trusted, so the hooks only forward from then on, and the log says why.

use std::{
    panic::{self, AssertUnwindSafe},
    sync::{
        Mutex, Once,
        atomic::{AtomicBool, Ordering},
    },
};

use inflight_protocol::log::Record;

use crate::{guard, lock, log};

#[unsafe(link_section = ".data.often")]
static STOPPED: AtomicBool = AtomicBool::new(false);

/// What the last panic said. The panicking thread may hold the log's lock, so the record is written after unwinding.
static MESSAGE: Mutex<String> = Mutex::new(String::new());

/// Whether calls are being checked. The first call sets the checker up.
pub fn is_checking() -> bool {
    #[unsafe(link_section = ".data.often")]
    static START: Once = Once::new();
    if STOPPED.load(Ordering::Relaxed) || crate::options().is_none() {
        return false;
    }
    START.call_once(start);
    true
}

/// Whether the checker has failed, or this is a forked child.
pub fn has_stopped() -> bool {
    STOPPED.load(Ordering::Relaxed)
}

fn start() {
    /// A forked child has its parent's locks and log, and cannot use its CUDA or MPI.
    extern "C" fn in_child() {
        STOPPED.store(true, Ordering::Relaxed);
    }
    // The shim has its own copy of the standard library, so this is not the program's hook.
    panic::set_hook(Box::new(|panic| *lock(&MESSAGE) = panic.to_string().replace('\n', " ")));
    // SAFETY: the handler only stores a flag.
    unsafe { libc::pthread_atfork(None, None, Some(in_child)) };
    log::open();
}

/// Runs a piece of the checker. `None` if it failed, or if the checker has stopped.
pub fn contain<T>(work: impl FnOnce() -> T) -> Option<T> {
    if STOPPED.load(Ordering::Relaxed) {
        return None;
    }
    panic::catch_unwind(AssertUnwindSafe(work)).inspect_err(|_| stop()).ok()
}

#[cold]
fn stop() {
    if !STOPPED.swap(true, Ordering::Relaxed) {
        let message = std::mem::take(&mut *lock(&MESSAGE));
        log::write(&Record::Fault { message });
        guard::abandon();
    }
}

#[cfg(test)]
mod tests {
    use std::{env, fs, process::Command};

    use inflight_protocol::options::{Options, VARIABLE};

    use super::*;
    use crate::{call::Call, state};

    /// The checker stops for good, so the test runs itself again as a checked process.
    #[test]
    fn a_panic_stops_the_checker_and_goes_into_the_log() {
        if crate::options().is_some() {
            assert!(Call::enter("before").is_some());
            assert_eq!(state::with::<()>(|_| panic!("a planted bug")), None);
            return assert!(Call::enter("after").is_none());
        }
        let folder = tempfile::tempdir().unwrap();
        let options = Options { log_dir: folder.path().into(), ..Options::default() };
        let mut child = Command::new(env::current_exe().unwrap());
        child.args(["a_panic_stops", "--nocapture"]).env(VARIABLE, serde_json::to_string(&options).unwrap());
        let output = child.output().unwrap();
        assert!(output.status.success() && output.stderr.is_empty(), "{output:?}");

        let log = fs::read_to_string(fs::read_dir(&folder).unwrap().next().unwrap().unwrap().path()).unwrap();
        let records: Vec<Record> = log.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
        assert!(matches!(&records[1], Record::Fault { message } if message.contains("a planted bug")), "{log}");
    }
}
