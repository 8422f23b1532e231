//! The ways in which the lint loses track of something, at one place.

use std::fmt;

use crate::syntax::Name;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Loss {
    /// A call into code whose source is not at hand.
    UnseenCall(Name),
    /// A call of a closure, a function pointer or a generic value that callers supply.
    Callback,
    /// A wait for another thread whose work is not in sight.
    Thread,
    /// A method of a value that could not be traced.
    UnknownReceiver(Name),
    UnknownStream,
    UnknownWait,
    /// A function of CUDA or MPI whose operands are in structures, or have no row.
    UnknownAccesses(Name),
    Recursion(Name),
    ManyImplementations(Name),
    /// A loop with passes that were left out and may wait.
    Loop,
    /// A loop that waits for earlier work, and may not run.
    EmptyLoop,
    /// A call that may fail with work in flight, after which the program goes on.
    HandledError,
    /// A wait for any or some of several requests.
    SomeRequests,
    /// A thread that shares a buffer with others while it runs.
    Interleaving,
    /// A launch of a graph whose capture is not in sight.
    UnknownGraph,
    /// Device addresses that are put into a buffer.
    AddressTable,
    /// A copy between two contexts whose devices are not known.
    UnknownDevices,
    /// A macro whose items are not read.
    Items(Name),
    /// Work that ends on too many different paths to keep apart.
    Intricate,
    /// A volatile store, which is how the host talks to a running kernel.
    Signal,
    ManyInFlight,
    LongSummary,
    /// An expression inside thousands of others.
    Depth,
    /// A function too large to analyse even coarsely.
    Size,
    /// A body that does not parse.
    Syntax(Name),
    /// A fault of the lint's own.
    Bug,
}

impl Loss {
    /// Whether no lint could do better without more source.
    pub fn is_missing_source(&self) -> bool {
        matches!(self, Self::UnseenCall(_) | Self::Callback | Self::Thread)
    }
}

impl fmt::Display for Loss {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let waits = "so it counts as a wait for what it is given";
        match self {
            Self::UnseenCall(name) if name.is_empty() => write!(f, "this macro or call cannot be seen into, {waits}"),
            Self::UnseenCall(name) => write!(f, "the source of `{name}` is not at hand, {waits}"),
            Self::Callback => f.write_str("callers supply this code, so it counts as a wait for all that they have"),
            Self::Thread => {
                f.write_str("this waits for a thread that is not in sight, so it counts as a wait for all work")
            }
            Self::UnknownReceiver(name) => {
                write!(f, "the receiver of `{name}` could not be traced, so it counts as a wait")
            }
            Self::UnknownStream => {
                f.write_str("the stream could not be traced, so this work is only checked against the host and MPI")
            }
            Self::UnknownWait => {
                f.write_str("what this waits for could not be traced, so it counts as a wait for all such work")
            }
            Self::UnknownAccesses(name) => write!(f, "the memory that `{name}` touches is not checked"),
            Self::Recursion(name) => write!(f, "the recursive call of `{name}` is not followed further, {waits}"),
            Self::ManyImplementations(name) => write!(f, "`{name}` has too many implementations to follow, {waits}"),
            Self::Loop => {
                f.write_str("some passes of this loop were left out, so it counts as a wait for what they may use")
            }
            Self::EmptyLoop => f.write_str("this loop is taken to run, and a later access may race if it does not"),
            Self::HandledError => {
                f.write_str("the program goes on if this call fails, and what it then leaves in flight is not followed")
            }
            Self::SomeRequests => {
                f.write_str("which requests this completes is not known, so it counts as a wait for all of them")
            }
            Self::Interleaving => {
                f.write_str("this thread shares a buffer with another, and only one order of the two is checked")
            }
            Self::UnknownGraph => {
                f.write_str("what this graph touches is not known, so it is not checked against the work beside it")
            }
            Self::AddressTable => {
                f.write_str("this puts device addresses into a buffer, and accesses through them are not checked")
            }
            Self::UnknownDevices => f.write_str(
                "the devices of these two contexts are not known, so the copy counts as one within a device",
            ),
            Self::Items(name) => write!(f, "the items that `{name}!` makes are not checked"),
            Self::Intricate => f.write_str("this work ends on too many different paths, so it counts as done on all"),
            Self::Signal => f.write_str(
                "a volatile store may signal a running kernel, so work on this buffer is not checked further",
            ),
            Self::ManyInFlight => f.write_str("this work was forgotten, as more than 1,024 operations were in flight"),
            Self::LongSummary => {
                f.write_str("callers are not checked against this access, as its function has too many others")
            }
            Self::Depth => f.write_str("this expression is nested too deeply, so it counts as a wait for all work"),
            Self::Size => f.write_str("the rest of this function is too large to analyse"),
            Self::Syntax(name) => write!(f, "the body of `{name}` does not parse"),
            Self::Bug => f.write_str("this function was not checked, because of a bug in the lint"),
        }
    }
}
