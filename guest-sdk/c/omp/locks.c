/* Locks, critical sections, and atomic updates of values too wide for an instruction. */

#include <string.h>

#include "runtime.h"

enum { FREE, HELD, AWAITED };

static bool try_lock(Word *lock) {
    uint32_t expected = FREE;
    return atomic_compare_exchange_strong(lock, &expected, HELD);
}

void wasq_omp_lock(Word *lock) {
    if (!try_lock(lock)) {
        while (atomic_exchange(lock, AWAITED) != FREE) {
            sleep_while(lock, AWAITED);
        }
    }
}

void wasq_omp_unlock(Word *lock) {
    if (atomic_exchange(lock, FREE) == AWAITED) {
        wake(lock, 1);
    }
}

/* clang gives each name a zeroed variable. */
void __kmpc_critical(SITE, Word *name) {
    wasq_omp_lock(name);
}

void __kmpc_critical_with_hint(SITE, Word *name, uint32_t hint UNUSED) {
    wasq_omp_lock(name);
}

void __kmpc_end_critical(SITE, Word *name) {
    wasq_omp_unlock(name);
}

static Word *word_of(omp_lock_t *lock) {
    return (Word *)&lock->opaque;
}

void omp_init_lock(omp_lock_t *lock) {
    atomic_init(word_of(lock), FREE);
}

void omp_init_lock_with_hint(omp_lock_t *lock, omp_sync_hint_t hint UNUSED) {
    omp_init_lock(lock);
}

/* A lock owns nothing. */
void omp_destroy_lock(omp_lock_t *lock UNUSED) {
}

void omp_set_lock(omp_lock_t *lock) {
    wasq_omp_lock(word_of(lock));
}

void omp_unset_lock(omp_lock_t *lock) {
    wasq_omp_unlock(word_of(lock));
}

int omp_test_lock(omp_lock_t *lock) {
    return try_lock(word_of(lock));
}

void omp_init_nest_lock(omp_nest_lock_t *lock) {
    *lock = (omp_nest_lock_t){.lock = {FREE}};
}

void omp_init_nest_lock_with_hint(omp_nest_lock_t *lock, omp_sync_hint_t hint UNUSED) {
    omp_init_nest_lock(lock);
}

void omp_destroy_nest_lock(omp_nest_lock_t *lock UNUSED) {
}

static bool is_mine(omp_nest_lock_t *lock) {
    return __atomic_load_n(&lock->owner, __ATOMIC_RELAXED) == current_member()->task;
}

static int deepen(omp_nest_lock_t *lock) {
    __atomic_store_n(&lock->owner, current_member()->task, __ATOMIC_RELAXED);
    return ++lock->depth;
}

void omp_set_nest_lock(omp_nest_lock_t *lock) {
    if (!is_mine(lock)) {
        omp_set_lock(&lock->lock);
    }
    deepen(lock);
}

int omp_test_nest_lock(omp_nest_lock_t *lock) {
    return is_mine(lock) || omp_test_lock(&lock->lock) ? deepen(lock) : 0;
}

void omp_unset_nest_lock(omp_nest_lock_t *lock) {
    if (--lock->depth == 0) {
        __atomic_store_n(&lock->owner, NULL, __ATOMIC_RELAXED);
        omp_unset_lock(&lock->lock);
    }
}

/* clang calls these for long double and complex values. C may not define them by their names. */
#define WIDE(name) __asm__("__atomic_" name) __attribute__((weak))

void wasq_omp_load(size_t bytes, void *shared, void *into, int order) WIDE("load");
void wasq_omp_store(size_t bytes, void *shared, void *value, int order) WIDE("store");
bool wasq_omp_replace(size_t bytes, void *shared, void *expected, void *value, int order,
                      int failure_order) WIDE("compare_exchange");

static Word wide_lock;

static void copy_locked(void *to, const void *from, size_t bytes) {
    wasq_omp_lock(&wide_lock);
    __builtin_memcpy(to, from, bytes);
    wasq_omp_unlock(&wide_lock);
}

void wasq_omp_load(size_t bytes, void *shared, void *into, int order UNUSED) {
    copy_locked(into, shared, bytes);
}

void wasq_omp_store(size_t bytes, void *shared, void *value, int order UNUSED) {
    copy_locked(shared, value, bytes);
}

bool wasq_omp_replace(size_t bytes, void *shared, void *expected, void *value, int order UNUSED,
                      int failure_order UNUSED) {
    wasq_omp_lock(&wide_lock);
    bool same = memcmp(shared, expected, bytes) == 0;
    __builtin_memcpy(same ? shared : expected, same ? value : shared, bytes);
    wasq_omp_unlock(&wide_lock);
    return same;
}
