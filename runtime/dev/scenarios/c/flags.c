// A host that polls a flag which a running kernel sets, and a kernel that polls one of the host's.
#include <pthread.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "driver.h"

// The data is the first word, and the flag lies a page behind it.
#define SET "st.volatile.global.u32 [a+4096], 1;"
static const char FLAGS[] = ".version 7.8\n.target sm_80\n.address_size 64\n"
    KERNEL("fenced", STORE "membar.sys; st.global.u32 [a+4096], 1;")
    KERNEL("releasing", STORE "st.release.sys.global.u32 [a+4096], 1;")
    KERNEL("unfenced", STORE SET)
    KERNEL("only_set", SET)
    KERNEL("stoppable", ".reg .u32 stop; ld.volatile.global.u32 stop, [a+4096]; st.global.u32 [a], stop;");

static volatile int *data, *flag;

static void start(const char *name, int fills_first) {
    Handle flags, function;
    OK(cuModuleLoadData(&flags, FLAGS)), OK(cuModuleGetFunction(&function, flags, name));
    OK(cuMemHostAlloc((char **)&data, 2 * SIZE, 2));
    flag = data + 1024, *flag = 0;
    if (fills_first) fill((char *)data, stream);
    launch(function, (char *)data, stream, (Attribute){0});
}

static void *poll(void *unused) {
    while (!*flag) {}
    return unused;
}

static void the_data_follows_its_flag(void) {
    start("fenced", 0);
    if (ordered) poll(NULL);
    int value = *data; //~ unsynced_host_access
    must(ordered && value != 7, "the kernel's value");
}

static void other_streams_follow_it_too(void) {
    start("releasing", 0);
    if (ordered) poll(NULL);
    OK(cuMemcpyAsync(a, (char *)data, 4, other)); //~ cross_stream_race
}

static void a_flag_without_a_fence_hands_no_data_over(void) {
    start(ordered ? "fenced" : "unfenced", 0);
    poll(NULL), *flag = 0;
    (void)*data; //~ unsynced_host_access
}

static void a_flag_follows_the_work_before_its_kernel(void) {
    start("only_set", 1);
    if (ordered) poll(NULL);
    if (!ordered) (void)*data; //~ unsynced_host_access
    long status = SYS_write, file = memfd_create("copy", 0);
#ifdef __x86_64__
    __asm__ volatile("syscall" : "+a"(status) : "D"(file), "S"(data), "d"(4L) : "rcx", "r11", "memory");
    must(ordered && status != 4, "a system call that no hook sees");
#endif
}

static void the_host_stops_a_kernel(void) {
    start("stoppable", 0);
    *flag = 1;
    CURE(cuStreamSynchronize(stream));
    (void)*data; //~ unsynced_host_access
}

// It runs only where it is named.
static void another_thread_polls(void) {
    pthread_t thread;
    start("fenced", 0);
    pthread_create(&thread, NULL, poll, NULL), pthread_join(thread, NULL);
    must(*data != 7, "the kernel's value");
}

static const Scenario ALL[] = {
    SCENARIO(the_data_follows_its_flag),
    SCENARIO(other_streams_follow_it_too),
    SCENARIO(a_flag_without_a_fence_hands_no_data_over),
    SCENARIO(a_flag_follows_the_work_before_its_kernel),
    SCENARIO(the_host_stops_a_kernel),
    SCENARIO(another_thread_polls),
};

int main(int argc, char **argv) { return run(argc, argv, ALL, sizeof ALL - (argc == 2 ? sizeof *ALL : 0)); }
