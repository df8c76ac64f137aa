/* Multiplies two matrices. Rank 0 gives every rank all of B and some rows of A, and collects the
 * same rows of the product. The number of ranks need not divide the number of rows.
 *
 *     wasq run -n 4 examples/mpi/matrix.c
 */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

enum { N = 120 };

static double a[N][N], b[N][N], product[N][N], own_a[N][N], own_product[N][N];

int main(int argc, char **argv) {
    int rank, size;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);

    MPI_Datatype row;
    MPI_Type_contiguous(N, MPI_DOUBLE, &row);
    MPI_Type_commit(&row);
    int *rows = malloc(size * sizeof(int)), *first_row = malloc(size * sizeof(int));
    for (int r = 0; r < size; r++) {
        first_row[r] = N * r / size;
        rows[r] = N * (r + 1) / size - first_row[r];
    }
    int own_rows = N * (rank + 1) / size - N * rank / size;

    if (rank == 0) {
        for (int i = 0; i < N; i++) {
            for (int j = 0; j < N; j++) {
                a[i][j] = i + j;
                b[i][j] = i - 2 * j;
            }
        }
    }
    MPI_Bcast(b, N, row, 0, MPI_COMM_WORLD);
    MPI_Scatterv(a, rows, first_row, row, own_a, own_rows, row, 0, MPI_COMM_WORLD);
    for (int i = 0; i < own_rows; i++) {
        for (int k = 0; k < N; k++) {
            for (int j = 0; j < N; j++) {
                own_product[i][j] += own_a[i][k] * b[k][j];
            }
        }
    }
    MPI_Gatherv(own_product, own_rows, row, product, rows, first_row, row, 0, MPI_COMM_WORLD);

    if (rank == 0) {
        double trace = 0;
        for (int i = 0; i < N; i++) {
            trace += product[i][i];
        }
        printf("the product of two %d x %d matrices has trace %.0f\n", N, N, trace);
    }
    free(rows);
    free(first_row);
    MPI_Type_free(&row);
    MPI_Finalize();
    return 0;
}
