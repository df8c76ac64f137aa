/* Finds pi as the area under 4 / (1 + x^2) from 0 to 1. The ranks share out the trapezoids.
 *
 *     wasq run -n 4 examples/mpi/pi.c
 */
#include <mpi.h>
#include <stdio.h>

enum { TRAPEZOIDS = 1000000 };

static double height(double x) {
    return 4 / (1 + x * x);
}

int main(int argc, char **argv) {
    const double width = 1.0 / TRAPEZOIDS;
    double area = 0, pi;
    int rank, size;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);

    for (int i = rank; i < TRAPEZOIDS; i += size) {
        area += width * (height(i * width) + height((i + 1) * width)) / 2;
    }
    MPI_Reduce(&area, &pi, 1, MPI_DOUBLE, MPI_SUM, 0, MPI_COMM_WORLD);
    if (rank == 0) {
        printf("pi is about %.10f\n", pi);
    }
    MPI_Finalize();
    return 0;
}
