// The names that a generated case uses, so that its statements are the same as in Rust.
#include <stdio.h>

#define mut
#define ONE 1L
#define NO_STREAM 0L
#define CHECK(call) (call == 0 || puts(#call " failed"))

// The standard ABI's, but for the datatypes, which are their sizes.
#define RSMPI_PROC_NULL -3L
#define MPI_IN_PLACE 1L
#define MPI_NO_OP 0x3dL
#define RSMPI_UINT8_T 1L
#define RSMPI_INT32_T 4L
#define RSMPI_DOUBLE 8L

static char *device, *pinned, pageable[1024];
static void *context, *own, *other, *handle, *first, *second, *third;
static long comm, request, message = 1, position = 3;
static struct { long low, high; } scalar = {-1, -1};

static void start(void) {
    MPI_Init(0L, 0L);
    cuInit(0), cuDevicePrimaryCtxRetain(&context, 0), cuCtxSetCurrent(context);
    cuStreamCreate(&own, 1), cuStreamCreate(&other, 1);
}

// The last bit of a communicator is this process's rank in it.
static void begin(int rank) {
    static long requests;
    comm = 0x1000 + rank, request = ++requests;
}
