/* Right, but no faster on four ranks: rank 0 does it all. */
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
    int rank;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (rank == 0) {
        multiply_rows(n, n, a, b, c);
    }
}
