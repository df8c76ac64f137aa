/* Each mode gives a result that depends on the order of its ranks or threads, but for `fair`. */

#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

static void work(long rounds) {
    for (volatile long done = 0; done < rounds; done++) {
    }
}

static void collect(int ranks) {
    float sum = 0;
    for (int received = 1; received < ranks; received++) {
        int has_come = 0;
        int tests = 0;
        float value = 0;
        MPI_Request request;
        MPI_Status status;
        MPI_Irecv(&value, 1, MPI_FLOAT, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, &request);
        for (; !has_come; tests++) {
            MPI_Test(&request, &has_come, &status);
        }
        sum = sum / 2 + value;
        printf("rank %d came after %d tests\n", status.MPI_SOURCE, tests);
    }
    printf("%.9g\n", sum);
}

int main(int count, char **arguments) {
    int rank = 0;
    int ranks = 0;
    MPI_Init(&count, &arguments);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    double start = MPI_Wtime();
    float value = 1.0F / (float)(rank + 1);
    float sum = 0;
    work(800000 / ranks);
    switch (arguments[1][0]) {
    case 'w': /* wildcards */
        if (rank == 0) {
            collect(ranks);
        } else {
            MPI_Send(&value, 1, MPI_FLOAT, 0, 0, MPI_COMM_WORLD);
            printf("rank %d has sent\n", rank);
        }
        break;
    case 'f': /* fair */
        MPI_Reduce(&value, &sum, 1, MPI_FLOAT, MPI_SUM, 0, MPI_COMM_WORLD);
        if (rank == 0) {
            printf("%.9g\ntook %f s\n", sum, MPI_Wtime() - start);
        }
        break;
    case 'c': /* crash, while the others go on */
        if (rank == 1) {
            abort();
        }
        for (;;) {
            work(1000000);
            printf("rank %d goes on\n", rank);
        }
    case 'a': { /* abort, on a large message whose sender computes on */
        static char large[1 << 16];
        MPI_Request request;
        if (rank == 1) {
            MPI_Recv(large, sizeof large, MPI_CHAR, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
            MPI_Abort(MPI_COMM_WORLD, 7);
        }
        MPI_Isend(large, sizeof large, MPI_CHAR, 1, 0, MPI_COMM_WORLD, &request);
        for (;;) {
            work(1000000);
        }
    }
    default: /* threads */
#pragma omp parallel for schedule(dynamic) num_threads(4)
        for (int step = 0; step < 24; step++) {
            work(20000);
            printf("%d ", step);
        }
    }
    MPI_Finalize();
    return 0;
}
