/* Every datatype constructor, with its bounds and the data that it selects; packing; addresses. */
#include "record.h"

#include <stddef.h>

enum { SPAN = 1000, INT = sizeof(int) };

/* Records the shape of a type made of ints, sends two of it each way round, and frees it. */
static void show(const char *label, MPI_Datatype type) {
    int *out = numbers(2 * SPAN), *in = blanks(2 * SPAN), bytes, ints, addresses, types, combiner;
    int position = 0, room;
    MPI_Aint lower, extent, true_lower, true_extent;
    MPI_Count wide_bytes, wide_lower, wide_extent;
    MPI_Type_commit(&type);
    MPI_Type_size(type, &bytes);
    MPI_Type_size_x(type, &wide_bytes);
    MPI_Type_get_extent(type, &lower, &extent);
    MPI_Type_get_extent_x(type, &wide_lower, &wide_extent);
    MPI_Type_get_true_extent(type, &true_lower, &true_extent);
    MPI_Type_get_envelope(type, &ints, &addresses, &types, &combiner);
    say("%s: size %d, bounds %d+%d, true %d+%d, wide %d", label, bytes, (int)lower, (int)extent,
        bytes ? (int)true_lower : 0, (int)true_extent,
        wide_bytes == bytes && wide_lower == lower && wide_extent == extent);
    int count = 2 * bytes / INT;
    MPI_Sendrecv(out + SPAN, 2, type, next, 0, in, count, MPI_INT, previous, 0, WORLD,
                 MPI_STATUS_IGNORE);
    say_ints("  gathered", in, count);
    MPI_Sendrecv(out, count, MPI_INT, next, 0, in + SPAN, 2, type, previous, 0, WORLD,
                 MPI_STATUS_IGNORE);
    say_ints("  spread", in, 2 * SPAN);
    MPI_Pack_size(2, type, WORLD, &room);
    char *packed = malloc(room + 1);
    MPI_Pack(out + SPAN, 2, type, packed, room, &position, WORLD);
    MPI_Unpack(packed, position, &(int){0}, in, count, MPI_INT, WORLD);
    say_ints("  packed", in, count);
    MPI_Type_free(&type);
    free(packed);
    free(out);
    free(in);
}

static void constructors(void) {
    const int lengths[] = {2, 0, 3}, places[] = {7, 4, 1};
    const MPI_Aint bytes[] = {40, 0, -12};
    MPI_Datatype type, inner;
    MPI_Type_contiguous(5, MPI_INT, &type);
    show("contiguous", type);
    MPI_Type_contiguous(0, MPI_INT, &type);
    show("empty", type);
    MPI_Type_vector(3, 2, 5, MPI_INT, &type);
    show("vector", type);
    MPI_Type_vector(3, 1, -2, MPI_INT, &type);
    show("backwards", type);
    MPI_Type_create_hvector(2, 3, 28, MPI_INT, &type);
    show("hvector", type);
    MPI_Type_indexed(3, lengths, places, MPI_INT, &type);
    show("indexed", type);
    MPI_Type_create_hindexed(3, lengths, bytes, MPI_INT, &type);
    show("hindexed", type);
    MPI_Type_create_indexed_block(3, 2, places, MPI_INT, &type);
    show("indexed_block", type);
    MPI_Type_create_hindexed_block(3, 2, bytes, MPI_INT, &type);
    show("hindexed_block", type);
    MPI_Type_vector(2, 1, 3, MPI_INT, &inner);
    MPI_Type_create_struct(3, lengths, bytes, (MPI_Datatype[]){inner, MPI_INT, MPI_INT}, &type);
    show("struct", type);
    MPI_Type_create_resized(inner, -4, 4, &type);
    show("resized", type);
    MPI_Type_dup(inner, &type);
    show("dup", type);
    MPI_Type_indexed(3, lengths, places, inner, &type);
    MPI_Type_free(&inner);
    show("nested", type);
}

static void arrays(void) {
    const int sizes[] = {4, 9, 5}, parts[] = {2, 3, 2}, starts[] = {1, 5, 0};
    const int spreads[] = {MPI_DISTRIBUTE_BLOCK, MPI_DISTRIBUTE_CYCLIC, MPI_DISTRIBUTE_NONE};
    const int blocks[] = {MPI_DISTRIBUTE_DFLT_DARG, 2, MPI_DISTRIBUTE_DFLT_DARG};
    const int orders[] = {MPI_ORDER_C, MPI_ORDER_FORTRAN}, grid[] = {2, 3, 1};
    MPI_Datatype type;
    for (int i = 0; i < 2; i++) {
        MPI_Type_create_subarray(3, sizes, parts, starts, orders[i], MPI_INT, &type);
        show("subarray", type);
        MPI_Type_create_darray(6, size % 6, 3, sizes, spreads, blocks, grid, orders[i], MPI_INT,
                               &type);
        show("darray", type);
    }
}

