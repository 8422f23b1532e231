//! The fat binaries that nvcc's constructors register, and the kernels and variables in them.
//!
//! Registering only takes notes, as it comes before `main`. A binary becomes a library of the driver at its first use.

use std::{
    collections::BTreeMap,
    ffi::{CString, c_char},
    sync::{Mutex, MutexGuard, PoisonError},
};

use crate::{
    device,
    driver::{self, Word, ask, cu},
    entry::{Pointer, calls, plain},
    error::{self, Result},
};

const NO_PTX: &str = "its binary holds only machine code, and the simulator runs PTX: give nvcc `-lineinfo`, \
                      or `-gencode arch=compute_80,code=compute_80`";

/// `__fatBinC_Wrapper_t`.
#[repr(C)]
#[derive(Clone, Copy)]
struct Wrapper {
    magic: u32,
    version: u32,
    image: u64,
    /// After a device link, which leaves no PTX in `image`, the images that went into it. Null ends the list.
    linked: Pointer<u64>,
}

const LINKED_VERSION: u32 = 2;

struct Image {
    address: u64,
    library: Option<Result<u64>>,
}

/// A kernel or a variable.
struct Symbol {
    binary: u64,
    name: CString,
    /// The driver's handle of a kernel, once it is known.
    kernel: Option<u64>,
}

struct Registry {
    /// By the handle that the program has of each, which is the address of its wrapper.
    binaries: BTreeMap<u64, Vec<Image>>,
    /// By the address of the host's stand-in, which for a managed variable is a pointer to it.
    symbols: BTreeMap<u64, Symbol>,
    managed: Vec<Managed>,
}

#[derive(Clone, Copy)]
struct Managed(Pointer<u64>);

// SAFETY: it points to a static variable of the program.
#[allow(unsafe_code)]
unsafe impl Send for Managed {}

fn registry() -> MutexGuard<'static, Registry> {
    static REGISTRY: Mutex<Registry> =
        Mutex::new(Registry { binaries: BTreeMap::new(), symbols: BTreeMap::new(), managed: Vec::new() });
    REGISTRY.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Registry {
    fn add(&mut self, binary: u64, host: u64, name: Pointer<c_char>) {
        self.symbols.insert(host, Symbol { binary, name: name.text(), kernel: None });
    }

    /// Asks each image of a symbol's binary for it. One that cannot be loaded is to blame if no other has it.
    fn search<T>(&mut self, host: u64, ask: impl Fn(u64, &CString) -> Result<T>) -> Result<T> {
        let symbol = self.symbols.get(&host).ok_or(error::NOT_FOUND)?;
        let mut failure = error::NOT_FOUND;
        for image in self.binaries.get_mut(&symbol.binary).into_iter().flatten() {
            let library = *image.library.get_or_insert_with(|| ask!(cuLibraryLoadData(image.address)));
            match library.and_then(|library| ask(library, &symbol.name)) {
                Err(error::NOT_FOUND) => {}
                Err(code) => failure = code,
                found => return found,
            }
        }
        let reason = if failure == error::NO_KERNEL_IMAGE { NO_PTX } else { "its binary cannot be loaded" };
        driver::not_run(&symbol.name.to_string_lossy(), reason);
        Err(failure)
    }

    fn variable(&mut self, host: u64) -> Result<(u64, u64)> {
        self.search(host, |library, name| {
            let (mut address, mut size) = (0, 0);
            cu!(cuLibraryGetGlobal(&mut address, &mut size, library, name)).map(|()| (address, size))
        })
    }
}

/// The driver's kernel for a `__global__` function's address. A program may also pass a kernel that it has loaded.
pub fn kernel(host: u64) -> Result<u64> {
    let mut registry = registry();
    match registry.symbols.get(&host).map(|symbol| symbol.kernel) {
        Some(Some(known)) => Ok(known),
        Some(None) => {
            let kernel = registry.search(host, |library, name| ask!(cuLibraryGetKernel(library, name)))?;
            registry.symbols.entry(host).and_modify(|symbol| symbol.kernel = Some(kernel));
            Ok(kernel)
        }
        None => ask!(cuKernelGetLibrary(host)).map(|_: u64| host).or(Err(error::INVALID_FUNCTION)),
    }
}

