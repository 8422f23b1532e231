//! The binary interface of the MPI that the program loaded: Open MPI's, that of the MPICH family, or the
//! standard ABI of MPI 5.

use std::{
    ffi::{CStr, CString},
    sync::OnceLock,
};

use inflight_protocol::trace::OPERATIONS;

use crate::{
    loader::real_dlsym,
    table::{Symbol, Word, find, symbol},
};

/// A communicator, datatype, request or other object: an `int` in MPICH, and else a pointer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Handle(u64);

impl From<Handle> for Word {
    fn from(handle: Handle) -> Self {
        Self(handle.0)
    }
}

/// `MPI_UNDEFINED`, on which all agree.
pub const UNDEFINED: i32 = -32766;

pub struct Abi {
    handle_bytes: usize,
    pub status_bytes: usize,
    /// Which `int` of a status is its source, and `MPI_STATUS_IGNORE`.
    pub source_index: usize,
    pub ignored_status: Word,
    /// From `MPI_THREAD_SINGLE` to `MPI_THREAD_MULTIPLE`.
    pub thread_levels: [i32; 4],
    pub shared_lock: i32,
    /// In the order of [`OPERATIONS`].
    pub operations: [Handle; OPERATIONS.len()],
    pub null_request: Handle,
    pub self_comm: Handle,
    pub world: Handle,
    pub null_comm: Handle,
    pub null_datatype: Handle,
    pub no_op: Handle,
    pub in_place: Word,
    pub proc_null: i32,
    pub any_source: i32,
    pub any_tag: i32,
    pub root: i32,
    pub cartesian: i32,
    pub graph: i32,
    pub distributed_graph: i32,
    /// Gives a combiner the number that it has in Open MPI.
    pub combiner: fn(i32) -> i32,
    pub order_c: i32,
    /// `MPI_DISTRIBUTE_BLOCK`, followed by `CYCLIC`.
    pub first_distribution: i32,
    /// `MPI_DISTRIBUTE_DFLT_DARG`.
    pub default_block: i32,
}

