//! cuDNN's calls that take their tensors as arguments, each after its descriptor. They are work on the handle's
//! stream.

use crate::{
    Action::*,
    Arg, Descriptor, On, Operand,
    Role::{Read, Write},
    Row,
    table::{Table, declare},
};

/// The handle comes first. The filters are the operands named `w` and `dw`.
fn computes<const N: usize>(row: &mut Row, inputs: [Arg; N], output: Arg) {
    row.does(Compute).on = On::Handle(Arg(0));
    for (role, tensor) in inputs.map(|input| (Read, input)).into_iter().chain([(Write, output)]) {
        let is_filter = ["w", "dw"].iter().any(|name| row.parameter(name) == Some(tensor));
        let kind = if is_filter { Descriptor::Filter } else { Descriptor::Tensor };
        row.uses(Operand::described(role, tensor, kind, Arg(tensor.0 - 1)));
    }
}

pub fn fill(table: &mut Table) {
    table.section = "cuDNN API Reference, the cudnn_cnn and cudnn_ops libraries";
    declare! { Table::add, table, |r|
        "cudnnConvolutionForward" (handle, alpha, xd, x, wd, w, conv, algorithm, scratch, bytes, beta, yd, y) =>
            computes(r, [x, w], y);
        "cudnnConvolutionBackwardData"
        (handle, alpha, wd, w, dyd, dy, conv, algorithm, scratch, bytes, beta, dxd, dx) =>
            computes(r, [w, dy], dx);
        "cudnnConvolutionBackwardFilter"
        (handle, alpha, xd, x, dyd, dy, conv, algorithm, scratch, bytes, beta, dwd, dw) =>
            computes(r, [x, dy], dw);
        "cudnnConvolutionBackwardBias" (handle, alpha, dyd, dy, beta, dbd, db) => computes(r, [dy], db);
        "cudnnConvolutionBiasActivationForward"
        (handle, alpha, xd, x, wd, w, conv, algorithm, scratch, bytes, beta, zd, z, bd, bias, activation, yd, y) =>
            computes(r, [x, w, z, bias], y);
        "cudnn{Activation,Pooling}Forward" (handle, kind, alpha, xd, x, beta, yd, y) => computes(r, [x], y);
        "cudnn{Activation,Pooling}Backward" (handle, kind, alpha, yd, y, dyd, dy, xd, x, beta, dxd, dx) =>
            computes(r, [y, dy, x], dx);
        "cudnnSoftmaxForward" (handle, algorithm, mode, alpha, xd, x, beta, yd, y) => computes(r, [x], y);
        "cudnnSoftmaxBackward" (handle, algorithm, mode, alpha, yd, y, dyd, dy, beta, dxd, dx) =>
            computes(r, [y, dy], dx);
        "cudnn{Add,Transform}Tensor" (handle, alpha, xd, x, beta, yd, y) => computes(r, [x], y);
        "cudnnOpTensor" (handle, op, alpha, ad, a, gamma, bd, b, beta, cd, c) => computes(r, [a, b], c);
        "cudnnReduceTensor" (handle, op, indices, index_bytes, scratch, bytes, alpha, ad, a, beta, cd, c) =>
            computes(r, [a], c);
        "cudnn{Set,Scale}Tensor" (handle, yd, y, value) => computes(r, [], y);
        "cudnnCreate" (out) => r.does(CreateHandle { out });
        "cudnnSetStream" (handle, stream) => r.does(SetStream { handle, stream });
    }
    // Setting a dropout descriptor runs a kernel.
    table.state(ThroughDriver, "cudnnSetDropoutDescriptor");
    table.state(Nothing, "cudnn{Get,Create}* cudnn{Set,Destroy}*Descriptor* cudnnSetConvolution*");
    table.state(ThroughDriver, "cudnn*");
}
