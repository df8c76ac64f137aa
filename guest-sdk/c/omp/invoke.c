/* Calls the body of a parallel region, which takes one argument for each variable that it shares.
 *
 * WebAssembly checks the type of an indirect call, so there is a call for each count. Each CASES
 * macro makes twice as many as the one before, from the types and values that come before its own.
 */

#include "runtime.h"

#define LIST(...) __VA_ARGS__

#define TYPES_1 , void *
#define TYPES_2 TYPES_1 TYPES_1
#define TYPES_4 TYPES_2 TYPES_2
#define TYPES_8 TYPES_4 TYPES_4
#define TYPES_16 TYPES_8 TYPES_8
#define TYPES_32 TYPES_16 TYPES_16
#define TYPES_64 TYPES_32 TYPES_32

#define VALUES_1(n) , arguments[n]
#define VALUES_2(n) VALUES_1(n) VALUES_1((n) + 1)
#define VALUES_4(n) VALUES_2(n) VALUES_2((n) + 2)
#define VALUES_8(n) VALUES_4(n) VALUES_4((n) + 4)
#define VALUES_16(n) VALUES_8(n) VALUES_8((n) + 8)
#define VALUES_32(n) VALUES_16(n) VALUES_16((n) + 16)
#define VALUES_64(n) VALUES_32(n) VALUES_32((n) + 32)

#define CASES_1(n, t, v)                                                                           \
    case n:                                                                                        \
        ((void (*)(LIST t))function)(LIST v);                                                      \
        break;
#define CASES_2(n, t, v) CASES_1(n, t, v) CASES_1((n) + 1, (LIST t TYPES_1), (LIST v VALUES_1(n)))
#define CASES_4(n, t, v) CASES_2(n, t, v) CASES_2((n) + 2, (LIST t TYPES_2), (LIST v VALUES_2(n)))
#define CASES_8(n, t, v) CASES_4(n, t, v) CASES_4((n) + 4, (LIST t TYPES_4), (LIST v VALUES_4(n)))
#define CASES_16(n, t, v) CASES_8(n, t, v) CASES_8((n) + 8, (LIST t TYPES_8), (LIST v VALUES_8(n)))
#define CASES_32(n, t, v)                                                                          \
    CASES_16(n, t, v) CASES_16((n) + 16, (LIST t TYPES_16), (LIST v VALUES_16(n)))
#define CASES_64(n, t, v)                                                                          \
    CASES_32(n, t, v) CASES_32((n) + 32, (LIST t TYPES_32), (LIST v VALUES_32(n)))
#define CASES_128(n, t, v)                                                                         \
    CASES_64(n, t, v) CASES_64((n) + 64, (LIST t TYPES_64), (LIST v VALUES_64(n)))

void wasq_omp_invoke(const Region *region, int32_t number) {
    void (*function)(void) = region->function;
    void **arguments = region->arguments;
    switch (region->count) {
        CASES_128(0, (int32_t *, int32_t *), (&number, &number))
    default:
        __builtin_unreachable();
    }
}
