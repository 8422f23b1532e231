// requests racy|ordered [keyless]: the host's accesses to the buffers of pending requests, on two ranks.
#include "single.h"
#include <mpi.h>
#include <pthread.h>

enum { FACES = 6, LEN = 1000 };

static int is_ordered, peer, pending;
static MPI_Request requests[2 * FACES];
static volatile double sum;

#define finish() (MPI_Waitall(pending, requests, MPI_STATUSES_IGNORE), pending = 0)

static void cure(void) {
    if (is_ordered) finish();
}

#define RECEIVE(to, count, type) MPI_Irecv(to, count, type, peer, 0, MPI_COMM_WORLD, &requests[pending++])
#define SEND(from, count, type) MPI_Isend(from, count, type, peer, 0, MPI_COMM_WORLD, &requests[pending++])

static void any_word_of_any_face(void) {
    double *in[FACES], *out[FACES];
    for (int face = 0; face < FACES; face++) in[face] = calloc(LEN, 8), out[face] = calloc(LEN, 8);
    for (int face = 0; face < FACES; face++) RECEIVE(in[face], LEN, MPI_DOUBLE);
    for (int face = 0; face < FACES; face++) SEND(out[face], LEN, MPI_DOUBLE);
    sum += out[2][LEN / 2];
    cure();
    sum += in[5][0]; //~ pending_request_buffer
    sum += in[0][LEN / 2]; //~ pending_request_buffer
    sum += in[3][LEN - 1]; //~ pending_request_buffer
    out[4][7] = 1; //~ pending_request_buffer
    finish();
}

static void a_column_of_a_grid(void) {
    static double grid[20][20], column[20];
    MPI_Datatype type;
    MPI_Type_vector(20, 1, 20, MPI_DOUBLE, &type);
    MPI_Type_commit(&type);
    RECEIVE(&grid[0][19], 1, type);
    SEND(column, 20, MPI_DOUBLE);
    for (int row = 0; row < 20; row++) grid[row][18] = grid[row][0];
    cure();
    sum += grid[13][19]; //~ pending_request_buffer
    finish();
}

static void buffers_on_the_stack(void) {
    double one, several[40], ones[40] = {0};
    RECEIVE(&one, 1, MPI_DOUBLE);
    RECEIVE(several, 40, MPI_DOUBLE);
    SEND(ones, 1, MPI_DOUBLE);
    SEND(ones, 40, MPI_DOUBLE);
    cure();
    sum += one; //~ pending_request_buffer
    sum += several[33]; //~ pending_request_buffer
    finish();
}

// The other rank writes a large message straight into this one's memory.
static void a_large_message_and_a_constant(void) {
    static const double constant[1 << 15] = {1};
    double *in = malloc(sizeof constant), copy[100];
    RECEIVE(in, 1 << 15, MPI_DOUBLE);
    SEND(constant, 1 << 15, MPI_DOUBLE);
    cure();
    memcpy(copy, in + 20000, (1 + (sum == -1)) * 400); //~ pending_request_buffer
    finish();
    CHECK(in[0] == 1);
}

// The string functions read whole vectors, and so into the buffer behind the string.
static void a_string_before_a_buffer(void) {
    static struct {
        char text[200], inbox[200], outbox[200];
    } __attribute__((aligned(1024))) line;
    for (int len = 130; len < 200; len++) {
        memset(line.text, 'a', len);
        RECEIVE(line.inbox, 200, MPI_CHAR);
        SEND(line.outbox, 200, MPI_CHAR);
        CHECK(strlen(line.text) == (size_t)len && !strchr(line.text, 'b'));
        finish();
    }
}

static void freed_under_a_send(void) {
    double *out = calloc(8, 8), *grown = calloc(8, 8), in[8];
    SEND(out, 8, MPI_DOUBLE);
    SEND(grown, 8, MPI_DOUBLE);
    for (int message = 0; message < 2; message++) MPI_Recv(in, 8, MPI_DOUBLE, peer, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    cure();
    free(out); //~ freed_in_flight
    grown = realloc(grown, 8000); //~ freed_in_flight
    memset(malloc(64), 1, 64);
    finish();
}

static void *refill(void *out) { return memset(out, 1, 80); }

static void written_by_another_thread(void) {
    double *out = calloc(LEN, 8), *in = calloc(LEN, 8);
    pthread_t thread;
    RECEIVE(in, LEN, MPI_DOUBLE);
    SEND(out, LEN, MPI_DOUBLE);
    cure();
    CHECK(!pthread_create(&thread, NULL, refill, out + 100) && !pthread_join(thread, NULL));
    finish(); //~ pending_request_buffer
}

int main(int argc, char **argv) {
    drop_keys_if_asked(argc, argv);
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &peer);
    peer = 1 - peer;
    is_ordered = !strcmp(argv[1], "ordered");
    any_word_of_any_face();
    a_column_of_a_grid();
    buffers_on_the_stack();
    a_large_message_and_a_constant();
    a_string_before_a_buffer();
    freed_under_a_send();
    written_by_another_thread();
    MPI_Finalize();
}
