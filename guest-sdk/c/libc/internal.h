/* What the files of this library share. Together they complete wasi-libc, so that a program written
 * for Linux behaves as it does there. */
#ifndef WASQ_INTERNAL_H
#define WASQ_INTERNAL_H

#include <stdint.h>

/* A program may define a function of the same name, as it may with a shared C library. */
#define REPLACEABLE __attribute__((weak))

/* musl's own lock, which costs nothing until a second thread exists. */
void __lock(volatile int *lock);
void __unlock(volatile int *lock);

/* Prints the message on stderr and traps, so that the job ends with a backtrace. */
_Noreturn void __wasq_fail(const char *message);

uint64_t __wasq_cpu_nanoseconds(void);
int __wasq_cores(void);
void __wasq_init_main_thread(void);
/* Gives the calling thread's cached blocks back to the heap. */
void __wasq_release_thread_cache(void);

#endif
