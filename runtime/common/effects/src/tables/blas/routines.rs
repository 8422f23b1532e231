//! The routines of cuBLAS: one row for each signature, with the type letters that share it.

use super::push_with_wide;
use crate::{
    Parameter,
    Role::{Read, Write},
    Size,
    table::{Table, declare},
    tables::dense::{Routine, at, on_side, routines},
};

fn add(table: &mut Table, names: &str, parameters: &[Parameter], describe: fn(&mut Routine)) {
    routines(table, "cublas", names, parameters, describe).into_iter().for_each(|row| push_with_wide(table, row));
}

pub fn fill(table: &mut Table) {
    level1(table);
    level2(table);
    level3(table);
    extensions(table);
}

fn level1(table: &mut Table) {
    table.section = "cuBLAS, 2.5 cuBLAS Level-1 Function Reference";
    declare! { add, table, |r|
        "{S,D,C,Z}axpy_v2" (handle, n, alpha, x, incx, y, incy) =>
            r.scalars([alpha]).vector(Read, at(x, incx), n).vector(Write, at(y, incy), n);
        "{S,D,C,Z}copy_v2" (handle, n, x, incx, y, incy) =>
            r.vector(Read, at(x, incx), n).vector(Write, at(y, incy), n);
        "{S,D,C,Z}swap_v2" (handle, n, x, incx, y, incy) =>
            r.vector(Write, at(x, incx), n).vector(Write, at(y, incy), n);
        "{S,D,C,Z,Cs,Zd}scal_v2" (handle, n, alpha, x, incx) =>
            r.scalars([alpha]).forward_vector(Write, at(x, incx), n);
        "{Sdot,Ddot,Cdotu,Cdotc,Zdotu,Zdotc}_v2" (handle, n, x, incx, y, incy, result) =>
            r.vector(Read, at(x, incx), n).vector(Read, at(y, incy), n).results([result]);
        "{S,D,Sc,Dz}{nrm2_v2,asum_v2}" (handle, n, x, incx, result) =>
            r.forward_vector(Read, at(x, incx), n).results([result]);
        "{Is,Id,Ic,Iz}{amax_v2,amin_v2}" (handle, n, x, incx, result) =>
            r.forward_vector(Read, at(x, incx), n).index(result);
        "{S,D,C,Z,Cs,Zd}rot_v2" (handle, n, x, incx, y, incy, c, s) =>
            r.scalars([s]).real().scalars([c]).vector(Write, at(x, incx), n).vector(Write, at(y, incy), n);
        "{S,D}rotm_v2" (handle, n, x, incx, y, incy, parameters) =>
            r.rotation(Read, parameters).vector(Write, at(x, incx), n).vector(Write, at(y, incy), n);
        "{S,D,C,Z}rotg_v2" (handle, a, b, c, s) => r.on_device_only([a, b, s]).real().on_device_only([c]);
        "{S,D}rotmg_v2" (handle, d1, d2, x1, y1, parameters) =>
            r.on_device_only([d1, d2, x1]).scalars([y1]).rotation(Write, parameters);

        // Level 1, with a type for each operand.
        "AxpyEx" (handle, n, alpha, ta, x, tx, incx, y, ty, incy, execution) =>
            r.scalar_type(ta).scalars([alpha]).vector(Read, at(x, incx).of(tx), n).vector(Write, at(y, incy).of(ty), n);
        "CopyEx" (handle, n, x, tx, incx, y, ty, incy) =>
            r.vector(Read, at(x, incx).of(tx), n).vector(Write, at(y, incy).of(ty), n);
        "SwapEx" (handle, n, x, tx, incx, y, ty, incy) =>
            r.vector(Write, at(x, incx).of(tx), n).vector(Write, at(y, incy).of(ty), n);
        "ScalEx" (handle, n, alpha, ta, x, tx, incx, execution) =>
            r.scalar_type(ta).scalars([alpha]).forward_vector(Write, at(x, incx).of(tx), n);
        "{DotEx,DotcEx}" (handle, n, x, tx, incx, y, ty, incy, result, tr, execution) =>
            r.vector(Read, at(x, incx).of(tx), n).vector(Read, at(y, incy).of(ty), n).scalar_type(tr).results([result]);
        "{Nrm2Ex,AsumEx}" (handle, n, x, tx, incx, result, tr, execution) =>
            r.forward_vector(Read, at(x, incx).of(tx), n).scalar_type(tr).results([result]);
        "{IamaxEx,IaminEx}" (handle, n, x, tx, incx, result) =>
            r.forward_vector(Read, at(x, incx).of(tx), n).index(result);
        "RotEx" (handle, n, x, tx, incx, y, ty, incy, c, s, tcs, execution) =>
            r.scalar_type(tcs).scalars([s]).real().scalars([c])
                .vector(Write, at(x, incx).of(tx), n).vector(Write, at(y, incy).of(ty), n);
        "RotmEx" (handle, n, x, tx, incx, y, ty, incy, parameters, tp, execution) =>
            r.scalar_type(tp).rotation(Read, parameters)
                .vector(Write, at(x, incx).of(tx), n).vector(Write, at(y, incy).of(ty), n);
    }
}

