// Runs that are larger than what the checker follows exactly. A marked race must still be found.
#include <sys/resource.h>

#include "driver.h"

static void streams(int count) {
    char *cells;
    OK(cuMemAlloc_v2(&cells, count));
    for (int index = 0; index < count; index++) {
        OK(cuStreamCreate(&other, 1));
        OK(cuMemsetD8Async(cells + index, 1, 1, other));
    }
    OK(cuMemsetD8Async(cells, 1, 1, stream)); //~ cross_stream_race
}

static void many_streams(void) { streams(1100); }
static void too_many_streams(void) { streams(4200); }

// Frees until an address comes again.
static void many_frees(void) {
    char *first = device(), *next = NULL;
    OK(cuMemFree_v2(first));
    for (int round = 0; round < 10000 && next != first; round++) next = device(), OK(cuMemFree_v2(next));
}

static void many_accesses(void) {
    enum { COUNT = 300000 };
    char *cells;
    OK(cuMemAlloc_v2(&cells, COUNT));
    for (int index = 0; index < COUNT; index++) OK(cuMemsetD8Async(cells + index, 1, 1, stream));
}

static void no_file_can_be_opened(void) {
    int cuIpcGetMemHandle(char *, char *);
    struct rlimit limit;
    getrlimit(RLIMIT_NOFILE, &limit), setrlimit(RLIMIT_NOFILE, &(struct rlimit){0, limit.rlim_max});
    OK(cuIpcGetMemHandle((char[64]){0}, a));
    setrlimit(RLIMIT_NOFILE, &limit);
}

static const Scenario ALL[] = {
    SCENARIO(many_streams),
    SCENARIO(too_many_streams),
    SCENARIO(many_frees),
    SCENARIO(many_accesses),
    SCENARIO(no_file_can_be_opened),
};

int main(int argc, char **argv) { return run(argc, argv, ALL, sizeof ALL); }
