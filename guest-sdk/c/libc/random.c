/* rand and random, with the sequences that glibc gives: an additive generator r[i] = r[i - degree]
 * + r[i - separation], whose table is filled by the Park-Miller generator and then stirred. */
#include <errno.h>
#include <stdlib.h>

#include "internal.h"

typedef struct {
    size_t bytes;
    int degree;
    int separation;
} shape;

/* By the size of the state given to initstate. Degree 0 is a plain congruential generator. */
static const shape SHAPES[] = {{8, 0, 0}, {32, 7, 3}, {64, 15, 1}, {128, 31, 3}, {256, 63, 1}};
enum { SHAPE_COUNT = sizeof SHAPES / sizeof *SHAPES, DEFAULT_SHAPE = 3, STIRS = 10 };

/* The layout of a state, which the program may own. */
typedef struct __attribute__((packed, may_alias)) {
    uint8_t shape;
    uint8_t front;
    uint8_t rear;
    uint8_t is_seeded;
    uint32_t table[];
} generator;

static volatile int lock;
static char default_state[128] = {DEFAULT_SHAPE};
static generator *current = (generator *)default_state;

static uint32_t congruential(uint32_t value) { return value * 1103515245U + 12345U; }

static long step(generator *g) {
    int degree = SHAPES[g->shape].degree;
    if (degree == 0) {
        g->table[0] = congruential(g->table[0]) & RAND_MAX;
        return (long)g->table[0];
    }
    uint32_t sum = g->table[g->front] += g->table[g->rear];
    g->front = g->front + 1 == degree ? 0 : g->front + 1;
    g->rear = g->rear + 1 == degree ? 0 : g->rear + 1;
    return (long)(sum >> 1);
}

__attribute__((noinline)) static void sow(generator *g, unsigned seed) {
    const shape *s = &SHAPES[g->shape];
    int64_t value = seed ? (int32_t)seed : 1;
    g->table[0] = (uint32_t)value;
    for (int i = 1; i < s->degree; i++) {
        value = (value * 16807 % RAND_MAX + RAND_MAX) % RAND_MAX;
        g->table[i] = (uint32_t)value;
    }
    g->front = (uint8_t)s->separation;
    g->rear = 0;
    g->is_seeded = 1;
    for (int i = 0; i < STIRS * s->degree; i++) {
        step(g);
    }
}

__attribute__((always_inline)) static inline long draw(void) {
    acquire(&lock);
    if (!current->is_seeded) {
        sow(current, 1);
    }
    long value = step(current);
    let_go(&lock);
    return value;
}

static void reseed(unsigned seed) {
    acquire(&lock);
    sow(current, seed);
    let_go(&lock);
}

static char *switch_to(char *state) {
    acquire(&lock);
    char *old = (char *)current;
    current = (generator *)state;
    let_go(&lock);
    return old;
}

REPLACEABLE long random(void) { return draw(); }
REPLACEABLE int rand(void) { return (int)draw(); }
REPLACEABLE void srandom(unsigned seed) { reseed(seed); }
REPLACEABLE void srand(unsigned seed) { reseed(seed); }
REPLACEABLE char *setstate(char *state) { return switch_to(state); }

REPLACEABLE char *initstate(unsigned seed, char *state, size_t bytes) {
    for (int i = SHAPE_COUNT - 1; i >= 0; i--) {
        if (bytes >= SHAPES[i].bytes) {
            ((generator *)state)->shape = (uint8_t)i;
            sow((generator *)state, seed);
            return switch_to(state);
        }
    }
    errno = EINVAL;
    return NULL;
}

/* Eleven, ten and ten bits from three steps. */
REPLACEABLE int rand_r(unsigned *seed) {
    unsigned value = 0;
    for (int i = 0; i < 3; i++) {
        int bits = i == 0 ? 11 : 10;
        *seed = congruential(*seed);
        value = value << bits | (*seed >> 16 & ((1U << bits) - 1));
    }
    return (int)value;
}
