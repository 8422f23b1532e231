// A driver that hands out handles and memory, and runs nothing. Findings follow from order alone, so that is enough.
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#define NOTHING(name) int name() { return 0; }
#define HANDLE(name) int name(void **made) { *made = malloc(1); return 0; }
#define MEMORY(name) int name(void **made, size_t size) { *made = mmap(0, size, 3, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0); return 0; }

static char context, graph;
static int options;

int cuCtxGetCurrent(void **current) { *current = &context; return 0; }
int cuDevicePrimaryCtxRetain(void **primary) { return cuCtxGetCurrent(primary); }
int cuStreamGetFlags(void *stream, unsigned *flags) { *flags = 1; return 0; }
int cuStreamEndCapture(void *stream, void **made) { *made = &graph; return 0; }
int cuFuncGetParamInfo(void *function, size_t index, size_t *offset, size_t *size) { *offset = 8 * index, *size = 8; return index > 1; }

HANDLE(cuStreamCreate) HANDLE(cuEventCreate) HANDLE(cuModuleLoadData) HANDLE(cuModuleGetFunction) HANDLE(cuMemCreate)
HANDLE(cuGreenCtxCreate) HANDLE(cuGreenCtxStreamCreate) HANDLE(cuDevResourceGenerateDesc) HANDLE(cuMemPoolCreate)
HANDLE(cuModuleLoad) HANDLE(cuGraphCreate) HANDLE(cuGraphAddNode_v2) HANDLE(cuGraphInstantiateWithFlags)
MEMORY(cuMemAlloc_v2) MEMORY(cuMemHostAlloc) MEMORY(cuMemAddressReserve) MEMORY(cuMemAllocFromPoolAsync)
NOTHING(cuInit) NOTHING(cuCtxSetCurrent) NOTHING(cuCtxSynchronize) NOTHING(cuStreamSynchronize) NOTHING(cuStreamWaitEvent)
NOTHING(cuEventRecord) NOTHING(cuEventSynchronize) NOTHING(cuGreenCtxRecordEvent) NOTHING(cuGreenCtxWaitEvent)
NOTHING(cuDeviceGetDevResource) NOTHING(cuMemMap) NOTHING(cuMemUnmap) NOTHING(cuMemSetAccess) NOTHING(cuMemPoolSetAccess)
NOTHING(cuMemsetD8Async) NOTHING(cuMemcpyDtoH_v2) NOTHING(cuMemcpyDtoHAsync_v2) NOTHING(cuLaunchKernelEx) NOTHING(cuGraphLaunch)
NOTHING(cuMemFree_v2) NOTHING(cuMemcpyHtoA_v2) NOTHING(cuImportExternalMemory) NOTHING(cuStreamWaitValue32_v2)
NOTHING(cuStreamWriteValue32_v2) NOTHING(cuIpcGetMemHandle)
NOTHING(cuLaunchKernel) NOTHING(cuStreamBeginCapture_v2) NOTHING(cuStreamBeginCaptureToGraph) NOTHING(cuStreamBeginRecaptureToGraph)

// As NVIDIA's, this attaches only the whole of an allocation.
static size_t managed_size;
int cuMemAllocManaged(void **made, size_t size) { return cuMemAlloc_v2(made, managed_size = size); }
int cuStreamAttachMemAsync(void *stream, void *memory, size_t size) { return size != managed_size; }

// Whatever is asked for, the answer is a variant that the driver does not export.
static int unexported(long first, long b, long c, long d, long e, long f, long g, long last) { return first + last; }
int cuGetProcAddress_v2(const char *name, void **function) { *function = unexported; return 0; }

// NVRTC, whose programs are their sources. One of them fails to compile with any option.
int nvrtcCreateProgram(const char **program, const char *source) { *program = source; return 0; }
int nvrtcCompileProgram(const char *program, int count) { options = count; return count > 0 && !strcmp(program, "picky"); }
int last_option_count(void) { return options; }
