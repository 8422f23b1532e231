// Kernels without PTX, from a cubin beside the program. It holds `copy(to, from)`.
#include "driver.h"

int cuModuleLoad(Handle *, const char *), cuLaunchKernel(Handle, int, int, int, int, int, int, int, Handle, void **, void **);

static char *cubin;

static void launch_named(const char *name, const char *file, char *to, char *from, Handle on) {
    OK(cuModuleLoad(&module, file));
    OK(cuLaunchKernel(kernel(name), 1, 1, 1, 1, 1, 1, 0, on, (void *[]){&to, &from}, NULL));
}

static void copy(const char *file, char *to, char *from, Handle on) { launch_named("copy", file, to, from, on); }

static void two_streams_may_read_one_buffer(void) {
    copy(cubin, b, a, stream);
    copy(cubin, device(), ordered ? a : b, other); //~ cross_stream_race
}

// An image that is not understood, which only `stub.c` loads.
static void two_guesses_make_no_finding(void) {
    copy("/dev/null", b, a, stream);
    copy("/dev/null", device(), a, other);
    CURE(cuStreamSynchronize(stream));
    fill(b, other); //~ cross_stream_race
}

static void a_frameworks_kernel_is_not_guessed_to_use_pinned_memory(void) {
    char *host = pinned();
    launch_named(ordered ? "cupy_copy" : "copy", "/dev/null", b, host, stream);
    fill(host, other); //~ cross_stream_race
}

static const Scenario ALL[] = {
    SCENARIO(two_streams_may_read_one_buffer),
    SCENARIO(two_guesses_make_no_finding),
    SCENARIO(a_frameworks_kernel_is_not_guessed_to_use_pinned_memory),
};

int main(int argc, char **argv) { return asprintf(&cubin, "%s.cubin", argv[0]) < 0 || run(argc, argv, ALL, sizeof ALL); }
