/* MPI between ranks and OpenMP within each. Every thread sends to its twin in the next rank. */

#include <mpi.h>
#include <omp.h>
#include <stdio.h>

int main(int argc, char **argv) {
    int provided, rank, size, parts[2] = {0}, totals[2];
    MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
#pragma omp parallel reduction(+ : parts[ : 2])
    {
#pragma omp for schedule(dynamic)
        for (int i = rank; i < 1000; i += size) {
            parts[0] += i;
        }
        int tag = omp_get_thread_num(), sent = 100 * rank + tag, received;
        MPI_Sendrecv(&sent, 1, MPI_INT, (rank + 1) % size, tag, &received, 1, MPI_INT,
                     (rank + size - 1) % size, tag, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        parts[1] += received * (rank + 1);
    }
    MPI_Reduce(parts, totals, 2, MPI_INT, MPI_SUM, 0, MPI_COMM_WORLD);
    if (rank == 0) {
        printf("%d %d %d\n", provided == MPI_THREAD_MULTIPLE, totals[0], totals[1]);
    }
    MPI_Finalize();
    return 0;
}
