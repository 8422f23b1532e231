//! Libraries: code that belongs to no context, and becomes a module in each context that uses it.

use std::{ffi::c_char, sync::Arc};

use rustc_hash::FxHashMap;

use super::{
    context::{self, Context},
    device, driver,
    function::{self, Function},
    image,
    module::{self, JitOptions, Module},
};
use crate::{
    error::{Error, Result, require},
    ffi::{In, Out, Text, api},
    handle::Handle,
};

pub struct Library {
    source: Arc<str>,
    modules: FxHashMap<Handle<Context>, Handle<Module>>,
    kernels: FxHashMap<String, Handle<Kernel>>,
}

/// A `CUkernel`.
#[derive(Clone)]
pub struct Kernel {
    library: Handle<Library>,
    name: String,
}

fn add(library: Out<Handle<Library>>, source: String, options: &JitOptions) -> Result {
    require(!library.is_null())?;
    let added = Library { source: source.into(), modules: FxHashMap::default(), kernels: FxHashMap::default() };
    let handle = driver()?.libraries.add(added);
    match anywhere(|| module_of(handle, |text| options.log_error(text))) {
        Ok(_) => library.set(handle),
        Err(error) => driver()?.libraries.remove(handle).and(Err(error)),
    }
}

/// For a call that needs no context, though the simulator needs a module to answer it.
fn anywhere<T>(action: impl FnOnce() -> Result<T>) -> Result<T> {
    if driver()?.current().is_ok() { action() } else { on_device(0, action) }
}

fn on_device<T>(device: i32, action: impl FnOnce() -> Result<T>) -> Result<T> {
    let primary = driver()?.start_primary(device::ordinal(device)?);
    context::within(primary, action)
}

/// The library's module in the current context.
fn module_of(library: Handle<Library>, log: impl FnOnce(&str)) -> Result<Handle<Module>> {
    let (context, source) = {
        let driver = driver()?;
        let (context, library) = (driver.current()?, driver.libraries.get(library)?);
        // A context that was reset has lost its modules.
        match library.modules.get(&context) {
            Some(&module) if driver.modules.get(module).is_ok() => return Ok(module),
            _ => (context, library.source.clone()),
        }
    };
    let module = module::load(&source, log)?;
    driver()?.libraries.get_mut(library)?.modules.insert(context, module);
    Ok(module)
}

fn kernel(library: Handle<Library>, name: String) -> Result<Handle<Kernel>> {
    require(kernel_names(library)?.contains(&name)).or(Err(Error::NotFound))?;
    let driver = &mut *driver()?;
    let kernels = &mut driver.libraries.get_mut(library)?.kernels;
    Ok(*kernels.entry(name.clone()).or_insert_with(|| driver.kernels.add(Kernel { library, name })))
}

fn kernel_names(library: Handle<Library>) -> Result<Vec<String>> {
    anywhere(|| module::kernel_names(module_of(library, |_| ())?))
}

/// The kernel's function in the current context.
fn function_of(kernel: Handle<Kernel>) -> Result<Handle<Function>> {
    let Kernel { library, name } = driver()?.kernels.get(kernel)?.clone();
    module::function(module_of(library, |_| ())?, &name)
}

/// Where a call takes a function, a program may pass a library's kernel.
pub fn resolve(function: Handle<Function>) -> Result<Handle<Function>> {
    if driver()?.functions.get(function).is_ok() { Ok(function) } else { function_of(Handle::from_raw(function.raw())) }
}

api!(
    fn cuLibraryLoadData(
        library: Out<Handle<Library>>,
        image: Text,
        names: In<u32>,
        values: In<Out<u8>>,
        count: u32,
    ) -> Result {
        add(library, image::from_memory(image)?, &JitOptions::read(count, names, values)?)
    }

    fn cuLibraryLoadFromFile(
        library: Out<Handle<Library>>,
        path: Text,
        names: In<u32>,
        values: In<Out<u8>>,
        count: u32,
    ) -> Result {
        add(library, image::from_file(path)?, &JitOptions::read(count, names, values)?)
    }

    fn cuLibraryUnload(handle: Handle<Library>) -> Result {
        let library = driver()?.libraries.remove(handle)?;
        driver()?.kernels.retain(|kernel| kernel.library != handle);
        for module in library.modules.into_values() {
            // It may have gone with its context.
            let _ = module::unload(module);
        }
        Ok(())
    }

    fn cuLibraryGetModule(module: Out<Handle<Module>>, library: Handle<Library>) -> Result {
        module.set(module_of(library, |_| ())?)
    }

    fn cuLibraryGetKernel(found: Out<Handle<Kernel>>, library: Handle<Library>, name: Text) -> Result {
        found.set(kernel(library, name.get()?)?)
    }

    fn cuLibraryGetKernelCount(count: Out<u32>, library: Handle<Library>) -> Result {
        count.set(kernel_names(library)?.len() as u32)
    }

    fn cuLibraryEnumerateKernels(kernels: Out<Handle<Kernel>>, count: u32, library: Handle<Library>) -> Result {
        let names = kernel_names(library)?.into_iter().take(count as usize);
        kernels.set_all(names.map(|name| kernel(library, name)).collect::<Result<Vec<_>>>()?)
    }

    #[alias(cuLibraryGetManaged)]
    fn cuLibraryGetGlobal(address: Out<u64>, size: Out<u64>, library: Handle<Library>, name: Text) -> Result {
        module::variable(address, size, module_of(library, |_| ())?, name)
    }

    fn cuKernelGetFunction(function: Out<Handle<Function>>, kernel: Handle<Kernel>) -> Result {
        function.set(function_of(kernel)?)
    }

    fn cuKernelGetLibrary(library: Out<Handle<Library>>, kernel: Handle<Kernel>) -> Result {
        library.set(driver()?.kernels.get(kernel)?.library)
    }

    fn cuKernelGetName(name: Out<*const c_char>, kernel: Handle<Kernel>) -> Result {
        anywhere(|| function::cuFuncGetName(name, function_of(kernel)?))
    }

    fn cuKernelGetParamCount(kernel: Handle<Kernel>, count: Out<usize>) -> Result {
        anywhere(|| function::cuFuncGetParamCount(function_of(kernel)?, count))
    }

    fn cuKernelGetParamInfo(kernel: Handle<Kernel>, index: usize, offset: Out<usize>, size: Out<usize>) -> Result {
        anywhere(|| function::cuFuncGetParamInfo(function_of(kernel)?, index, offset, size))
    }

    fn cuKernelGetAttribute(value: Out<i32>, attribute: u32, kernel: Handle<Kernel>, device: i32) -> Result {
        on_device(device, || function::cuFuncGetAttribute(value, attribute, function_of(kernel)?))
    }

    fn cuKernelSetAttribute(attribute: u32, value: i32, kernel: Handle<Kernel>, device: i32) -> Result {
        on_device(device, || function::cuFuncSetAttribute(function_of(kernel)?, attribute, value))
    }

    fn cuKernelSetCacheConfig(kernel: Handle<Kernel>, config: u32, device: i32) -> Result {
        on_device(device, || function::cuFuncSetCacheConfig(function_of(kernel)?, config))
    }
);
