/* The clocks that count processor time. */
#include <time.h>
#include <wasi/api.h>

#include "internal.h"

/* As wasi-libc defines it, in a header that it does not install. */
struct __clockid {
    __wasi_clockid_t id;
};

const struct __clockid _CLOCK_PROCESS_CPUTIME_ID = {__WASI_CLOCKID_PROCESS_CPUTIME_ID};
const struct __clockid _CLOCK_THREAD_CPUTIME_ID = {__WASI_CLOCKID_THREAD_CPUTIME_ID};

uint64_t __wasq_cpu_nanoseconds(void) {
    __wasi_timestamp_t now = 0;
    return __wasi_clock_time_get(__WASI_CLOCKID_PROCESS_CPUTIME_ID, 1, &now) == 0 ? now : 0;
}
