/* Included before musl's mutexes, condition variables and barriers, whose only system call that
 * matters is futex. It is answered with wasm's wait and notify instructions. */
#ifndef WASQ_FUTEX_CALLS_H
#define WASQ_FUTEX_CALLS_H

enum { SYS_futex, SYS_set_robust_list };

int __wasq_futex(volatile void *address, int operation, int value);
void __vm_lock(void);
void __vm_unlock(void);
void __vm_wait(void);

#define WASQ_CALL(number, address, operation, value, ...)                                          \
    ((number) == SYS_futex ? __wasq_futex(address, operation, value) : 0)
#define __syscall(...) WASQ_CALL(__VA_ARGS__, 0, 0)

#endif
