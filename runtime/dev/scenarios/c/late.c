// An MPI 4 call in a library that is opened after MPI has started.
#ifdef LIBRARY
#include <mpi.h>

void reduce(int *cells) {
    MPI_Allreduce_c(MPI_IN_PLACE, cells, 2, MPI_INT, MPI_SUM, MPI_COMM_WORLD); //~ unsynced_mpi_buffer
}
#else
#include <dlfcn.h>

#include "rig.h"

// The second argument is the library.
int main(int argc, char **argv) {
    start(argc, argv);
    void (*reduce)(int *) = dlsym(dlopen(argv[2], RTLD_NOW), "reduce");
    reduce(cells);
    stream_writes(1, 1);
    reduce(cells);
    synchronize();
    return MPI_Finalize();
}
#endif
