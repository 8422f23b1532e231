// A call that takes a buffer and is not checked, and more work on a window than is kept.
#include "rig.h"

int main(int argc, char **argv) {
    int value = 1;
    MPI_Aint position = 0;
    start(argc, argv);
    MPI_Pack_external("external32", &value, 1, MPI_INT, cells, 4 * CELLS, &position);

    MPI_Win window;
    int ranges = 1100, *many;
    must(cuMemHostAlloc(&many, 4 * ranges, 0));
    MPI_Win_create(many, 4 * ranges, 4, MPI_INFO_NULL, WORLD, &window), MPI_Win_fence(0, window);
    for (int at = 0; at < ranges; at++) must(cuMemsetD32Async(many + at, 0, 1, stream));
    synchronize(), MPI_Win_fence(0, window), MPI_Win_free(&window);
    return MPI_Finalize();
}
