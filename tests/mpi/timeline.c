/* Runs whose timelines are known. The argument chooses one. */
#include <mpi.h>
#include <string.h>

static char data[100000];

static void work(int rounds) {
    for (volatile int round = 0; round < rounds; round++) {
    }
}

int main(int argc, char **argv) {
    int rank, one = 1, sum, found = 0;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    const int other = 1 - rank;
    if (!strcmp(argv[1], "late")) {
        if (rank == 0) {
            work(1000000);
            MPI_Send(data, 80, MPI_CHAR, other, 7, MPI_COMM_WORLD);
            MPI_Recv(data, sizeof data, MPI_CHAR, other, 8, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        } else {
            MPI_Recv(data, 80, MPI_CHAR, other, 7, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
            MPI_Send(data, sizeof data, MPI_CHAR, other, 8, MPI_COMM_WORLD);
        }
        MPI_Allreduce(&one, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    } else if (!strcmp(argv[1], "polls")) {
        if (rank == 0) {
            work(100000);
            MPI_Send(data, 1, MPI_CHAR, other, 0, MPI_COMM_WORLD);
        } else {
            while (!found) MPI_Iprobe(other, 0, MPI_COMM_WORLD, &found, MPI_STATUS_IGNORE);
            MPI_Recv(data, 1, MPI_CHAR, other, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        }
    } else {
        for (int round = 0; !strcmp(argv[1], "chatter") && round < 20000; round++)
            MPI_Sendrecv(&one, 1, MPI_INT, other, 0, &sum, 1, MPI_INT, other, 0, MPI_COMM_WORLD,
                         MPI_STATUS_IGNORE);
        while (!strcmp(argv[1], "endless") && rank == 0) work(1000);
        MPI_Recv(data, 1, MPI_CHAR, other, 9, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
    return MPI_Finalize();
}
