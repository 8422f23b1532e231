// Work that cannot race as it is queued, which reaches the model in batches. These run on `stub.c`.
#include <pthread.h>

#include "driver.h"

int cuModuleLoad(Handle *, const char *), cuLaunchKernel(Handle, int, int, int, int, int, int, int, Handle, void **, void **);

// More rounds than a batch holds. `memory` is `a` in all but the last.
#define LAST 2499
#define REPEAT(last, work) for (int round = 0; round <= LAST; round++) { char *memory = round == LAST ? (last) : a; work; }

// A kernel without PTX, and so a guess from its arguments.
static Handle opaque(void) { OK(cuModuleLoad(&module, "/dev/null")); return kernel("opaque"); }
static void guess(Handle function, char *memory) { OK(cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, stream, (void *[]){&a, &memory}, NULL)); }

static void later_work_meets_a_batch(void) {
    REPEAT(b, fill(memory, stream));
    CURE(cuEventRecord(event, stream)), CURE(cuStreamWaitEvent(other, event, 0));
    fill(b, other); //~ cross_stream_race
}

static void later_work_meets_a_launch_in_a_batch(void) {
    Handle function = opaque();
    REPEAT(b, guess(function, memory));
    CURE(cuStreamSynchronize(stream));
    fill(b, other); //~ cross_stream_race
}

static void a_wait_covers_no_later_part_of_a_batch(void) {
    Handle store = kernel("store");
    REPEAT(b, fill(a, stream); if (round == LAST) OK(cuEventRecord(event, stream)); fill(a, stream); launch(store, memory, stream, (Attribute){0}));
    CURE(cuEventRecord(event, stream)), OK(cuEventSynchronize(event));
    fill(b, other); //~ cross_stream_race
}

static void work_in_flight_elsewhere_stops_batches(void) {
    fill(b, other);
    CURE(cuStreamSynchronize(other));
    REPEAT(b, fill(memory, stream)); //~ cross_stream_race
}

// The pointer is not within the other stream's bytes, but its allocation is.
static void a_launch_stays_in_flight_through_later_calls(void) {
    Handle function = opaque();
    REPEAT(b + SIZE - 1, guess(function, memory));
    OK(cuEventRecord(event, stream)), fill(device(), other), fill(a, stream);
    CURE(cuStreamWaitEvent(other, event, 0));
    OK(cuMemsetD8Async(b, 1, 1, other)); //~ cross_stream_race
}

// Far more work follows it than is kept as it was noted.
static void a_launch_outlasts_many_batches(void) {
    Handle function = opaque();
    for (int turn = 0; turn < 12; turn++) REPEAT(turn == 0 ? b : a, guess(function, memory));
    CURE(cuStreamSynchronize(stream));
    fill(b, other); //~ cross_stream_race
}

static void a_launch_on_freed_memory_is_not_batched(void) {
    Handle function = opaque();
    if (!ordered) OK(cuMemFree_v2(b));
    REPEAT(b, guess(function, memory)); //~ freed_in_flight
}

static void *fill_many(void *last) {
    REPEAT(last, fill(memory, stream));
    return NULL;
}

// The second thread adds to a batch of the first.
static void threads_share_a_batch(void) {
    for (int turn = 0; turn < 2; turn++) {
        pthread_t thread;
        fill_many(a);
        OK(pthread_create(&thread, NULL, fill_many, turn ? b : a)), OK(pthread_join(thread, NULL));
    }
    CURE(cuStreamSynchronize(stream));
    fill(b, other); //~ cross_stream_race
}

static void pinned_memory_is_guarded_at_once(void) {
    char *host = pinned();
    REPEAT(host, fill(memory, stream));
    CURE(cuStreamSynchronize(stream));
    *(volatile char *)host = 1; //~ unsynced_host_access
}

static void freed_memory_is_not_batched(void) {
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
    SCENARIO(a_launch_stays_in_flight_through_later_calls),
    SCENARIO(a_launch_outlasts_many_batches),
    SCENARIO(work_in_flight_elsewhere_stops_batches),
    SCENARIO(a_batch_is_held_to_its_bounds),
    SCENARIO(pinned_memory_is_guarded_at_once),
    SCENARIO(freed_memory_is_not_batched),
    SCENARIO(a_launch_on_freed_memory_is_not_batched),
    SCENARIO(threads_share_a_batch),
};

int main(int argc, char **argv) { return run(argc, argv, ALL, sizeof ALL); }
