/* Heat spreads through a square plate whose edges are kept at zero. Each rank holds a band of rows,
 * with one more row above and below it, the halo, which it gets from its neighbours at every step.
 *
 *     wasq run -n 4 examples/mpi/heat.c
 */
#include <math.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

enum { N = 63, STEPS = 500 };
static const double RATE = 0.2;

/* A row of the plate, with the cold edge at both ends. */
typedef double Row[N + 2];

/* The plate starts at 100 degrees in the middle, falling away to the edges. */
static double start(int row, int column) {
    const double angle = acos(-1) / (N + 1);
    return 100 * sin(row * angle) * sin(column * angle);
}

int main(int argc, char **argv) {
    int rank, size;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    if (size > N) {
        fprintf(stderr, "the plate has rows for %d ranks at most\n", N);
        MPI_Abort(MPI_COMM_WORLD, 2);
    }
    int first = N * rank / size, rows = N * (rank + 1) / size - first;
    int above = rank > 0 ? rank - 1 : MPI_PROC_NULL;
    int below = rank < size - 1 ? rank + 1 : MPI_PROC_NULL;

    Row *now = calloc(rows + 2, sizeof(Row)), *next = calloc(rows + 2, sizeof(Row));
    for (int i = 1; i <= rows; i++) {
        for (int j = 1; j <= N; j++) {
            now[i][j] = start(first + i, j);
        }
    }
    for (int step = 0; step < STEPS; step++) {
        MPI_Sendrecv(now[1], N + 2, MPI_DOUBLE, above, 0, now[rows + 1], N + 2, MPI_DOUBLE, below,
                     0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        MPI_Sendrecv(now[rows], N + 2, MPI_DOUBLE, below, 0, now[0], N + 2, MPI_DOUBLE, above, 0,
                     MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        for (int i = 1; i <= rows; i++) {
            for (int j = 1; j <= N; j++) {
                double around = now[i - 1][j] + now[i + 1][j] + now[i][j - 1] + now[i][j + 1];
                next[i][j] = now[i][j] + RATE * (around - 4 * now[i][j]);
            }
        }
        Row *old = now;
        now = next;
        next = old;
    }

    double own_hottest = 0, hottest;
    for (int i = 1; i <= rows; i++) {
        for (int j = 1; j <= N; j++) {
            own_hottest = fmax(own_hottest, now[i][j]);
        }
    }
    MPI_Reduce(&own_hottest, &hottest, 1, MPI_DOUBLE, MPI_MAX, 0, MPI_COMM_WORLD);
    if (rank == 0) {
        printf("after %d steps the hottest point is at %.6f degrees\n", STEPS, hottest);
    }
    free(now);
    free(next);
    MPI_Finalize();
    return 0;
}