static void records(void) {
    struct particle {
        char kind;
        double place[2];
        short charge;
    } mine = {(char)('a' + rank), {rank, 0.5}, (short)-rank}, all[MAX_RANKS];
    MPI_Aint base, places[3], lower, extent;
    MPI_Datatype type;
    MPI_Get_address(&mine, &base);
    MPI_Get_address(&mine.kind, &places[0]);
    MPI_Get_address(&mine.place, &places[1]);
    places[2] = MPI_Aint_add(base, offsetof(struct particle, charge));
    const int lengths[] = {1, 2, 1};
    const MPI_Datatype members[] = {MPI_CHAR, MPI_DOUBLE, MPI_SHORT};
    MPI_Datatype absolute;
    MPI_Type_create_struct(3, lengths, places, members, &absolute);
    for (int i = 0; i < 3; i++) {
        places[i] = MPI_Aint_diff(places[i], base);
    }
    MPI_Type_create_struct(3, lengths, places, members, &type);
    MPI_Type_commit(&type);
    MPI_Type_commit(&absolute);
    MPI_Type_get_extent(type, &lower, &extent);
    MPI_Allgather(&mine, 1, type, all, 1, type, WORLD);
    MPI_Bcast(MPI_BOTTOM, 1, absolute, size - 1, WORLD);
    say("padded to %d; %c %g %d", (int)extent, mine.kind, mine.place[0], mine.charge);
    say("next %c %g %g %d", all[next].kind, all[next].place[0], all[next].place[1],
        all[next].charge);
    MPI_Type_free(&type);
    MPI_Type_free(&absolute);
}

/* Scatters the columns of a tall matrix, with a type that is freed while it is in use. */
static void columns(void) {
    int *matrix = numbers(LARGE * size), *own = blanks(LARGE);
    MPI_Datatype strided, column;
    MPI_Request request;
    MPI_Type_vector(LARGE, 1, size, MPI_INT, &strided);
    MPI_Type_create_resized(strided, 0, INT, &column);
    MPI_Type_commit(&column);
    MPI_Scatter(matrix, 1, column, own, LARGE, MPI_INT, 0, WORLD);
    say_ints("column", own, LARGE);
    MPI_Irecv(matrix, 1, column, previous, 0, WORLD, &request);
    MPI_Type_free(&column);
    MPI_Type_free(&strided);
    MPI_Send(own, LARGE, MPI_INT, next, 0, WORLD);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    say_ints("matrix", matrix, LARGE * size);
    free(matrix);
    free(own);
}

static void partial_and_packed(void) {
    int out[5] = {rank, 1, 2, 3, 4}, in[9] = {0}, count, elements, position = 0;
    char packed[100], arrived[100];
    double real = rank / 4.0;
    MPI_Datatype triple;
    MPI_Status status;
    MPI_Type_contiguous(3, MPI_INT, &triple);
    MPI_Type_commit(&triple);
    MPI_Sendrecv(out, 5, MPI_INT, next, 0, in, 3, triple, previous, 0, WORLD, &status);
    MPI_Get_count(&status, triple, &count);
    MPI_Get_elements(&status, triple, &elements);
    say("partial %d %d", plain(count), elements);
    MPI_Pack(out, 1, triple, packed, sizeof packed, &position, WORLD);
    MPI_Pack(&real, 1, MPI_DOUBLE, packed, sizeof packed, &position, WORLD);
    MPI_Sendrecv(packed, position, MPI_PACKED, next, 0, arrived, sizeof arrived, MPI_PACKED,
                 previous, 0, WORLD, &status);
    position = 0;
    MPI_Unpack(arrived, sizeof arrived, &position, in, 3, MPI_INT, WORLD);
    MPI_Unpack(arrived, sizeof arrived, &position, &real, 1, MPI_DOUBLE, WORLD);
    say("unpacked %d %d %g", in[0], in[2], real);
    MPI_Type_free(&triple);
}

static void decoding(void) {
    int ints, addresses, types, combiner, arguments[3], length;
    char name[MPI_MAX_OBJECT_NAME];
    MPI_Datatype type, inner;
    MPI_Aint stride;
    MPI_Type_create_hvector(4, 2, 48, MPI_DOUBLE, &type);
    MPI_Type_get_envelope(type, &ints, &addresses, &types, &combiner);
    MPI_Type_get_contents(type, ints, addresses, types, arguments, &stride, &inner);
    say("decoded %d %d %d %d", combiner == MPI_COMBINER_HVECTOR, (int)stride, types,
        inner == MPI_DOUBLE);
    say_ints("arguments", arguments, ints);
    MPI_Type_set_name(type, "rows");
    MPI_Type_get_name(type, name, &length);
    say("name %s %d", name, length);
    MPI_Type_get_name(inner, name, &length);
    say("name %s %d", name, length);
    MPI_Type_free(&type);
}

MAIN(constructors, arrays, records, columns, partial_and_packed, decoding)
