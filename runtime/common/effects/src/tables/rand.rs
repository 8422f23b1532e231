//! cuRAND's host interface: a generator fills an array on its stream.

use crate::{
    Action::*,
    Arg, On, Operand,
    Role::Write,
    Row,
    table::{Table, declare},
};

fn generates(row: &mut Row, [generator, output, count]: [Arg; 3]) {
    let bytes = if row.name.ends_with("Double") || row.name.ends_with("LongLong") { 8 } else { 4 };
    row.does(Compute).uses(Operand::bytes(Write, output, count * bytes)).on = On::Handle(generator);
}

pub fn fill(table: &mut Table) {
    table.section = "cuRAND, Host API";
    declare! { Table::add, table, |r|
        "curandCreateGenerator" (out, kind) => r.does(CreateHandle { out });
        "curandDestroyGenerator" (handle) => r.does(DestroyHandle { handle });
        "curandSetStream" (handle, stream) => r.does(SetStream { handle, stream });
        "curandGenerateSeeds" (handle) => r.does(Internal);
        "curandGenerate{,LongLong,Uniform,UniformDouble}" (handle, output, count) =>
            generates(r, [handle, output, count]);
        "curandGenerate{,Log}Normal" (handle, output, count, mean: f32, deviation: f32) =>
            generates(r, [handle, output, count]);
        "curandGenerate{,Log}NormalDouble" (handle, output, count, mean: f64, deviation: f64) =>
            generates(r, [handle, output, count]);
        "curandGeneratePoisson" (handle, output, count, lambda: f64) => generates(r, [handle, output, count]);
        "curandGeneratePoissonMethod" (handle, output, count, lambda: f64, method) =>
            generates(r, [handle, output, count]);
        "curandGenerateBinomial" (handle, output, count, trials, probability: f64) =>
            generates(r, [handle, output, count]);
        "curandGenerateBinomialMethod" (handle, output, count, trials, probability: f64, method) =>
            generates(r, [handle, output, count]);
    }
    table.state(Nothing, "curand{Get,Set}* curandCreateGeneratorHost curand{CreatePoisson,Destroy}Distribution");
}
