/* Three threads of each rank trade a message with their namesakes. */
#include <mpi.h>
#include <omp.h>

int main(int argc, char **argv) {
    int rank, level;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &level);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
#pragma omp parallel num_threads(3)
    {
        int mine = omp_get_thread_num(), theirs;
        MPI_Sendrecv(&mine, 1, MPI_INT, 1 - rank, mine, &theirs, 1, MPI_INT, 1 - rank, mine,
                     MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
    return MPI_Finalize();
}
