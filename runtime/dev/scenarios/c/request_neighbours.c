// request_neighbours: a correct program that uses the heap and the stack around the buffers of pending requests.
#include "single.h"
#include "neighbours.h"
#include <mpi.h>

enum { WORDS = 16 };
struct area {
    int inbox[WORDS], free[WORDS], outbox[WORDS];
} __attribute__((aligned(256)));

static struct area *area;
static MPI_Request requests[2] = {MPI_REQUEST_NULL, MPI_REQUEST_NULL};

static void finish(void) { MPI_Waitall(2, requests, MPI_STATUSES_IGNORE); }

static void again(void) {
    finish();
    MPI_Irecv(area->inbox, WORDS, MPI_INT, 0, 0, MPI_COMM_SELF, &requests[0]);
    MPI_Isend(area->outbox, WORDS, MPI_INT, 0, 0, MPI_COMM_SELF, &requests[1]);
}

int main(int argc, char **argv) {
    struct area on_stack = {0};
    drop_keys_if_asked(argc, argv);
    MPI_Init(&argc, &argv);
    struct area *areas[] = {&on_stack, memset(aligned_alloc(256, sizeof *area), 0, sizeof *area)};
    for (int index = 0; index < 2; index++) {
        area = areas[index];
        use_in_every_way(area->free);
    }
    ring();
    finish();
    MPI_Finalize();
}
