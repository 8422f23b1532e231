// Parts of the driver that the simulator lacks. Without a GPU these run on `stub.c`.
#include <dlfcn.h>
#include <unistd.h>

#include "driver.h"

typedef struct { int kind, handle_types, location, id; char rest[72]; } Properties;
typedef struct { int kind, reserved[3]; union { MemsetNode memset; long room[30]; }; } NodeParams;

int cuDeviceGetDevResource(int, void *, int), cuDevResourceGenerateDesc(Handle *, void *, unsigned);
int cuGreenCtxCreate(Handle *, Handle, int, unsigned), cuGreenCtxStreamCreate(Handle *, Handle, unsigned, int);
int cuGreenCtxRecordEvent(Handle, Handle), cuGreenCtxWaitEvent(Handle, Handle);
int cuMemAddressReserve(char **, size_t, size_t, char *, unsigned long), cuMemUnmap(char *, size_t);
int cuMemCreate(Handle *, size_t, Properties *, unsigned long), cuMemMap(char *, size_t, size_t, Handle, unsigned long);
int cuMemSetAccess(char *, size_t, int *, size_t), cuMemPoolSetAccess(Handle, int *, size_t);
int cuMemPoolCreate(Handle *, Properties *), cuMemAllocFromPoolAsync(char **, size_t, Handle, Handle);
int cuMemcpyDtoHAsync_v2(char *, char *, size_t, Handle), cuMemcpyDtoH_v2(char *, char *, size_t);
int cuGraphCreate(Handle *, unsigned), cuGraphAddNode_v2(Handle *, Handle, Handle *, void *, size_t, NodeParams *);
int cuStreamBeginCaptureToGraph(Handle, Handle, Handle *, void *, size_t, int);

#define GRANULE (2 << 20)
#define DEVICE_ACCESS ((int[]){1, 0, 3})

static const Attribute PLAIN;
static Handle green, green_stream;

static void make_green(void) {
    long resource[128] = {0};
    Handle description;
    OK(cuDeviceGetDevResource(0, resource, 1)), OK(cuDevResourceGenerateDesc(&description, resource, 1));
    OK(cuGreenCtxCreate(&green, description, 0, 1)), OK(cuGreenCtxStreamCreate(&green_stream, green, 1, 0));
}

// Two mappings side by side.
static char *mapped(void) {
    char *memory;
    OK(cuMemAddressReserve(&memory, 2 * GRANULE, 0, NULL, 0));
    for (int index = 0; index < 2; index++) {
        Handle piece;
        OK(cuMemCreate(&piece, GRANULE, &(Properties){1, 0, 1}, 0)), OK(cuMemMap(memory + index * GRANULE, GRANULE, 0, piece, 0));
    }
    OK(cuMemSetAccess(memory, 2 * GRANULE, DEVICE_ACCESS, 1));
    return memory;
}

static void a_green_context_records_its_own_streams(void) {
    make_green(), fill(a, ordered ? green_stream : stream);
    OK(cuGreenCtxRecordEvent(green, event)), OK(cuEventSynchronize(event));
    fill(a, other); //~ cross_stream_race
}

static void a_green_context_makes_its_own_streams_wait(void) {
    make_green(), fill(a, stream);
    OK(cuEventRecord(event, stream)), OK(cuGreenCtxWaitEvent(green, event));
    fill(a, ordered ? green_stream : other); //~ cross_stream_race
}

static void the_primary_context_covers_its_green_ones(void) {
    make_green(), fill(a, green_stream);
    CURE(cuCtxSynchronize());
    fill(a, other); //~ cross_stream_race
}

static void a_programmatic_event_fires_at_the_trigger(void) {
    launch(kernel(ordered ? "store" : "trigger_and_store"), a, stream, (Attribute){7, {.event = event}});
    OK(cuStreamWaitEvent(other, event, 0));
    launch(kernel("store"), a, other, PLAIN); //~ cross_stream_race
}

static void it_may_fire_as_the_blocks_start(void) {
    launch(kernel("store"), a, stream, (Attribute){7, {.event = event, .at_start = 1}});
    OK(cuStreamWaitEvent(other, event, 0));
    launch(kernel(ordered ? "wait_and_store" : "store"), a, other, PLAIN); //~ cross_stream_race
}

