// A program on the standard ABI of MPI 5. As a library, this file is an MPI of one rank that moves no data.
#include <stdint.h>
#include <stdlib.h>

#define WORLD ((void *)0x101)
#define BYTE ((void *)0x247)
#define PROC_NULL (-3)

#ifdef LIBRARY
// The environment gives the version, so that this can also be a draft.
int PMPI_Get_version(int *major, int *minor) { return *major = atoi(getenv("STANDARD")), *minor = 0; }
int PMPI_Abi_get_version(int *major, int *minor) { return *major = 1, *minor = 0; }
int PMPI_Comm_group(void *comm, void **group) { return *group = comm, 0; }
int PMPI_Group_rank(void *group, int *rank) { return *rank = 0; }
int PMPI_Group_size(void *group, int *size) { return *size = 1, 0; }
int PMPI_Type_size_x(void *type, int64_t *size) { return *size = 1, 0; }
int PMPI_Type_get_extent_x(void *type, int64_t *lower, int64_t *extent) { return *extent = 1, *lower = 0; }
int PMPI_Type_get_true_extent_x(void *type, int64_t *lower, int64_t *extent) { return *extent = 1, *lower = 0; }
int PMPI_Type_get_envelope(void *type, int *a, int *b, int *c, int *named) { return *named = 101, *a = *b = *c = 0; }
int MPI_Init(void *argc, void *argv) { return 0; }
int MPI_Send(void *buffer, int count, void *type, int to, int tag, void *comm) { return 0; }

// Open MPI's library for the standard ABI has these too.
char ompi_mpi_comm_world, ompi_mpi_comm_null, ompi_mpi_datatype_null, ompi_mpi_op_no_op;
#else
int MPI_Init(void *, void *), MPI_Send(void *, int, void *, int, int, void *);
int cuInit(unsigned), cuDevicePrimaryCtxRetain(void **, int), cuCtxSetCurrent(void *), cuCtxSynchronize(void);
int cuMemAlloc_v2(char **, size_t), cuMemsetD8Async(char *, char, size_t, void *);

int main(void) {
    void *context;
    char *bytes;
    MPI_Init(NULL, NULL);
    cuInit(0), cuDevicePrimaryCtxRetain(&context, 0), cuCtxSetCurrent(context), cuMemAlloc_v2(&bytes, 8);
    cuMemsetD8Async(bytes + 4, 0, 4, NULL);
    MPI_Send(bytes, 8, BYTE, PROC_NULL, 0, WORLD);
    MPI_Send(bytes, 4, BYTE, 0, 0, WORLD);
    MPI_Send(bytes, 5, BYTE, 0, 0, WORLD); //~ unsynced_mpi_buffer
    return cuCtxSynchronize();
}
#endif
