/* What a program can ask about where it runs. */
#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "internal.h"

enum { MOST_PAGES = 65536 };

/* wasi-libc's sysconf, which knows of one processor. */
long __wasilibc_sysconf(int name);

int __wasq_cores(void) {
    const char *text = getenv("WASQ_CORES");
    int cores = text ? atoi(text) : 0;
    return cores > 0 ? cores : 1;
}

REPLACEABLE long sysconf(int name) {
    if (name == _SC_NPROCESSORS_CONF || name == _SC_NPROCESSORS_ONLN) {
        return __wasq_cores();
    }
    if (name == _SC_PHYS_PAGES || name == _SC_AVPHYS_PAGES) {
        /* The job's limit is not known here, so this is what a wasm memory can hold. */
        return MOST_PAGES - (name == _SC_PHYS_PAGES ? 0 : (long)__builtin_wasm_memory_size(0));
    }
    return __wasilibc_sysconf(name);
}

static const char *node_name(void) {
    const char *name = getenv("WASQ_NODE");
    return name ? name : "localhost";
}

REPLACEABLE int gethostname(char *name, size_t size) {
    if (strlcpy(name, node_name(), size) >= size) {
        errno = ENAMETOOLONG;
        return -1;
    }
    return 0;
}

REPLACEABLE int uname(struct utsname *system) {
    *system = (struct utsname){.sysname = "wasi", .release = "0.1", .machine = "wasm32"};
    strlcpy(system->nodename, node_name(), sizeof system->nodename);
    return 0;
}

/* The job's cores are numbered from 0, and a thread may run on any of them. */
REPLACEABLE int sched_getaffinity(pid_t process, size_t size, cpu_set_t *set) {
    (void)process;
    memset(set, 0, size);
    for (int core = 0; core < __wasq_cores() && (size_t)core < size * 8; core++) {
        CPU_SET(core, set);
    }
    return 0;
}

REPLACEABLE int pthread_getaffinity_np(pthread_t thread, size_t size, cpu_set_t *set) {
    (void)thread;
    return sched_getaffinity(0, size, set);
}

static int unsupported(void) {
    errno = ENOSYS;
    return -1;
}

REPLACEABLE int sched_setaffinity(pid_t process, size_t size, const cpu_set_t *set) {
    (void)process, (void)size, (void)set;
    return unsupported();
}

REPLACEABLE int pthread_setaffinity_np(pthread_t thread, size_t size, const cpu_set_t *set) {
    (void)thread, (void)size, (void)set;
    return ENOSYS;
}

REPLACEABLE int sched_getcpu(void) { return __wasq_cores() == 1 ? 0 : unsupported(); }