impl Abi {
    /// The interface of the loaded MPI; `None` if it is none of the three.
    pub fn get() -> Option<&'static Self> {
        static ABI: OnceLock<Option<Abi>> = OnceLock::new();
        let native = || Self::open_mpi().or_else(Self::mpich);
        ABI.get_or_init(|| if has_standard_abi() { Self::standard() } else { native() }).as_ref()
    }

    /// The drafts that came before MPI 5 had other values.
    fn standard() -> Option<Self> {
        use super::datatype::combiner::*;
        let is_known = version(symbol!("PMPI_Abi_get_version"))? == 1 && version(symbol!("PMPI_Get_version"))? >= 5;
        is_known.then_some(Self {
            handle_bytes: 8,
            status_bytes: 32,
            source_index: 0,
            ignored_status: Word::NULL,
            thread_levels: [0, 1024, 2048, 4096],
            shared_lock: 302,
            operations: [0x23, 0x22, 0x21, 0x24, 0x30, 0x28, 0x31, 0x29, 0x32, 0x2a, 0x38, 0x39].map(Handle),
            null_request: Handle(0x180),
            self_comm: Handle(0x102),
            world: Handle(0x101),
            null_comm: Handle(0x100),
            null_datatype: Handle(0x200),
            no_op: Handle(0x3d),
            in_place: Word(1),
            proc_null: -3,
            any_source: -1,
            any_tag: -2,
            root: -4,
            cartesian: 211,
            graph: 212,
            distributed_graph: 213,
            combiner: |code| match code {
                101..=112 => [
                    NAMED,
                    DUP,
                    CONTIGUOUS,
                    VECTOR,
                    HVECTOR,
                    INDEXED,
                    HINDEXED,
                    INDEXED_BLOCK,
                    HINDEXED_BLOCK,
                    STRUCT,
                    SUBARRAY,
                    DARRAY,
                ][code as usize - 101],
                113..=115 => *F90.start(),
                116 => RESIZED,
                117 => VALUE_INDEX,
                _ => -1,
            },
            order_c: 12,
            first_distribution: 17,
            default_block: 19,
        })
    }

    fn open_mpi() -> Option<Self> {
        let world = global(c"ompi_mpi_comm_world")?;
        let operation = |name: &str| global(&CString::new(format!("ompi_mpi_op_{}", name.to_lowercase())).ok()?);
        Some(Self {
            handle_bytes: 8,
            status_bytes: 24,
            source_index: 0,
            ignored_status: Word::NULL,
            thread_levels: [0, 1, 2, 3],
            shared_lock: 2,
            operations: OPERATIONS.map(|name| operation(name).unwrap_or(Handle(0))),
            null_request: global(c"ompi_request_null")?,
            self_comm: global(c"ompi_mpi_comm_self")?,
            world,
            null_comm: global(c"ompi_mpi_comm_null")?,
            null_datatype: global(c"ompi_mpi_datatype_null")?,
            no_op: global(c"ompi_mpi_op_no_op")?,
            in_place: Word(1),
            proc_null: -2,
            any_source: -1,
            any_tag: -1,
            root: -4,
            cartesian: 1,
            graph: 2,
            distributed_graph: 3,
            combiner: |code| code,
            order_c: 0,
            first_distribution: 0,
            default_block: -1,
        })
    }

    fn mpich() -> Option<Self> {
        // `MPI_DUP_FN` names this function, so the whole family exports it.
        find(c"MPIR_Dup_fn")?;
        Some(Self {
            handle_bytes: 4,
            status_bytes: 20,
            source_index: 2,
            ignored_status: Word(1),
            thread_levels: [0, 1, 2, 3],
            shared_lock: 235,
            operations: std::array::from_fn(|index| Handle(0x5800_0001 + index as u64)),
            null_request: Handle(0x2c00_0000),
            self_comm: Handle(0x4400_0001),
            world: Handle(0x4400_0000),
            null_comm: Handle(0x0400_0000),
            null_datatype: Handle(0x0c00_0000),
            no_op: Handle(0x5800_000e),
            in_place: Word(u64::MAX),
            proc_null: -1,
            any_source: -2,
            any_tag: -1,
            root: -3,
            cartesian: 2,
            graph: 1,
            distributed_graph: 3,
            combiner: |code| code - 1,
            order_c: 56,
            first_distribution: 121,
            default_block: -49767,
        })
    }

    /// A handle that was passed by value, or written to the start of a zeroed word.
    pub fn handle(&self, word: Word) -> Handle {
        Handle(if self.handle_bytes == 8 { word.0 } else { word.0 & u64::from(u32::MAX) })
    }

    /// Element `index` of an array of handles.
    ///
    /// # Safety
    /// The array holds more than `index` handles.
    pub unsafe fn handle_at(&self, array: Word, index: usize) -> Handle {
        // SAFETY: the caller's promise.
        Handle(unsafe {
            if self.handle_bytes == 8 { array.element(index) } else { array.element::<u32>(index).into() }
        })
    }
}

/// One of Open MPI's predefined objects. An executable that names one holds the copy that counts.
fn global(name: &CStr) -> Option<Handle> {
    // SAFETY: a pseudo-handle and a C string.
    let visible = unsafe { real_dlsym(libc::RTLD_DEFAULT, name.as_ptr()) };
    Some(Handle(if visible.is_null() { find(name)?.as_ptr() } else { visible } as u64))
}

/// The major version that a function gives.
fn version(function: &Symbol) -> Option<i32> {
    let [mut major, mut minor] = [0; 2];
    // SAFETY: the function stores two integers, and may be called before MPI starts.
    (unsafe { function.call(&[Word::out(&mut major), Word::out(&mut minor)]) } == 0).then_some(major)
}

/// Such a library also holds the symbols by which its own MPI is known.
fn has_standard_abi() -> bool {
    version(symbol!("PMPI_Abi_get_version")).is_some_and(|major| major >= 1) || in_standard_abi_library()
}

fn in_standard_abi_library() -> bool {
    let Some(function) = symbol!("PMPI_Init").address() else { return false };
    // SAFETY: `dladdr` fills the structure, with a file name if it succeeds.
    unsafe {
        let mut info = std::mem::zeroed();
        libc::dladdr(function.as_ptr(), &mut info) != 0
            && CStr::from_ptr(info.dli_fname).to_string_lossy().contains("mpi_abi")
    }
}
