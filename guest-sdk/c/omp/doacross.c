/* Loops with ordered(n), whose iterations wait for named earlier ones. */

#include <stdlib.h>

#include "runtime.h"

/* One loop of the nest, as clang lays it out. It counts from 0 in steps of 1. */
typedef struct {
    int64_t lower, count, step;
} Dimension;

typedef struct Nest {
    const Dimension *dimensions;
    int depth;
    /* One bit for each iteration that has posted. */
    Word posted[];
} Nest;

typedef struct {
    Word *word;
    uint32_t bit;
} Flag;

void __kmpc_doacross_init(SITE, int32_t depth, const Dimension *dimensions) {
    Member *self = current_member();
    if (self->number == 0) {
        uint64_t count = 1;
        for (int level = 0; level < depth; level++) {
            if (__builtin_mul_overflow(count, dimensions[level].count, &count) || count >> 32) {
                wasq_omp_fail("a loop with ordered(n) has too many iterations");
            }
        }
        Nest *nest = wasq_omp_allocate(sizeof *nest + (size_t)(count / 32 + 1) * sizeof(Word));
        size_t bytes = (size_t)depth * sizeof *dimensions;
        nest->dimensions = __builtin_memcpy(wasq_omp_allocate(bytes), dimensions, bytes);
        nest->depth = depth;
        self->team->nest = nest;
    }
    wasq_omp_barrier(self);
}

/* The flag has no word if there is no such iteration. */
static Flag flag_of(Nest *nest, const int64_t *iteration) {
    int64_t index = 0;
    for (int level = 0; level < nest->depth; level++) {
        int64_t count = nest->dimensions[level].count;
        if (iteration[level] < 0 || iteration[level] >= count) {
            return (Flag){NULL, 0};
        }
        index = index * count + iteration[level];
    }
    return (Flag){&nest->posted[index / 32], 1U << (index % 32)};
}

static bool is_posted(const void *subject) {
    const Flag *flag = subject;
    return !flag->word || (atomic_load(flag->word) & flag->bit);
}

void __kmpc_doacross_wait(SITE, const int64_t *iteration) {
    Team *team = current_member()->team;
    Flag flag = flag_of(team->nest, iteration);
    wasq_omp_wait_until(team, is_posted, &flag);
}

void __kmpc_doacross_post(SITE, const int64_t *iteration) {
    Team *team = current_member()->team;
    Flag flag = flag_of(team->nest, iteration);
    if (flag.word) {
        atomic_fetch_or(flag.word, flag.bit);
        wasq_omp_announce(team);
    }
}

void __kmpc_doacross_fini(SITE) {
    Member *self = current_member();
    wasq_omp_barrier(self);
    if (self->number == 0) {
        free((void *)self->team->nest->dimensions);
        free(self->team->nest);
    }
}
