/* Starting and ending threads over wasi-threads. `wasq cc` gives a program shared memory when it
 * uses this file.
 *
 * One allocation holds a thread's stack, its thread-local variables (with its `struct pthread`) and
 * its keys' values. A joiner frees it; a detached thread's is freed by a later pthread_create. */
#define _GNU_SOURCE
#include <setjmp.h>
#include <stdbool.h>
#include <string.h>

#include "lock.h"
#include "pthread_impl.h"
#include "stdio_impl.h"

#include "../internal.h"

typedef struct {
    void *stack_top;
    void *locals;
    void *(*routine)(void *);
    void *argument;
} launch;

enum { STACK_ALIGNMENT = 16, MAIN_THREAD = 1 };

__attribute__((import_module("wasi"), import_name("thread-spawn"))) int spawn(launch *);
void __wasm_init_tls(void *locals);
__asm__(".globaltype __stack_pointer, i32\n.globaltype __tls_base, i32\n");

static volatile int list_lock[1];
static volatile int last_id = MAIN_THREAD;
static volatile int others_running;
/* Detached threads that have ended, or are about to. */
static pthread_t abandoned;
/* A wasm thread ends only by returning from its first function, so pthread_exit jumps there. */
static _Thread_local jmp_buf way_out;

void __tl_lock(void) { LOCK(list_lock); }
void __tl_unlock(void) { UNLOCK(list_lock); }

static void use_locals(void *locals) {
    __asm__ volatile("local.get %0\nglobal.set __tls_base" : : "r"(locals) : "memory");
}

/* Gives `locals` their first values, and returns the `struct pthread` among them. */
__attribute__((noinline)) static pthread_t prepare_locals(char *locals) {
    char *own = __builtin_wasm_tls_base();
    volatile size_t offset = (size_t)((char *)__pthread_self() - own);
    __wasm_init_tls(locals);
    use_locals(own);
    return (pthread_t)(locals + offset);
}

static void turn_on_locks(void) {
    FILE *standard[] = {stdin, stdout, stderr};
    for (size_t i = 0; i < sizeof standard / sizeof *standard; i++) {
        standard[i]->lock = standard[i]->lock < 0 ? 0 : standard[i]->lock;
    }
    for (FILE *file = *__ofl_lock(); file; file = file->next) {
        file->lock = file->lock < 0 ? 0 : file->lock;
    }
    __ofl_unlock();
    __pthread_self()->tsd = __pthread_tsd_main;
    __wasq_has_threads = true;
    libc.threaded = 1;
    libc.need_locks = 1;
}

static void leave_list(pthread_t thread) {
    __tl_lock();
    thread->prev->next = thread->next;
    thread->next->prev = thread->prev;
    __tl_unlock();
    if (a_fetch_add(&others_running, -1) == 1) {
        __wake(&others_running, 1, 1);
    }
}

static void abandon(pthread_t thread) {
    __tl_lock();
    thread->next = abandoned;
    abandoned = thread;
    __tl_unlock();
}

static void free_abandoned(void) {
    __tl_lock();
    for (pthread_t *link = &abandoned; *link;) {
        pthread_t thread = *link;
        if (thread->detach_state == DT_EXITED) {
            *link = thread->next;
            free(thread->map_base);
        } else {
            link = &thread->next;
        }
    }
    __tl_unlock();
}

/* Programs cast routines of other types, which is harmless natively and would trap here. */
static void *call(void *(*routine)(void *), void *argument) {
    void (*any)(void) = (void (*)(void))routine;
    if (__builtin_wasm_test_function_pointer_signature((void *(*)(void))any)) {
        return ((void *(*)(void))any)();
    }
    if (__builtin_wasm_test_function_pointer_signature((void (*)(void *))any)) {
        ((void (*)(void *))any)(argument);
        return NULL;
    }
    if (__builtin_wasm_test_function_pointer_signature(any)) {
        any();
        return NULL;
    }
    return routine(argument);
}

__attribute__((noinline)) static void run_routine(const launch *what) {
    if (!setjmp(way_out)) {
        __pthread_self()->result = call(what->routine, what->argument);
    }
}

__attribute__((noinline)) static void run_thread(const launch *what) {
    pthread_t self = __pthread_self();
    run_routine(what);
    __pthread_tsd_run_dtors();
    __wasq_release_thread_cache();
    leave_list(self);
    if (a_cas(&self->detach_state, DT_JOINABLE, DT_EXITING) == DT_DETACHED) {
        abandon(self);
    }
    /* From here on the stack may be freed. */
    a_store(&self->detach_state, DT_EXITED);
    __wake(&self->detach_state, -1, 1);
}

