// An MPI 4 call in a program that never calls MPI_Init.
#include "rig.h"

int main(int argc, char **argv) {
    MPI_Session session;
    MPI_Group group;
    MPI_Comm all;
    MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
    MPI_Group_from_session_pset(session, "mpi://WORLD", &group);
    MPI_Comm_create_from_group(group, "all", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &all);
    MPI_Comm_rank(all, &rank);
    start_device(argc, argv);

    stream_writes(1, 1);
    MPI_Allreduce_c(MPI_IN_PLACE, cells, 2, MPI_INT, MPI_SUM, all); //~ unsynced_mpi_buffer
    synchronize();
    MPI_Sendrecv_replace_c(cells, 2, MPI_INT, 1 - rank, 0, 1 - rank, 0, all, MPI_STATUS_IGNORE);

    MPI_Comm_free(&all);
    MPI_Group_free(&group);
    return MPI_Session_finalize(&session);
}
