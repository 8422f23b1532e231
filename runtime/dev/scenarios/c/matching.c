// matching CASE: MPI calls that do not match, and correct ones that look as if they did not. It runs on three ranks.
//
// A mark has the case, the rule, and which of the finding's places the line is.
#include <mpi.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define WORLD MPI_COMM_WORLD
#define NONE MPI_STATUS_IGNORE

static int rank, ints[64], more[64];
static double doubles[64];

// An int and a double, in this order in the signature and in either in memory.
static MPI_Datatype pair(int is_swapped) {
    MPI_Datatype type, parts[] = {MPI_INT, MPI_DOUBLE};
    MPI_Type_create_struct(2, (int[]){1, 1}, (MPI_Aint[]){is_swapped ? 8 : 0, is_swapped ? 0 : 8}, parts, &type);
    MPI_Type_commit(&type);
    return type;
}

static void *barrier(void *unused) {
    MPI_Barrier(MPI_COMM_SELF); //~ faulty mpi_misuse first
    return unused;
}

static void faulty(void) {
    MPI_Request request;
    MPI_Message message;
    MPI_Comm side;
    pthread_t thread;

    if (rank == 0) MPI_Send(ints, 2, MPI_INT, 1, 1, WORLD); //~ faulty mismatched_message second
    if (rank == 1) MPI_Recv(doubles, 1, MPI_DOUBLE, 0, MPI_ANY_TAG, WORLD, NONE); //~ faulty mismatched_message first

    if (rank == 2) MPI_Send(doubles, 2, pair(0), 0, 2, WORLD); //~ faulty mismatched_message second
    if (rank == 0) MPI_Irecv(ints, 6, MPI_INT, MPI_ANY_SOURCE, 2, WORLD, &request); //~ faulty mismatched_message first
    if (rank == 0) MPI_Waitall(1, &request, MPI_STATUSES_IGNORE);

    if (rank == 1) MPI_Send(ints, 1, MPI_FLOAT, 2, 3, WORLD); //~ faulty mismatched_message second
    if (rank == 2) MPI_Mprobe(MPI_ANY_SOURCE, 3, WORLD, &message, NONE);
    if (rank == 2) MPI_Mrecv(ints, 1, MPI_INT, &message, NONE); //~ faulty mismatched_message first

    if (rank == 0) MPI_Allreduce(ints, more, 1, MPI_INT, MPI_MIN, WORLD); //~ faulty mismatched_collective first
    if (rank != 0) MPI_Allreduce(ints, more, 1, MPI_INT, MPI_SUM, WORLD); //~ faulty mismatched_collective second

    MPI_Comm_split(WORLD, rank > 0, -rank, &side);
    if (rank == 1) MPI_Bcast(ints, 2, MPI_INT, 0, side); //~ faulty mismatched_collective first
    if (rank == 2) MPI_Bcast(doubles, 1, MPI_DOUBLE, 0, side); //~ faulty mismatched_collective second

    int counts[] = {1, 1, 2}, places[] = {0, 1, 2};
    if (rank == 0) MPI_Gatherv(ints, 1, MPI_INT, more, counts, places, MPI_INT, 0, WORLD); //~ faulty mismatched_collective first
    if (rank != 0) MPI_Gatherv(ints, 1, MPI_INT, NULL, NULL, NULL, MPI_INT, 0, WORLD); //~ faulty mismatched_collective second

    MPI_Send(ints, 1, MPI_INT, (rank + 1) % 3, 4, WORLD); //~ faulty deadlock first
    MPI_Recv(ints, 1, MPI_INT, (rank + 2) % 3, 4, WORLD, NONE);

    if (rank == 0) MPI_Send(ints, 1, MPI_INT, 1, 5, WORLD); //~ faulty mpi_misuse first
    if (rank == 1) MPI_Isend(ints, 1, MPI_INT, 2, 6, WORLD, &request); //~ faulty mpi_misuse first
    if (rank == 2) MPI_Recv(ints, 1, MPI_INT, 1, 6, WORLD, NONE);
    if (rank == 0 && !pthread_create(&thread, NULL, barrier, NULL)) pthread_join(thread, NULL);
    MPI_Barrier(WORLD);
}

