//! Modules and their variables.

use std::sync::Arc;

use inflight_machine::{self as machine, LoadError};
use rustc_hash::FxHashMap;

use super::{
    Driver, allocate, context::Context, current_owner, driver, forecast::Forecaster, function::Function, image,
};
use crate::{
    error::{Error, Result, require},
    ffi::{In, Out, Text, api},
    handle::Handle,
    memory, observer,
};

// `CUjit_option`
const INFO_LOG: u32 = 3;
const ERROR_LOG: u32 = 5;

pub struct Module {
    pub(super) context: Handle<Context>,
    code: Arc<machine::Module>,
    /// The ones that the program has asked for.
    functions: FxHashMap<String, Handle<Function>>,
}

impl Driver {
    fn remove_module(&mut self, handle: Handle<Module>) -> Result<Module> {
        let module = self.modules.remove(handle)?;
        module.functions.values().try_for_each(|&function| self.functions.remove(function).map(drop))?;
        Ok(module)
    }

    /// The context's work has been drained.
    pub(super) fn unload_modules_of(&mut self, context: Handle<Context>) {
        for handle in self.modules.handles_where(|module| module.context == context) {
            for variable in self.remove_module(handle).iter().flat_map(|module| module.code.variables()) {
                let _ = memory::free(variable.address);
            }
        }
    }

    fn code(&self, module: Handle<Module>) -> Result<Arc<machine::Module>> {
        Ok(self.modules.get(module)?.code.clone())
    }
}

/// Loads PTX into the current context. `log` hears why it does not parse.
pub fn load(source: &str, log: impl FnOnce(&str)) -> Result<Handle<Module>> {
    let owner = current_owner()?;
    let code = machine::Module::load(source, &owner).map_err(|error| match error {
        LoadError::OutOfMemory => Error::OutOfMemory,
        LoadError::Syntax(error) => {
            let message = format!("the PTX cannot be loaded: {error}");
            log(&message);
            observer::unsupported("cuModuleLoad", &message);
            Error::InvalidPtx
        }
    })?;
    let context = Handle::from_raw(owner.context);
    Ok(driver()?.modules.add(Module { context, code: Arc::new(code), functions: FxHashMap::default() }))
}

pub fn unload(module: Handle<Module>) -> Result {
    let module = driver()?.remove_module(module)?;
    module.code.variables().iter().try_for_each(|variable| allocate::free(variable.address, |_| true))
}

pub fn function(module: Handle<Module>, name: &str) -> Result<Handle<Function>> {
    // Decoding can take a while, so it is done without the lock.
    let code = driver()?.code(module)?;
    let kernel = code.kernel(name).ok_or(Error::NotFound)?;
    let driver = &mut *driver()?;
    let add = || {
        driver.functions.add(Function::new(module, kernel, &code.ptx().target, Arc::new(Forecaster::new(code.clone()))))
    };
    Ok(*driver.modules.get_mut(module)?.functions.entry(name.to_owned()).or_insert_with(add))
}

pub fn kernel_names(module: Handle<Module>) -> Result<Vec<String>> {
    Ok(driver()?.code(module)?.kernel_names().map(str::to_owned).collect())
}

pub fn variable(address: Out<u64>, size: Out<u64>, module: Handle<Module>, name: Text) -> Result {
    require(!address.is_null() || !size.is_null())?;
    let (code, name) = (driver()?.code(module)?, name.get()?);
    let variable = code.variables().iter().find(|variable| variable.name == name).ok_or(Error::NotFound)?;
    address.offer(variable.address);
    size.offer(variable.size);
    Ok(())
}

/// The options of the just-in-time compiler. Only its logs mean anything here.
pub struct JitOptions(Vec<(u32, Out<u8>)>);

impl JitOptions {
    pub fn read(count: u32, names: In<u32>, values: In<Out<u8>>) -> Result<Self> {
        let options = Self(names.items(count as usize)?.into_iter().zip(values.items(count as usize)?).collect());
        options.write_log(INFO_LOG, "");
        options.write_log(ERROR_LOG, "");
        Ok(options)
    }

    pub fn log_error(&self, text: &str) {
        self.write_log(ERROR_LOG, text);
    }

    /// The option after a log's gives its size, as a number in place of a pointer.
    fn write_log(&self, log: u32, text: &str) {
        let value = |wanted| self.0.iter().find(|(name, _)| *name == wanted).map(|(_, value)| *value);
        if let Some((buffer, size)) = value(log).zip(value(log + 1)) {
            let _ = buffer.set_text(text, size.address() as u32 as usize);
        }
    }
}

api!(
    fn cuModuleLoad(module: Out<Handle<Module>>, path: Text) -> Result {
        require(!module.is_null())?;
        module.set(load(&image::from_file(path)?, |_| ())?)
    }

    #[alias(cuModuleLoadFatBinary)]
    fn cuModuleLoadData(module: Out<Handle<Module>>, image: Text) -> Result {
        cuModuleLoadDataEx(module, image, 0, In::NULL, In::NULL)
    }

    fn cuModuleLoadDataEx(
        module: Out<Handle<Module>>,
        image: Text,
        count: u32,
        names: In<u32>,
        values: In<Out<u8>>,
    ) -> Result {
        require(!module.is_null())?;
        let options = JitOptions::read(count, names, values)?;
        module.set(load(&image::from_memory(image)?, |text| options.log_error(text))?)
    }

    fn cuModuleUnload(module: Handle<Module>) -> Result {
        unload(module)
    }

    fn cuModuleGetLoadingMode(mode: Out<u32>) -> Result {
        const EAGER: u32 = 1;
        mode.set(EAGER)
    }

    fn cuModuleGetFunction(found: Out<Handle<Function>>, module: Handle<Module>, name: Text) -> Result {
        found.set(function(module, &name.get()?)?)
    }

    fn cuModuleGetFunctionCount(count: Out<u32>, module: Handle<Module>) -> Result {
        count.set(kernel_names(module)?.len() as u32)
    }

    fn cuModuleEnumerateFunctions(functions: Out<Handle<Function>>, count: u32, module: Handle<Module>) -> Result {
        let names = kernel_names(module)?;
        functions
            .set_all(names.iter().take(count as usize).map(|name| function(module, name)).collect::<Result<Vec<_>>>()?)
    }

    fn cuModuleGetGlobal_v2(address: Out<u64>, size: Out<u64>, module: Handle<Module>, name: Text) -> Result {
        variable(address, size, module, name)
    }
);
