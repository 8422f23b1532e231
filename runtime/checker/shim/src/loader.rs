//! Hands out hooks to programs that open their libraries themselves.
//!
//! A linked call finds a hook because the shim is preloaded. `dlsym` on a library's handle skips preloaded objects, so
//! it is hooked too.

use std::{
    arch::naked_asm,
    ffi::{CStr, c_char, c_int, c_void},
    mem,
    ptr::{self, NonNull},
    sync::atomic::{AtomicPtr, AtomicU64, Ordering},
};

use crate::{chain, mpi, table};

type Dlsym = unsafe extern "C" fn(*mut c_void, *const c_char) -> *mut c_void;

/// How the names of hooked functions start.
const PREFIXES: [&str; 5] = ["cu", "nvrtc", "nccl", "MPI_", "MPIX_"];

/// The real `dlsym` looks at who calls it, for `RTLD_NEXT` and for the caller's scope. So this jumps and does not call.
#[unsafe(naked)]
#[unsafe(no_mangle)]
unsafe extern "C" fn dlsym(handle: *mut c_void, name: *const c_char) -> *mut c_void {
    #[cfg(target_arch = "x86_64")]
    naked_asm!(
        "mov rdx, [rsp]", "push rdi", "push rsi", "push rax", "call {}",
        "pop rcx", "pop rsi", "pop rdi", "jmp rax", sym choose
    );
    #[cfg(target_arch = "aarch64")]
    naked_asm!(
        "stp x0, x1, [sp, #-32]!", "str x30, [sp, #16]", "mov x2, x30", "bl {}", "mov x16, x0",
        "ldr x30, [sp, #16]", "ldp x0, x1, [sp], #32", "br x16", sym choose
    );
}

unsafe extern "C" fn choose(handle: *mut c_void, name: *const c_char, caller: usize) -> Dlsym {
    static LOADS: AtomicU64 = AtomicU64::new(0);
    let has_new_objects = || {
        let (loads, _) = table::loads_and_unloads();
        LOADS.swap(loads, Ordering::Relaxed) != loads
    };
    if ![libc::RTLD_NEXT, libc::RTLD_DEFAULT].contains(&handle) && has_new_objects() {
        mpi::install_late_hooks();
    }
    // SAFETY: `dlsym` takes a C string.
    let is_hooked = handle != libc::RTLD_NEXT && !name.is_null() && hook_for(unsafe { CStr::from_ptr(name) }).is_some();
    match is_hooked {
        true if patches_code(caller) => unhooked,
        true => intercept,
        false => next_dlsym(),
    }
}

/// UCX learns of allocations by writing a jump over the start of the functions that it looks up. It must get the driver's:
/// it cannot patch all hooks, and a patched one would take the program's calls for UCX's own.
fn patches_code(caller: usize) -> bool {
    // SAFETY: a loaded object's path is a C string.
    let path = object_at(caller).map(|object| unsafe { CStr::from_ptr(object.dli_fname) });
    path.and_then(|path| path.to_bytes().rsplit(|&byte| byte == b'/').next())
        .is_some_and(|name| name.starts_with(b"libucm"))
}

unsafe extern "C" fn unhooked(_: *mut c_void, name: *const c_char) -> *mut c_void {
    // SAFETY: `dlsym` takes a C string.
    table::find(unsafe { CStr::from_ptr(name) }).map_or(ptr::null_mut(), NonNull::as_ptr)
}

/// A function that the library lacks stays missing, although the shim has a hook for it.
unsafe extern "C" fn intercept(handle: *mut c_void, name: *const c_char) -> *mut c_void {
    // SAFETY: `dlsym` takes a C string.
    let text = unsafe { CStr::from_ptr(name) };
    let hook = hook_for(text);
    // SAFETY: the program's arguments.
    match NonNull::new(unsafe { real_dlsym(handle, name) }) {
        Some(found) if Some(found) == hook && table::find(text).is_none() => ptr::null_mut(),
        Some(found) if Some(found) == hook || table::remember(text, found) => hook.unwrap_or(found).as_ptr(),
        // NVRTC 13 dropped these, and cudarc before 0.19.5, built for CUDA 12, would refuse to load it.
        None if text.to_bytes().starts_with(b"nvrtcGetNVVM") => hook.map_or(ptr::null_mut(), NonNull::as_ptr),
        other => other.map_or(ptr::null_mut(), NonNull::as_ptr),
    }
}

