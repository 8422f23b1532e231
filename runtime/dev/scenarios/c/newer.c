// Calls that are newer than Debian's MPICH and the simulator's NCCL. As a library, this file stands in for them.
#include <mpi.h>
#include <stddef.h>

int MPI_Request_get_status_all(int, const MPI_Request[], int *, MPI_Status *);
int MPI_Request_get_status_any(int, const MPI_Request[], int *, int *, MPI_Status *);
int MPI_Request_get_status_some(int, const MPI_Request[], int *, int[], MPI_Status *);
int ncclAllReduce(const void *, void *, size_t, int, int, void *, void *);
int ncclAllGatherConfig(const void *, void *, size_t, int, void *, void *, void *);
int ncclGroupStart(void), ncclGroupSimulateEnd(void *);

#ifdef LIBRARY
#if MPI_VERSION * 10 + MPI_SUBVERSION < 41
int MPI_Request_get_status_some(int count, const MPI_Request requests[], int *done, int indices[], MPI_Status *status) {
    *done = 0;
    for (int index = 0, flag; index < count; index++) {
        PMPI_Request_get_status(requests[index], &flag, MPI_STATUS_IGNORE);
        if (flag) indices[(*done)++] = index;
    }
    return 0;
}

int MPI_Request_get_status_any(int count, const MPI_Request requests[], int *index, int *flag, MPI_Status *status) {
    int done, indices[count];
    MPI_Request_get_status_some(count, requests, &done, indices, status);
    *flag = done > 0, *index = done > 0 ? indices[0] : MPI_UNDEFINED;
    return 0;
}

int MPI_Request_get_status_all(int count, const MPI_Request requests[], int *flag, MPI_Status *status) {
    int done, indices[count];
    MPI_Request_get_status_some(count, requests, &done, indices, status);
    *flag = done == count;
    return 0;
}
#endif

int ncclCommUserRank(void *comm, int *rank) { return *rank = 0; }
int ncclCommCuDevice(void *comm, int *device) { return *device = 0; }
int ncclCommCount(void *comm, int *count) { return *count = 3, 0; }
int ncclAllReduce(const void *from, void *to, size_t count, int type, int op, void *comm, void *stream) { return 0; }
int ncclAllGatherConfig(const void *from, void *to, size_t count, int type, void *comm, void *on, void *config) {
    return 0;
}
int ncclGroupStart(void) { return 0; }
int ncclGroupSimulateEnd(void *estimate) { return 0; }
#else
#include "rig.h"

#define NCCL_INT32 2

static int host[CELLS];
static MPI_Request requests[2];

static void send_cell(int cell) {
    MPI_Sendrecv(cells + cell, 1, MPI_INT, rank, 9, host, 1, MPI_INT, rank, 9, WORLD, MPI_STATUS_IGNORE);
}

static void arrive(int cell) { MPI_Send(host, 1, MPI_INT, rank, cell, WORLD); }

// Receives into two cells, of which only the second has arrived.
static void post_two(void) {
    for (int cell = 0; cell < 2; cell++) MPI_Irecv(cells + cell, 1, MPI_INT, rank, cell, WORLD, requests + cell);
    arrive(1);
}

static void finish_two(void) {
    int flag = 0;
    synchronize(), arrive(0);
    while (!flag) MPI_Request_get_status_all(2, requests, &flag, MPI_STATUSES_IGNORE);
    stream_writes(0, 2), synchronize();
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
}

static void statuses(void) {
    int flag = 0, done = 0, indices[2];
    post_two();
    while (!flag) MPI_Request_get_status_any(2, requests, indices, &flag, MPI_STATUS_IGNORE);
    stream_writes(1, 1);
    finish_two();

    post_two();
    while (!done) MPI_Request_get_status_some(2, requests, &done, indices, MPI_STATUSES_IGNORE);
    stream_writes(1, 1);
    stream_reads(0, 1); //~ pending_request_buffer
    finish_two();

    MPI_Barrier_init(WORLD, MPI_INFO_NULL, requests);
    MPI_Start(requests), MPI_Wait(requests, MPI_STATUS_IGNORE), MPI_Request_free(requests);
}

static void collectives(void) {
    void *comm = host;
    ncclAllGatherConfig(scratch, cells, 2, NCCL_INT32, comm, stream, NULL);
    send_cell(6);
    send_cell(5); //~ unsynced_mpi_buffer
    synchronize();

    ncclGroupStart();
    ncclAllReduce(scratch, cells + 8, 1, NCCL_INT32, 0, comm, stream);
    ncclGroupSimulateEnd(NULL);
    send_cell(8);
    ncclAllReduce(scratch, cells + 9, 1, NCCL_INT32, 0, comm, stream);
    send_cell(9); //~ unsynced_mpi_buffer
    synchronize();
}

int main(int argc, char **argv) {
    start(argc, argv);
    statuses();
    collectives();
    return MPI_Finalize();
}
#endif