fn level2(table: &mut Table) {
    table.section = "cuBLAS, 2.6 cuBLAS Level-2 Function Reference";
    declare! { add, table, |r|
        "{S,D,C,Z}gemv_v2" (handle, trans, m, n, alpha, a, lda, x, incx, beta, y, incy) =>
            r.scalars([alpha, beta]).matrix(Read, at(a, lda), [m, n]).maps(at(x, incx), at(y, incy), trans, [m, n]);
        "{S,D,C,Z,HSH,HSS,TST,TSS}gemvBatched"
        (handle, trans, m, n, alpha, a, lda, x, incx, beta, y, incy, batch) =>
            r.scalars([alpha, beta]).listed(batch).matrix(Read, at(a, lda), [m, n])
                .maps(at(x, incx), at(y, incy), trans, [m, n]);
        "{S,D,C,Z,HSH,HSS,TST,TSS}gemvStridedBatched"
        (handle, trans, m, n, alpha, a, lda, sa, x, incx, sx, beta, y, incy, sy, batch) => {
            r.scalars([alpha, beta]).strided(batch).matrix(Read, at(a, lda).every(sa), [m, n]);
            r.maps(at(x, incx).every(sx), at(y, incy).every(sy), trans, [m, n])
        };
        "{S,D,C,Z}gbmv_v2" (handle, trans, m, n, kl, ku, alpha, a, lda, x, incx, beta, y, incy) =>
            r.scalars([alpha, beta]).band(at(a, lda), [kl, ku], n).maps(at(x, incx), at(y, incy), trans, [m, n]);
        "{Ssy,Dsy,Csy,Zsy,Che,Zhe}mv_v2" (handle, uplo, n, alpha, a, lda, x, incx, beta, y, incy) =>
            r.scalars([alpha, beta]).triangle(Read, at(a, lda), uplo, n)
                .vector(Read, at(x, incx), n).vector(Write, at(y, incy), n);
        "{Ssb,Dsb,Chb,Zhb}mv_v2" (handle, uplo, n, k, alpha, a, lda, x, incx, beta, y, incy) =>
            r.scalars([alpha, beta]).band(at(a, lda), [k], n).vector(Read, at(x, incx), n)
                .vector(Write, at(y, incy), n);
        "{Ssp,Dsp,Chp,Zhp}mv_v2" (handle, uplo, n, alpha, a, x, incx, beta, y, incy) =>
            r.scalars([alpha, beta]).packed(Read, a, n).vector(Read, at(x, incx), n).vector(Write, at(y, incy), n);
        "{S,D,C,Z}{trmv_v2,trsv_v2}" (handle, uplo, trans, diag, n, a, lda, x, incx) =>
            r.triangular(at(a, lda), uplo, diag, n).vector(Write, at(x, incx), n);
        "{S,D,C,Z}{tbmv_v2,tbsv_v2}" (handle, uplo, trans, diag, n, k, a, lda, x, incx) =>
            r.band(at(a, lda), [k], n).vector(Write, at(x, incx), n);
        "{S,D,C,Z}{tpmv_v2,tpsv_v2}" (handle, uplo, trans, diag, n, a, x, incx) =>
            r.packed(Read, a, n).vector(Write, at(x, incx), n);
        "{Sger,Dger,Cgeru,Cgerc,Zgeru,Zgerc}_v2" (handle, m, n, alpha, x, incx, y, incy, a, lda) =>
            r.scalars([alpha]).vector(Read, at(x, incx), m).vector(Read, at(y, incy), n)
                .matrix(Write, at(a, lda), [m, n]);
        "{S,D,C,Z}syr_v2" (handle, uplo, n, alpha, x, incx, a, lda) =>
            r.scalars([alpha]).vector(Read, at(x, incx), n).triangle(Write, at(a, lda), uplo, n);
        "{C,Z}her_v2" (handle, uplo, n, alpha, x, incx, a, lda) =>
            r.real().scalars([alpha]).vector(Read, at(x, incx), n).triangle(Write, at(a, lda), uplo, n);
        "{Ssy,Dsy,Csy,Zsy,Che,Zhe}r2_v2" (handle, uplo, n, alpha, x, incx, y, incy, a, lda) =>
            r.scalars([alpha]).vector(Read, at(x, incx), n)
                .vector(Read, at(y, incy), n).triangle(Write, at(a, lda), uplo, n);
        "{Ssp,Dsp,Chp,Zhp}r_v2" (handle, uplo, n, alpha, x, incx, a) =>
            r.real().scalars([alpha]).vector(Read, at(x, incx), n).packed(Write, a, n);
        "{Ssp,Dsp,Chp,Zhp}r2_v2" (handle, uplo, n, alpha, x, incx, y, incy, a) =>
            r.scalars([alpha]).vector(Read, at(x, incx), n).vector(Read, at(y, incy), n).packed(Write, a, n);
    }
}