static void correct(void) {
    MPI_Request requests[3];
    MPI_Datatype column;
    MPI_Comm twin, half, between;
    int next = (rank + 1) % 3, before = (rank + 2) % 3, index;

    // Layouts differ, a receive is longer than its message, and bytes match anything.
    MPI_Type_vector(4, 1, 3, MPI_INT, &column);
    MPI_Type_commit(&column);
    MPI_Sendrecv(ints, 1, column, next, 0, more, 9, MPI_INT, before, 0, WORLD, NONE);
    MPI_Sendrecv(ints, 2, pair(0), next, 0, doubles, 3, pair(1), before, 0, WORLD, NONE);
    MPI_Sendrecv(doubles, 2, MPI_DOUBLE, next, 0, more, 16, MPI_BYTE, before, 0, WORLD, NONE);
    MPI_Sendrecv(ints, 0, MPI_FLOAT, next, 0, more, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, NONE);
    MPI_Barrier(WORLD);

    // The same envelope on two communicators, in the other order.
    MPI_Comm_dup(WORLD, &twin);
    MPI_Isend(ints, 1, MPI_INT, next, 1, twin, &requests[0]);
    MPI_Isend(doubles, 1, MPI_DOUBLE, next, 1, WORLD, &requests[1]);
    MPI_Recv(doubles + 1, 1, MPI_DOUBLE, before, 1, WORLD, NONE);
    MPI_Recv(more, 1, MPI_INT, before, 1, twin, NONE);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);

    // An earlier receive from any source takes the first message, though it completes last.
    MPI_Irecv(more, 1, MPI_INT, MPI_ANY_SOURCE, 2, twin, &requests[0]);
    MPI_Irecv(doubles + 1, 1, MPI_DOUBLE, before, 2, twin, &requests[1]);
    MPI_Send(ints, 1, MPI_INT, next, 2, twin);
    MPI_Send(doubles, 1, MPI_DOUBLE, next, 2, twin);
    MPI_Wait(&requests[1], NONE);
    MPI_Wait(&requests[0], NONE);

    // A cancelled receive takes nothing, and a freed send is not left over.
    MPI_Irecv(doubles, 1, MPI_DOUBLE, before, 3, twin, &requests[0]);
    MPI_Cancel(&requests[0]);
    MPI_Wait(&requests[0], NONE);
    MPI_Barrier(twin);
    usleep(100000);
    MPI_Isend(ints, 1, MPI_INT, next, 3, twin, &requests[0]);
    MPI_Request_free(&requests[0]);
    MPI_Recv(more, 1, MPI_INT, before, 3, twin, NONE);
    MPI_Comm_free(&twin);

    // A wait behind a cancel returns whatever the receiver does.
    MPI_Status status;
    int is_cancelled;
    MPI_Isend(ints, 1, MPI_INT, rank, 8, WORLD, &requests[0]);
    MPI_Cancel(&requests[0]);
    MPI_Wait(&requests[0], &status);
    MPI_Test_cancelled(&status, &is_cancelled);
    if (!is_cancelled) MPI_Recv(more, 1, MPI_INT, rank, 8, WORLD, NONE);

    // A buffered send waits for nobody.
    MPI_Buffer_attach(malloc(1000), 1000);
    MPI_Bsend(ints, 1, MPI_INT, next, 4, WORLD);
    MPI_Probe(before, 4, WORLD, NONE);
    MPI_Recv(more, 1, MPI_INT, before, 4, WORLD, NONE);

    MPI_Send_init(ints, 1, MPI_INT, next, 5, WORLD, &requests[0]);
    MPI_Recv_init(more, 1, MPI_INT, before, 5, WORLD, &requests[1]);
    for (int step = 0; step < 3; step++) {
        MPI_Startall(2, requests);
        for (int left = 2; left > 0; left--) MPI_Waitany(2, requests, &index, NONE);
    }

    int counts[] = {1, 2, 3}, places[] = {0, 4, 8};
    MPI_Allgatherv(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, more, counts, places, MPI_INT, WORLD);
    MPI_Scatterv(ints, counts, places, MPI_INT, more, rank + 1, MPI_INT, 1, WORLD);
    MPI_Gather(ints, 4, MPI_INT, more, 1, column, 2, WORLD);
    MPI_Reduce_scatter(ints, more, counts, MPI_INT, MPI_SUM, WORLD);

    MPI_Comm_split(WORLD, rank > 0, rank, &half);
    MPI_Intercomm_create(half, 0, WORLD, rank == 0, 6, &between);
    MPI_Bcast(ints, 1, MPI_INT, rank == 0 ? MPI_ROOT : 0, between);
    if (rank == 0) MPI_Recv(more, 1, MPI_INT, MPI_ANY_SOURCE, 7, between, NONE);
    if (rank == 2) MPI_Send(ints, 1, MPI_INT, 0, 7, between);

    // A slow rank is no deadlock.
    if (rank == 1) usleep(2600000);
    MPI_Barrier(WORLD);
}

// More than the ring holds, with the one fault at the end.
static void long_run(void) {
    for (int step = 0; rank == 0 && step < 150000; step++)
        MPI_Sendrecv(ints, 1, MPI_INT, 0, step % 999, more, 1, MPI_INT, 0, step % 999, MPI_COMM_SELF, NONE);
    if (rank == 0) MPI_Sendrecv(ints, 1, MPI_FLOAT, 0, 0, more, 1, MPI_INT, 0, 0, MPI_COMM_SELF, NONE); //~ long mismatched_message first
}

static void *receive(void *unused) {
    MPI_Recv(ints, 1, MPI_INT, (rank + 2) % 3, 0, WORLD, NONE); //~ threads deadlock first
    return unused;
}

static void *send_late(void *unused) {
    usleep(3600000);
    MPI_Send(more, 1, MPI_INT, (rank + 1) % 3, 0, WORLD);
    return unused;
}

