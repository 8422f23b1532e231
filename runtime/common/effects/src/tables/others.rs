//! The libraries that have no rows for their operands. A run sees their kernels as any others without PTX.

use crate::{
    Action::*,
    table::{Table, declare},
};

const DIRECT: &str = "the memory that it reads or writes is not checked";

pub fn fill(table: &mut Table) {
    table.section = "cuTENSOR, API Reference";
    table.state(ThroughDriver, "cutensor*");

    table.section = "cuFile API Reference, cuFile IO API Functional Specification";
    declare! { Table::add, table, |r|
        "cuFile{Read,Write}" (file, buffer, bytes, file_offset, offset) => r.unmodelled(DIRECT);
        "cuFile{Read,Write}v" (file, buffers, count, file_offset, flags) => r.unmodelled(DIRECT);
        "cuFile{Read,Write}Async" (file, buffer, bytes, file_offset, offset, done, stream) => r.unmodelled(DIRECT);
        "cuFileBatchIOSubmit" (batch, count, jobs, flags) => r.unmodelled(DIRECT);
    }
    table.state(Nothing, "cuFile{BatchIO,Buf,Driver,Export,Get,Handle,Set,Stats,Stream,UseCount}*");

    table.section = "The references of NVRTC, NVTX and CUPTI";
    table.state(Nothing, "nvrtc* nvtx* cupti*");
}
