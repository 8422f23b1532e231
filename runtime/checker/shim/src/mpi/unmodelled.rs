//! The MPI calls that take a buffer and are not checked. A run that makes one says so.

use super::{Late, after};
use crate::{
    log,
    table::{Symbol, Word, hook},
};

macro_rules! unmodelled {
    ($([$($name:literal)+] $arguments:tt;)*) => {
        pub const LATE: &[&[Late]] = &[$(&[$(
            Late { name: $name, hook: hook!([$name] $arguments => note) },
            Late { name: concat!($name, "_c"), hook: hook!([$name, "_c"] $arguments => note) },
        )+]),*];
    };
}

unmodelled! {
    ["MPI_Psend_init" "MPI_Precv_init"] (buf, partitions, count, ty, peer, tag, comm, info, request);
    ["MPI_Pack_external" "MPI_Unpack_external"] (representation, input, input_size, a, b, c, d);
    ["MPI_File_read_all_begin" "MPI_File_write_all_begin" "MPI_File_read_ordered_begin" "MPI_File_write_ordered_begin"]
    (file, buf, count, ty);
    ["MPI_File_read_at_all_begin" "MPI_File_write_at_all_begin"] (file, offset, buf, count, ty);
    ["MPIX_Send_enqueue"] (buf, count, ty, dest, tag, comm);
    ["MPIX_Recv_enqueue" "MPIX_Isend_enqueue" "MPIX_Irecv_enqueue"] (buf, count, ty, peer, tag, comm, answer);
    ["MPIX_Allreduce_enqueue"] (send, recv, count, ty, op, comm);
}

unsafe fn note(function: &'static Symbol, arguments: &[Word]) -> i32 {
    // SAFETY: the hook passes the program's arguments.
    unsafe { after(function, arguments, |_, _| log::unmodelled(function.name(), "its buffer is not checked")) }
}
