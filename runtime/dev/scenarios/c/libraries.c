// The exact cells of cuFFT, cuSOLVER, cuSPARSE and cuDNN. As a library, this file stands in for them and does no work.
#include <stdint.h>
#include <string.h>

// Each descriptor is the list of the answers that its getter gives, and a handle is its stream.
typedef int64_t Answer;

#ifdef LIBRARY
static int answer(const Answer *from, int count, void **to, const char *sizes) {
    for (int at = 0; at < count; at++) memcpy(to[at], from + at, sizes[at] - '0');
    return 0;
}

int cufftPlan1d(int *plan) { return *plan = 1, 0; }
int cufftPlan2d(int *plan) { return *plan = 2, 0; }
int cufftPlanMany(int *plan) { return *plan = 3, 0; }
int cusolverDnGetStream(void *handle, void **stream) { return *stream = handle, 0; }
int cusparseGetStream(void *handle, void **stream) { return *stream = handle, 0; }
int cudnnGetStream(void *handle, void **stream) { return *stream = handle, 0; }
int cusparseGetPointerMode(void *handle, int *mode) { return *mode = 0; }
int cusparseSpMatGetFormat(Answer *matrix, int *format) { return *format = matrix[0], 0; }
int cusparseSpMatGetStridedBatch(Answer *matrix, int *count) { return *count = 1, 0; }
int cusparseDnMatGetStridedBatch(Answer *matrix, int *count, Answer *stride) { return *count = 1, *stride = 0; }
int cusparseConstDnVecGet(Answer *it, void *a, void *b, void *c) { return answer(it, 3, (void *[]){a, b, c}, "884"); }
int cusparseConstDnMatGet(Answer *it, void *a, void *b, void *c, void *d, void *e, void *f) {
    return answer(it, 6, (void *[]){a, b, c, d, e, f}, "888844");
}
int cusparseConstCsrGet(Answer *it, void *a, void *b, void *c, void *d, void *e, void *f, void *g, void *h, void *i,
                        void *j) {
    return answer(it + 1, 10, (void *[]){a, b, c, d, e, f, g, h, i, j}, "8888884444");
}
int cudnnGetFilterSizeInBytes(Answer *filter, size_t *bytes) { return *bytes = filter[0], 0; }
int cudnnGetTensorNdDescriptor(Answer *it, int most, int *type, int *axes, int *lengths, int *strides) {
    *type = 0, *axes = 2;
    return answer(it, 4, (void *[]){lengths, lengths + 1, strides, strides + 1}, "4444");
}
#define IDLE(name) int name() { return 0; }
#else
#define IDLE(name) int name();
#endif

IDLE(cufftXtMakePlanMany) IDLE(cufftXtExec)
IDLE(cufftSetStream) IDLE(cufftExecR2C) IDLE(cufftExecC2R) IDLE(cufftExecC2C) IDLE(cusolverDnSpotrf)
IDLE(cusolverDnSgetrs) IDLE(cusolverDnSgesvd) IDLE(cusolverDnXgetrf) IDLE(cusparseSpMV) IDLE(cusparseSDDMM)
IDLE(cudnnConvolutionForward) IDLE(cudnnAddTensor)

#ifndef LIBRARY
#include "probe.h"

int cufftPlan1d(), cufftPlan2d(), cufftPlanMany();

#define QUEUED(map, call) (must(call), PENDING(map), must(cuStreamSynchronize(own)))
#define INTS(...) ((int[]){__VA_ARGS__})
#define ANSWERS(...) ((Answer[]){__VA_ARGS__})
#define AT(cell) ((Answer)(cells + (cell)))

static void *own;
static const float one = 1;

