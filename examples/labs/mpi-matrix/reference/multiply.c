/* Every rank gets all of b and a band of rows of a, and sends back that band of c. */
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
    int counts[size], starts[size];
    for (int r = 0; r < size; r++) {
        starts[r] = n * r / size * n;
        counts[r] = n * (r + 1) / size * n - starts[r];
    }
    int rows = n * (rank + 1) / size - n * rank / size;

    MPI_Bcast(b, n * n, MPI_DOUBLE, 0, MPI_COMM_WORLD);
    MPI_Scatterv(a, counts, starts, MPI_DOUBLE, rank == 0 ? MPI_IN_PLACE : a, rows * n, MPI_DOUBLE,
                 0, MPI_COMM_WORLD);
    multiply_rows(rows, n, a, b, c);
    MPI_Gatherv(rank == 0 ? MPI_IN_PLACE : c, rows * n, MPI_DOUBLE, c, counts, starts, MPI_DOUBLE,
                0, MPI_COMM_WORLD);
}
