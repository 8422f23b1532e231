// Work that cannot race as it is queued, which reaches the model in batches. These run on `stub.c`.
#include "driver.h"

int cuModuleLoad(Handle *, const char *), cuLaunchKernel(Handle, int, int, int, int, int, int, int, Handle, void **, void **);

// Far more rounds than a batch holds. `memory` is `a` in all but the last.
#define REPEAT(last, work) for (int round = 0; round < 300; round++) { char *memory = round == 299 ? last : a; work; }

static void later_work_meets_a_batch(void) {
    REPEAT(b, fill(memory, stream));
    CURE(cuEventRecord(event, stream)), CURE(cuStreamWaitEvent(other, event, 0));
    fill(b, other); //~ cross_stream_race
}

static void later_work_meets_a_launch_in_a_batch(void) {
    OK(cuModuleLoad(&module, "/dev/null"));
    Handle opaque = kernel("opaque");
    REPEAT(b, OK(cuLaunchKernel(opaque, 1, 1, 1, 1, 1, 1, 0, stream, (void *[]){&memory, &a}, NULL)));
    CURE(cuStreamSynchronize(stream));
    fill(b, other); //~ cross_stream_race
}

static void a_wait_covers_no_later_part_of_a_batch(void) {
    Handle store = kernel("store");
    REPEAT(b, fill(a, stream); if (round == 299) OK(cuEventRecord(event, stream)); fill(a, stream); launch(store, memory, stream, (Attribute){0}));
    CURE(cuEventRecord(event, stream)), OK(cuEventSynchronize(event));
    fill(b, other); //~ cross_stream_race
}

static void work_in_flight_elsewhere_stops_batches(void) {
    fill(b, other);
    CURE(cuStreamSynchronize(other));
    REPEAT(b, fill(memory, stream)); //~ cross_stream_race
}

// Pinned and freed memory bar the addresses near them, which must not be those of `a`.
static void move_away(void) { OK(cuMemAlloc_v2(&a, 8 << 20)), a += 4 << 20; }

static void pinned_memory_is_guarded_at_once(void) {
    move_away();
    char *host = pinned();
    REPEAT(host, fill(memory, stream));
    CURE(cuStreamSynchronize(stream));
    *(volatile char *)host = 1; //~ unsynced_host_access
}

static void freed_memory_is_not_batched(void) {
    move_away();
    if (!ordered) OK(cuMemFree_v2(b));
    REPEAT(b, fill(memory, stream)); //~ freed_in_flight
}

static void a_batch_is_held_to_its_bounds(void) {
    REPEAT(a + !ordered, fill(memory, stream)); //~ out_of_bounds
}

static const Scenario ALL[] = {
    SCENARIO(later_work_meets_a_batch),
    SCENARIO(a_wait_covers_no_later_part_of_a_batch),
    SCENARIO(later_work_meets_a_launch_in_a_batch),
    SCENARIO(work_in_flight_elsewhere_stops_batches),
    SCENARIO(a_batch_is_held_to_its_bounds),
    SCENARIO(pinned_memory_is_guarded_at_once),
    SCENARIO(freed_memory_is_not_batched),
};

int main(int argc, char **argv) { return run(argc, argv, ALL, sizeof ALL); }
