// The exact cells that each MPI call uses, and for how long.
#include "probe.h"

#define INT MPI_INT
#define SUM MPI_SUM
#define HERE MPI_IN_PLACE
#define IGNORE MPI_STATUS_IGNORE
#define INTS(...) ((int[]){__VA_ARGS__})
#define BYTES(...) ((MPI_Aint[]){__VA_ARGS__})
#define TYPES(...) ((MPI_Datatype[]){__VA_ARGS__})

static int *c, host[CELLS];
static MPI_Request q[4];

#define BLOCKING(map, call) (probe(__LINE__, map), call, synchronize(), PENDING(""))
#define IMMEDIATE(map, call) (call, PENDING(map), MPI_Wait(q, IGNORE), PENDING(""))
#define PERSISTENT(map, call) \
    (call, PENDING(""), IMMEDIATE(map, MPI_Start(q)), IMMEDIATE(map, MPI_Startall(1, q)), MPI_Request_free(q))

#define TWO_FORMS(map, name, immediate, ...) \
    (BLOCKING(map, MPI_##name(__VA_ARGS__)), IMMEDIATE(map, MPI_##immediate(__VA_ARGS__, q)))
#if MPI_VERSION >= 4
#define FORMS(map, name, immediate, ...) \
    (TWO_FORMS(map, name, immediate, __VA_ARGS__), PERSISTENT(map, MPI_##name##_init(__VA_ARGS__, MPI_INFO_NULL, q)))
#else
#define FORMS TWO_FORMS
#endif

// The other end of a message that this rank sends to itself.
static int expect(void) { return MPI_Irecv(host, CELLS, INT, rank, 0, WORLD, q + 1); }
static int supply(int count) { return MPI_Isend(host, count, INT, rank, 0, WORLD, q + 1); }
static void settle(void) { MPI_Wait(q + 1, IGNORE); }

static void point_to_point(void) {
    expect(), BLOCKING(".rr", MPI_Send(c + 1, 2, INT, rank, 0, WORLD)), settle();
    expect(), BLOCKING(".rr", MPI_Ssend(c + 1, 2, INT, rank, 0, WORLD)), settle();
    expect(), IMMEDIATE("rrr", MPI_Irsend(c, 3, INT, rank, 0, WORLD, q)), settle();
    supply(2), BLOCKING("ww", MPI_Recv(c, 2, INT, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, IGNORE)), settle();
    supply(2), IMMEDIATE("..ww", MPI_Irecv(c + 2, 2, INT, rank, 0, WORLD, q)), settle();
    BLOCKING("r.ww", MPI_Sendrecv(c, 1, INT, peer, 0, c + 2, 2, INT, peer, 0, WORLD, IGNORE));
    BLOCKING("ww", MPI_Sendrecv_replace(c, 2, INT, peer, 0, peer, 0, WORLD, IGNORE));
    BLOCKING("", MPI_Sendrecv(c, 1, INT, MPI_PROC_NULL, 0, c + 2, 2, INT, MPI_PROC_NULL, 0, WORLD, IGNORE));
    PERSISTENT("rr|ww", rank ? MPI_Recv_init(c, 2, INT, 0, 0, WORLD, q) : MPI_Send_init(c, 2, INT, 1, 0, WORLD, q));

    MPI_Message message;
    supply(3), MPI_Mprobe(rank, 0, WORLD, &message, IGNORE);
    IMMEDIATE("www", MPI_Imrecv(c, 3, INT, &message, q)), settle();
    MPI_Mprobe(MPI_PROC_NULL, 0, WORLD, &message, IGNORE);
    BLOCKING("", MPI_Mrecv(c, 3, INT, &message, IGNORE));
#if MPI_VERSION >= 4
    expect(), BLOCKING("rr", MPI_Send_c(c, 2, INT, rank, 0, WORLD)), settle();
    IMMEDIATE("r.w", MPI_Isendrecv(c, 1, INT, peer, 0, c + 2, 1, INT, peer, 0, WORLD, q));
#endif
}

// Receives into the first three cells, of which only the middle one has arrived.
static void post_three(void) {
    for (int cell = 0; cell < 3; cell++) MPI_Irecv(c + cell, 1, INT, rank, cell, WORLD, q + cell);
    MPI_Send(host, 1, INT, rank, 1, WORLD);
}

static void send_the_rest(void) {
    MPI_Send(host, 1, INT, rank, 0, WORLD);
    MPI_Send(host, 1, INT, rank, 2, WORLD);
}

// `until` repeats a call that must complete the middle request alone.
#define COMPLETES_ONE(call, until) \
    post_three(); do call; while (!(until)); PENDING("w.w"), send_the_rest(), MPI_Waitall(3, q, statuses), PENDING("")

static void completions(void) {
    int flag, index, count, indices[3];
    MPI_Status statuses[3];
    COMPLETES_ONE(MPI_Wait(q + 1, IGNORE), 1);
    COMPLETES_ONE(MPI_Waitany(3, q, &index, IGNORE), 1);
    COMPLETES_ONE(MPI_Waitsome(3, q, &count, indices, statuses), 1);
    COMPLETES_ONE((MPI_Test(q, &flag, IGNORE), MPI_Test(q + 1, &flag, IGNORE)), flag);
    COMPLETES_ONE(MPI_Testany(3, q, &index, &flag, IGNORE), flag);
    COMPLETES_ONE(MPI_Testsome(3, q, &count, indices, statuses), count);
    COMPLETES_ONE(MPI_Request_get_status(q[1], &flag, IGNORE), flag);

    post_three(), MPI_Testall(3, q, &flag, statuses), PENDING("www"), send_the_rest();
    do MPI_Testall(3, q, &flag, statuses); while (!flag);
    PENDING("");
    MPI_Irecv(c, 1, INT, rank, 9, WORLD, q), MPI_Cancel(q), PENDING("w"), MPI_Wait(q, IGNORE), PENDING("");

    // Sends that complete at once get one handle from MPI.
    MPI_Request receives[3];
    for (int cell = 0; cell < 3; cell++) MPI_Irecv(host + cell, 1, INT, peer, 0, WORLD, receives + cell);
    for (int cell = 0; cell < 3; cell++) MPI_Isend(c + cell, 1, INT, peer, 0, WORLD, q + cell);
    MPI_Wait(q + 1, IGNORE), PENDING("r.r"), MPI_Request_free(q), PENDING("..r"), MPI_Wait(q + 2, IGNORE), PENDING("");
    MPI_Waitall(3, receives, statuses);
}

static void collectives(void) {
    int *own = INTS(1, 2), *at = INTS(3, 0), n = own[rank];
    FORMS("ww|rr", Bcast, Ibcast, c, 2, INT, 1, WORLD);
    FORMS("rr.wwww|rr", Gather, Igather, c, 2, INT, c + 3, 2, INT, 0, WORLD);
    FORMS(".....ww|rr", Gather, Igather, rank ? c : HERE, 2, INT, c + 3, 2, INT, 0, WORLD);
    FORMS("r...ww.w|rr", Gatherv, Igatherv, c, n, INT, c + 4, own, at, INT, 0, WORLD);
    FORMS("w|w.rr", Scatter, Iscatter, c + 2, 1, INT, c, 1, INT, 1, WORLD);
    FORMS("w|....rr.rww", Scatterv, Iscatterv, c + 4, own, at, INT, rank ? c + 8 : c, n, INT, 1, WORLD);
    FORMS("r.ww", Allgather, Iallgather, c, 1, INT, c + 2, 1, INT, WORLD);
    FORMS("rrww|wwrr", Allgather, Iallgather, HERE, 0, MPI_DATATYPE_NULL, c, 2, INT, WORLD);
    FORMS("r...ww.w|rr..ww.w", Allgatherv, Iallgatherv, c, n, INT, c + 4, own, at, INT, WORLD);
    FORMS("rr.ww", Alltoall, Ialltoall, c, 1, INT, c + 3, 1, INT, WORLD);
    FORMS("wwww", Alltoall, Ialltoall, HERE, 0, INT, c, 2, INT, WORLD);
    FORMS("r..r.w..w", Alltoallv, Ialltoallv, c, INTS(1, 1), at, INT, c + 5, INTS(1, 1), at, INT, WORLD);
    int *ones = INTS(1, 1), *bytes = INTS(8, 0);
    MPI_Datatype *types = TYPES(INT, INT);
    FORMS("r.r.w.w", Alltoallw, Ialltoallw, c, ones, bytes, types, c + 4, ones, bytes, types, WORLD);
}

static void reductions(void) {
    FORMS("rr.ww|rr", Reduce, Ireduce, c, c + 3, 2, INT, SUM, 0, WORLD);
    FORMS("ww|rr", Reduce, Ireduce, rank ? c : HERE, rank ? NULL : c, 2, INT, SUM, 0, WORLD);
    FORMS("rr.ww", Allreduce, Iallreduce, c, c + 3, 2, INT, SUM, WORLD);
    FORMS(".www", Allreduce, Iallreduce, HERE, c + 1, 3, INT, SUM, WORLD);
    FORMS("r.w", Scan, Iscan, c, c + 2, 1, INT, SUM, WORLD);
    FORMS("r|r.w", Exscan, Iexscan, c, c + 2, 1, INT, SUM, WORLD);
    FORMS("rrrr.ww", Reduce_scatter_block, Ireduce_scatter_block, c, c + 5, 2, INT, SUM, WORLD);
    int *shares = INTS(1, 2);
    FORMS("rrr.w|rrr.ww", Reduce_scatter, Ireduce_scatter, c, c + 4, shares, INT, SUM, WORLD);
    BLOCKING("rr.ww", MPI_Reduce_local(c, c + 3, 2, INT, SUM));
}

static void other_communicators(void) {
    MPI_Comm line, reversed, bridge;
    MPI_Cart_create(WORLD, 1, INTS(2), INTS(0), 0, &line);
    FORMS("r..w|r.w", Neighbor_allgather, Ineighbor_allgather, c, 1, INT, c + 2, 1, INT, line);
    FORMS(".r.w|r.w", Neighbor_alltoall, Ineighbor_alltoall, c, 1, INT, c + 2, 1, INT, line);
    MPI_Comm_split(WORLD, 0, -rank, &reversed);
    FORMS("w|r", Bcast, Ibcast, c, 1, INT, 0, reversed);
    MPI_Intercomm_create(MPI_COMM_SELF, 0, WORLD, peer, 5, &bridge);
    TWO_FORMS("..w|r", Gather, Igather, c, 1, INT, c + 2, 1, INT, rank ? 0 : MPI_ROOT, bridge);
}

static MPI_Datatype t;

// Sends `count` of the type that `make` leaves in `t`, and frees it while the send is pending.
#define SENDS(map, buffer, count, make) \
    (make, MPI_Type_commit(&t), expect(), \
     IMMEDIATE(map, (MPI_Isend(buffer, count, t, rank, 0, WORLD, q), MPI_Type_free(&t))), settle())

static void datatypes(void) {
    MPI_Datatype pair, spaced;
    MPI_Type_vector(2, 1, 2, INT, &pair);
    MPI_Type_create_resized(INT, 0, 12, &spaced);
    SENDS("rr...rr...rr", c, 1, MPI_Type_vector(3, 2, 5, INT, &t));
    SENDS("r..rr..r", c, 2, MPI_Type_vector(2, 1, 3, INT, &t));
    SENDS("r...r...r", c + 8, 1, MPI_Type_create_hvector(3, 1, -16, INT, &t));
    SENDS("r.rr.r", c, 1, MPI_Type_contiguous(2, pair, &t));
    SENDS("r..r..r", c, 3, MPI_Type_dup(spaced, &t));
    SENDS(".r...rr", c, 1, MPI_Type_indexed(2, INTS(2, 1), INTS(5, 1), INT, &t));
    SENDS(".r...rr", c, 1, MPI_Type_create_hindexed(2, INTS(1, 2), BYTES(4, 20), INT, &t));
    SENDS("rr..rr", c, 1, MPI_Type_create_indexed_block(2, 2, INTS(0, 4), INT, &t));
    SENDS("r.r..r.r", c, 1, MPI_Type_create_hindexed_block(2, 1, BYTES(0, 20), pair, &t));
    SENDS("rr..r.r", c, 1, MPI_Type_create_struct(2, INTS(2, 1), BYTES(0, 16), TYPES(INT, pair), &t));
    MPI_Aint *addresses = BYTES((MPI_Aint)(c + 2), (MPI_Aint)(c + 5));
    SENDS("..r..r", MPI_BOTTOM, 1, MPI_Type_create_hindexed_block(2, 1, addresses, INT, &t));
    int *grid = INTS(3, 4), *part = INTS(2, 2), *corner = INTS(1, 2);
    SENDS("......rr..rr", c, 1, MPI_Type_create_subarray(2, grid, part, corner, MPI_ORDER_C, INT, &t));
    SENDS(".......rr.rr", c, 1, MPI_Type_create_subarray(2, grid, part, corner, MPI_ORDER_FORTRAN, INT, &t));
    int *how = INTS(MPI_DISTRIBUTE_BLOCK, MPI_DISTRIBUTE_CYCLIC), any = MPI_DISTRIBUTE_DFLT_DARG;
    SENDS(".r.r.r.r", c, 1, MPI_Type_create_darray(4, 1, 2, grid, how, INTS(any, any), part, MPI_ORDER_C, INT, &t));
#if MPI_VERSION >= 4
    SENDS("rr...rr", c, 1, MPI_Type_vector_c(2, 2, 5, INT, &t));
    SENDS(".r...rr", c, 1, MPI_Type_indexed_c(2, (MPI_Count[]){2, 1}, (MPI_Count[]){5, 1}, INT, &t));
#endif
    MPI_Type_commit(&spaced);
    int position = 8;
    BLOCKING("r..r..ww", MPI_Pack(c, 2, spaced, c + 4, 64, &position, WORLD));
    TWO_FORMS(".rw..w", Allgather, Iallgather, c + 1, 1, INT, c + 2, 1, spaced, WORLD);
}

int main(int argc, char **argv) {
    start(argc, argv);
    c = cells;
    point_to_point();
    completions();
    collectives();
    reductions();
    other_communicators();
    datatypes();
    return MPI_Finalize();
}