static void transforms(int *c) {
    enum { C2C = 0x29, R2C, C2R = 0x2c, REAL_16F = 2, COMPLEX_16F = 6 };
    int plan;
    cufftPlan1d(&plan, 4, R2C, 2), cufftSetStream(plan, own);
    QUEUED("rrrrrrrr..wwwwwwwwwwww", cufftExecR2C(plan, c, c + 10));
    cufftPlan1d(&plan, 4, C2R, 2), cufftSetStream(plan, own);
    QUEUED("wwwwwwwwwwww..wwwwwwww", cufftExecC2R(plan, c, c + 14));
    cufftXtMakePlanMany(plan, 1, ANSWERS(4), NULL, 1L, 1L, COMPLEX_16F, NULL, 1L, 1L, REAL_16F, 2L, NULL, COMPLEX_16F);
    QUEUED("wwwwww..wwww", cufftXtExec(plan, c, c + 8, 1));
    cufftPlan2d(&plan, 2, 3, R2C), cufftSetStream(plan, own);
    QUEUED("rrrrrr..wwwwwwww", cufftExecR2C(plan, c, c + 8));
    cufftPlanMany(&plan, 1, INTS(2), INTS(2), 2, 5, INTS(2), 1, 2, C2C, 2), cufftSetStream(plan, own);
    QUEUED("rr..rr....rr..rr....wwwwwwww", cufftExecC2C(plan, c, c + 20, 1));
    cufftPlanMany(&plan, 1, INTS(2), NULL, 2, 5, NULL, 3, 7, C2C, 2), cufftSetStream(plan, own);
    QUEUED("rrrrrrrr..wwwwwwww", cufftExecC2C(plan, c, c + 10, 1));
}

static void solvers(int *c) {
    QUEUED("ww..w.ww.w", cusolverDnSpotrf(own, 0, 2, c, 3, c + 6, 2, c + 9));
    QUEUED("rr.rr.rr.ww.w", cusolverDnSgetrs(own, 0, 2, 1, c, 3, c + 6, c + 9, 2, c + 12));
    int *u = c + 5, *v = c + 10, *work = c + 13;
    QUEUED("ww.w.ww......w.w", cusolverDnSgesvd(own, 'S', 'N', 2, 1, c, 2, c + 3, u, 2, v, 1, work, 1, NULL, c + 15));
    QUEUED("wwww.ww.w.w", cusolverDnXgetrf(own, NULL, 2L, 1L, 1, c, 2L, c + 5, 1, c + 8, 4L, NULL, 0L, c + 10));
}

static void sparse(void) {
    Answer *matrix = ANSWERS(1, 2, 3, 2, AT(0), AT(4), AT(9), 2, 3, 0, 0);
    Answer *x = ANSWERS(3, AT(12), 0), *y = ANSWERS(2, AT(16), 0);
    QUEUED("rrr.rrrr.rr.rrr.ww", cusparseSpMV(own, 0, &one, matrix, x, &one, y, 0, 0, NULL));
    Answer *a = ANSWERS(2, 1, 2, AT(12), 0, 2), *b = ANSWERS(1, 3, 2, AT(16), 0, 1);
    QUEUED("rrr.rrrr.ww.r.r.r.r.r", cusparseSDDMM(own, 0, 0, &one, a, b, &one, matrix, 0, 0, NULL));
}

static void tensors(int *c) {
    Answer *x = ANSWERS(2, 2, 3, 1), *y = ANSWERS(2, 2, 1, 2), *w = ANSWERS(8);
    QUEUED("rr.rr.rr.wwww", cudnnConvolutionForward(own, &one, x, c, w, c + 6, NULL, 0, NULL, 0L, &one, y, c + 9));
    QUEUED("rr.rr.rr.wwww.w", cudnnConvolutionForward(own, &one, x, c, w, c + 6, NULL, 0, c + 14, 4L, &one, y, c + 9));
    QUEUED("rrrr.ww.ww", cudnnAddTensor(own, &one, y, c, &one, x, c + 5));
}

int main(int argc, char **argv) {
    start(argc, argv);
    must(cuStreamCreate(&own, 1));
    transforms(cells), solvers(cells), sparse(), tensors(cells);
    return MPI_Finalize();
}
#endif
