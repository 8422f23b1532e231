//! cuSOLVER's dense routines, which are work on the stream of their handle.

use super::dense::{Routine, at, on_side, routines};
use crate::{
    Action::*,
    Arg,
    Constant::Letter,
    Parameter,
    Role::{Read, Write},
    Size,
    table::{Table, declare},
};

/// The routines whose names start with `X` have 64-bit sizes, and take each operand's type.
fn add(table: &mut Table, names: &str, parameters: &[Parameter], describe: fn(&mut Routine)) {
    for mut row in routines(table, "cusolverDn", names, parameters, describe) {
        row.has_wide_counts = row.name.starts_with("cusolverDnX");
        table.push(row);
    }
}

fn least(m: Arg, n: Arg) -> Size {
    Size::Least([m.into(), n.into()].into())
}

/// How many singular vectors a job of `gesvd` stores, of which there are `all`.
fn stored(job: Arg, all: Arg, some: Size) -> Size {
    job.is(Letter(b'A')).choose(all, job.is(Letter(b'S')).choose(some, 0))
}

pub fn fill(table: &mut Table) {
    table.section = "cuSOLVER, 2.4.2 Dense Linear Solver Reference and 2.4.3 Dense Eigenvalue Solver Reference";
    declare! { add, table, |r|
        "{S,D,C,Z}potr{f,i}" (handle, uplo, n, a, lda, work, lwork, info) =>
            r.triangle(Write, at(a, lda), uplo, n).vector(Write, at(work, 1), lwork).integers(Write, info, 1);
        "{S,D,C,Z}potrs" (handle, uplo, n, nrhs, a, lda, b, ldb, info) =>
            r.triangle(Read, at(a, lda), uplo, n).matrix(Write, at(b, ldb), [n, nrhs]).integers(Write, info, 1);
        // The workspace's size is not passed.
        "{S,D,C,Z}getrf" (handle, m, n, a, lda, work, pivots, info) =>
            r.matrix(Write, at(a, lda), [m, n]).vector(Write, at(work, 1), 1)
                .integers(Write, pivots, least(m, n)).integers(Write, info, 1);
        "{S,D,C,Z}getrs" (handle, trans, n, nrhs, a, lda, pivots, b, ldb, info) =>
            r.matrix(Read, at(a, lda), [n, n]).integers(Read, pivots, n)
                .matrix(Write, at(b, ldb), [n, nrhs]).integers(Write, info, 1);
        "{S,D,C,Z}geqrf" (handle, m, n, a, lda, tau, work, lwork, info) =>
            r.matrix(Write, at(a, lda), [m, n]).vector(Write, at(tau, 1), least(m, n))
                .vector(Write, at(work, 1), lwork).integers(Write, info, 1);
        "{Sor,Dor,Cun,Zun}gqr" (handle, m, n, k, a, lda, tau, work, lwork, info) =>
            r.matrix(Write, at(a, lda), [m, n]).vector(Read, at(tau, 1), k)
                .vector(Write, at(work, 1), lwork).integers(Write, info, 1);
        "{Sor,Dor,Cun,Zun}mqr" (handle, side, trans, m, n, k, a, lda, tau, c, ldc, work, lwork, info) =>
            r.matrix(Read, at(a, lda), [on_side(side, m, n), k.into()]).vector(Read, at(tau, 1), k)
                .matrix(Write, at(c, ldc), [m, n]).vector(Write, at(work, 1), lwork).integers(Write, info, 1);
        "{Ssy,Dsy,Che,Zhe}evd" (handle, job, uplo, n, a, lda, values, work, lwork, info) =>
            r.matrix(Write, at(a, lda), [n, n]).reals(values, n)
                .vector(Write, at(work, 1), lwork).integers(Write, info, 1);
        "{Ssy,Dsy,Che,Zhe}evj" (handle, job, uplo, n, a, lda, values, work, lwork, info, settings) =>
            r.matrix(Write, at(a, lda), [n, n]).reals(values, n)
                .vector(Write, at(work, 1), lwork).integers(Write, info, 1);
        "{Ssy,Dsy,Che,Zhe}gvd" (handle, kind, job, uplo, n, a, lda, b, ldb, values, work, lwork, info) =>
            r.matrix(Write, at(a, lda), [n, n]).triangle(Write, at(b, ldb), uplo, n).reals(values, n)
                .vector(Write, at(work, 1), lwork).integers(Write, info, 1);
        "{S,D,C,Z}gesvd" (handle, ujob, vjob, m, n, a, lda, values, u, ldu, v, ldv, work, lwork, rest, info) =>
            r.matrix(Write, at(a, lda), [m, n]).reals(values, least(m, n))
                .matrix(Write, at(u, ldu), [m.into(), stored(ujob, m, least(m, n))])
                .matrix(Write, at(v, ldv), [stored(vjob, n, least(m, n)), n.into()])
                .vector(Write, at(work, 1), lwork).integers(Write, info, 1);
    }
    table.section = "cuSOLVER, 2.4.4 and 2.4.5, the 64-bit API";
    declare! { add, table, |r|
        "Xpotrf" (handle, settings, uplo, n, ta, a, lda, compute, work, bytes, host, host_bytes, info) =>
            r.triangle(Write, at(a, lda).of(ta), uplo, n).workspace(work, bytes).integers(Write, info, 1);
        "Xpotrs" (handle, settings, uplo, n, nrhs, ta, a, lda, tb, b, ldb, info) =>
            r.triangle(Read, at(a, lda).of(ta), uplo, n).matrix(Write, at(b, ldb).of(tb), [n, nrhs])
                .integers(Write, info, 1);
        "Xgetrf" (handle, settings, m, n, ta, a, lda, pivots, compute, work, bytes, host, host_bytes, info) =>
            r.matrix(Write, at(a, lda).of(ta), [m, n]).integers(Write, pivots, least(m, n) * 2)
                .workspace(work, bytes).integers(Write, info, 1);
        "Xgetrs" (handle, settings, trans, n, nrhs, ta, a, lda, pivots, tb, b, ldb, info) =>
            r.matrix(Read, at(a, lda).of(ta), [n, n]).integers(Read, pivots, n * 2)
                .matrix(Write, at(b, ldb).of(tb), [n, nrhs]).integers(Write, info, 1);
        "Xgeqrf" (handle, settings, m, n, ta, a, lda, tt, tau, compute, work, bytes, host, host_bytes, info) =>
            r.matrix(Write, at(a, lda).of(ta), [m, n]).vector(Write, at(tau, 1).of(tt), least(m, n))
                .workspace(work, bytes).integers(Write, info, 1);
        "Xsyevd"
        (handle, settings, job, uplo, n, ta, a, lda, tv, values, compute, work, bytes, host, host_bytes, info) =>
            r.matrix(Write, at(a, lda).of(ta), [n, n]).vector(Write, at(values, 1).of(tv), n)
                .workspace(work, bytes).integers(Write, info, 1);
    }
    table.section = "cuSOLVER, the helper functions of each interface";
    declare! { Table::add, table, |r|
        "cusolver{Dn,Sp}Create" (out) => r.does(CreateHandle { out });
        "cusolver{Dn,Sp}SetStream" (handle, stream) => r.does(SetStream { handle, stream });
    }
    table.state(
        Nothing,
        "cusolver*_bufferSize cusolverGet* cusolverDn{Get,Set,Create,Logger}* cusolverDnDestroy*{Info,Params}",
    );
    table.state(ThroughDriver, "cusolver*");
}
