/* Random collectives on random communicators, with sizes on both sides of each algorithm's limit. */
#include "check.h"

enum { MOST_RANKS = 64 };

static MPI_Comm comm;
static MPI_Datatype type;
static MPI_Op op;
static MPI_Request request;
static int me, members, count, root, step, immediate, in_place;
static unsigned *in, *out;

#define EITHER(blocking, other, ...)                                                               \
    (immediate ? (other(__VA_ARGS__, comm, &request), MPI_Wait(&request, MPI_STATUS_IGNORE))       \
               : blocking(__VA_ARGS__, comm))

static unsigned value(int owner, int index) {
    return ((unsigned)(owner * 7919 + index + round_number) * 2654435761U) | 0x10000U;
}

/* Composes two maps x -> ax + b of 16-bit numbers, which is associative and does not commute. */
static unsigned compose(unsigned f, unsigned g) {
    return ((f >> 16) * (g >> 16)) << 16 | (((f >> 16) * (g & 0xffffU) + f) & 0xffffU);
}

static void compose_all(void *left, void *right, int *length, MPI_Datatype *given) {
    CHECK(*given == type);
    for (int i = 0; i < *length * step; i += step) {
        ((unsigned *)right)[i] = compose(((unsigned *)left)[i], ((unsigned *)right)[i]);
    }
}

static unsigned reduced(int ranks, int index) {
    unsigned result = value(0, index);
    for (int owner = 1; owner < ranks; owner++) {
        unsigned next = value(owner, index);
        result = op == MPI_SUM ? result + next : compose(result, next);
    }
    return result;
}

/* Gives the send buffer, and puts its data at `first` in the receive buffer if that is in place. */
static const void *source(int here, int first, int items) {
    for (int i = 0; i < items; i++) {
        (here ? in + first * step : out)[i * step] = value(me, i);
    }
    return here ? MPI_IN_PLACE : out;
}

#define EXPECT(items, wanted)                                                                      \
    for (int i = 0; i < (items); i++) {                                                            \
        CHECK(in[i * step] == (wanted) && (step == 1 || in[i * step + 1] == 0));                   \
    }

static void movement(void) {
    int all = members * count, at_root = in_place && me == root;
    int counts[MOST_RANKS], offsets[MOST_RANKS];
    switch (below(6)) {
    case 0:
        source(me == root, 0, count);
        EITHER(MPI_Bcast, MPI_Ibcast, in, count, type, root);
        EXPECT(count, value(root, i))
        break;
    case 1:
        EITHER(MPI_Gather, MPI_Igather, source(at_root, me * count, count), count, type, in, count,
               type, root);
        EXPECT(me == root ? all : 0, value(i / count, i % count))
        break;
    case 2:
        EITHER(MPI_Scatter, MPI_Iscatter, source(0, 0, all), count, type, in, count, type, root);
        EXPECT(count, value(root, me * count + i))
        break;
    case 3:
        EITHER(MPI_Allgather, MPI_Iallgather, source(in_place, me * count, count), count, type, in,
               count, type);
        EXPECT(all, value(i / count, i % count))
        break;
    case 4:
        for (int other = 0; other < members; other++) {
            counts[other] = count, offsets[other] = (members - 1 - other) * count;
        }
        EITHER(MPI_Allgatherv, MPI_Iallgatherv, source(in_place, offsets[me], count), count, type,
               in, counts, offsets, type);
        EXPECT(all, value(members - 1 - i / count, i % count))
        break;
    default:
        for (int other = 0; other < members; other++) {
            counts[other] = count * ((other + me) % 3) / 2, offsets[other] = other * count;
        }
        EITHER(MPI_Alltoallv, MPI_Ialltoallv, source(in_place, 0, all), counts, offsets, type, in,
               counts, offsets, type);
        EXPECT(all, i % count < counts[i / count] ? value(i / count, me * count + i % count)
                    : in_place                    ? value(me, i)
                                                  : 0)
    }
}

static void reduction(void) {
    int all = members * count;
    switch (below(5)) {
    case 0:
        EITHER(MPI_Reduce, MPI_Ireduce, source(in_place && me == root, 0, count), in, count, type,
               op, root);
        EXPECT(me == root ? count : 0, reduced(members, i))
        break;
    case 1:
        EITHER(MPI_Allreduce, MPI_Iallreduce, source(in_place, 0, all), in, all, type, op);
        EXPECT(all, reduced(members, i))
        break;
    case 2:
        EITHER(MPI_Scan, MPI_Iscan, source(in_place, 0, count), in, count, type, op);
        EXPECT(count, reduced(me + 1, i))
        break;
    case 3:
        EITHER(MPI_Exscan, MPI_Iexscan, source(in_place, 0, count), in, count, type, op);
        EXPECT(me > 0 ? count : 0, reduced(me, i))
        break;
    default:
        EITHER(MPI_Reduce_scatter_block, MPI_Ireduce_scatter_block, source(in_place, 0, all), in,
               count, type, op);
        EXPECT(count, reduced(members, me * count + i))
    }
}

static void one_round(void) {
    static const int counts[] = {0, 1, 2, 5, 6, 100, 1024, 1025, 4100};
    int colors = 1 + below(2), direction = below(2) ? 1 : -1;
    MPI_Comm_split(MPI_COMM_WORLD, rank % colors, direction * rank, &comm);
    MPI_Comm_rank(comm, &me);
    MPI_Comm_size(comm, &members);
    count = counts[below(size > 8 ? 6 : 9)], root = below(MOST_RANKS) % members;
    immediate = below(2), in_place = below(2), step = 1 + below(2), op = MPI_SUM;
    MPI_Datatype spaced;
    MPI_Type_create_resized(MPI_UNSIGNED, 0, step * (int)sizeof(unsigned), &spaced);
    MPI_Type_commit(&spaced);
    type = step == 1 ? MPI_UNSIGNED : spaced;
    if (below(2)) {
        MPI_Op_create(compose_all, 0, &op);
    }
    in = calloc((size_t)(members * count + 1) * 2, sizeof *in);
    out = calloc((size_t)(members * count + 1) * 2, sizeof *out);
    below(2) ? movement() : reduction();
    if (op != MPI_SUM) {
        MPI_Op_free(&op);
    }
    free(in), free(out);
    MPI_Type_free(&spaced);
    MPI_Comm_free(&comm);
}

int main(int argc, char **argv) {
    return run_rounds(argc, argv, one_round);
}
