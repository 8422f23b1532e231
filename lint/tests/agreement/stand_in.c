// What the shim asks MPI and the libraries. Every communicator has two ranks, which are each other's neighbours.
// The functions that have a row are written from it, and follow this file.
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

typedef long *Out;
static void *stream;
static int pointer_mode;

int PMPI_Get_version(int *major, int *minor) { return *major = 5, *minor = 0; }
int PMPI_Abi_get_version(int *major, int *minor) { return *major = 1, *minor = 0; }
int PMPI_Comm_group(long comm, long *group) { return *group = comm, 0; }
int PMPI_Group_rank(long group, int *rank) { return *rank = 0; }
int PMPI_Group_size(long group, int *size) { return *size = 1, 0; }
int PMPI_Comm_rank(long comm, int *rank) { return *rank = comm & 1, 0; }
int PMPI_Comm_size(long comm, int *size) { return *size = 2, 0; }
int PMPI_Comm_test_inter(long comm, int *flag) { return *flag = 0; }
int PMPI_Topo_test(long comm, int *distributed_graph) { return *distributed_graph = 213, 0; }
int PMPI_Dist_graph_neighbors_count(long comm, int *sources, int *targets) { return *sources = *targets = 2, 0; }
int PMPI_Type_size_x(long type, long *size) { return *size = type, 0; }
int PMPI_Type_get_extent_x(long type, long *lower, long *extent) { return *extent = type, *lower = 0; }
int PMPI_Type_get_true_extent_x(long type, long *lower, long *extent) { return *extent = type, *lower = 0; }
int PMPI_Type_get_envelope(long type, int *a, int *b, int *c, int *named) { return *named = 101, *a = *b = *c = 0; }

int ncclCommUserRank(long comm, int *rank) { return *rank = comm & 1, 0; }
int ncclCommCount(long comm, int *size) { return *size = 2, 0; }
int ncclCommCuDevice(long comm, int *device) { return *device = 0; }

int cublasGetStream_v2(void *handle, void **answer) { return *answer = stream, 0; }
int cublasSetPointerMode_v2(void *handle, int mode) { return pointer_mode = mode, 0; }
int cublasGetPointerMode_v2(void *handle, int *mode) { return *mode = pointer_mode, 0; }
int cusolverDnGetStream(void *handle, void **answer) { return *answer = stream, 0; }

// Each tensor is one float.
int cudnnGetStream(void *handle, void **answer) { return *answer = stream, 0; }
int cudnnGetFilterSizeInBytes(void *filter, long *bytes) { return *bytes = 4, 0; }
int cudnnGetTensorNdDescriptor(void *tensor, int most, int *type, int *axes) { return *type = *axes = 0; }

// Each matrix of cuBLASLt is one float, and its scales are floats on the host.
int cublasLtMatrixLayoutGetAttribute(void *layout, int name, char *value, long size) {
    return memset(value, 0, size), *value = name >= 2 && name <= 5, 0;
}
int cublasLtMatmulDescGetAttribute(void *it, int name, char *value, long size) { return memset(value, 0, size), 0; }
int cublasLtMatrixTransformDescGetAttribute(void *it, int name, char *value, long size) { return memset(value, 0, size), 0; }

// A descriptor holds the address of its one float. The shim has zeroed the answers that are left out.
static Out cell(long value) { return memcpy(malloc(sizeof value), &value, sizeof value); }
int cusparseGetStream(void *handle, void **answer) { return *answer = stream, 0; }
int cusparseSetPointerMode(void *handle, int mode) { return pointer_mode = mode, 0; }
int cusparseGetPointerMode(void *handle, int *mode) { return *mode = pointer_mode, 0; }
int cusparseSpMatGetFormat(Out it, Out coo) { return *coo = 3, 0; }
int cusparseSpMatGetStridedBatch() { return 0; }
int cusparseDnMatGetStridedBatch() { return 0; }
int cusparseConstDnVecGet(Out it, Out len, Out values) { return *len = 1, *values = *it, 0; }
int cusparseConstDnMatGet(Out it, Out m, Out n, Out step, Out values) { return *m = *n = *step = 1, *values = *it, 0; }
int cusparseConstSpVecGet(Out it, Out len, Out count, Out i, Out values, Out kind) {
    return *count = 1, *kind = 2, *values = *it, 0;
}
int cusparseConstCooGet(Out it, Out m, Out n, Out count, Out i, Out j, Out values, Out kind) {
    return *count = 1, *kind = 2, *values = *it, 0;
}

// What the simulator's driver lacks. A green context is known by two handles, and its streams are ordinary ones.
#define NOTHING(name) int name() { return 0; } int name##_ptds() { return 0; } int name##_ptsz() { return 0; }
#define SIMULATED(name) ((int (*)())dlsym(dlopen("libcuda.so.1", RTLD_NOW), #name))
#define CAPTURE(name) int name(void *on) { return SIMULATED(cuStreamBeginCapture_v2)(on, 2); }
int cuGreenCtxCreate(Out made) { return *made = cell(0), 0; }
int cuCtxFromGreenCtx(Out converted, long green) { return *converted = green + 1, 0; }
int cuGreenCtxStreamCreate(Out made) { return SIMULATED(cuStreamCreate)(made, 1); }
int cuMemAddressReserve(Out made, long bytes) { return SIMULATED(cuMemAlloc_v2)(made, bytes); }
int cuCtxDetach(void *context) { return SIMULATED(cuCtxDestroy_v2)(context); }
CAPTURE(cuStreamBeginCapture) CAPTURE(cuStreamBeginCapture_ptsz)
CAPTURE(cuStreamBeginCaptureToGraph) CAPTURE(cuStreamBeginCaptureToGraph_ptsz)
CAPTURE(cuStreamBeginRecaptureToGraph) CAPTURE(cuStreamBeginRecaptureToGraph_ptsz)
NOTHING(cuGreenCtxRecordEvent) NOTHING(cuGreenCtxWaitEvent) NOTHING(cuCtxSynchronize_v2) NOTHING(cuMemMap) NOTHING(cuMemUnmap)
NOTHING(cuMemMapArrayAsync) NOTHING(cuMemPrefetchBatchAsync) NOTHING(cuMemcpyWithAttributesAsync) NOTHING(cuMemcpyAtoA_v2)
NOTHING(cuMemcpyAtoD_v2) NOTHING(cuMemcpyAtoH_v2) NOTHING(cuMemcpyAtoHAsync_v2) NOTHING(cuMemcpyDtoA_v2)
NOTHING(cuMemcpyHtoA_v2) NOTHING(cuMemcpyHtoAAsync_v2) NOTHING(cuWaitExternalSemaphoresAsync)
NOTHING(cuSignalExternalSemaphoresAsync) NOTHING(cuStreamBatchMemOp) NOTHING(cuStreamWaitValue32) NOTHING(cuStreamWaitValue64)
NOTHING(cuStreamWriteValue32) NOTHING(cuStreamWriteValue64) NOTHING(cuStreamWaitValue32_v2) NOTHING(cuStreamWaitValue64_v2)
int cuLaunchHostFunc_v2_ptsz() { return 0; }
