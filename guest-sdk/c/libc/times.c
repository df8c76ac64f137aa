#include <sys/times.h>
#include <time.h>

#include "internal.h"

/* sysconf(_SC_CLK_TCK) is 100. */
enum { TICKS_PER_SECOND = 100, NANOSECONDS_PER_TICK = 1000000000 / TICKS_PER_SECOND };

clock_t times(struct tms *used) {
    if (used) {
        uint64_t ticks = __wasq_cpu_nanoseconds() / NANOSECONDS_PER_TICK;
        *used = (struct tms){.tms_utime = (clock_t)ticks};
    }
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * TICKS_PER_SECOND + now.tv_nsec / NANOSECONDS_PER_TICK;
}
