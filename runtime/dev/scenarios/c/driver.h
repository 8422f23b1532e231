// What the scenarios of the driver alone share. They need no MPI, and declare CUDA's types so as to need no toolkit.
//
// The first argument is `racy` or `ordered`, and further ones choose scenarios. Marks are as in `src/groups`.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef void *Handle;
typedef struct { char *to; size_t pitch; unsigned value, element_size; size_t width, height; } MemsetNode;
typedef struct { Handle function; unsigned grid[3], block[3], shared; void **params, **extra; Handle kernel, context; } KernelNode;
typedef struct { void (*function)(void *); void *data; } HostNode;
typedef struct { long id; union { int allowed; struct { Handle event; int flags, at_start; }; char room[64]; }; } Attribute;
typedef struct { unsigned grid[3], block[3], shared; Handle stream; Attribute *attributes; unsigned count; } Config;

int cuInit(unsigned), cuDevicePrimaryCtxRetain(Handle *, int), cuCtxSetCurrent(Handle), cuCtxSynchronize(void);
int cuStreamCreate(Handle *, unsigned), cuStreamSynchronize(Handle), cuStreamWaitEvent(Handle, Handle, unsigned);
int cuEventCreate(Handle *, unsigned), cuEventRecord(Handle, Handle), cuEventSynchronize(Handle);
int cuMemAlloc_v2(char **, size_t), cuMemHostAlloc(char **, size_t, unsigned), cuMemFree_v2(char *);
int cuMemFreeHost(char *), cuMemAllocAsync(char **, size_t, Handle), cuMemFreeAsync(char *, Handle);
int cuMemsetD8Async(char *, int, size_t, Handle), cuMemcpyAsync(char *, const char *, size_t, Handle);
int cuModuleLoadData(Handle *, const void *), cuModuleGetFunction(Handle *, Handle, const char *);
int cuLaunchKernelEx(const Config *, Handle, void **, void **);
int cuStreamBeginCapture_v2(Handle, int), cuStreamEndCapture(Handle, Handle *);
int cuGraphInstantiateWithFlags(Handle *, Handle, unsigned long), cuGraphLaunch(Handle, Handle);

#define SIZE 4096
#define OK(call) must(call, #call)
// Makes the call in the ordered variant only.
#define CURE(call) (ordered ? OK(call) : (void)0)
#define KERNEL(name, body) ".visible .entry " name "(.param .u64 p) { .reg .u64 a; ld.param.u64 a, [p]; " body " ret; }\n"
#define STORE "st.global.u32 [a], 7;"

static const char PTX[] = ".version 7.8\n.target sm_90\n.address_size 64\n"
    KERNEL("store", STORE)
    KERNEL("trigger_and_store", "griddepcontrol.launch_dependents;" STORE)
    KERNEL("wait_and_store", "st.global.u32 [a+64], 7; griddepcontrol.wait;" STORE);

static int ordered;
static Handle context, module, stream, other, event;
// Each scenario gets new ones.
static char *a, *b;

static void must(int status, const char *call) {
    if (status != 0) fprintf(stderr, "%s failed with %d\n", call, status), exit(1);
}

static inline char *device(void) { char *memory; OK(cuMemAlloc_v2(&memory, SIZE)); return memory; }
static inline char *pinned(void) { char *memory; OK(cuMemHostAlloc(&memory, SIZE, 0)); return memory; }
static inline void fill(char *memory, Handle on) { OK(cuMemsetD8Async(memory, 1, SIZE, on)); }
static inline Handle kernel(const char *name) { Handle found; OK(cuModuleGetFunction(&found, module, name)); return found; }
static inline Handle instantiate(Handle graph) { Handle made; OK(cuGraphInstantiateWithFlags(&made, graph, 0)); return made; }

static inline void launch(Handle function, char *memory, Handle on, Attribute attribute) {
    Config config = {{1, 1, 1}, {1, 1, 1}, 0, on, &attribute, attribute.id != 0};
    OK(cuLaunchKernelEx(&config, function, (void *[]){&memory}, NULL));
}

typedef struct { const char *name; void (*run)(void); } Scenario;
#define SCENARIO(name) {#name, name}

static int run(int argc, char **argv, const Scenario *scenarios, size_t bytes) {
    ordered = !strcmp(argv[1], "ordered");
    OK(cuInit(0)), OK(cuDevicePrimaryCtxRetain(&context, 0)), OK(cuCtxSetCurrent(context));
    OK(cuStreamCreate(&stream, 1)), OK(cuStreamCreate(&other, 1)), OK(cuEventCreate(&event, 2));
    OK(cuModuleLoadData(&module, PTX));
    for (size_t index = 0; index < bytes / sizeof *scenarios; index++) {
        int is_chosen = argc == 2;
        for (int at = 2; at < argc; at++) is_chosen |= !strcmp(argv[at], scenarios[index].name);
        if (is_chosen) a = device(), b = device(), scenarios[index].run(), OK(cuCtxSynchronize());
    }
    return 0;
}
