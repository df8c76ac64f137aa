/* The small constructs: barrier, single, masked, flush, reductions and cancel. */

#include "runtime.h"

void __kmpc_barrier(SITE) {
    wasq_omp_barrier(current_member());
}

void __kmpc_flush(const void *location UNUSED) {
    atomic_thread_fence(memory_order_seq_cst);
}

int32_t __kmpc_master(SITE) {
    return current_member()->number == 0;
}

void __kmpc_end_master(SITE) {
}

int32_t __kmpc_masked(SITE, int32_t filter) {
    return current_member()->number == filter;
}

void __kmpc_end_masked(SITE) {
}

/* Every thread meets the same singles in the same order, and the first at each takes it. */
int32_t __kmpc_single(SITE) {
    Member *self = current_member();
    uint32_t before = self->singles_met++;
    return atomic_compare_exchange_strong(&self->team->singles_taken, &before, before + 1);
}

void __kmpc_end_single(SITE) {
}

void __kmpc_copyprivate(SITE, size_t bytes UNUSED, void *variables,
                        void (*copy)(void *to, void *from), int32_t ran_it) {
    Member *self = current_member();
    if (ran_it) {
        self->team->broadcast = variables;
    }
    wasq_omp_barrier(self);
    if (!ran_it) {
        copy(variables, self->team->broadcast);
    }
    wasq_omp_barrier(self);
}

#define REDUCTION                                                                                  \
    SITE, int32_t count UNUSED, size_t bytes UNUSED, void *values UNUSED, void *combine UNUSED,    \
        void *name UNUSED

/* This answer makes the thread add its part to the shared variables itself. */
enum { COMBINE_UNDER_LOCK = 1 };

int32_t __kmpc_reduce_nowait(REDUCTION) {
    wasq_omp_lock(&current_member()->team->reduction_lock);
    return COMBINE_UNDER_LOCK;
}

void __kmpc_end_reduce_nowait(SITE, void *name UNUSED) {
    wasq_omp_unlock(&current_member()->team->reduction_lock);
}

/* clang adds the construct's barrier after these. */
int32_t __kmpc_reduce(REDUCTION) __attribute__((alias("__kmpc_reduce_nowait")));
void __kmpc_end_reduce(SITE, void *name) __attribute__((alias("__kmpc_end_reduce_nowait")));

/* Cancellation is off, as it is by default everywhere, so these directives have no effect. */
int32_t __kmpc_cancel(SITE, int32_t kind UNUSED) {
    return 0;
}

int32_t __kmpc_cancellationpoint(SITE, int32_t kind UNUSED) {
    return 0;
}

int32_t __kmpc_cancel_barrier(SITE) {
    wasq_omp_barrier(current_member());
    return 0;
}
