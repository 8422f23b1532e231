// A library that waits for a new thread while it is being loaded, as UCX does by calling `cuInit`.
#include <dlfcn.h>
#include <mpi.h>
#include <pthread.h>
#include <signal.h>
#include <sys/uio.h>
#include <unistd.h>

#ifdef LIBRARY
static void *work(void *unused) {
    signal(SIGUSR2, SIG_IGN), readv(-1, NULL, 0), syscall(-1);
    return unused;
}

__attribute__((constructor)) static void start(void) {
    pthread_t thread;
    if (!pthread_create(&thread, NULL, work, NULL)) pthread_join(thread, NULL);
}
#else
static const char *library;
static void *handle;

static void load(void *from, void *to, int *count, MPI_Datatype *type) { handle = dlopen(library, RTLD_NOW); }

// The argument is the library, which is opened inside an MPI call.
int main(int argc, char **argv) {
    MPI_Op op;
    library = argv[1];
    MPI_Init(&argc, &argv), MPI_Op_create(load, 1, &op);
    MPI_Reduce_local(&(int){0}, &(int){0}, 1, MPI_INT, op);
    return MPI_Finalize() || !handle;
}
#endif
