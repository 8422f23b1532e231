//! cuFFT. A transform is work on the stream of its plan, which also says how its arrays are laid out.

use crate::{
    Action::*,
    Arg, Descriptor, ElementSize, Lengths, On, Operand, Plan,
    Role::{Read, Write},
    Row,
    table::{Table, declare},
};

/// The handle comes first, by its address if the call also creates it.
fn plans(row: &mut Row, lengths: Lengths, batch: Option<Arg>) {
    let is_new = row.name.starts_with("cufftPlan");
    row.has_wide_counts = row.name.ends_with("64");
    row.does(MakePlan(Plan { handle: Arg(0), is_new, lengths, batch }));
}

/// The letters at the end of the name are the types. A transform to real numbers overwrites its input.
fn transforms(row: &mut Row, [handle, input, output]: [Arg; 3]) {
    let [from, to] = ["cufftExec".len(), row.name.len() - 1].map(|at| match row.name.as_bytes()[at] {
        b'R' => ElementSize::real(32),
        b'D' => ElementSize::real(64),
        b'C' => ElementSize::complex(64),
        _ => ElementSize::complex(128),
    });
    let role = if to == to.real_part() { Write } else { Read };
    row.does(Compute).on = On::Handle(handle);
    row.uses(Operand::described(role, input, Descriptor::PlanInput, handle).of(from))
        .uses(Operand::described(Write, output, Descriptor::PlanOutput, handle).of(to));
}

pub fn fill(table: &mut Table) {
    use Lengths::{Advanced, Given};
    table.section = "cuFFT, 2.4 Data Layout, 2.6 Advanced Data Layout and 3 API Reference";
    declare! { Table::add, table, |r|
        "cufftCreate" (out) => r.does(CreateHandle { out });
        "cufftDestroy" (handle) => r.does(DestroyHandle { handle });
        "cufftSetStream" (handle, stream) => r.does(SetStream { handle, stream });
        "cufftPlan1d" (out, x, kind, batch) => plans(r, Given(vec![x]), Some(batch));
        "cufftPlan2d" (out, x, y, kind) => plans(r, Given(vec![x, y]), None);
        "cufftPlan3d" (out, x, y, z, kind) => plans(r, Given(vec![x, y, z]), None);
        "cufftPlanMany" (out, rank, n, iembed, istride, idist, oembed, ostride, odist, kind, batch) => {
            let (input, output) = ([iembed, istride, idist], [oembed, ostride, odist]);
            plans(r, Advanced { rank, lengths: n, input, output }, Some(batch))
        };
        "cufftMakePlan1d" (handle, x, kind, batch, work) => plans(r, Given(vec![x]), Some(batch));
        "cufftMakePlan2d" (handle, x, y, kind, work) => plans(r, Given(vec![x, y]), None);
        "cufftMakePlan3d" (handle, x, y, z, kind, work) => plans(r, Given(vec![x, y, z]), None);
        "cufftMakePlanMany{,64}"
        (handle, rank, n, iembed, istride, idist, oembed, ostride, odist, kind, batch, work) => {
            let (input, output) = ([iembed, istride, idist], [oembed, ostride, odist]);
            plans(r, Advanced { rank, lengths: n, input, output }, Some(batch))
        };
        "cufftExec{R2C,C2R,D2Z,Z2D}" (handle, input, output) => transforms(r, [handle, input, output]);
        "cufftExec{C2C,Z2Z}" (handle, input, output, direction) => transforms(r, [handle, input, output]);
    }
    table.state(ThroughDriver, "cufftXt*");
    table.state(Nothing, "cufft{Estimate,Get,Set,Reset}*");
}
