/* The 48-bit congruential generators of POSIX. Unseeded, they start from zero, as glibc's do. */
#include <stdlib.h>
#include <string.h>

#include "internal.h"

#define STANDARD_FACTOR 0x5DEECE66DULL
enum { STANDARD_INCREMENT = 0xB, LOW_SEED = 0x330E };

static unsigned short shared[3];
static uint64_t factor = STANDARD_FACTOR;
static uint64_t increment = STANDARD_INCREMENT;

static uint64_t join(const unsigned short parts[3]) {
    return parts[0] | (uint64_t)parts[1] << 16 | (uint64_t)parts[2] << 32;
}

static uint64_t step(unsigned short state[3]) {
    uint64_t next = join(state) * factor + increment;
    for (int i = 0; i < 3; i++) {
        state[i] = (unsigned short)(next >> 16 * i);
    }
    return join(state);
}

REPLACEABLE double erand48(unsigned short state[3]) { return (double)step(state) * 0x1p-48; }
REPLACEABLE long nrand48(unsigned short state[3]) { return (long)(step(state) >> 17); }
REPLACEABLE long jrand48(unsigned short state[3]) { return (int32_t)(step(state) >> 16); }
REPLACEABLE double drand48(void) { return erand48(shared); }
REPLACEABLE long lrand48(void) { return nrand48(shared); }
REPLACEABLE long mrand48(void) { return jrand48(shared); }

REPLACEABLE unsigned short *seed48(unsigned short seed[3]) {
    static unsigned short old[3];
    unsigned short wanted[3] = {seed[0], seed[1], seed[2]};
    memcpy(old, shared, sizeof old);
    memcpy(shared, wanted, sizeof shared);
    factor = STANDARD_FACTOR;
    increment = STANDARD_INCREMENT;
    return old;
}

REPLACEABLE void srand48(long seed) {
    seed48((unsigned short[]){LOW_SEED, (unsigned short)seed, (unsigned short)(seed >> 16)});
}

REPLACEABLE void lcong48(unsigned short parameters[7]) {
    memcpy(shared, parameters, sizeof shared);
    factor = join(parameters + 3);
    increment = parameters[6];
}
