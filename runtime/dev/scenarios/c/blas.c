// The exact cells that each kind of cuBLAS routine uses. A cell is a `float`.
#include "probe.h"

// Without prototypes each argument is passed as it is written: an `int`, a `long` or a pointer.
int cublasCreate_v2(), cublasSetStream_v2(), cublasSetPointerMode_v2();
int cublasSaxpy_v2(), cublasSaxpy_v2_64(), cublasDcopy_v2(), cublasSswap_v2(), cublasSscal_v2(), cublasSnrm2_v2();
int cublasIsamax_v2(), cublasSgemv_v2(), cublasSger_v2(), cublasStrsv_v2(), cublasSgemm_v2();
int cublasGemmEx(), cublasSsyrk_v2(), cublasStrsm_v2(), cublasSgeam(), cublasSdgmm(), cublasSgemmGroupedBatched();

enum { PLAIN = 0, TRANSPOSED = 1, LOWER = 0, UPPER = 1, LEFT = 0, RIGHT = 1, STORED = 0, UNIT = 1 };
enum { R_32F = 0, R_16F = 2, COMPUTE_32F = 68, ON_DEVICE = 1 };

static void *handle, *own;
static float one = 1, zero = 0;

#define USES(map, routine, ...) \
    (must(cublas##routine(handle, __VA_ARGS__)), PENDING(map), must(cuStreamSynchronize(own)))

int main(int argc, char **argv) {
    start(argc, argv);
    int *c = cells;
    must(cuStreamCreate(&own, 1));
    must(cublasCreate_v2(&handle));
    must(cublasSetStream_v2(handle, own));

    USES("r.r.r.www", Saxpy_v2, 3, &one, c, 2, c + 6, 1);
    USES("r..r.ww", Saxpy_v2_64, 2L, &one, c, -3L, c + 5, 1L);
    USES("rr..rrwwww", Dcopy_v2, 2, c, 2, c + 6, 1);
    USES("ww.w.w", Sswap_v2, 2, c, 1, c + 3, 2);
    USES("", Sscal_v2, 0, &one, c, 1);
    USES("rr.rr.rr.rrrww", Sgemv_v2, PLAIN, 2, 3, &one, c, 3, c + 9, 1, &zero, c + 12, 1);
    USES("rr.rr.rr.rr.www", Sgemv_v2, TRANSPOSED, 2, 3, &one, c, 3, c + 9, 1, &zero, c + 12, 1);
    USES("rrrrww.ww", Sger_v2, 2, 2, &one, c, 1, c + 2, 1, c + 4, 3);
    USES("...r..rr.www", Strsv_v2, UPPER, PLAIN, UNIT, 3, c, 3, c + 9, 1);
    USES("rr.rr.rrw.w", Sgemm_v2, TRANSPOSED, TRANSPOSED, 1, 2, 2, &one, c, 2, c + 3, 3, &zero, c + 8, 2);
    USES("rrrr.w..ww", Ssyrk_v2, UPPER, PLAIN, 2, 2, &one, c, 2, &zero, c + 5, 3);
    USES("rr.r.w.w", Strsm_v2, RIGHT, LOWER, PLAIN, STORED, 1, 2, &one, c, 2, c + 5, 2);
    USES("r.r.....ww", Sgeam, TRANSPOSED, PLAIN, 2, 1, &one, c, 2, &zero, c + 4, 2, c + 8, 2);
    USES("rr.r.r.ww", Sdgmm, LEFT, 2, 1, c, 2, c + 3, 2, c + 7, 2);
    // A call with the same arguments uses the same cells, unless a factor behind them has changed.
    for (int round = 0; round < 4; round++) {
        float factor = round / 2;
        USES(factor ? "r.r.rr..ww" : "r.r.....ww", Sgeam, TRANSPOSED, PLAIN, 2, 1, &one, c, 2, &factor, c + 4, 2, c + 8, 2);
    }
#define HALVES PLAIN, PLAIN, 2, 2, 2, &one, c, R_16F, 2, c + 4, R_16F, 2, &zero, c + 8, R_32F, 2, COMPUTE_32F, -1
    USES("rr..rr..wwww", GemmEx, HALVES);

    // Two products of 1 by 1 matrices, and one of 2 by 1 times 1 by 1.
    int plain[] = {PLAIN, PLAIN}, rows[] = {1, 2}, ones[] = {1, 1}, sizes[] = {2, 1};
    int *a[] = {c, c + 2, c + 4}, *b[] = {c + 7, c + 7, c + 7}, *to[] = {c + 9, c + 11, c + 13};
    float scales[] = {1, 1};
#define GROUPS plain, plain, rows, ones, ones, scales, a, rows, b, ones, scales, to, rows, 2, sizes
    USES("r.r.rr.r.w.w.ww", SgemmGroupedBatched, GROUPS);

    must(cublasSetPointerMode_v2(handle, ON_DEVICE));
    USES("rr.w", Snrm2_v2, 2, c, 1, c + 3);
    USES("rr.w", Isamax_v2, 2, c, 1, c + 3);
    USES("r.ww", Sscal_v2, 2, c, c + 2, 1);
    return MPI_Finalize();
}
