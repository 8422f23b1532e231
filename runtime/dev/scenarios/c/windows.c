// One-sided transfers. Rank 0 is the origin and rank 1 the target. The second argument is `racy` or `ordered`.
#include "rig.h"

static int ordered, host[CELLS], fetched[CELLS];
static MPI_Win window;

static void fence(void) { MPI_Win_fence(0, window); }

static void put(int first, int count) {
    if (rank == 0) MPI_Put(host, count, MPI_INT, 1, first, count, MPI_INT, window);
}

static void get(int first, int count) {
    if (rank == 0) MPI_Get(fetched, count, MPI_INT, 1, first, count, MPI_INT, window);
}

static void the_origin_buffer_is_held_until_the_fence(void) {
    fence();
    if (rank == 0) MPI_Get(cells + 16, 4, MPI_INT, 1, 0, 4, MPI_INT, window);
    stream_reads(20, 4);
    if (ordered) fence();
    stream_reads(16, 4); //~ pending_request_buffer
    synchronize();
    fence();
}

static void a_flush_releases_one_target(void) {
    if (rank == 1) return;
    MPI_Win_lock_all(0, window);
    MPI_Accumulate(cells + 16, 1, MPI_INT, 1, 0, 1, MPI_INT, MPI_SUM, window);
    MPI_Win_flush_local(ordered ? 1 : 0, window);
    stream_writes(16, 1); //~ pending_request_buffer
    synchronize();
    MPI_Request request;
    MPI_Rget(cells + 17, 1, MPI_INT, 1, 1, 1, MPI_INT, window, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    stream_reads(17, 1);
    if (ordered) synchronize();
    MPI_Fetch_and_op(host, cells + 17, MPI_INT, 1, 2, MPI_SUM, window); //~ async_input_reuse
    MPI_Win_unlock_all(window);
}

static void a_fence_waits_for_no_stream(void) {
    for (int step = 0; step < 5; step++) {
        if (rank == 1) stream_reads(4, 4);
        if (ordered) synchronize();
        fence();
        get(4, 4);
        put(8, 4);
        put(0, 4);
        fence();
        synchronize();
    }
    if (rank == 1) stream_reads(4, 4);
    if (ordered) synchronize();
    fence();
    put(7, 2); //~ async_input_reuse
    fence();
}

static void work_inside_an_epoch(void) {
    fence();
    put(0, 4);
    if (ordered) fence();
    if (rank == 1) stream_reads(3, 2); //~ pending_request_buffer
    synchronize();
    fence();
}

static void other_epochs_do_not_count(void) {
    for (int step = 0; step < 6; step++) {
        fence();
        put(step % 2 * 4, 4);
        if (rank == 1) stream_writes(4 - step % 2 * 4, 4);
        synchronize();
    }
    fence();
}

static void a_target_type_leaves_gaps(void) {
    MPI_Datatype column;
    MPI_Type_vector(3, 1, 4, MPI_INT, &column);
    MPI_Type_commit(&column);
    if (rank == 1) stream_writes(6, ordered ? 3 : 4);
    fence();
    if (rank == 0) MPI_Get(fetched, 3, MPI_INT, 1, 1, 1, column, window); //~ unsynced_mpi_buffer
    fence();
}

static void transfers_conflict_with_each_other(void) {
    fence();
    MPI_Accumulate(host, 2, MPI_INT, 1, 12, 2, MPI_INT, MPI_SUM, window);
    MPI_Get(fetched + 8, 2, MPI_INT, 1, 8, 2, MPI_INT, window);
    put(0, 4);
    if (rank == 1) MPI_Put(host, 2, MPI_INT, 1, ordered ? 4 : 3, 2, MPI_INT, window); //~ pending_request_buffer
    fence();
}

static void a_flush_parts_the_transfers_of_one_origin(void) {
    if (rank == 1) return;
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 1, 0, window);
    get(0, 4);
    MPI_Win_flush_local(1, window);
    put(0, 4), put(4, 4);
    (ordered ? MPI_Win_flush : MPI_Win_flush_local)(1, window);
    get(7, 2); //~ pending_request_buffer
    MPI_Win_unlock(1, window);
}

