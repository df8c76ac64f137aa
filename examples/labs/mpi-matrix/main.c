/* Multiplies two matrices of the size given as its argument. It prints a small product whole, and a
 * checksum of a large one. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

#include "multiply.h"

static void print(int n, const double *c) {
    double checksum = 0;
    for (int i = 0; i < n * n; i++) {
        checksum += c[i] * (i % 97 + 1);
        if (n <= 8) {
            printf("%5.0f%s", c[i], i % n == n - 1 ? "\n" : "");
        }
    }
    if (n > 8) {
        printf("checksum %.0f\n", checksum);
    }
}

int main(int argc, char **argv) {
    int rank;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    int n = argc > 1 ? atoi(argv[1]) : 4;
    double *a = calloc(3 * n * n, sizeof(double)), *b = a + n * n, *c = b + n * n;
    for (int i = 0; rank == 0 && i < n * n; i++) {
        a[i] = i * 3 % 7 - 2;
        b[i] = i * 5 % 11 - 4;
    }
    multiply(n, a, b, c);
    if (rank == 0) {
        print(n, c);
    }
    free(a);
    MPI_Finalize();
    return 0;
}
