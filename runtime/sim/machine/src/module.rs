//! A module whose variables have been given memory.

use std::fmt;
use std::sync::{Arc, OnceLock};

use inflight_ptx::{Space, Symbol};

use crate::address::FUNCTION;
use crate::memory::Global;
use crate::{Host, Kernel, Purpose, decode};

/// A loaded module.
pub struct Module {
    ptx: inflight_ptx::Module,
    variables: Vec<Variable>,
    /// For each variable of the PTX; 0 for one that is not in global or constant memory.
    addresses: Vec<u64>,
    /// For each function of the PTX.
    kernels: Vec<OnceLock<Arc<Kernel>>>,
}

/// A variable in global or constant memory.
#[derive(Clone, Debug)]
pub struct Variable {
    pub name: String,
    pub address: u64,
    pub size: u64,
}

/// Why a module could not be loaded.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum LoadError {
    Syntax(inflight_ptx::Error),
    OutOfMemory,
}

impl fmt::Display for LoadError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Syntax(error) => error.fmt(f),
            Self::OutOfMemory => f.write_str("there is no memory for the module's variables"),
        }
    }
}

impl std::error::Error for LoadError {}

impl Module {
    /// Parses `source`, and allocates and initializes its variables.
    pub fn load(source: &str, host: &dyn Host) -> Result<Self, LoadError> {
        let ptx = inflight_ptx::parse(source).map_err(LoadError::Syntax)?;
        let kernels = ptx.functions.iter().map(|_| OnceLock::new()).collect();
        let mut module = Self { addresses: vec![0; ptx.variables.len()], variables: Vec::new(), kernels, ptx };
        if module.allocate(host).is_none() {
            module.variables.iter().for_each(|variable| host.free(variable.address));
            return Err(LoadError::OutOfMemory);
        }
        module.initialize(host);
        Ok(module)
    }

    fn allocate(&mut self, host: &dyn Host) -> Option<()> {
        for (variable, address) in self.ptx.variables.iter().zip(&mut self.addresses) {
            // One of another file gets no address, so the instructions that name it are not supported.
            if matches!(variable.space, Space::Global | Space::Const) && !variable.is_extern {
                let purpose = if variable.is_managed { Purpose::Managed } else { Purpose::Variable };
                *address = host.allocate(variable.size.max(1), purpose)?;
                self.variables.push(Variable { name: variable.name.clone(), address: *address, size: variable.size });
            }
        }
        Some(())
    }

    fn initialize(&self, host: &dyn Host) {
        let mut global = Global::new(host);
        for (variable, &address) in self.ptx.variables.iter().zip(&self.addresses).filter(|(_, address)| **address != 0)
        {
            const ZEROS: &[u8] = &[0; 4096];
            for offset in (0..variable.size).step_by(ZEROS.len()) {
                global.initialize(address + offset, &ZEROS[..ZEROS.len().min((variable.size - offset) as usize)]);
            }
            if !variable.initial.is_empty() {
                global.initialize(address, &variable.initial);
            }
            for relocation in &variable.relocations {
                let target = match relocation.symbol {
                    Symbol::Module(index) => self.addresses[index],
                    Symbol::Function(index) => FUNCTION + index as u64,
                    _ => 0,
                };
                let value = target.wrapping_add_signed(relocation.addend) >> relocation.shift;
                global.initialize(address + relocation.offset, &value.to_le_bytes()[..relocation.size as usize]);
            }
        }
    }

    /// Each is an allocation of its own, which the host frees when it unloads the module.
    pub fn variables(&self) -> &[Variable] {
        &self.variables
    }

    pub fn ptx(&self) -> &inflight_ptx::Module {
        &self.ptx
    }

    pub fn kernel_names(&self) -> impl Iterator<Item = &str> {
        self.definitions().map(|(_, function)| function.name.as_str())
    }

    /// Decodes the kernel the first time that it is asked for.
    pub fn kernel(&self, name: &str) -> Option<Arc<Kernel>> {
        let (index, function) = self.definitions().find(|(_, function)| function.name == name)?;
        let decode = || Arc::new(Kernel::new(function, decode::program(&self.ptx, &self.addresses, index)));
        Some(self.kernels[index].get_or_init(decode).clone())
    }

    fn definitions(&self) -> impl Iterator<Item = (usize, &inflight_ptx::Function)> {
        self.ptx.functions.iter().enumerate().filter(|(_, function)| function.is_kernel && function.body.is_some())
    }
}
