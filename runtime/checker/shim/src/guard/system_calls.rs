//! The C library's functions that hand a buffer to the kernel, which accesses it on the host's behalf.
//!
//! A correct program needs none of these hooks. They find a call that races, and let it run where it would fail.

use std::{ffi::c_long, ops::Range, slice};

use inflight_order::{
    Access,
    Mode::{self, Read, Write},
    Span,
};
use smallvec::SmallVec;

use super::{IS_BUSY, Loans, Relaxed, lend, may_race, settle};
use crate::{
    call::{self, Call},
    loader::next,
    threads,
};

/// The most buffers that one call takes.
const MAX_VECTORS: u64 = 1024;

/// Extra words in registers do no harm, so one type serves all. Cancelling a thread unwinds through these functions.
type Function = unsafe extern "C-unwind" fn(u64, u64, u64, u64, u64, u64) -> i64;

type Buffers = SmallVec<[Range<u64>; 2]>;

/// Where a function's buffers are, by the indices of its arguments.
#[derive(Clone, Copy)]
enum Shape {
    /// An address, and next to it a length.
    Bytes(usize),
    /// An address first, and here the size of an item and next to it their number. The result counts items.
    Items(usize),
    /// An array of `iovec`, and next to it their number.
    Vectors(usize),
    /// A `msghdr` as the second argument.
    Message,
}
use Shape::{Bytes, Items, Message, Vectors};

macro_rules! rows {
    ($($mode:ident $shape:expr => $($name:literal)+;)*) => {$($(
        const _: () = {
            #[unsafe(export_name = $name)]
            unsafe extern "C-unwind" fn hook(a: u64, b: u64, c: u64, d: u64, e: u64, f: u64) -> i64 {
                // SAFETY: the program's arguments, which have this shape.
                unsafe { run($name, $mode, $shape, [a, b, c, d, e, f], || next!($name as Function)(a, b, c, d, e, f)) }
            }
        };
    )+)*};
}

rows! {
    Write Bytes(0) => "getrandom";
    Write Bytes(1) => "read" "pread" "pread64" "recv" "recvfrom" "__read_chk" "__pread_chk" "__pread64_chk" "__recv_chk";
    Read Bytes(1) => "write" "pwrite" "pwrite64" "send" "sendto";
    Write Items(1) => "fread" "fread_unlocked";
    Write Items(2) => "__fread_chk" "__fread_unlocked_chk";
    Read Items(1) => "fwrite" "fwrite_unlocked";
    Write Vectors(1) => "readv" "preadv" "preadv64" "preadv2" "preadv64v2" "process_vm_readv";
    Read Vectors(1) => "writev" "pwritev" "pwritev64" "pwritev2" "pwritev64v2" "process_vm_writev" "vmsplice";
    Write Message => "recvmsg";
    Read Message => "sendmsg";
}

#[unsafe(no_mangle)]
unsafe extern "C-unwind" fn syscall(number: c_long, a: u64, b: u64, c: u64, d: u64, e: u64, f: u64) -> i64 {
    type Syscall = unsafe extern "C-unwind" fn(c_long, u64, u64, u64, u64, u64, u64) -> i64;
    // SAFETY: the program's arguments.
    let real = || unsafe { next!("syscall" as Syscall)(number, a, b, c, d, e, f) };
    let (mode, shape) = match number {
        libc::SYS_getrandom => (Write, Bytes(0)),
        libc::SYS_read | libc::SYS_pread64 | libc::SYS_recvfrom => (Write, Bytes(1)),
        libc::SYS_write | libc::SYS_pwrite64 | libc::SYS_sendto => (Read, Bytes(1)),
        libc::SYS_readv | libc::SYS_preadv | libc::SYS_preadv2 | libc::SYS_process_vm_readv => (Write, Vectors(1)),
        libc::SYS_writev | libc::SYS_pwritev | libc::SYS_pwritev2 | libc::SYS_process_vm_writev => (Read, Vectors(1)),
        libc::SYS_recvmsg => (Write, Message),
        libc::SYS_sendmsg => (Read, Message),
        _ => return real(),
    };
    // SAFETY: the arguments have this shape.
    unsafe { run("syscall", mode, shape, [a, b, c, d, e, f], real) }
}

impl Shape {
    /// # Safety
    /// The arguments have this shape.
    unsafe fn buffers(self, arguments: [u64; 6]) -> Buffers {
        let bytes = |start: u64, len: u64| start..start.saturating_add(len);
        let vectors = |array: u64, count: u64| {
            if array == 0 || count > MAX_VECTORS {
                return Buffers::new();
            }
            // SAFETY: the caller's promise.
            let array = unsafe { slice::from_raw_parts(array as *const [u64; 2], count as usize) };
            array.iter().map(|&[start, len]| bytes(start, len)).filter(|range| !range.is_empty()).collect()
        };
        match self {
            Bytes(at) => Buffers::from_elem(bytes(arguments[at], arguments[at + 1]), 1),
            Items(at) => Buffers::from_elem(bytes(arguments[0], arguments[at].saturating_mul(arguments[at + 1])), 1),
            Vectors(at) => vectors(arguments[at], (arguments[at + 1] as u32).into()),
            // SAFETY: the caller's promise.
            Message => unsafe { (arguments[1] as *const libc::msghdr).as_ref() }
                .map(|message| vectors(message.msg_iov as u64, message.msg_iovlen as u64))
                .unwrap_or_default(),
        }
    }
}

/// # Safety
/// The arguments have this shape.
#[inline]
unsafe fn run(name: &'static str, mode: Mode, shape: Shape, arguments: [u64; 6], real: impl FnOnce() -> i64) -> i64 {
    let unit = if let Items(at) = shape { arguments[at] } else { 1 };
    let moved = |result: i64| u64::try_from(result).unwrap_or(0).saturating_mul(unit);
    let touch = |result| {
        // SAFETY: the caller's promise.
        let buffers = if result > 0 { unsafe { shape.buffers(arguments) } } else { Buffers::new() };
        used(&buffers, moved(result))
            .for_each(|(start, len)| threads::touch(start as usize, len as usize, mode == Write));
    };
    let real = || if name == "getrandom" { real() } else { threads::system_call(mode == Write, real, touch) };
    if !IS_BUSY.load(Relaxed) {
        return real();
    }
    // SAFETY: the caller's promise.
    let buffers = unsafe { shape.buffers(arguments) };
    if !buffers.iter().any(|buffer| may_race(buffer, mode == Write)) {
        return real();
    }
    let loans: Loans = call::library(|| buffers.iter().cloned().flat_map(lend).collect());
    let result = real();
    // SAFETY: the location is this thread's.
    let errno = unsafe { *libc::__errno_location() };
    check(name, mode, &buffers, moved(result));
    call::library(|| (drop(loans), settle()));
    // SAFETY: as above.
    unsafe { *libc::__errno_location() = errno };
    result
}

/// The start and the length of each part of the buffers' first `moved` bytes.
fn used(buffers: &[Range<u64>], mut moved: u64) -> impl Iterator<Item = (u64, u64)> {
    buffers.iter().map(move |buffer| {
        let len = moved.min(buffer.end - buffer.start);
        moved -= len;
        (buffer.start, len)
    })
}

fn check(name: &'static str, mode: Mode, buffers: &[Range<u64>], moved: u64) {
    let Some(call) = Call::enter(name).filter(|call| !call.caller().is_foreign) else { return };
    call.host(&used(buffers, moved).map(|(start, len)| Access::new(mode, Span::new(start, len))).collect::<Vec<_>>());
}
