// Rank 0 shares device memory and an event with rank 1. The first argument is `racy` or `ordered`.
#include <mpi.h>
#include <unistd.h>

#include "driver.h"

typedef struct { char bytes[64]; } Shared;
int cuIpcGetMemHandle(Shared *, char *), cuIpcOpenMemHandle_v2(char **, Shared, unsigned), cuIpcCloseMemHandle(char *);
int cuIpcGetEventHandle(Shared *, Handle), cuIpcOpenEventHandle(Handle *, Shared);
int cuMemcpyDtoH_v2(char *, char *, size_t);

static int rank;

static void tell(int from) {
    if (rank == from) MPI_Send(NULL, 0, MPI_INT, 1 - from, 0, MPI_COMM_WORLD);
    else MPI_Recv(NULL, 0, MPI_INT, from, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

// Makes `a` the same memory on both ranks.
static void share(void) {
    Shared handle;
    if (rank == 0) OK(cuIpcGetMemHandle(&handle, a));
    MPI_Bcast(&handle, 64, MPI_BYTE, 0, MPI_COMM_WORLD);
    if (rank == 1) OK(cuIpcOpenMemHandle_v2(&a, handle, 1));
}

static void end(void) {
    tell(1), tell(0);
    OK(cuCtxSynchronize());
    if (rank == 1) OK(cuIpcCloseMemHandle(a));
    MPI_Barrier(MPI_COMM_WORLD);
}

static void expect(char *memory, char value) {
    char found;
    OK(cuStreamSynchronize(stream)), OK(cuMemcpyDtoH_v2(&found, memory, 1));
    if (ordered) must(found != value, "the other rank's value");
}

static void a_message_waits_for_no_stream(void) {
    share();
    if (rank == 0) launch(kernel("store"), a, stream, (Attribute){0});
    CURE(cuStreamSynchronize(stream));
    tell(0);
    if (rank == 1) OK(cuMemcpyAsync(b, a, 4, stream)), expect(b, 7); //~ cross_stream_race
    end();
}

static void a_wait_after_the_message_is_too_late(void) {
    share();
    if (rank == 1) OK(cuMemcpyAsync(b, a, SIZE, stream));
    CURE(cuStreamSynchronize(stream));
    tell(1);
    OK(cuStreamSynchronize(stream));
    if (rank == 0) usleep(50000), fill(a, stream); //~ cross_stream_race
    tell(0);
    end();
}

static void separate_parts_and_two_readers_do_not_race(void) {
    share();
    OK(cuMemsetD8Async(a + 64 * rank, 1, 64, stream));
    OK(cuMemcpyAsync(b, a + 128, 64, stream));
    end();
}

static void a_shared_event_orders_streams(void) {
    Shared handle;
    Handle done;
    share();
    if (rank == 0) OK(cuEventCreate(&done, 2 | 4)), OK(cuIpcGetEventHandle(&handle, done));
    MPI_Bcast(&handle, 64, MPI_BYTE, 0, MPI_COMM_WORLD);
    if (rank == 1) OK(cuIpcOpenEventHandle(&done, handle));
    if (rank == 0) fill(a, stream), OK(cuEventRecord(done, stream));
    tell(0);
    if (rank == 1) CURE(cuStreamWaitEvent(stream, done, 0));
    if (rank == 1) OK(cuMemcpyAsync(b, a, SIZE, stream)), expect(b, 1); //~ cross_stream_race
    end();
}

static void the_owner_frees_too_early(void) {
    share();
    if (rank == 1) fill(a, stream);
    CURE(cuStreamSynchronize(stream));
    tell(1);
    if (rank == 0) OK(cuMemFree_v2(a)); //~ freed_in_flight
    tell(0);
    end();
}

static const Scenario SCENARIOS[] = {
    SCENARIO(a_message_waits_for_no_stream),
    SCENARIO(a_wait_after_the_message_is_too_late),
    SCENARIO(separate_parts_and_two_readers_do_not_race),
    SCENARIO(a_shared_event_orders_streams),
    SCENARIO(the_owner_frees_too_early),
};

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    return run(argc, argv, SCENARIOS, sizeof SCENARIOS) || MPI_Finalize();
}
