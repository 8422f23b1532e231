// Rank 0's stream uses a window that both ranks map. The first argument is `racy` or `ordered`.
#include <mpi.h>
#include <unistd.h>

#include "driver.h"

int cuMemHostRegister_v2(char *, size_t, unsigned), cuMemHostUnregister(char *);

static int rank;
static MPI_Win window;
// Rank 0's part, of two pages.
static char *shared;

static void barrier(void) { MPI_Barrier(MPI_COMM_WORLD); }
static char load(int at) { return ((volatile char *)shared)[at]; }

static void begin(void) {
    MPI_Aint size;
    int unit;
    MPI_Win_allocate_shared(2 * SIZE, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &shared, &window);
    MPI_Win_shared_query(window, 0, &size, &unit, &shared);
    OK(cuMemHostRegister_v2(shared, size, 0)), fill(a, stream), OK(cuStreamSynchronize(stream));
}

static void download(void) {
    if (rank == 0) OK(cuMemcpyAsync(shared, a, SIZE, stream));
}

static void end(void) {
    OK(cuStreamSynchronize(stream)), barrier();
    OK(cuMemHostUnregister(shared)), MPI_Win_free(&window);
}

// Rank 0 has waited, and is in the next barrier, by the time that rank 1 looks.
static void a_barrier_waits_for_no_stream(void) {
    begin(), download();
    CURE(cuStreamSynchronize(stream));
    barrier();
    if (rank == 1) usleep(50000), load(SIZE + 1), load(9); //~ unsynced_host_access
    end();
}

static void nor_does_a_fence(void) {
    begin(), MPI_Win_fence(0, window), download();
    CURE(cuStreamSynchronize(stream));
    MPI_Win_fence(0, window);
    if (rank == 1) OK(cuMemcpyAsync(b, shared, SIZE, stream)); //~ cross_stream_race
    end();
}

static void the_host_refills_what_another_rank_uploads(void) {
    begin();
    if (rank == 0) OK(cuMemcpyAsync(a, shared, SIZE, stream));
    CURE(cuStreamSynchronize(stream));
    barrier();
    if (rank == 1) shared[0] = load(1); //~ async_input_reuse
    end();
}

static void mpi_sends_what_another_rank_downloads(void) {
    char copy[8];
    begin(), download();
    CURE(cuStreamSynchronize(stream));
    barrier();
    if (rank == 1) MPI_Sendrecv(shared, 8, MPI_BYTE, 0, 0, copy, 8, MPI_BYTE, 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE); //~ unsynced_mpi_buffer
    end();
}

static void a_flag_in_the_window_orders_ranks(void) {
    begin();
    char *flag = shared + SIZE;
    if (rank == 0) *flag = 0;
    MPI_Win_lock_all(0, window), MPI_Win_sync(window), barrier();
    download(), OK(cuStreamSynchronize(stream));
    if (rank == 0) __atomic_store_n(flag, 1, __ATOMIC_RELEASE);
    while (!__atomic_load_n(flag, __ATOMIC_ACQUIRE)) {}
    OK(cuMemcpyAsync(b, shared, SIZE, stream)), OK(cuStreamSynchronize(stream)), must(load(0) != 1, "the download");

    barrier(), download(), barrier(), OK(cuStreamSynchronize(stream));
    if (rank == 0) MPI_Win_sync(window), *flag = 2;
    while (load(SIZE) != 2) MPI_Win_sync(window);
    MPI_Win_sync(window), load(0);
    MPI_Win_unlock_all(window), end();
}

static const Scenario SCENARIOS[] = {
    SCENARIO(a_barrier_waits_for_no_stream),
    SCENARIO(nor_does_a_fence),
    SCENARIO(the_host_refills_what_another_rank_uploads),
    SCENARIO(mpi_sends_what_another_rank_downloads),
    SCENARIO(a_flag_in_the_window_orders_ranks),
};

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    return run(argc, argv, SCENARIOS, sizeof SCENARIOS) || MPI_Finalize();
}
