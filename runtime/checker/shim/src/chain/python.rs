//! The frames of a Python program, which its native stack does not show.
//!
//! Libraries release the interpreter's lock before they call CUDA or MPI, and to take it back here could deadlock. But a
//! thread's own frames do not change while it is in a hook, so they are read directly.

use std::{
    cell::Cell,
    ffi::{CStr, c_char, c_int},
    hash::Hasher,
    iter,
    sync::LazyLock,
};

use inflight_protocol::log::Frame;
use rustc_hash::FxHasher;

use super::object::Place;
use crate::{loader::real_dlsym, prefetch};

const MAX_FRAMES: usize = 96;

/// Offsets into CPython's structures.
struct Layout {
    minor_version: u64,
    /// The pointers to follow from the thread's state to its current frame.
    current: &'static [usize],
    /// In a frame.
    code: usize,
    previous: usize,
    instruction: usize,
}

const LAYOUTS: [Layout; 4] = [
    Layout { minor_version: 11, current: &[56, 8], code: 32, previous: 48, instruction: 56 },
    Layout { minor_version: 12, current: &[56, 0], code: 0, previous: 8, instruction: 56 },
    Layout { minor_version: 13, current: &[72], code: 0, previous: 8, instruction: 56 },
    Layout { minor_version: 14, current: &[72], code: 0, previous: 8, instruction: 56 },
];

/// The same in all those versions: in any object, in a type, and in a code object.
const TYPE: usize = 8;
const BASIC_SIZE: usize = 32;
const FILE_NAME: usize = 112;
const NAME: usize = 120;

#[unsafe(link_section = ".data.often")]
static PYTHON: LazyLock<Option<Python>> = LazyLock::new(Python::find);

struct Python {
    layout: &'static Layout,
    code_type: usize,
    is_running: unsafe extern "C" fn() -> c_int,
    thread_state: unsafe extern "C" fn() -> usize,
    line_at: unsafe extern "C" fn(usize, c_int) -> c_int,
}

/// # Safety
/// There is a word at this offset.
unsafe fn field(object: usize, offset: usize) -> usize {
    // SAFETY: the caller's promise.
    unsafe { ((object + offset) as *const usize).read() }
}

impl Python {
    /// `None` in any other program, and for a version or a free-threaded build whose layout is not known.
    fn find() -> Option<Self> {
        // SAFETY: these are CPython's symbols, with the types that its headers give them.
        unsafe {
            let address =
                |name: &CStr| Some(real_dlsym(libc::RTLD_DEFAULT, name.as_ptr()) as usize).filter(|&at| at != 0);
            let version = field(address(c"Py_Version")?, 0) as u64 >> 16;
            let layout = LAYOUTS.iter().find(|layout| version == 3 << 8 | layout.minor_version)?;
            address(c"_Py_DecRefShared").is_none().then_some(Self {
                layout,
                code_type: address(c"PyCode_Type")?,
                is_running: std::mem::transmute_copy(&address(c"Py_IsInitialized")?),
                thread_state: std::mem::transmute_copy(&address(c"PyGILState_GetThisThreadState")?),
                line_at: std::mem::transmute_copy(&address(c"PyCode_Addr2Line")?),
            })
        }
    }

    /// This thread's frames, innermost first.
    fn frames(&self) -> impl Iterator<Item = usize> {
        let Layout { current, previous, .. } = *self.layout;
        // SAFETY: the layout is this version's.
        unsafe {
            let follow = |object, offset| Some(field(object, offset)).filter(|&next| next != 0);
            let state = ((self.is_running)() != 0).then(|| (self.thread_state)()).filter(|&state| state != 0);
            let first =
                state.and_then(|state| current.iter().try_fold(state, |object, &offset| follow(object, offset)));
            iter::successors(first, move |&frame| follow(frame, previous)).take(MAX_FRAMES)
        }
    }

    /// The code object and the instruction of each frame. Some have another object.
    fn stack(&self) -> impl Iterator<Item = (usize, usize)> {
        /// The low bits of a reference may be tags.
        const ADDRESS: usize = !7;
        let Layout { code, instruction, .. } = *self.layout;
        // SAFETY: the layout is this version's, and the thread's frames keep their code alive.
        self.frames().map(move |frame| unsafe { (field(frame, code) & ADDRESS, field(frame, instruction)) })
    }

    /// # Safety
    /// `string` is a `str`.
    unsafe fn text(&self, string: usize) -> String {
        /// The bits `compact` and `ascii` of a string's state, and the size of the header before its characters.
        const STATE: usize = 32;
        const PLAIN: usize = 0x60;
        let header = if self.layout.minor_version == 11 { 48 } else { 40 };
        // SAFETY: the caller's promise. Any other string would have to be converted, which needs the interpreter's lock.
        unsafe {
            let is_plain = field(string, STATE) & PLAIN == PLAIN;
            if is_plain {
                CStr::from_ptr((string + header) as *const c_char).to_string_lossy().into()
            } else {
                String::new()
            }
        }
    }
}

/// Tells this thread's Python stack from others.
#[inline]
pub fn key() -> u64 {
    thread_local!(static LAST: [Cell<usize>; MAX_FRAMES + 1] = const { [const { Cell::new(0) }; _] });
    let (Some(python), mut hasher) = (&*PYTHON, FxHasher::default()) else { return 0 };
    let Layout { previous, instruction, .. } = *python.layout;
    LAST.with(|last| {
        // Each frame leads to the next, so they would be fetched one by one. Most are where they were last time.
        for frame in last.iter().map(Cell::get).take_while(|&frame| frame != 0) {
            [previous, instruction].into_iter().for_each(|offset| prefetch((frame + offset) as *const u8));
        }
        let mut count = 0;
        for frame in python.frames() {
            // SAFETY: the layout is this version's.
            hasher.write_usize(unsafe { field(frame, instruction) });
            last[count].set(frame);
            count += 1;
        }
        last[count].set(0);
    });
    hasher.finish()
}

/// Whether native code is the interpreter's or its standard library's, which [`frames`] stand for.
pub fn is_interpreter(place: &Place) -> bool {
    let is_own = |python: &Python| Place::of(python.code_type).is_some_and(|own| own.file == place.file);
    PYTHON.as_ref().is_some_and(|python| place.file.path.contains("/lib-dynload/") || is_own(python))
}

/// The first of these return addresses that leads into the interpreter, if this thread has Python frames.
pub fn entry_in(addresses: &[usize]) -> Option<usize> {
    PYTHON.as_ref()?.stack().next()?;
    addresses.iter().copied().find(|address| Place::of(address - 1).is_some_and(|place| is_interpreter(&place)))
}

pub fn frames() -> Vec<Frame> {
    let Some(python) = &*PYTHON else { return Vec::new() };
    // SAFETY: this is a code object, whose instructions follow its fixed part.
    let frame = |(code, instruction): (usize, usize)| unsafe {
        let offset = instruction.wrapping_sub(code + field(python.code_type, BASIC_SIZE));
        let line = u32::try_from((python.line_at)(code, offset as c_int)).unwrap_or(0);
        let (function, file) = (python.text(field(code, NAME)), python.text(field(code, FILE_NAME)));
        Frame { function, file, line, ..Frame::default() }
    };
    // SAFETY: every object has a type.
    let has_code = |&(code, _): &(usize, usize)| code != 0 && unsafe { field(code, TYPE) } == python.code_type;
    // The interpreter's own code has names such as `<frozen runpy>`.
    python.stack().filter(has_code).map(frame).filter(|frame| !frame.file.starts_with('<')).collect()
}