// Each rank waits for a thread that waits for a message. Only a slow thread sends that.
static void with_threads(int hangs) {
    pthread_t receiver, sender;
    pthread_create(&receiver, NULL, receive, NULL);
    if (!hangs && rank == 0) pthread_create(&sender, NULL, send_late, NULL);
    pthread_join(receiver, NULL);
    if (rank == 0) pthread_join(sender, NULL);
    else MPI_Send(more, 1, MPI_INT, (rank + 1) % 3, 0, WORLD);
}

typedef struct { char bytes[128]; } Id;
int cuInit(unsigned), cuDevicePrimaryCtxRetain(void **, int), cuCtxSetCurrent(void *), cuCtxSynchronize(void);
int cuMemAlloc_v2(void **, size_t), cuMemFree_v2(void *), cuMemsetD8_v2(void *, int, size_t);
int cuMemcpyDtoH_v2(void *, void *, size_t), ncclGetUniqueId(Id *), ncclCommInitRank(void **, int, Id, int);
int ncclAllReduce(void *, void *, size_t, int, int, void *, void *), ncclBcast(void *, size_t, int, int, void *, void *);
int ncclSend(void *, size_t, int, int, void *, void *), ncclRecv(void *, size_t, int, int, void *, void *);

#define IS(name) (!strcmp(which, name))

// Rank 1 comes late to NCCL: after a pause, or after a message that rank 0 sends only behind its wait.
static void with_nccl(const char *which) {
    void *context, *comm, *words;
    Id id;
    cuInit(0), cuDevicePrimaryCtxRetain(&context, rank), cuCtxSetCurrent(context);
    cuMemAlloc_v2(&words, 64), cuMemsetD8_v2(words, 0, 64);
    if (rank == 0) ncclGetUniqueId(&id);
    MPI_Bcast(&id, sizeof id, MPI_BYTE, 0, WORLD);
    // NCCL's ranks need not be MPI's.
    ncclCommInitRank(&comm, 3, id, (rank + 1) % 3);
    ncclAllReduce(words, words, 4, 2, 0, comm, NULL), cuCtxSynchronize();
    if (rank == 1 && !IS("late")) MPI_Recv(ints, 1, MPI_INT, 0, 0, WORLD, NONE); //~ nccl deadlock second //~ copy deadlock second //~ free deadlock second
    if (rank == 1) usleep(2600000);
    if (IS("nccl") || IS("late")) {
        ncclAllReduce(words, words, 4, 2, 0, comm, NULL);
        cuCtxSynchronize(); //~ nccl deadlock first
    }
    if (IS("copy") || IS("late")) {
        if (rank == 0) ncclRecv(words, 4, 2, 2, comm, NULL);
        if (rank == 1) ncclSend(words, 4, 2, 1, comm, NULL);
        cuMemcpyDtoH_v2(ints, words, 16); //~ copy deadlock first
    }
    ncclBcast(words, 4, 2, 2, comm, NULL);
    cuMemFree_v2(words); //~ free deadlock first
    if (rank == 0 && !IS("late")) MPI_Send(ints, 1, MPI_INT, 1, 0, WORLD);
}

int main(int argc, char **argv) {
    const char *which = argv[1];
    int level, is_done = 0;
    MPI_Request request;
    if (IS("early")) MPI_Barrier(WORLD); //~ early mpi_misuse first
    if (IS("threads") || IS("slow")) MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &level);
    else MPI_Init(&argc, &argv); //~ unfinalized mpi_misuse first
    MPI_Comm_rank(WORLD, &rank);
    if (IS("faulty")) faulty();
    if (IS("correct")) correct();
    if (IS("nccl") || IS("copy") || IS("free") || IS("late")) with_nccl(which);
    if (IS("threads") || IS("slow")) with_threads(IS("threads"));
    if (IS("long")) long_run();
    if (IS("unfinalized")) return 0;
    if (IS("truncated") && rank == 0) MPI_Send(ints, 9, MPI_INT, 1, 0, WORLD); //~ truncated mismatched_message second
    if (IS("truncated") && rank == 1) MPI_Recv(ints, 8, MPI_INT, MPI_ANY_SOURCE, 0, WORLD, NONE); //~ truncated mismatched_message first
    if (IS("tag") && rank == 0) MPI_Send(ints, 1, MPI_INT, 1, 7, WORLD);
    if (IS("tag") && rank == 1) MPI_Recv(ints, 1, MPI_INT, 0, 8, WORLD, NONE); //~ tag deadlock first
    if (IS("order") && rank == 0) MPI_Barrier(WORLD); //~ order mismatched_collective first
    if (IS("stopped") && rank == 2) pause();
    if (IS("stopped") && rank == 1) MPI_Irecv(ints, 1, MPI_INT, 0, 0, WORLD, &request);
    while (IS("stopped") && rank == 1 && !is_done) MPI_Test(&request, &is_done, NONE), usleep(1000);
    MPI_Allreduce(ints, more, 1, MPI_INT, MPI_SUM, WORLD); //~ tag deadlock second //~ order mismatched_collective second
    MPI_Finalize();
}
