/* Deadlocks on more than one rank: the bands are sent with one tag and awaited with another. */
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
    int rows = n * (rank + 1) / size - n * rank / size;

    MPI_Bcast(a, n * n, MPI_DOUBLE, 0, MPI_COMM_WORLD);
    MPI_Bcast(b, n * n, MPI_DOUBLE, 0, MPI_COMM_WORLD);
    multiply_rows(rows, n, a + n * rank / size * n, b, c);
    if (rank != 0) {
        MPI_Send(c, rows * n, MPI_DOUBLE, 0, rank, MPI_COMM_WORLD);
        return;
    }
    for (int r = 1; r < size; r++) {
        int start = n * r / size * n, end = n * (r + 1) / size * n;
        MPI_Recv(c + start, end - start, MPI_DOUBLE, r, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
}
