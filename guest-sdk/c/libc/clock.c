#include <time.h>

#include "internal.h"

clock_t clock(void) { return (clock_t)(__wasq_cpu_nanoseconds() / (1000000000 / CLOCKS_PER_SEC)); }
