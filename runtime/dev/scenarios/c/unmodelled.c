// Calls that take a buffer and are not checked.
#include "rig.h"

int main(int argc, char **argv) {
    int value = 1;
    MPI_Aint position = 0;
    start(argc, argv);
    MPI_Pack_external("external32", &value, 1, MPI_INT, cells, 4 * CELLS, &position);
    return MPI_Finalize();
}
