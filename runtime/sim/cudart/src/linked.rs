//! The copies of NVIDIA's runtime that a program has linked.
//!
//! A shared one is hidden by this library, which is loaded first. A static one is part of the program, so before the
//! program's constructors run, each of its functions is made to jump to ours. They are found in the symbol table. The file
//! is not changed, and the same build runs on a GPU.

#![allow(unsafe_code)]

use std::{
    ffi::{CStr, CString, OsStr, c_int, c_void},
    fs::File,
    io,
    os::unix::ffi::OsStrExt,
    path::PathBuf,
    sync::OnceLock,
};

use memmap2::Mmap;
use object::{Object, ObjectSection, ObjectSymbol, SymbolKind, read::elf::ElfFile64};

use crate::driver;

/// Functions start at multiples of this, and so each has at least this much room.
const FUNCTION_ALIGNMENT: u64 = 16;
const NEWEST_RELEASE: u32 = 13;

static RELEASE: OnceLock<u32> = OnceLock::new();

#[used]
#[unsafe(link_section = ".init_array")]
static AT_START: extern "C" fn() = {
    extern "C" fn redirect_all() {
        let loaded = loaded();
        let Some(own) = loaded
            .iter()
            .filter(|object| object.base <= redirect_all as *const () as u64)
            .max_by_key(|object| object.base)
        else {
            return;
        };
        for object in loaded.iter().filter(|object| object.base != own.base) {
            if let Some(Err(error)) = object.read(|file| object.redirect(file, own)) {
                driver::not_run(
                    &object.path.to_string_lossy(),
                    &format!("its static CUDA runtime cannot be replaced: {error}"),
                );
            }
        }
    }
    redirect_all
};

/// The major release that the program was built for. Some functions have changed their arguments under one name.
pub fn release() -> u32 {
    let needed = |file: &ElfFile64<'_>| {
        let names = file.section_by_name(".dynstr")?.data().ok()?.split(|&byte| byte == 0);
        let mut versions = names.filter_map(|name| str::from_utf8(name.strip_prefix(b"libcudart.so.")?).ok());
        versions.next()?.split('.').next()?.parse().ok()
    };
    *RELEASE.get_or_init(|| loaded().iter().find_map(|object| object.read(needed)?).unwrap_or(NEWEST_RELEASE))
}

/// The executable or a library.
struct Loaded {
    path: PathBuf,
    /// What is added to the addresses in its file.
    base: u64,
    is_executable: bool,
}

fn loaded() -> Vec<Loaded> {
    unsafe extern "C" fn add(info: *mut libc::dl_phdr_info, _: usize, all: *mut c_void) -> c_int {
        // SAFETY: the loader passes a description with a name, and the vector below.
        let (info, name, all) = unsafe { (&*info, CStr::from_ptr((*info).dlpi_name), &mut *all.cast::<Vec<Loaded>>()) };
        let is_executable = all.is_empty();
        let path = OsStr::from_bytes(if is_executable { b"/proc/self/exe" } else { name.to_bytes() }).into();
        all.push(Loaded { path, base: info.dlpi_addr, is_executable });
        0
    }
    let mut all = Vec::new();
    // SAFETY: `add` takes this vector.
    unsafe { libc::dl_iterate_phdr(Some(add), (&raw mut all).cast()) };
    all
}

impl Loaded {
    fn read<T>(&self, action: impl FnOnce(&ElfFile64<'_>) -> T) -> Option<T> {
        // SAFETY: the loader has the same file mapped, so the process already depends on it staying as it is.
        let bytes = unsafe { Mmap::map(&File::open(&self.path).ok()?) }.ok()?;
        Some(action(&ElfFile64::parse(&*bytes).ok()?))
    }

    /// The address of a function that this library exports.
    fn export(&self, name: &str) -> Option<u64> {
        let (path, name) = (CString::new(self.path.as_os_str().as_bytes()).ok()?, CString::new(name).ok()?);
        // SAFETY: both names are terminated, and `RTLD_NOLOAD` runs no code.
        let address =
            unsafe { libc::dlsym(libc::dlopen(path.as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD), name.as_ptr()) };
        (!address.is_null()).then_some(address as u64)
    }

    fn redirect(&self, file: &ElfFile64<'_>, own: &Self) -> io::Result<()> {
        const REGISTER_ALL: &str = "_ZL24__sti____cudaRegisterAllv";
        let defined = file.symbols().filter(|symbol| symbol.kind() == SymbolKind::Text && symbol.is_definition());
        let is_cuda =
            |name: &[u8]| name.starts_with(b"cuda") || name.starts_with(b"__cuda") || name == REGISTER_ALL.as_bytes();
        let functions: Vec<_> = defined
            .filter(|symbol| symbol.name_bytes().is_ok_and(is_cuda))
            .filter_map(|symbol| Some((symbol.name().ok()?, self.base + symbol.address(), symbol.size())))
            .collect();
        let has = |prefix: &str| functions.iter().any(|(name, ..)| name.starts_with(prefix));
        // A library has registered its kernels with its own runtime by now, and after a device link it can only do so once.
        if !has("__cudaRegisterFatBinary") || !self.is_executable && has("__cudaRegisterLinkedBinary") {
            return Ok(());
        }
        let release = match (has("cudaGetDeviceProperties_v2"), has("cudaGetKernel")) {
            (true, _) => 12,
            (false, true) => NEWEST_RELEASE,
            (false, false) => 11,
        };
        RELEASE.get_or_init(|| release);
        for &(name, address, size) in &functions {
            if let Some(ours) = own.export(name) {
                let room = (address + size).next_multiple_of(if address % FUNCTION_ALIGNMENT == 0 {
                    FUNCTION_ALIGNMENT
                } else {
                    1
                }) - address;
                overwrite(address, room, &jump_to(ours))?;
            }
        }
        for (_, address, _) in functions.iter().filter(|(name, ..)| !self.is_executable && *name == REGISTER_ALL) {
            // SAFETY: this is nvcc's constructor for one source file, which takes nothing and only registers.
            unsafe { std::mem::transmute::<u64, extern "C" fn()>(*address)() };
        }
        Ok(())
    }
}

/// Machine code that goes on at `target` with all arguments as they are.
fn jump_to(target: u64) -> Vec<u8> {
    if cfg!(target_arch = "aarch64") {
        // ldr x16, 8; br x16
        [0xd61f_0200_5800_0050u64, target].map(u64::to_le_bytes).concat()
    } else {
        // movabs rax, target; jmp rax
        [&[0x48, 0xb8][..], &target.to_le_bytes(), &[0xff, 0xe0]].concat()
    }
}

fn overwrite(address: u64, room: u64, code: &[u8]) -> io::Result<()> {
    if room < code.len() as u64 {
        return Err(io::Error::other("a function is too short"));
    }
    // SAFETY: the bytes are the start of a function that no thread is in. Its pages stay executable throughout.
    unsafe {
        let start = address - address % libc::sysconf(libc::_SC_PAGESIZE) as u64;
        let protect = |write| match libc::mprotect(
            start as _,
            (address - start) as usize + code.len(),
            libc::PROT_READ | libc::PROT_EXEC | write,
        ) {
            0 => Ok(()),
            _ => Err(io::Error::last_os_error()),
        };
        protect(libc::PROT_WRITE)?;
        (address as *mut u8).copy_from(code.as_ptr(), code.len());
        #[cfg(target_arch = "aarch64")]
        {
            unsafe extern "C" {
                fn __clear_cache(start: u64, end: u64);
            }
            __clear_cache(address, address + code.len() as u64);
        }
        protect(0)
    }
}
