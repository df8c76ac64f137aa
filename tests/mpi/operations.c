/* The predefined operations on every type that they apply to, and user operations. */
#include "record.h"

#include <complex.h>
#include <stdbool.h>
#include <stdint.h>

/* The first four apply to floating point too. The numbers are small enough to stay exact. */
#define OPERATIONS                                                                                 \
    {MPI_MAX, MPI_MIN, MPI_SUM, MPI_PROD, MPI_LAND, MPI_LOR, MPI_LXOR, MPI_BAND, MPI_BOR, MPI_BXOR}

#define REDUCE(type, datatype, first, end)                                                         \
    for (int i = (first); i < (end); i++) {                                                        \
        type mine[3] = {(type)(rank % 3 + 1), (type)(rank % 2), (type)2}, all[3];                  \
        MPI_Allreduce(mine, all, 2, datatype, operations[i], WORLD);                               \
        if (rank == size - 1) {                                                                    \
            say(#datatype " %d: %g %g", i, (double)all[0], (double)all[1]);                        \
        }                                                                                          \
    }

#define LOCATE(type, datatype)                                                                     \
    {                                                                                              \
        struct {                                                                                   \
            type value;                                                                            \
            int index;                                                                             \
        } mine[2] = {{(type)(rank % 3), rank}, {(type)(-rank), -rank}}, low[2], high[2];           \
        MPI_Allreduce(mine, low, 2, datatype, MPI_MINLOC, WORLD);                                  \
        MPI_Allreduce(mine, high, 2, datatype, MPI_MAXLOC, WORLD);                                 \
        for (int i = 0; i < 2; i++) {                                                              \
            say(#datatype " %g at %d, %g at %d", (double)low[i].value, low[i].index,               \
                (double)high[i].value, high[i].index);                                             \
        }                                                                                          \
    }

static void predefined(void) {
    const MPI_Op operations[] = OPERATIONS;
    REDUCE(signed char, MPI_SIGNED_CHAR, 0, 10)
    REDUCE(unsigned char, MPI_UNSIGNED_CHAR, 0, 10)
    REDUCE(short, MPI_SHORT, 0, 10)
    REDUCE(unsigned short, MPI_UNSIGNED_SHORT, 0, 10)
    REDUCE(int, MPI_INT, 0, 10)
    REDUCE(unsigned, MPI_UNSIGNED, 0, 10)
    REDUCE(long, MPI_LONG, 0, 10)
    REDUCE(unsigned long, MPI_UNSIGNED_LONG, 0, 10)
    REDUCE(long long, MPI_LONG_LONG, 0, 10)
    REDUCE(unsigned long long, MPI_UNSIGNED_LONG_LONG, 0, 10)
    REDUCE(int8_t, MPI_INT8_T, 0, 10)
    REDUCE(int16_t, MPI_INT16_T, 0, 10)
    REDUCE(int32_t, MPI_INT32_T, 0, 10)
    REDUCE(int64_t, MPI_INT64_T, 0, 10)
    REDUCE(uint8_t, MPI_UINT8_T, 0, 10)
    REDUCE(uint16_t, MPI_UINT16_T, 0, 10)
    REDUCE(uint32_t, MPI_UINT32_T, 0, 10)
    REDUCE(uint64_t, MPI_UINT64_T, 0, 10)
    REDUCE(MPI_Aint, MPI_AINT, 0, 4)
    REDUCE(MPI_Offset, MPI_OFFSET, 0, 4)
    REDUCE(MPI_Count, MPI_COUNT, 0, 4)
    REDUCE(float, MPI_FLOAT, 0, 4)
    REDUCE(double, MPI_DOUBLE, 0, 4)
    REDUCE(long double, MPI_LONG_DOUBLE, 0, 4)
    REDUCE(bool, MPI_C_BOOL, 4, 7)
    REDUCE(unsigned char, MPI_BYTE, 7, 10)
}

static void signs(void) {
    int as_signed = rank % 2 ? -1 : 1;
    unsigned as_unsigned = (unsigned)as_signed;
    MPI_Allreduce(MPI_IN_PLACE, &as_signed, 1, MPI_INT, MPI_MAX, WORLD);
    MPI_Allreduce(MPI_IN_PLACE, &as_unsigned, 1, MPI_UNSIGNED, MPI_MAX, WORLD);
    say("largest %d %u", as_signed, as_unsigned);
}

static void locations(void) {
    LOCATE(int, MPI_2INT)
    LOCATE(short, MPI_SHORT_INT)
    LOCATE(long, MPI_LONG_INT)
    LOCATE(float, MPI_FLOAT_INT)
    LOCATE(double, MPI_DOUBLE_INT)
    LOCATE(long double, MPI_LONG_DOUBLE_INT)
}

static void complex_numbers(void) {
    double complex product = rank + 1 + 2 * I;
    float complex sum = (float)rank - I;
    MPI_Allreduce(MPI_IN_PLACE, &product, 1, MPI_C_DOUBLE_COMPLEX, MPI_PROD, WORLD);
    MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_C_FLOAT_COMPLEX, MPI_SUM, WORLD);
    say("complex %g %g %g %g", creal(product), cimag(product), crealf(sum), cimagf(sum));
}

/* Composes maps x -> a x + b, held as (a, gap, b). The order matters. */
static void compose(void *first, void *second, int *length, MPI_Datatype *type) {
    const unsigned *f = first;
    unsigned *g = second;
    (void)type;
    for (int i = 0; i < 3 * *length; i += 3) {
        g[i + 2] += g[i] * f[i + 2];
        g[i] *= f[i];
    }
}

static void user_operations(void) {
    static const int counts[] = {1, 9001};
    MPI_Datatype map;
    MPI_Op operation;
    MPI_Request request;
    int commutes, sum_commutes;
    MPI_Type_vector(2, 1, 2, MPI_UNSIGNED, &map);
    MPI_Type_commit(&map);
    MPI_Op_create(compose, 0, &operation);
    MPI_Op_commutative(operation, &commutes);
    MPI_Op_commutative(MPI_SUM, &sum_commutes);
    say("commutes %d %d", commutes, sum_commutes);
    for (int c = 0; c < LENGTH(counts); c++) {
        int count = counts[c], *out = numbers(3 * count * size), *in = blanks(3 * count);
        MPI_Reduce(out, in, count, map, operation, size / 2, WORLD);
        say_ints("user reduce", in, rank == size / 2 ? 3 * count : 0);
        MPI_Allreduce(out, in, count, map, operation, WORLD);
        say_ints("user allreduce", in, 3 * count);
        MPI_Iscan(out, in, count, map, operation, WORLD, &request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        say_ints("user scan", in, 3 * count);
        MPI_Exscan(out, in, count, map, operation, WORLD);
        say_ints("user exscan", in, rank == 0 ? 0 : 3 * count);
        MPI_Reduce_scatter_block(out, in, count, map, operation, WORLD);
        say_ints("user reduce_scatter", in, 3 * count);
        MPI_Reduce_local(out, in, count, map, operation);
        MPI_Reduce_local(out, in, count, MPI_INT, MPI_BXOR);
        say_ints("local", in, 3 * count);
        free(out);
        free(in);
    }
    MPI_Op_free(&operation);
    MPI_Type_free(&map);
    say("freed %d", operation == MPI_OP_NULL);
}

MAIN(predefined, signs, locations, complex_numbers, user_operations)
