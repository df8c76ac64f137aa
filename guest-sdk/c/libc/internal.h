/* What the files of this library share. Together they complete wasi-libc, so that a program written
 * for Linux behaves as it does there. */
#ifndef WASQ_INTERNAL_H
#define WASQ_INTERNAL_H

#include <stdbool.h>
#include <stdint.h>

/* A program may define a function of the same name, as it may with a shared C library. */
#define REPLACEABLE __attribute__((weak))

/* Set by the first pthread_create. Until then no lock is taken, which halves the cost of rand. */
extern bool __wasq_has_threads;
/* musl's own lock. */
void __lock(volatile int *lock);
void __unlock(volatile int *lock);

static inline void acquire(volatile int *lock) {
    if (__wasq_has_threads) {
        __lock(lock);
    }
}

static inline void let_go(volatile int *lock) {
    if (__wasq_has_threads) {
        __unlock(lock);
    }
}

/* Prints the message on stderr and traps, so that the job ends with a backtrace. */
_Noreturn void __wasq_fail(const char *message);

uint64_t __wasq_cpu_nanoseconds(void);
int __wasq_cores(void);
void __wasq_init_main_thread(void);
/* Gives the calling thread's cached blocks back to the heap. */
void __wasq_release_thread_cache(void);

#endif
