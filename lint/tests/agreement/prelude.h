// The names that a generated case uses, so that its statements are the same as in Rust.
#include <stdio.h>
#include <unistd.h>

#define mut
#define PAGEABLE pageable
#define CUDA_SUCCESS 0
#define CHECK(call) check(call, __LINE__, #call)
#define NOTHING getpid
#define UNIT (struct { int x, y, z; }){1, 1, 1}
#define NAME "read"
#define KERNEL ".version 8.0 .target sm_80 .address_size 64 .entry read(.param .u64 p) { .reg .u64 a; .reg .u16 b;" \
    "ld.param.u64 a, [p]; ld.global.u8 b, [a]; st.global.u8 [a + 8], b; ret; }"

// The standard ABI's, but for the datatypes, which are their sizes.
#define RSMPI_PROC_NULL -3L
#define MPI_IN_PLACE 1L
#define MPI_NO_OP 0x3dL
#define RSMPI_UINT8_T 1L
#define RSMPI_INT32_T 4L
#define RSMPI_DOUBLE 8L

static char *device, *pinned, *made, *array, pageable[1024];
static void *context, *own, *other, *handle, *first, *second, *third, *event, *graph;
static long comm, request, window, flag, message = 1, position = 3;
static struct { long low, high; } scalar = {-1, -1};

static int check(int status, int line, const char *call) {
    if (status != 0) printf("line %d: %s gave %d\n", line, call, status);
    return 0;
}

static void start(void) {
    MPI_Init(0L, 0L);
    cuInit(0), cuDevicePrimaryCtxRetain(&context, 0), cuCtxSetCurrent(context);
    cuStreamCreate(&own, 1), cuStreamCreate(&other, 1), cuMemAlloc_v2(&array, 1024L);
}

// The last bit of a communicator is this process's rank in it.
static void begin(int rank) {
    static long requests;
    comm = 0x1000 + rank, request = window = ++requests;
    MPI_Win_create_dynamic(0L, comm, &window);
}

// What the simulator's runtime API lacks, by the calls that have the same effect. `array` is each array and symbol.
#define cudaMemcpyToSymbol(to, from, bytes, offset, kind) cudaMemcpy(array, from, bytes, kind)
#define cudaMemcpyToSymbolAsync(to, from, bytes, offset, kind, on) cudaMemcpyAsync(array, from, bytes, kind, on)
#define cudaMemcpyFromSymbol(to, from, bytes, offset, kind) cudaMemcpy(to, array, bytes, kind)
#define cudaMemcpyFromSymbolAsync(to, from, bytes, offset, kind, on) cudaMemcpyAsync(to, array, bytes, kind, on)
#define cudaMemcpyToArray(to, x, y, ...) cudaMemcpy(array, __VA_ARGS__)
#define cudaMemcpyToArrayAsync(to, x, y, ...) cudaMemcpyAsync(array, __VA_ARGS__)
#define cudaMemcpyFromArray(to, from, x, y, ...) cudaMemcpy(to, array, __VA_ARGS__)
#define cudaMemcpyFromArrayAsync(to, from, x, y, ...) cudaMemcpyAsync(to, array, __VA_ARGS__)
#define cudaMemcpy2DToArray(to, x, y, ...) cudaMemcpy2D(array, 4L, __VA_ARGS__)
#define cudaMemcpy2DToArrayAsync(to, x, y, ...) cudaMemcpy2DAsync(array, 4L, __VA_ARGS__)
#define cudaMemcpy2DFromArray(to, pitch, from, x, y, ...) cudaMemcpy2D(to, pitch, array, 4L, __VA_ARGS__)
#define cudaMemcpy2DFromArrayAsync(to, pitch, from, x, y, ...) cudaMemcpy2DAsync(to, pitch, array, 4L, __VA_ARGS__)
#define cudaMemcpyArrayToArray(...) cuMemcpyAtoA_v2(0L, 0L, 0L, 0L, 1L)
#define cudaMemcpy2DArrayToArray cudaMemcpyArrayToArray
#define cudaMemcpyWithAttributesAsync cuMemcpyWithAttributesAsync
#define cudaMemPrefetchBatchAsync cuMemPrefetchBatchAsync
#define cudaLaunchHostFunc_v2 cuLaunchHostFunc_v2
#define cudaExecutionCtxSynchronize cuCtxSynchronize_v2
#define cudaExecutionCtxRecordEvent cuGreenCtxRecordEvent
#define cudaExecutionCtxWaitEvent cuGreenCtxWaitEvent
#define cudaExecutionCtxStreamCreate cuGreenCtxStreamCreate
#define cudaStreamBeginCaptureToGraph cuStreamBeginCaptureToGraph
#define cudaStreamBeginRecaptureToGraph(...) cuStreamBeginRecaptureToGraph(__VA_ARGS__, 0L)
#define cudaGraphKernelNodeCopyAttributes(...) 0
#define cudaWaitExternalSemaphoresAsync cuWaitExternalSemaphoresAsync
#define cudaWaitExternalSemaphoresAsync_v2 cuWaitExternalSemaphoresAsync
#define cudaSignalExternalSemaphoresAsync cuSignalExternalSemaphoresAsync
#define cudaSignalExternalSemaphoresAsync_v2 cuSignalExternalSemaphoresAsync
