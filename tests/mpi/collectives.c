/* Every collective: blocking and not, in place and not, with no data, a little and a lot. */
#include "record.h"

/* The case being tried. */
static int immediate, in_place, count, root, total;
static int *out, *in;
/* For the v forms: uneven blocks, some empty, laid out in reverse order with gaps. */
static int counts[MAX_RANKS], offsets[MAX_RANKS];
static MPI_Request request;

#define EITHER(blocking, nonblocking, ...)                                                         \
    (immediate ? (nonblocking(__VA_ARGS__, WORLD, &request),                                       \
                  MPI_Wait(&request, MPI_STATUS_IGNORE))                                           \
               : blocking(__VA_ARGS__, WORLD))

static void reset(void) {
    for (int i = 0; i < total; i++) {
        in[i] = in_place ? out[i] : -1;
    }
}

static void show(const char *name, int length) {
    char label[64];
    snprintf(label, sizeof label, "%s/%d/%d/%d", name, count, immediate, in_place);
    say_ints(label, in, length);
    reset();
}

static void lay_out(int shift) {
    for (int i = 0; i < size; i++) {
        counts[i] = count * ((i + shift) % 3) / 2;
        offsets[i] = (size - 1 - i) * (count + 1);
    }
}

static void rooted(void) {
    int here = in_place && rank == root;
    const void *source = here ? MPI_IN_PLACE : out;
    void *target = here ? MPI_IN_PLACE : in;
    EITHER(MPI_Bcast, MPI_Ibcast, rank == root ? out : in, count, MPI_INT, root);
    show("bcast", total);
    EITHER(MPI_Gather, MPI_Igather, source, count, MPI_INT, in, count, MPI_INT, root);
    show("gather", rank == root ? total : 0);
    EITHER(MPI_Scatter, MPI_Iscatter, out, count, MPI_INT, target, count, MPI_INT, root);
    show("scatter", total);
    lay_out(2);
    EITHER(MPI_Gatherv, MPI_Igatherv, source, counts[rank], MPI_INT, in, counts, offsets, MPI_INT,
           root);
    show("gatherv", rank == root ? total : 0);
    EITHER(MPI_Scatterv, MPI_Iscatterv, out, counts, offsets, MPI_INT, target, counts[rank],
           MPI_INT, root);
    show("scatterv", total);
    EITHER(MPI_Reduce, MPI_Ireduce, source, in, count, MPI_INT, MPI_SUM, root);
    show("reduce", rank == root ? total : 0);
}

static void to_all(void) {
    const void *source = in_place ? MPI_IN_PLACE : out;
    int bytes[MAX_RANKS];
    MPI_Datatype types[MAX_RANKS];
    EITHER(MPI_Allgather, MPI_Iallgather, source, count, MPI_INT, in, count, MPI_INT);
    show("allgather", total);
    EITHER(MPI_Alltoall, MPI_Ialltoall, source, count, MPI_INT, in, count, MPI_INT);
    show("alltoall", total);
    lay_out(2);
    EITHER(MPI_Allgatherv, MPI_Iallgatherv, source, counts[rank], MPI_INT, in, counts, offsets,
           MPI_INT);
    show("allgatherv", total);
    if (immediate && in_place && count > 3) {
        return; /* Open MPI 4 gives other data here than in its own blocking form. */
    }
    lay_out(rank + 2);
    EITHER(MPI_Alltoallv, MPI_Ialltoallv, source, counts, offsets, MPI_INT, in, counts, offsets,
           MPI_INT);
    show("alltoallv", total);
    for (int i = 0; i < size; i++) {
        bytes[i] = offsets[i] * (int)sizeof(int);
        types[i] = (i + rank) % 2 ? MPI_INT : MPI_UNSIGNED;
    }
    EITHER(MPI_Alltoallw, MPI_Ialltoallw, source, counts, bytes, types, in, counts, bytes, types);
    show("alltoallw", total);
}

static void reductions(void) {
    const void *source = in_place ? MPI_IN_PLACE : out;
    EITHER(MPI_Allreduce, MPI_Iallreduce, source, in, count, MPI_INT, MPI_SUM);
    show("allreduce", total);
    EITHER(MPI_Scan, MPI_Iscan, source, in, count, MPI_INT, MPI_SUM);
    show("scan", total);
    EITHER(MPI_Exscan, MPI_Iexscan, source, in, count, MPI_INT, MPI_SUM);
    show("exscan", rank == 0 ? 0 : total);
    EITHER(MPI_Reduce_scatter_block, MPI_Ireduce_scatter_block, source, in, count, MPI_INT,
           MPI_BXOR);
    show("reduce_scatter_block", count);
    lay_out(2);
    EITHER(MPI_Reduce_scatter, MPI_Ireduce_scatter, source, in, counts, MPI_INT, MPI_SUM);
    show("reduce_scatter", counts[rank]);
}

static void every_case(void) {
    static const int sizes[] = {0, 3, 20001};
    for (int each = 0; each < 4 * LENGTH(sizes); each++) {
        immediate = each % 2;
        in_place = each / 2 % 2;
        count = sizes[each / 4];
        root = each % size;
        total = size * (count + 1);
        out = numbers(total);
        in = blanks(total);
        reset();
        rooted();
        to_all();
        reductions();
        free(out);
        free(in);
    }
}

/* Several collectives in flight at once, with messages passing between them. */
static void overlapping(void) {
    int sum, broadcast = rank, all[MAX_RANKS], neighbour, done = 0;
    MPI_Request requests[4];
    MPI_Iallreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, WORLD, &requests[0]);
    MPI_Ibarrier(WORLD, &requests[1]);
    MPI_Ibcast(&broadcast, 1, MPI_INT, size - 1, WORLD, &requests[2]);
    MPI_Sendrecv(&rank, 1, MPI_INT, next, 0, &neighbour, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG,
                 WORLD, MPI_STATUS_IGNORE);
    MPI_Iallgather(&neighbour, 1, MPI_INT, all, 1, MPI_INT, WORLD, &requests[3]);
    MPI_Barrier(WORLD);
    MPI_Wait(&requests[3], MPI_STATUS_IGNORE);
    while (!done) {
        MPI_Testall(3, requests, &done, MPI_STATUSES_IGNORE);
    }
    say("overlapping %d %d", sum, broadcast);
    say_ints("overlapping", all, size);
}

MAIN(every_case, overlapping)
