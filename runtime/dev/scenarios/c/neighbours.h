// Ways in which a correct program uses the bytes next to a buffer in flight. Each gets 64 free bytes of its page, and
// calls `again` to finish the buffer's work and to put it in flight anew.
#include <aio.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <linux/io_uring.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <sys/wait.h>

static void again(void);

static char *volatile near;
static int ends[2];

// As a program that goes round the C library makes it.
static long raw_call(long number, long a, long b, long c, long d) {
#ifdef __x86_64__
    register long r10 __asm__("r10") = d, r8 __asm__("r8") = 0, r9 __asm__("r9") = 0;
    __asm__ volatile("syscall" : "+a"(number) : "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9) : "rcx", "r11", "memory");
    return number;
#else
    return syscall(number, a, b, c, d, 0, 0);
#endif
}

static void system_calls(void) {
    struct iovec bytes = {near, 32};
    struct mmsghdr message = {.msg_hdr = {.msg_iov = &bytes, .msg_iovlen = 1}};
    CHECK(sendmmsg(ends[1], &message, 1, 0) == 1);
    CHECK(raw_call(SYS_read, ends[0], (long)near + 32, 32, 0) == 32);
    CHECK(open(strcpy(near, "/nowhere"), O_RDONLY) == -1 && errno == ENOENT);
    CHECK(syscall(SYS_futex, near, FUTEX_WAIT, 0, NULL) == -1 && errno == EAGAIN);
}

static void asynchronous_read(void) {
    struct aiocb request = {.aio_fildes = open("/dev/zero", O_RDONLY), .aio_buf = near, .aio_nbytes = 64};
    const struct aiocb *list = &request;
    CHECK(!aio_read(&request) && !aio_suspend(&list, 1, NULL) && aio_return(&request) == 64);
}

static void tick(int signal) {
    (void)signal;
    near[0]++;
    CHECK(raw_call(SYS_getrandom, (long)near + 8, 8, 0, 0) == 8);
}

static void handler_that_blocks_all_signals(void) {
    struct sigaction action = {.sa_handler = tick}, seen;
    sigfillset(&action.sa_mask);
    CHECK(!sigaction(SIGUSR2, &action, NULL) && !sigaction(SIGUSR2, NULL, &seen) && seen.sa_handler == tick);
    near[0] = 0;
    again();
    CHECK(!raise(SIGUSR2) && near[0] == 1 && signal(SIGUSR2, SIG_DFL) == tick);
}

static void timer(void) {
    signal(SIGALRM, tick);
    near[0] = 0;
    CHECK(!setitimer(ITIMER_REAL, &(struct itimerval){{0, 200}, {0, 200}}, NULL));
    while (((volatile char *)near)[0] < 100) again();
    CHECK(!setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL));
}

static sigjmp_buf escape;

static void jump(int signal) { siglongjmp(escape, signal); }

static void own_fault(void) {
    volatile char *nothing = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    void (*before)(int) = signal(SIGSEGV, jump);
    again();
    if (!sigsetjmp(escape, 1)) {
        again();
        CHECK(!(*nothing = 1));
    }
    signal(SIGSEGV, before);
    system_calls();
}

static void *read_blocking_all_signals(void *unused) {
    long all = -1;
    raw_call(SYS_rt_sigprocmask, SIG_BLOCK, (long)&all, 0, 8);
    CHECK(raw_call(SYS_read, ends[0], (long)near, 8, 0) == 8 && near[0] == 'm');
    return unused;
}

static void other_thread(void) {
    pthread_t thread;
    CHECK(!pthread_create(&thread, NULL, read_blocking_all_signals, NULL));
    again();
    CHECK(write(ends[1], "message", 8) == 8 && !pthread_join(thread, NULL));
}

static void child_process(void) {
    int status;
    if (!fork()) _exit(write(ends[1], near, 8) != 8);
    CHECK(wait(&status) > 0 && status == 0 && read(ends[0], near, 8) == 8);
}

static void heap(void) {
    char *blocks[200];
    for (int index = 0; index < 200; index++) blocks[index] = strdup(strcpy(near, "a string"));
    for (int index = 0; index < 200; index++) free(realloc(blocks[index], 40));
}

static void *write_later(void *unused) {
    usleep(20000);
    CHECK(write(ends[1], "message", 8) == 8);
    return unused;
}

// The kernel finishes the read while the thread spins. This comes last, as the thread is not watched after it.
static void ring(void) {
    struct io_uring_params layout = {0};
    int ring = raw_call(SYS_io_uring_setup, 1, (long)&layout, 0, 0);
    if (ring < 0) return (void)puts("this kernel offers no io_uring");
    char *queues = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, ring, IORING_OFF_SQ_RING);
    struct io_uring_sqe *entry = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, ring, IORING_OFF_SQES);
    *entry = (struct io_uring_sqe){.opcode = IORING_OP_RECV, .fd = ends[0], .addr = (long)near, .len = 8};
    __atomic_store_n((int *)(queues + layout.sq_off.tail), 1, __ATOMIC_RELEASE);
    CHECK(raw_call(SYS_io_uring_enter, ring, 1, 0, 0) == 1);
    pthread_t thread;
    CHECK(!pthread_create(&thread, NULL, write_later, NULL));
    again();
    while (!__atomic_load_n((int *)(queues + layout.cq_off.tail), __ATOMIC_ACQUIRE)) {}
    CHECK(((struct io_uring_cqe *)(queues + layout.cq_off.cqes))->res == 8 && !pthread_join(thread, NULL));
}

static void use_in_every_way(void *bytes) {
    void (*ways[])(void) = {
        system_calls, asynchronous_read, handler_that_blocks_all_signals, timer, own_fault, other_thread, child_process, heap,
    };
    near = bytes;
    CHECK(!socketpair(AF_UNIX, SOCK_DGRAM, 0, ends));
    for (size_t index = 0; index < sizeof ways / sizeof *ways; index++) {
        again();
        ways[index]();
    }
}