fn level3(table: &mut Table) {
    table.section = "cuBLAS, 2.7 cuBLAS Level-3 Function Reference";
    declare! { add, table, |r|
        "{Sgemm_v2,Dgemm_v2,Cgemm_v2,Zgemm_v2,Hgemm,Cgemm3m,Zgemm3m}"
        (handle, ta, tb, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc) =>
            r.scalars([alpha, beta]).product([ta, tb], [m, n, k], [at(a, lda), at(b, ldb), at(c, ldc)]);
        "{Sgemm,Dgemm,Cgemm,Zgemm,Hgemm,Cgemm3m}Batched"
        (handle, ta, tb, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc, batch) =>
            r.scalars([alpha, beta]).listed(batch).product([ta, tb], [m, n, k], [at(a, lda), at(b, ldb), at(c, ldc)]);
        "{Sgemm,Dgemm,Cgemm,Zgemm,Hgemm,Cgemm3m}StridedBatched"
        (handle, ta, tb, m, n, k, alpha, a, lda, sa, b, ldb, sb, beta, c, ldc, sc, batch) => {
            let operands = [at(a, lda).every(sa), at(b, ldb).every(sb), at(c, ldc).every(sc)];
            r.scalars([alpha, beta]).strided(batch).product([ta, tb], [m, n, k], operands)
        };
        "{Sgemm,Cgemm,Cgemm3m}Ex" (handle, ta, tb, m, n, k, alpha, a, xa, lda, b, xb, ldb, beta, c, xc, ldc) =>
            r.scalars([alpha, beta])
                .product([ta, tb], [m, n, k], [at(a, lda).of(xa), at(b, ldb).of(xb), at(c, ldc).of(xc)]);
        "GemmEx" (handle, ta, tb, m, n, k, alpha, a, xa, lda, b, xb, ldb, beta, c, xc, ldc, compute, algorithm) => {
            let operands = [at(a, lda).of(xa), at(b, ldb).of(xb), at(c, ldc).of(xc)];
            r.compute_type(compute).scalars([alpha, beta]).product([ta, tb], [m, n, k], operands)
        };
        "GemmBatchedEx"
        (handle, ta, tb, m, n, k, alpha, a, xa, lda, b, xb, ldb, beta, c, xc, ldc, batch, compute, algorithm) => {
            let operands = [at(a, lda).of(xa), at(b, ldb).of(xb), at(c, ldc).of(xc)];
            r.compute_type(compute).scalars([alpha, beta]).listed(batch).product([ta, tb], [m, n, k], operands)
        };
        "GemmStridedBatchedEx"
        (handle, ta, tb, m, n, k, alpha, a, xa, lda, sa, b, xb, ldb, sb, beta, c, xc, ldc, sc, batch, compute,
         algorithm) => {
            let operands = [at(a, lda).of(xa).every(sa), at(b, ldb).of(xb).every(sb), at(c, ldc).of(xc).every(sc)];
            r.compute_type(compute).scalars([alpha, beta]).strided(batch).product([ta, tb], [m, n, k], operands)
        };
        "{S,D}gemmGroupedBatched" (handle, ta, tb, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc, groups, sizes) =>
            r.grouped(groups, sizes).product([ta, tb], [m, n, k], [at(a, lda), at(b, ldb), at(c, ldc)]);
        "GemmGroupedBatchedEx"
        (handle, ta, tb, m, n, k, alpha, a, xa, lda, b, xb, ldb, beta, c, xc, ldc, groups, sizes, compute) =>
            r.grouped(groups, sizes).product([ta, tb], [m, n, k], [at(a, lda).of(xa), at(b, ldb)
                .of(xb), at(c, ldc).of(xc)]);
        "{Ssy,Dsy,Csy,Zsy,Che,Zhe}mm_v2" (handle, side, uplo, m, n, alpha, a, lda, b, ldb, beta, c, ldc) => {
            r.scalars([alpha, beta]).triangle(Read, at(a, lda), uplo, on_side(side, m, n));
            r.matrix(Read, at(b, ldb), [m, n]).matrix(Write, at(c, ldc), [m, n])
        };
        "{S,D,C,Z}syrk_v2" (handle, uplo, trans, n, k, alpha, a, lda, beta, c, ldc) =>
            r.scalars([alpha, beta]).factor(at(a, lda), trans, [n, k]).triangle(Write, at(c, ldc), uplo, n);
        "{C,Z}herk_v2" (handle, uplo, trans, n, k, alpha, a, lda, beta, c, ldc) =>
            r.real().scalars([alpha, beta]).factor(at(a, lda), trans, [n, k]).triangle(Write, at(c, ldc), uplo, n);
        "{Csyrk,Cherk}{Ex,3mEx}" (handle, uplo, trans, n, k, alpha, a, xa, lda, beta, c, xc, ldc) =>
            r.real().scalars([alpha, beta]).factor(at(a, lda).of(xa), trans, [n, k])
                .triangle(Write, at(c, ldc).of(xc), uplo, n);
        "{Ssy,Dsy,Csy,Zsy,Che,Zhe}{r2k_v2,rkx}" (handle, uplo, trans, n, k, alpha, a, lda, b, ldb, beta, c, ldc) => {
            r.scalars([alpha]).real().scalars([beta]).factor(at(a, lda), trans, [n, k])
                .factor(at(b, ldb), trans, [n, k]);
            r.triangle(Write, at(c, ldc), uplo, n)
        };
        "{S,D,C,Z}trmm_v2" (handle, side, uplo, trans, diag, m, n, alpha, a, lda, b, ldb, c, ldc) => {
            r.scalars([alpha]).triangular(at(a, lda), uplo, diag, on_side(side, m, n));
            r.matrix(Read, at(b, ldb), [m, n]).matrix(Write, at(c, ldc), [m, n])
        };
        "{S,D,C,Z}trsm_v2" (handle, side, uplo, trans, diag, m, n, alpha, a, lda, b, ldb) =>
            r.scalars([alpha]).triangular(at(a, lda), uplo, diag, on_side(side, m, n))
                .matrix(Write, at(b, ldb), [m, n]);
        "{S,D,C,Z}trsmBatched" (handle, side, uplo, trans, diag, m, n, alpha, a, lda, b, ldb, batch) =>
            r.scalars([alpha]).listed(batch).triangular(at(a, lda), uplo, diag, on_side(side, m, n))
                .matrix(Write, at(b, ldb), [m, n]);
    }
}