/* It has no stack yet, so it must keep nothing in memory. */
__attribute__((export_name("wasi_thread_start"))) void wasi_thread_start(int id, launch *what) {
    (void)id;
    __asm__ volatile("local.get %0\nglobal.set __stack_pointer" ::"r"(what->stack_top) : "memory");
    use_locals(what->locals);
    run_thread(what);
}

static size_t round_up(size_t size, size_t unit) { return (size + unit - 1) / unit * unit; }

int pthread_create(pthread_t *restrict result, const pthread_attr_t *restrict attributes,
                   void *(*routine)(void *), void *restrict argument) {
    if (!libc.threaded) {
        turn_on_locks();
    }
    free_abandoned();
    pthread_attr_t wanted = {0};
    wanted._a_stacksize = __default_stacksize;
    if (attributes && attributes != __ATTRP_C11_THREAD) {
        wanted = *attributes;
    }

    size_t alignment = round_up(__builtin_wasm_tls_align(), STACK_ALIGNMENT);
    size_t stack_bytes = wanted._a_stackaddr ? 0 : round_up(wanted._a_stacksize, alignment);
    size_t locals_bytes = round_up(__builtin_wasm_tls_size(), alignment);
    char *memory =
        aligned_alloc(alignment, stack_bytes + locals_bytes + __pthread_tsd_size + sizeof(launch));
    if (!memory) {
        return EAGAIN;
    }
    char *locals = memory + stack_bytes;
    char *keys = locals + locals_bytes;
    uintptr_t given_top = wanted._a_stackaddr / STACK_ALIGNMENT * STACK_ALIGNMENT;
    launch *what = (launch *)(keys + __pthread_tsd_size);
    *what = (launch){given_top ? (void *)given_top : locals, locals, routine, argument};

    pthread_t self = __pthread_self();
    pthread_t thread = prepare_locals(locals);
    thread->self = thread;
    thread->tid = a_fetch_add(&last_id, 1) + 1;
    thread->map_base = (unsigned char *)memory;
    thread->tsd = memset(keys, 0, __pthread_tsd_size);
    thread->locale = &libc.global_locale;
    thread->robust_list.head = &thread->robust_list.head;
    thread->detach_state = wanted._a_detach ? DT_DETACHED : DT_JOINABLE;
    a_inc(&others_running);
    __tl_lock();
    thread->prev = self;
    thread->next = self->next;
    thread->next->prev = self->next = thread;
    __tl_unlock();

    *result = thread;
    if (spawn(what) < 0) {
        leave_list(thread);
        free(memory);
        return EAGAIN;
    }
    return 0;
}

int pthread_timedjoin_np(pthread_t thread, void **result, const struct timespec *until) {
    if (thread == __pthread_self()) {
        return EDEADLK;
    }
    for (int state; (state = thread->detach_state) != DT_EXITED;) {
        int error = state == DT_DETACHED
                        ? EINVAL
                        : __timedwait(&thread->detach_state, state, CLOCK_REALTIME, until, 1);
        if (error) {
            return error;
        }
    }
    a_barrier();
    if (result) {
        *result = thread->result;
    }
    free(thread->map_base);
    return 0;
}

int pthread_join(pthread_t thread, void **result) {
    return pthread_timedjoin_np(thread, result, NULL);
}

int pthread_tryjoin_np(pthread_t thread, void **result) {
    return thread->detach_state == DT_JOINABLE ? EBUSY : pthread_join(thread, result);
}

int pthread_detach(pthread_t thread) {
    bool was_running = a_cas(&thread->detach_state, DT_JOINABLE, DT_DETACHED) == DT_JOINABLE;
    return was_running ? 0 : pthread_join(thread, NULL);
}

void __do_cleanup_push(struct __ptcb *handler) {
    handler->__next = __pthread_self()->cancelbuf;
    __pthread_self()->cancelbuf = handler;
}

void __do_cleanup_pop(struct __ptcb *handler) { __pthread_self()->cancelbuf = handler->__next; }

_Noreturn void pthread_exit(void *result) {
    pthread_t self = __pthread_self();
    self->result = result;
    for (struct __ptcb *handler; (handler = self->cancelbuf);) {
        self->cancelbuf = handler->__next;
        handler->__f(handler->__x);
    }
    if (self->tid != MAIN_THREAD) {
        longjmp(way_out, 1);
    }
    __pthread_tsd_run_dtors();
    a_store(&self->detach_state, DT_EXITED);
    __wake(&self->detach_state, -1, 1);
    for (int running; (running = others_running) > 0;) {
        __futexwait(&others_running, running, 1);
    }
    exit(0);
}
