/* Wrong when the ranks do not divide the rows: the last rows are never computed. */
#include <mpi.h>

#include "multiply.h"

static void multiply_rows(int rows, int n, const double *a, const double *b, double *c) {
    for (int i = 0; i < rows; i++) {
        for (int j = 0; j < n; j++) {
            double sum = 0;
            for (int k = 0; k < n; k++) {
                sum += a[i * n + k] * b[k * n + j];
            }
            c[i * n + j] = sum;
        }
    }
}

void multiply(int n, double *a, double *b, double *c) {
    int rank, size;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    int rows = n / size;

    MPI_Bcast(b, n * n, MPI_DOUBLE, 0, MPI_COMM_WORLD);
    MPI_Scatter(a, rows * n, MPI_DOUBLE, rank == 0 ? MPI_IN_PLACE : a, rows * n, MPI_DOUBLE, 0,
                MPI_COMM_WORLD);
    multiply_rows(rows, n, a, b, c);
    MPI_Gather(rank == 0 ? MPI_IN_PLACE : c, rows * n, MPI_DOUBLE, c, rows * n, MPI_DOUBLE, 0,
               MPI_COMM_WORLD);
}
