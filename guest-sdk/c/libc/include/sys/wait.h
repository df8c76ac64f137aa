/* musl's needs a type that wasi-libc leaves out. Its functions do not link, but programs often
 * include it and call none. */
#ifndef WASQ_SYS_WAIT_H
#define WASQ_SYS_WAIT_H

#include <signal.h>

#define siginfo_t void
#include_next <sys/wait.h>
#undef siginfo_t

#endif