fn extensions(table: &mut Table) {
    table.section = "cuBLAS, 2.8 BLAS-like Extension";
    declare! { add, table, |r|
        "{S,D,C,Z}geam" (handle, ta, tb, m, n, alpha, a, lda, beta, b, ldb, c, ldc) =>
            r.term(alpha, at(a, lda), ta, [m, n]).term(beta, at(b, ldb), tb, [m, n]).matrix(Write, at(c, ldc), [m, n]);
        "{S,D,C,Z}dgmm" (handle, side, m, n, a, lda, x, incx, c, ldc) =>
            r.matrix(Read, at(a, lda), [m, n]).vector(Read, at(x, incx), on_side(side, m, n))
                .matrix(Write, at(c, ldc), [m, n]);
        "{S,D,C,Z}tpttr" (handle, uplo, n, packed, a, lda) =>
            r.packed(Read, packed, n).triangle(Write, at(a, lda), uplo, n);
        "{S,D,C,Z}trttp" (handle, uplo, n, a, lda, packed) =>
            r.triangle(Read, at(a, lda), uplo, n).packed(Write, packed, n);
        "{S,D,C,Z}getrfBatched" (handle, n, a, lda, pivots, info, batch) =>
            r.integers(Write, pivots, n * batch).integers(Write, info, batch)
                .listed(batch).matrix(Write, at(a, lda), [n, n]);
        "{S,D,C,Z}getrsBatched" (handle, trans, n, nrhs, a, lda, pivots, b, ldb, info, batch) =>
            r.integers(Read, pivots, n * batch).listed(batch)
                .matrix(Read, at(a, lda), [n, n]).matrix(Write, at(b, ldb), [n, nrhs]);
        "{S,D,C,Z}getriBatched" (handle, n, a, lda, pivots, c, ldc, info, batch) => {
            r.integers(Read, pivots, n * batch).integers(Write, info, batch);
            r.listed(batch).matrix(Read, at(a, lda), [n, n]).matrix(Write, at(c, ldc), [n, n])
        };
        "{S,D,C,Z}matinvBatched" (handle, n, a, lda, c, ldc, info, batch) =>
            r.integers(Write, info, batch).listed(batch)
                .matrix(Read, at(a, lda), [n, n]).matrix(Write, at(c, ldc), [n, n]);
        "{S,D,C,Z}geqrfBatched" (handle, m, n, a, lda, tau, info, batch) => {
            let reflectors = Size::Least([m.into(), n.into()].into());
            r.listed(batch).matrix(Write, at(a, lda), [m, n]).vector(Write, at(tau, 1), reflectors)
        };

        // What these touch is not worked out.
        "{S,D,C,Z}gelsBatched" (handle, trans, m, n, nrhs, a, lda, c, ldc, info, infos, batch) => r.unknown();
        "Uint8gemmBias" (handle, ta, tb, tc, m, n, k, a, a_bias, lda, b, b_bias, ldb, c, c_bias, ldc, factor, shift) =>
            r.unknown();
        "RotgEx" (handle, a, b, tab, c, s, tcs, execution) => r.unknown();
        "RotmgEx" (handle, d1, td1, d2, td2, x1, tx1, y1, ty1, parameters, tp, execution) => r.unknown();
    }
}
