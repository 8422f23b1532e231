// Runs that are larger than what the checker follows exactly. Each has a race that must still be found.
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

static const Scenario ALL[] = {SCENARIO(many_streams), SCENARIO(too_many_streams)};

int main(int argc, char **argv) { return run(argc, argv, ALL, sizeof ALL); }
