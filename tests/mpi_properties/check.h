/* What the property tests share. Every rank draws the same numbers from the seed in argv[1], works
 * out by a plain model what MPI must do, and aborts where it does otherwise. */
#include <mpi.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int rank, size, round_number;
static uint64_t state;

#define CHECK(condition)                                                                           \
    do {                                                                                           \
        if (!(condition)) {                                                                        \
            fprintf(stderr, "round %d, line %d: %s\n", round_number, __LINE__, #condition);        \
            MPI_Abort(MPI_COMM_WORLD, 1);                                                          \
        }                                                                                          \
    } while (0)

static inline int below(int limit) {
    if (limit < 1) {
        abort();
    }
    state = state * 6364136223846793005U + 1442695040888963407U;
    return (int)((state >> 33) % (unsigned)limit);
}

/* Runs argv[2] rounds. */
static inline int run_rounds(int argc, char **argv, void (*one_round)(void)) {
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    CHECK(argc == 3);
    state = strtoull(argv[1], NULL, 10);
    for (round_number = 0; round_number < atoi(argv[2]); round_number++) {
        one_round();
    }
    if (rank == 0) {
        printf("%d rounds\n", round_number);
    }
    return MPI_Finalize();
}
