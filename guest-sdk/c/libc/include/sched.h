/* Adds sets of processors. */
#include_next <sched.h>

#ifndef WASQ_SCHED_H
#define WASQ_SCHED_H

#include <stddef.h>

#define CPU_SETSIZE 1024
typedef struct cpu_set_t {
    unsigned char __bits[CPU_SETSIZE / 8];
} cpu_set_t;

#define CPU_ZERO(set) ((void)__builtin_memset(set, 0, sizeof(cpu_set_t)))
#define CPU_SET(cpu, set) __wasq_cpu_put(cpu, set, 1)
#define CPU_CLR(cpu, set) __wasq_cpu_put(cpu, set, 0)
#define CPU_ISSET(cpu, set) __wasq_cpu_is_set(cpu, set)
#define CPU_COUNT(set) __wasq_cpu_count(set)

static __inline int __wasq_cpu_is_set(size_t __cpu, const cpu_set_t *__set) {
    return __cpu < CPU_SETSIZE && (__set->__bits[__cpu / 8] >> __cpu % 8 & 1);
}

static __inline void __wasq_cpu_put(size_t __cpu, cpu_set_t *__set, int __value) {
    if (__cpu < CPU_SETSIZE && __wasq_cpu_is_set(__cpu, __set) != __value) {
        __set->__bits[__cpu / 8] ^= 1 << __cpu % 8;
    }
}

static __inline int __wasq_cpu_count(const cpu_set_t *__set) {
    int __count = 0;
    size_t __cpu;
    for (__cpu = 0; __cpu < CPU_SETSIZE; __cpu++) {
        __count += __wasq_cpu_is_set(__cpu, __set);
    }
    return __count;
}

#ifdef __cplusplus
extern "C" {
#endif
int sched_getcpu(void);
int sched_getaffinity(pid_t, size_t, cpu_set_t *);
int sched_setaffinity(pid_t, size_t, const cpu_set_t *);
#ifdef __cplusplus
}
#endif

#endif