/// The shim's stand-in for the function `name`.
pub fn hook_for(name: &CStr) -> Option<NonNull<c_void>> {
    if !PREFIXES.iter().any(|prefix| name.to_bytes().starts_with(prefix.as_bytes())) {
        return None;
    }
    if let Some(hook) = mpi::late_hook(name) {
        return NonNull::new(hook.cast_mut());
    }
    // SAFETY: the handle is the shim's own.
    let exported = NonNull::new(unsafe { real_dlsym(own_handle()?.as_ptr(), name.as_ptr()) });
    // The search also covers the C library.
    exported.filter(|hook| is_own(hook.as_ptr()))
}

/// The loaded object that holds `address`.
pub fn object_at(address: usize) -> Option<libc::Dl_info> {
    // SAFETY: the struct is plain data, which `dladdr` fills in.
    unsafe {
        let mut info = mem::zeroed();
        (libc::dladdr(address as *const c_void, &raw mut info) != 0).then_some(info)
    }
}

fn is_own(address: *const c_void) -> bool {
    let mut is_own = false;
    table::for_each_object(|object| is_own |= object.holds(address) && object.holds(hook_for as _));
    is_own
}

fn own_handle() -> Option<NonNull<c_void>> {
    static HANDLE: AtomicPtr<c_void> = AtomicPtr::new(ptr::null_mut());
    if HANDLE.load(Ordering::Relaxed).is_null() {
        let path = object_at(own_handle as *const () as usize)?.dli_fname;
        // SAFETY: `RTLD_NOLOAD` runs no code.
        HANDLE.store(unsafe { libc::dlopen(path, libc::RTLD_LAZY | libc::RTLD_NOLOAD) }, Ordering::Relaxed);
    }
    NonNull::new(HANDLE.load(Ordering::Relaxed))
}

/// # Safety
/// As for `dlsym`.
pub unsafe fn real_dlsym(handle: *mut c_void, name: *const c_char) -> *mut c_void {
    // SAFETY: the caller's promise.
    unsafe { next_dlsym()(handle, name) }
}

/// Takes no lock, as `dlsym` is called before and inside everything else.
fn next_dlsym() -> Dlsym {
    static NEXT: AtomicPtr<c_void> = AtomicPtr::new(ptr::null_mut());
    let versions = [c"GLIBC_2.34", c"GLIBC_2.2.5", c"GLIBC_2.17"];
    // SAFETY: both names are C strings.
    let ask =
        |version: &CStr| NonNull::new(unsafe { libc::dlvsym(libc::RTLD_NEXT, c"dlsym".as_ptr(), version.as_ptr()) });
    let found = NonNull::new(NEXT.load(Ordering::Relaxed)).or_else(|| versions.into_iter().find_map(ask));
    let found = found.expect("the C library has `dlsym`");
    NEXT.store(found.as_ptr(), Ordering::Relaxed);
    // SAFETY: this is the C library's `dlsym`.
    unsafe { mem::transmute::<NonNull<c_void>, Dlsym>(found) }
}

/// The C library's function of this name and type, which a hook hides. Finding it takes no lock of ours.
///
/// It takes the loader's, so it is done as the shim loads: a library's constructor may wait for a thread that needs it.
macro_rules! next {
    ($name:literal as $type:ty) => {{
        static NEXT: $crate::loader::Next = $crate::loader::Next::new(concat!($name, "\0"));
        #[used]
        #[unsafe(link_section = ".init_array")]
        static AT_LOAD: extern "C" fn() = {
            extern "C" fn find() {
                NEXT.prepare();
            }
            find
        };
        std::mem::transmute::<*mut std::ffi::c_void, $type>(NEXT.address())
    }};
}
pub(crate) use next;

pub struct Next {
    /// Ends in a NUL.
    name: &'static str,
    address: AtomicPtr<c_void>,
}

impl Next {
    pub const fn new(name: &'static str) -> Self {
        Self { name, address: AtomicPtr::new(ptr::null_mut()) }
    }

    /// Finds it ahead of its use. If the C library lacks it, the program must not see that error.
    pub fn prepare(&self) {
        if self.address().is_null() {
            // SAFETY: no preconditions.
            unsafe { libc::dlerror() };
        }
    }

    pub fn address(&self) -> *mut c_void {
        if self.address.load(Ordering::Relaxed).is_null() {
            // SAFETY: the name is a C string.
            self.address.store(unsafe { real_dlsym(libc::RTLD_NEXT, self.name.as_ptr().cast()) }, Ordering::Relaxed);
        }
        self.address.load(Ordering::Relaxed)
    }
}

/// Another library may get the addresses of the one that goes.
#[unsafe(no_mangle)]
unsafe extern "C" fn dlclose(handle: *mut c_void) -> c_int {
    // SAFETY: the program's argument.
    let status = unsafe { next!("dlclose" as unsafe extern "C" fn(*mut c_void) -> c_int)(handle) };
    chain::note_unloads(table::loads_and_unloads().1);
    status
}