static void a_shared_lock_keeps_no_origin_out(void) {
    MPI_Win_lock(ordered ? MPI_LOCK_EXCLUSIVE : MPI_LOCK_SHARED, 1, 0, window);
    put(0, 4);
    if (rank == 1) MPI_Put(host, 2, MPI_INT, 1, 3, 2, MPI_INT, window); //~ pending_request_buffer
    MPI_Win_unlock(1, window);
}

// Rank 1 follows a barrier, a message, and a flag in the window.
static void origins_take_turns_under_a_shared_lock(void) {
    int one = 1, flag = 0;
    MPI_Win_lock_all(0, window);
    for (int means = 0; means < 3; means++) {
        MPI_Barrier(WORLD);
        put(0, 4), MPI_Win_flush_all(window);
        if (means == 0) MPI_Barrier(WORLD);
        if (means == 1) MPI_Bcast(&one, 1, MPI_INT, 0, WORLD);
        if (means == 2 && rank == 0) MPI_Accumulate(&one, 1, MPI_INT, 0, 15, 1, MPI_INT, MPI_REPLACE, window);
        while (means == 2 && !flag) MPI_Fetch_and_op(NULL, &flag, MPI_INT, 0, 15, MPI_NO_OP, window), MPI_Win_flush(0, window);
        if (rank == 1) MPI_Put(host, 2, MPI_INT, 1, 3, 2, MPI_INT, window), MPI_Win_flush_all(window);
    }
    MPI_Win_unlock_all(window);
}

static void post_and_start(void) {
    MPI_Group all, other;
    MPI_Comm_group(WORLD, &all);
    MPI_Group_incl(all, 1, &peer, &other);
    for (int step = 0; step < 3; step++) {
        if (rank == 1) stream_writes(0, 4);
        if (ordered || step != 1) synchronize();
        MPI_Win_post(other, 0, window);
        MPI_Win_start(other, 0, window);
        get(0, 4); //~ unsynced_mpi_buffer
        MPI_Win_complete(window);
        MPI_Win_wait(window);
    }
}

static void a_passive_target_after_a_barrier(void) {
    if (rank == 1) stream_writes(0, 4);
    if (ordered) synchronize();
    MPI_Barrier(WORLD);
    if (rank == 1) return;
    MPI_Win_lock(MPI_LOCK_SHARED, 1, 0, window);
    get(0, 4); //~ unsynced_mpi_buffer
    MPI_Win_unlock(1, window);
}

static void messages_order_a_passive_target(void) {
    if (rank == 1) stream_writes(0, 4);
    MPI_Barrier(WORLD);
    synchronize();
    MPI_Bcast(host, 1, MPI_INT, 1, WORLD);
    if (rank == 0) MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 1, 0, window), put(0, 4), MPI_Win_unlock(1, window);
    MPI_Bcast(host, 1, MPI_INT, 0, WORLD);
    if (rank == 1) stream_reads(0, 4);
}

static void (*const SCENARIOS[])(void) = {
    the_origin_buffer_is_held_until_the_fence,
    a_fence_waits_for_no_stream,
    work_inside_an_epoch,
    other_epochs_do_not_count,
    a_target_type_leaves_gaps,
    transfers_conflict_with_each_other,
    a_flush_parts_the_transfers_of_one_origin,
    a_shared_lock_keeps_no_origin_out,
    origins_take_turns_under_a_shared_lock,
    post_and_start,
    a_flush_releases_one_target,
    a_passive_target_after_a_barrier,
    messages_order_a_passive_target,
};

int main(int argc, char **argv) {
    start(argc, argv);
    ordered = argc > 2 && !strcmp(argv[2], "ordered");
    for (size_t index = 0; index < sizeof SCENARIOS / sizeof *SCENARIOS; index++) {
        MPI_Win_create(cells, 4 * 16, 4, MPI_INFO_NULL, WORLD, &window);
        SCENARIOS[index]();
        synchronize();
        MPI_Win_free(&window);
    }
    return MPI_Finalize();
}
