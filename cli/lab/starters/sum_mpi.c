#include <mpi.h>
#include <stdio.h>

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    int rank = 0, ranks = 1, last = 0;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    if (rank == 0 && scanf("%d", &last) != 1) MPI_Abort(MPI_COMM_WORLD, 1);
    MPI_Bcast(&last, 1, MPI_INT, 0, MPI_COMM_WORLD);

    long long part = 0, sum = 0;
    for (int number = 1 + rank; number <= last; number += ranks)
        for (int rest = number; rest > 0; rest /= 10) part += rest % 10;
    MPI_Reduce(&part, &sum, 1, MPI_LONG_LONG, MPI_SUM, 0, MPI_COMM_WORLD);
    if (rank == 0) printf("%lld\n", sum);
    MPI_Finalize();
    return 0;
}
