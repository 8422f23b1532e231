// Launches that repeat on one stream, which a run on a GPU leaves out of its model. These run on `stub.c`.
#include "driver.h"

// The loop's launches are alike but for what `between` does before the last.
static void repeat(char *last, void (*between)(void)) {
    Handle store = kernel("store");
    for (int round = 0; round < 50; round++) {
        if (round == 49) between();
        launch(store, round == 49 ? last : a, stream, (Attribute){0});
    }
}

static void nothing(void) {}
static void record(void) { OK(cuEventRecord(event, stream)); }
static void synchronize(void) { OK(cuStreamSynchronize(stream)); }

static void an_event_ends_a_series(void) {
    repeat(a, record);
    CURE(cuEventRecord(event, stream)), OK(cuStreamWaitEvent(other, event, 0));
    fill(a, other); //~ cross_stream_race
}

static void a_wait_ends_a_series(void) {
    repeat(a, synchronize);
    CURE(cuStreamSynchronize(stream));
    fill(a, other); //~ cross_stream_race
}

static void other_arguments_are_another_launch(void) {
    repeat(ordered ? a : b, nothing);
    fill(b, other); //~ cross_stream_race
}

static const Scenario ALL[] = {
    SCENARIO(an_event_ends_a_series), SCENARIO(a_wait_ends_a_series), SCENARIO(other_arguments_are_another_launch),
};

int main(int argc, char **argv) { return run(argc, argv, ALL, sizeof ALL); }
