//! cuFFT. A transform is work on the stream of its plan, which also says how its arrays are laid out.

use crate::{
    Action::*,
    Arg, Descriptor, Lengths, On, Operand, Plan, PlanTypes,
    Role::{self, Read, Write},
    Row,
    table::{Table, declare},
};

/// The handle comes first, by its address if the call also creates it.
fn plans(row: &mut Row, lengths: Lengths, batch: Option<Arg>, types: PlanTypes) {
    let is_new = row.name.starts_with("cufftPlan");
    row.has_wide_counts = row.name.ends_with("64") || row.name.starts_with("cufftXt");
    row.does(MakePlan(Plan { handle: Arg(0), is_new, lengths, batch, types }));
}

fn transforms(row: &mut Row, [handle, input, output]: [Arg; 3], of_input: Role) {
    row.does(Compute).on = On::Handle(handle);
    row.uses(Operand::described(of_input, input, Descriptor::PlanInput, handle)).uses(Operand::described(
        Write,
        output,
        Descriptor::PlanOutput,
        handle,
    ));
}

pub fn fill(table: &mut Table) {
    use Lengths::{Advanced, Given};
    use PlanTypes::{Each, Transform};
    table.section = "cuFFT, 2.4 Data Layout, 2.6 Advanced Data Layout and 3 API Reference";
    declare! { Table::add, table, |r|
        "cufftCreate" (out) => r.does(CreateHandle { out });
        "cufftDestroy" (handle) => r.does(DestroyHandle { handle });
        "cufftSetStream" (handle, stream) => r.does(SetStream { handle, stream });
        "cufftPlan1d" (out, x, kind, batch) => plans(r, Given(vec![x]), Some(batch), Transform(kind));
        "cufftPlan2d" (out, x, y, kind) => plans(r, Given(vec![x, y]), None, Transform(kind));
        "cufftPlan3d" (out, x, y, z, kind) => plans(r, Given(vec![x, y, z]), None, Transform(kind));
        "cufftPlanMany" (out, rank, n, iembed, istride, idist, oembed, ostride, odist, kind, batch) => {
            let (input, output) = ([iembed, istride, idist], [oembed, ostride, odist]);
            plans(r, Advanced { rank, lengths: n, input, output }, Some(batch), Transform(kind))
        };
        "cufftMakePlan1d" (handle, x, kind, batch, work) => plans(r, Given(vec![x]), Some(batch), Transform(kind));
        "cufftMakePlan2d" (handle, x, y, kind, work) => plans(r, Given(vec![x, y]), None, Transform(kind));
        "cufftMakePlan3d" (handle, x, y, z, kind, work) => plans(r, Given(vec![x, y, z]), None, Transform(kind));
        "cufftMakePlanMany{,64}"
        (handle, rank, n, iembed, istride, idist, oembed, ostride, odist, kind, batch, work) => {
            let (input, output) = ([iembed, istride, idist], [oembed, ostride, odist]);
            plans(r, Advanced { rank, lengths: n, input, output }, Some(batch), Transform(kind))
        };
        "cufftXtMakePlanMany"
        (handle, rank, n, iembed, istride, idist, itype, oembed, ostride, odist, otype, batch, work, compute) => {
            let (input, output) = ([iembed, istride, idist], [oembed, ostride, odist]);
            plans(r, Advanced { rank, lengths: n, input, output }, Some(batch), Each([itype, otype]))
        };
        "cufftExec{R2C,D2Z}" (handle, input, output) => transforms(r, [handle, input, output], Read);
        // A transform to real numbers overwrites its input.
        "cufftExec{C2R,Z2D}" (handle, input, output) => transforms(r, [handle, input, output], Write);
        "cufftExec{C2C,Z2Z} cufftXtExec" (handle, input, output, direction) =>
            transforms(r, [handle, input, output], Read);
    }
    table.state(ThroughDriver, "cufftXt*");
    table.state(Nothing, "cufft{Estimate,Get,Set,Reset}*");
}
