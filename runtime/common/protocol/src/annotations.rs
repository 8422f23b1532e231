//! What an annotated program tells the shim.
//!
//! The program looks [`HOOKS`] up in its own process, and is not being checked if there is none. The two may come from
//! different releases, so only C types cross, and a change to any of them needs a new name for [`HOOKS`].

use std::ffi::{CStr, c_void};

use crate::observer::{Array, Bytes};

/// The name of the shim's [`GetHooks`] function.
pub const HOOKS: &CStr = c"inflight_annotation_hooks_v1";

/// Gives `None` if the shim is loaded but checks nothing.
pub type GetHooks = extern "C" fn() -> Option<&'static Hooks>;

/// UTF-8 text that lasts as long as the process.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Text {
    start: *const u8,
    len: usize,
}

impl From<&'static str> for Text {
    fn from(text: &'static str) -> Self {
        Self { start: text.as_ptr(), len: text.len() }
    }
}

impl Text {
    #[allow(unsafe_code)]
    pub fn as_str(self) -> &'static str {
        // SAFETY: the fields are private, and were taken from a `&'static str`.
        unsafe { std::str::from_utf8_unchecked(std::slice::from_raw_parts(self.start, self.len)) }
    }
}

/// A place in an annotated function.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Site {
    /// Equal only for equal sites.
    pub id: usize,
    /// As the compiler was given it, which is relative to the workspace for one of its members.
    pub file: Text,
    pub line: u32,
    pub column: u32,
    /// Tells the function or closure from the others of its file.
    pub body: u32,
    /// The names of the buffers that are read here, with commas between them.
    pub reads: Text,
    pub writes: Text,
    /// The name that the memory allocated here is given.
    pub binds: Text,
}

/// Bytes that are read or written.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Touch {
    pub bytes: Bytes,
    pub writes: bool,
}

/// One call of a function with `#[inflight::effects]`.
#[repr(C)]
pub struct Effects {
    pub site: Site,
    pub name: Text,
    pub touches: Array<Touch>,
    /// The `CUstream` that the work is on, if `on_stream`. Else the host does it.
    pub stream: usize,
    pub on_stream: bool,
    /// The streams that the host has waited for on return.
    pub syncs: Array<usize>,
}

/// The shim's functions. Each thread has a stack of the sites that it is in, from which calls get their places.
#[repr(C)]
pub struct Hooks {
    /// Pushes a site, and gives the depth to go back to.
    pub enter: extern "C" fn(site: &Site) -> usize,
    pub leave: extern "C" fn(depth: usize),
    /// Copies the site at the top of the stack, if there is one. A signal handler may call it.
    pub innermost: extern "C" fn(site: &mut Site) -> bool,
    /// Whether the process has had any memory that the host shares with a stream or a request.
    pub watching: extern "C" fn() -> bool,
    /// The host has touched, or is about to touch, these bytes.
    pub touch: extern "C" fn(site: &Site, touch: Touch),
    /// Runs `action`, whose driver calls are not the program's.
    pub unobserved: unsafe extern "C" fn(action: unsafe extern "C" fn(data: *mut c_void), data: *mut c_void),
    /// A declared function starts. Gives what `end_effects` takes when it returns.
    pub begin_effects: unsafe extern "C" fn(effects: &Effects) -> u64,
    pub end_effects: extern "C" fn(ticket: u64),
    /// Lists something under `unmodelled`.
    pub unmodelled: extern "C" fn(name: Text, reason: Text),
    /// These rules, with commas between them, are allowed on these lines.
    pub allow: extern "C" fn(file: Text, first_line: u32, last_line: u32, rules: Text),
    /// Brings the log up to date, as the process is about to end without its exit handlers.
    pub flush: extern "C" fn(),
}
