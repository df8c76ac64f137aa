/* Sleeping and waking, for musl's locks. */
#include "pthread_impl.h"

#include "../internal.h"
#include "futex_calls.h"

enum { NANOSECONDS = 1000000000, FOREVER = -1, TIMED_OUT = 2, OPERATION = 127 };

static int wait_while(volatile void *address, int value, int64_t nanoseconds) {
    if (libc.threaded) {
        int result = __builtin_wasm_memory_atomic_wait32((int *)address, value, nanoseconds);
        return result == TIMED_OUT ? ETIMEDOUT : 0;
    }
    /* The memory may not be shared, and then the instruction traps. */
    if (*(volatile int *)address != value) {
        return 0;
    }
    if (nanoseconds == FOREVER) {
        __wasq_fail("deadlock: the program's only thread waits for a lock or a signal");
    }
    nanosleep(&(struct timespec){nanoseconds / NANOSECONDS, nanoseconds % NANOSECONDS}, NULL);
    return ETIMEDOUT;
}

int __wasq_futex(volatile void *address, int operation, int value) {
    switch (operation & OPERATION) {
    case FUTEX_WAIT:
        return -wait_while(address, value, FOREVER);
    case FUTEX_REQUEUE:
        /* Moving a waiter to another queue only saves it a wake-up. */
        __wake(address, 1, 1);
        return 0;
    default:
        return -ENOSYS;
    }
}

/* A condition variable passes its clock's WASI number in place of a pointer. */
static clockid_t real_clock(clockid_t clock) {
    uintptr_t number = (uintptr_t)clock;
    if (number == __WASI_CLOCKID_REALTIME) {
        return CLOCK_REALTIME;
    }
    return number == __WASI_CLOCKID_MONOTONIC ? CLOCK_MONOTONIC : clock;
}

int __timedwait(volatile int *address, int value, clockid_t clock, const struct timespec *until,
                int is_private) {
    (void)is_private;
    if (!until) {
        return wait_while(address, value, FOREVER);
    }
    struct timespec now;
    if (until->tv_nsec < 0 || until->tv_nsec >= NANOSECONDS ||
        clock_gettime(real_clock(clock), &now) != 0) {
        return EINVAL;
    }
    if (until->tv_sec < now.tv_sec) {
        return ETIMEDOUT;
    }
    int64_t seconds = until->tv_sec - now.tv_sec;
    int64_t left = (seconds < INT_MAX ? seconds : INT_MAX) * NANOSECONDS;
    left += until->tv_nsec - now.tv_nsec;
    return left > 0 ? wait_while(address, value, left) : ETIMEDOUT;
}

weak_alias(__timedwait, __timedwait_cp);
