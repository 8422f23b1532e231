// What the scenarios on the host's own accesses share. They need no MPI, so they also run under an emulator.
#define _GNU_SOURCE
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

int cuInit(unsigned), cuDevicePrimaryCtxRetain(void **, int), cuCtxSetCurrent(void *);
int cuStreamCreate(void **, unsigned), cuStreamSynchronize(void *);
int cuMemAlloc_v2(int **, size_t), cuMemHostAlloc(int **, size_t, unsigned);
int cuMemsetD32Async(int *, unsigned, size_t, void *), cuMemcpyAsync(int *, const int *, size_t, void *);
int cuLaunchHostFunc(void *, void (*)(void *), void *);

#define CHECK(holds) ((holds) ? (void)0 : (fprintf(stderr, "line %d: not %s\n", __LINE__, #holds), exit(1)))

// The words of a page, and of the largest buffer.
#define PAGE 1024
#define MOST (32 * PAGE)

static void *stream;
static int *device;

static inline void download(int *to, int words) { CHECK(!cuMemcpyAsync(to, device, 4 * words, stream)); }
static inline void upload(int *from, int words) { CHECK(!cuMemcpyAsync(device, from, 4 * words, stream)); }
static inline void synchronize(void) { CHECK(!cuStreamSynchronize(stream)); }

static inline int *pinned(int words) {
    int *block;
    CHECK(!cuMemHostAlloc(&block, 4 * words, 0));
    return block;
}

// If the last argument is `keyless`, starts again as on a machine without protection keys or watchpoints.
static void drop_keys_if_asked(int argc, char **argv) {
    if (strcmp(argv[argc - 1], "keyless")) return;
    struct sock_filter code[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_pkey_alloc, 2, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_perf_event_open, 1, 0),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | ENOSYS),
    };
    struct sock_fprog filter = {sizeof code / sizeof *code, code};
    CHECK(!prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) && !prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter));
    argv[argc - 1] = NULL;
    CHECK(!execv(argv[0], argv));
}

static inline void start_device(void) {
    void *context;
    CHECK(!cuInit(0) && !cuDevicePrimaryCtxRetain(&context, 0) && !cuCtxSetCurrent(context));
    CHECK(!cuStreamCreate(&stream, 1) && !cuMemAlloc_v2(&device, 4 * MOST));
}
