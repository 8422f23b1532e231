// guard_bounds NAME: a correct program that reaches one bound of the watch on the host's accesses.
#include "single.h"

#include <pthread.h>
#include <signal.h>

int cuMemHostRegister_v2(void *, size_t, unsigned);

static void *idle(void *unused) { return unused; }
static void ignore(int signal) {}

static void run_a_thread(void) {
    pthread_t thread;
    CHECK(!pthread_create(&thread, NULL, idle, NULL) && !pthread_join(thread, NULL));
}

int main(int argc, char **argv) {
    static __thread int own[16];
    start_device();
    int *block = pinned(32 * PAGE);
#define IS(name) !strcmp(argv[1], name)
    if (IS("thread")) run_a_thread();
    if (IS("ring") && syscall(SYS_io_uring_setup, 1, (long[16]){0}) < 0) puts("no ring");
    if (IS("storage")) CHECK(!cuMemHostRegister_v2(own, sizeof own, 0)), download(own, 16);
    for (int index = 0; IS("parts") && index < 8200; index++) download(block + 2 * index + PAGE, 1);

    download(block, 100);
    if (IS("start")) run_a_thread();
    for (int call = 0; IS("calls") && call < 300000; call++) syscall(SYS_getppid);
    if (IS("handler")) {
        CHECK(!syscall(SYS_rt_sigaction, SIGUSR2, (void *[4]){ignore}, NULL, 8));
        usleep(20000), download(block, 100);
    }
    synchronize();
}