/// Its function in the current context.
pub fn function(host: u64) -> Result<u64> {
    ask!(cuKernelGetFunction(kernel(host)?))
}

/// The reverse of [`function`], or else the function itself.
pub fn stand_in(function: u64) -> u64 {
    let is_it = |kernel: u64| ask!(cuKernelGetFunction(kernel)) == Ok(function);
    registry().symbols.iter().find(|(_, symbol)| symbol.kernel.is_some_and(is_it)).map_or(function, |(&host, _)| host)
}

/// The address and the size of a variable on the current device.
fn variable(host: u64) -> Result<(u64, u64)> {
    let mut registry = registry();
    let managed = registry.managed.iter().find(|Managed(pointer)| pointer.get() == Ok(host));
    let host = managed.map_or(host, |&Managed(pointer)| pointer.word());
    registry.variable(host).map_err(|code| if code == error::NOT_FOUND { error::INVALID_SYMBOL } else { code })
}

/// The address of `len` bytes of a variable.
pub fn within(host: u64, offset: u64, len: u64) -> Result<u64> {
    let (address, size) = variable(host)?;
    offset.checked_add(len).filter(|&end| end <= size).map(|_| address + offset).ok_or(error::INVALID_VALUE)
}

/// Points the host's names of a binary's managed variables at them.
fn bind_managed(binary: u64) -> Result {
    device::bind()?;
    let mut registry = registry();
    for Managed(pointer) in registry.managed.clone() {
        if registry.symbols.get(&pointer.word()).is_some_and(|symbol| symbol.binary == binary) {
            pointer.set(registry.variable(pointer.word())?.0)?;
        }
    }
    Ok(())
}

fn images(wrapper: Wrapper) -> Vec<u64> {
    let linked = (0..).map_while(|index| wrapper.linked.at(8 * index).get().ok().filter(|&image| image != 0));
    if wrapper.version == LINKED_VERSION { linked.collect() } else { vec![wrapper.image] }
}

plain! {
    fn __cudaRegisterFatBinary(wrapper: Pointer<Wrapper>) -> u64 {
        let images = wrapper.get().map(images).unwrap_or_default().into_iter();
        registry().binaries.insert(wrapper.word(), images.map(|address| Image { address, library: None }).collect());
        wrapper.word()
    }

    /// Its libraries stay loaded: at exit, the driver may still have work of theirs to run.
    fn __cudaUnregisterFatBinary(binary: u64) {
        let Registry { binaries, symbols, managed } = &mut *registry();
        binaries.remove(&binary);
        symbols.retain(|_, symbol| symbol.binary != binary);
        managed.retain(|&Managed(pointer)| symbols.contains_key(&pointer.word()));
    }

    fn __cudaRegisterFunction(binary: u64, host: u64, _device: u64, name: Pointer<c_char>) {
        registry().add(binary, host, name);
    }

    fn __cudaRegisterVar(binary: u64, host: u64, _device: u64, name: Pointer<c_char>) {
        registry().add(binary, host, name);
    }

    fn __cudaRegisterManagedVar(binary: u64, host: Pointer<u64>, _device: u64, name: Pointer<c_char>) {
        let mut registry = registry();
        registry.add(binary, host.word(), name);
        registry.managed.push(Managed(host));
    }

    /// The host calls this before it first touches a managed variable.
    fn __cudaInitModule(binary: u64) -> bool {
        bind_managed(binary).is_ok()
    }

    /// A launch stub keeps the answer for good, so that is the stand-in, which each launch looks up.
    fn __cudaGetKernel(kernel: Pointer<u64>, host: u64) -> error::Code {
        kernel.set(host).err().unwrap_or(0)
    }

    fn __cudaRegisterFatBinaryEnd() {}
    fn __cudaRegisterHostVar() {}
    fn __cudaRegisterUnifiedTable() {}
    fn __cudaRegisterTexture() {}
    fn __cudaRegisterSurface() {}
}

calls! {
    cudaGetSymbolAddress(address: Pointer<u64>, host: u64) => address.set(variable(host)?.0);
    cudaGetSymbolSize(size: Pointer<u64>, host: u64) => size.set(variable(host)?.1);
    cudaGetKernel(found: Pointer<u64>, host: u64) => found.set(kernel(host)?);
    cudaGetFuncBySymbol(found: Pointer<u64>, host: u64) => found.set(function(host)?);
}
