// What the C scenarios share. They run on two ranks, and declare the driver's functions so as to need no toolkit.
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int cuInit(unsigned), cuDevicePrimaryCtxRetain(void **, int), cuCtxSetCurrent(void *);
int cuStreamCreate(void **, unsigned), cuStreamSynchronize(void *);
int cuMemAlloc_v2(int **, size_t), cuMemHostAlloc(int **, size_t, unsigned);
int cuMemsetD32Async(int *, unsigned, size_t, void *), cuMemcpyAsync(int *, const int *, size_t, void *);

#define WORLD MPI_COMM_WORLD
#define CELLS 32

static int rank, peer;
static int *cells, *scratch;
static void *stream;

static void must(int status) {
    if (status != 0) {
        fprintf(stderr, "a driver call failed with %d\n", status);
        MPI_Abort(WORLD, 1);
    }
}

static inline void stream_writes(int first, int n) { must(cuMemsetD32Async(cells + first, 0, n, stream)); }
static inline void stream_reads(int first, int n) { must(cuMemcpyAsync(scratch, cells + first, 4 * n, stream)); }
static inline void synchronize(void) { must(cuStreamSynchronize(stream)); }

// The first argument puts the cells in `device` or `pinned` memory. Pinned memory needs no CUDA-aware MPI.
static void start_device(int argc, char **argv) {
    void *context;
    must(cuInit(0));
    must(cuDevicePrimaryCtxRetain(&context, 0));
    must(cuCtxSetCurrent(context));
    must(cuStreamCreate(&stream, 1));
    must(cuMemAlloc_v2(&scratch, 4 * CELLS));
    int is_pinned = argc > 1 && !strcmp(argv[1], "pinned");
    must(is_pinned ? cuMemHostAlloc(&cells, 4 * CELLS, 0) : cuMemAlloc_v2(&cells, 4 * CELLS));
    stream_writes(0, CELLS);
    synchronize();
}

static inline void start(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(WORLD, &rank);
    peer = 1 - rank;
    start_device(argc, argv);
}