static void an_event_for_the_launch_covers_only_earlier_work(void) {
    fill(b, stream), launch(kernel("store"), a, stream, (Attribute){12, {.event = event}});
    OK(cuStreamWaitEvent(other, event, 0));
    fill(ordered ? b : a, other); //~ cross_stream_race
}

static void unmapping_waits_for_nothing(void) {
    char *memory = mapped();
    fill(memory + GRANULE - SIZE / 2, stream);
    // So that a GPU does not fault: the racy variant's work has surely ended too.
    ordered ? OK(cuStreamSynchronize(stream)) : (void)usleep(100000);
    OK(cuMemUnmap(memory + GRANULE, GRANULE)); //~ freed_in_flight
}

static void a_host_pool_gives_pinned_memory(void) {
    Handle pool;
    char *staging;
    OK(cuMemPoolCreate(&pool, &(Properties){1, 0, 3})), OK(cuMemPoolSetAccess(pool, DEVICE_ACCESS, 1));
    OK(cuMemAllocFromPoolAsync(&staging, SIZE, pool, stream)), OK(cuStreamSynchronize(stream));
    OK(ordered ? cuMemcpyDtoH_v2(staging, a, SIZE) : cuMemcpyDtoHAsync_v2(staging, a, SIZE, stream));
    (void)*(volatile char *)staging; //~ unsynced_host_access
}

static void a_capture_may_go_on_behind_added_nodes(void) {
    Handle graph, node;
    NodeParams params = {2, {0}, {.room = {0}}};
    params.memset = (MemsetNode){a, 0, 9, 1, SIZE, 1}, params.room[5] = (long)context;
    OK(cuGraphCreate(&graph, 0)), OK(cuGraphAddNode_v2(&node, graph, NULL, NULL, 0, &params));
    OK(cuStreamBeginCaptureToGraph(stream, graph, ordered ? &node : NULL, NULL, ordered, 2));
    fill(a, stream), OK(cuStreamEndCapture(stream, &graph));
    OK(cuGraphLaunch(instantiate(graph), stream)); //~ cross_stream_race
}

// A driver that has no recapture gets a new capture in its place.
static void a_recapture_replaces_the_work_and_runs_none(void) {
    int (*recapture)(Handle, int, Handle, void *, void *) = dlsym(RTLD_DEFAULT, "cuStreamBeginRecaptureToGraph");
    Handle graph;
    OK(cuStreamBeginCapture_v2(stream, 2)), fill(a, stream), OK(cuStreamEndCapture(stream, &graph));
    OK(recapture ? recapture(stream, 2, graph, NULL, NULL) : cuStreamBeginCapture_v2(stream, 2));
    fill(b, stream), OK(cuStreamEndCapture(stream, &graph));
    fill(b, other), CURE(cuStreamSynchronize(other)), fill(a, other);
    OK(cuGraphLaunch(instantiate(graph), stream)); //~ cross_stream_race
}

static void a_whole_managed_block_can_be_attached(void) {
    int cuMemAllocManaged(char **, size_t, unsigned), cuStreamAttachMemAsync(Handle, char *, size_t, unsigned);
    OK(cuMemAllocManaged(&a, 100, 1)), OK(cuStreamAttachMemAsync(stream, a, 100, 4));
}

static const Scenario ALL[] = {
    SCENARIO(a_whole_managed_block_can_be_attached),
    SCENARIO(a_green_context_records_its_own_streams),
    SCENARIO(a_green_context_makes_its_own_streams_wait),
    SCENARIO(the_primary_context_covers_its_green_ones),
    SCENARIO(a_programmatic_event_fires_at_the_trigger),
    SCENARIO(it_may_fire_as_the_blocks_start),
    SCENARIO(an_event_for_the_launch_covers_only_earlier_work),
    SCENARIO(unmapping_waits_for_nothing),
    SCENARIO(a_host_pool_gives_pinned_memory),
    SCENARIO(a_capture_may_go_on_behind_added_nodes),
    SCENARIO(a_recapture_replaces_the_work_and_runs_none),
};

int main(int argc, char **argv) { return run(argc, argv, ALL, sizeof ALL); }
