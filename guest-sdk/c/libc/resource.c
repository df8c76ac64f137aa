#include <errno.h>
#include <sys/resource.h>

#include "internal.h"

enum { KIB_PER_PAGE = 64, MICROSECONDS = 1000000, OPEN_FILES = 1024 };

extern char __stack_low[], __stack_high[];

REPLACEABLE int getrusage(int who, struct rusage *usage) {
    if (who != RUSAGE_SELF && who != RUSAGE_CHILDREN) {
        errno = EINVAL;
        return -1;
    }
    *usage = (struct rusage){0};
    if (who == RUSAGE_SELF) {
        uint64_t used = __wasq_cpu_nanoseconds() / 1000;
        usage->ru_utime.tv_sec = (time_t)(used / MICROSECONDS);
        usage->ru_utime.tv_usec = (suseconds_t)(used % MICROSECONDS);
        usage->ru_maxrss = (long)__builtin_wasm_memory_size(0) * KIB_PER_PAGE;
    }
    return 0;
}

REPLACEABLE int getrlimit(int resource, struct rlimit *limit) {
    rlim_t most = RLIM_INFINITY;
    if (resource == RLIMIT_STACK) {
        most = (uintptr_t)__stack_high - (uintptr_t)__stack_low;
    } else if (resource == RLIMIT_NOFILE) {
        most = OPEN_FILES;
    }
    *limit = (struct rlimit){most, most};
    return 0;
}

/* Limits are the job's, or are fixed at link time. */
REPLACEABLE int setrlimit(int resource, const struct rlimit *limit) {
    struct rlimit fixed;
    getrlimit(resource, &fixed);
    if (limit->rlim_cur == fixed.rlim_cur) {
        return 0;
    }
    errno = EPERM;
    return -1;
}
