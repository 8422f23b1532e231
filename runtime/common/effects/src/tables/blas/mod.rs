//! cuBLAS and cuBLASLt. Each routine and each copy also has a form with 64-bit counts, `_64`.

mod routines;

use crate::{
    Action::*,
    Arg, Blocking, Descriptor, On, Operand, Parameter,
    Role::{self, Read, Write},
    Row, Size, Space,
    table::{Table, declare, expand},
};

pub fn fill(table: &mut Table) {
    routines::fill(table);
    helpers(table);
    light(table);
}

fn push_with_wide(table: &mut Table, row: Row) {
    table.push(Row { has_wide_counts: true, ..row.with_suffix("_64") });
    table.push(row);
}

/// Adds copies, each of which waits for the default stream, and their `Async` forms, which take a stream.
fn add_copy(table: &mut Table, names: &str, parameters: &[Parameter], describe: fn(&mut Row)) {
    for name in expand(names) {
        let (to, from) =
            if name.starts_with("cublasSet") { (Space::Device, Space::Host) } else { (Space::Host, Space::Device) };
        let mut row = table.blank(name, Some(parameters));
        describe(row.does(Copy { to, from, is_between_contexts: false }));
        let mut queued = row.with_suffix("Async");
        let stream = queued.takes("stream");
        queued.on(stream).blocks(Blocking::AsCopy);
        push_with_wide(table, queued);
        push_with_wide(table, Row { on: On::Default, blocking: Blocking::Stream, ..row });
    }
}

fn helpers(table: &mut Table) {
    table.section = "cuBLAS, 2.4 cuBLAS Helper Function Reference";
    declare! { add_copy, table, |r|
        "cublas{Set,Get}Vector" (n, size, from, from_step, to, to_step) =>
            r.uses(Operand::pitched(Write, to, to_step * size, size, n))
                .uses(Operand::pitched(Read, from, from_step * size, size, n));
        "cublas{Set,Get}Matrix" (rows, columns, size, from, from_step, to, to_step) =>
            r.uses(Operand::pitched(Write, to, to_step * size, rows * Size::from(size), columns))
                .uses(Operand::pitched(Read, from, from_step * size, rows * Size::from(size), columns));
    }
    declare! { Table::add, table, |r|
        "cublasCreate_v2 cublasLtCreate" (out) => r.does(CreateHandle { out });
        "cublasDestroy_v2 cublasLtDestroy" (handle) => r.does(DestroyHandle { handle }).blocks(Blocking::Device);
        "cublasSetStream_v2" (handle, stream) => r.does(SetStream { handle, stream });
        "cublasSetPointerMode_v2" (handle, mode) => r.does(SetPointerMode { handle, mode });
        "cublasSetWorkspace_v2" (handle, workspace, bytes) => r.does(Internal);
    }
    table.state(ThroughDriver, "cublasXt*");
    table.state(Nothing, "cublas{Get,Set,Logger}* cublasXerbla");
}

fn laid_out(role: Role, address: Arg, layout: Arg) -> Operand {
    Operand::described(role, address, Descriptor::MatrixLayout, layout)
}

fn light(table: &mut Table) {
    table.section = "cuBLAS, 3.4 cuBLASLt API Reference";
    declare! { Table::add, table, |r|
        "cublasLtMatmul" (
            handle, descriptor, alpha, a, a_layout, b, b_layout, beta, c, c_layout, d, d_layout, algorithm, scratch,
            bytes, stream
        ) => r.does(Compute).on(stream).uses(laid_out(Read, a, a_layout)).uses(laid_out(Read, b, b_layout))
            .uses(laid_out(Read, c, c_layout)).uses(laid_out(Write, d, d_layout));
        "cublasLtMatrixTransform" (handle, descriptor, alpha, a, a_layout, beta, b, b_layout, c, c_layout, stream) =>
            r.does(Compute).on(stream).uses(laid_out(Read, a, a_layout)).uses(laid_out(Read, b, b_layout))
                .uses(laid_out(Write, c, c_layout));
    }
    table.state(
        Nothing,
        "cublasLt{Get,Logger,HeuristicsCache,EmulationDesc,MatrixTransformDesc}* cublasLt{,Grouped}MatrixLayout*
        cublasLtMatmul{Algo,Desc,Preference}*",
    );
}
