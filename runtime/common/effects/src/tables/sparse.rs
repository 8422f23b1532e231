//! cuSPARSE's generic API, whose operands are descriptors. A call is work on the stream of its handle.

use crate::{
    Action::*,
    Arg, Blocking,
    Condition::ScalarsOnDevice,
    Descriptor::{self, DenseMatrix, DenseVector, SparseMatrix, SparseVector},
    Element, On, Operand,
    Role::{self, Read, Write},
    Row,
    table::{Table, declare},
};

/// The handle comes first.
fn computes<const N: usize>(row: &mut Row, operands: [(Role, Descriptor, Arg); N]) -> &mut Row {
    row.does(Compute).on = On::Handle(Arg(0));
    row.operands
        .extend(operands.map(|(role, kind, descriptor)| Operand::described(role, descriptor, kind, descriptor)));
    row
}

impl Row {
    fn scaled_by<const N: usize>(&mut self, scalars: [Arg; N], datatype: Arg) {
        self.operands
            .extend(scalars.map(|it| Operand::run(Read, it, Element::Cuda(datatype), 1).when(ScalarsOnDevice)));
    }
}

pub fn fill(table: &mut Table) {
    table.section = "cuSPARSE, 6.6 Generic API Functions";
    declare! { Table::add, table, |r|
        "cusparseSpMV" (handle, op, alpha, a, x, beta, y, compute, algorithm, scratch) =>
            computes(r, [(Read, SparseMatrix, a), (Read, DenseVector, x), (Write, DenseVector, y)])
                .scaled_by([alpha, beta], compute);
        "cusparseSpMM" (handle, opa, opb, alpha, a, b, beta, c, compute, algorithm, scratch) =>
            computes(r, [(Read, SparseMatrix, a), (Read, DenseMatrix, b), (Write, DenseMatrix, c)])
                .scaled_by([alpha, beta], compute);
        "cusparseSDDMM" (handle, opa, opb, alpha, a, b, beta, c, compute, algorithm, scratch) =>
            computes(r, [(Read, DenseMatrix, a), (Read, DenseMatrix, b), (Write, SparseMatrix, c)])
                .scaled_by([alpha, beta], compute);
        "cusparseSpSV_solve" (handle, op, alpha, a, x, y, compute, algorithm, analysis) =>
            computes(r, [(Read, SparseMatrix, a), (Read, DenseVector, x), (Write, DenseVector, y)])
                .scaled_by([alpha], compute);
        "cusparseSpSM_solve" (handle, opa, opb, alpha, a, b, c, compute, algorithm, analysis) =>
            computes(r, [(Read, SparseMatrix, a), (Read, DenseMatrix, b), (Write, DenseMatrix, c)])
                .scaled_by([alpha], compute);
        "cusparseSpVV" (handle, op, x, y, result, compute, scratch) =>
            computes(r, [(Read, SparseVector, x), (Read, DenseVector, y)]).blocks(Blocking::UnlessScalarsOnDevice)
                .uses(Operand::run(Write, result, Element::Cuda(compute), 1).when(ScalarsOnDevice));
        "cusparseGather" (handle, y, x) => computes(r, [(Read, DenseVector, y), (Write, SparseVector, x)]);
        "cusparseScatter" (handle, x, y) => computes(r, [(Read, SparseVector, x), (Write, DenseVector, y)]);
        "cusparseSparseToDense" (handle, a, b, algorithm, scratch) =>
            computes(r, [(Read, SparseMatrix, a), (Write, DenseMatrix, b)]);
    }
    table.section = "cuSPARSE, 4.2 Management API and 6.2 to 6.5, the descriptors";
    declare! { Table::add, table, |r|
        "cusparseCreate" (out) => r.does(CreateHandle { out });
        "cusparseSetStream" (handle, stream) => r.does(SetStream { handle, stream });
        "cusparseCreate{,Const}DnVec" (out, len, values, datatype) => r.does(Describe { out, values });
        "cusparseCreate{,Const}DnMat" (out, rows, columns, ld, values, datatype, order) =>
            r.does(Describe { out, values });
        "cusparseCreate{,Const}SpVec" (out, len, count, indices, values, itype, base, datatype) =>
            r.does(Describe { out, values });
        "cusparseCreate{,Const}Coo" (out, m, n, count, rows, columns, values, itype, base, datatype) =>
            r.does(Describe { out, values });
        "cusparseCreate{,Const}Cs{r,c}" (out, m, n, count, offsets, indices, values, otype, itype, base, datatype) =>
            r.does(Describe { out, values });
        "cusparse{Dn,Sp}{Vec,Mat}SetValues" (descriptor, values) => r.does(Redescribe { descriptor, values });
        "cusparse{Csr,Csc,Coo}SetPointers" (descriptor, offsets, indices, values) =>
            r.does(Redescribe { descriptor, values });
    }
    table.state(
        Nothing,
        "cusparse*_{bufferSize*,createDescr,destroyDescr} cusparse{Get,Set,Create,Logger}* cusparse*Get
        cusparse{Dn,Sp}{Vec,Mat}{Get,Set}* cusparseDestroy{Dn,Sp,Mat}* cusparse{Csr,Coo}SetStridedBatch",
    );
    table.state(ThroughDriver, "cusparse*");
}
