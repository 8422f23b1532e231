//! The binary interface of the MPI that the program loaded: Open MPI's, or that of the MPICH family.

use std::{ffi::CStr, sync::OnceLock};

use crate::{
    loader::real_dlsym,
    table::{Word, find, symbol},
};

/// A communicator, datatype, request or other object: a pointer in Open MPI, an `int` in MPICH.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Handle(u64);

impl From<Handle> for Word {
    fn from(handle: Handle) -> Self {
        Self(handle.0)
    }
}

/// `MPI_UNDEFINED`, on which the two agree.
pub const UNDEFINED: i32 = -32766;
/// `MPI_ANY_TAG`, likewise.
pub const ANY_TAG: i32 = -1;

pub struct Abi {
    handle_bytes: usize,
    pub status_bytes: usize,
    pub world: Handle,
    pub null_comm: Handle,
    pub null_datatype: Handle,
    pub no_op: Handle,
    pub in_place: Word,
    pub proc_null: i32,
    pub any_source: i32,
    pub root: i32,
    pub cartesian: i32,
    pub graph: i32,
    pub distributed_graph: i32,
    /// `MPI_COMBINER_NAMED`. The other combiners follow it in the same order in both.
    pub first_combiner: i32,
    pub order_c: i32,
    /// `MPI_DISTRIBUTE_BLOCK`, followed by `CYCLIC` and `NONE`.
    pub first_distribution: i32,
}

impl Abi {
    /// The interface of the loaded MPI; `None` if it is neither of the two.
    pub fn get() -> Option<&'static Self> {
        static ABI: OnceLock<Option<Abi>> = OnceLock::new();
        ABI.get_or_init(|| Self::open_mpi().or_else(Self::mpich)).as_ref()
    }

    fn open_mpi() -> Option<Self> {
        Some(Self {
            handle_bytes: 8,
            status_bytes: 24,
            world: global(c"ompi_mpi_comm_world")?,
            null_comm: global(c"ompi_mpi_comm_null")?,
            null_datatype: global(c"ompi_mpi_datatype_null")?,
            no_op: global(c"ompi_mpi_op_no_op")?,
            in_place: Word(1),
            proc_null: -2,
            any_source: -1,
            root: -4,
            cartesian: 1,
            graph: 2,
            distributed_graph: 3,
            first_combiner: 0,
            order_c: 0,
            first_distribution: 0,
        })
    }

    fn mpich() -> Option<Self> {
        // `MPI_DUP_FN` names this function, so the whole family exports it.
        find(c"MPIR_Dup_fn")?;
        if in_standard_abi_library() {
            return None;
        }
        Some(Self {
            handle_bytes: 4,
            status_bytes: 20,
            world: Handle(0x4400_0000),
            null_comm: Handle(0x0400_0000),
            null_datatype: Handle(0x0c00_0000),
            no_op: Handle(0x5800_000e),
            in_place: Word(u64::MAX),
            proc_null: -1,
            any_source: -2,
            root: -3,
            cartesian: 2,
            graph: 1,
            distributed_graph: 3,
            first_combiner: 1,
            order_c: 56,
            first_distribution: 121,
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

fn in_standard_abi_library() -> bool {
    let Some(function) = symbol!("PMPI_Init").address() else { return false };
    // SAFETY: `dladdr` fills the structure, with a file name if it succeeds.
    unsafe {
        let mut info = std::mem::zeroed();
        libc::dladdr(function.as_ptr(), &mut info) != 0
            && CStr::from_ptr(info.dli_fname).to_string_lossy().contains("mpi_abi")
    }
}
