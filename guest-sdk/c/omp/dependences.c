/* The depend clause.
 *
 * A task is held back by each earlier, unfinished sibling that it conflicts with. Siblings are
 * compared one by one, so a parent that has made too many helps to run them before it goes on.
 */

#include <stdlib.h>

#include "runtime.h"

enum { READS = 1, ALL_MEMORY = 0x80, MAX_UNFINISHED = 512 };

/* Anything but two reads is kept in order, which is also right for mutexinoutset and inoutset. */
static bool conflict(const Task *earlier, const Dependence *list, int count) {
    for (int i = 0; i < earlier->dependence_count; i++) {
        const Dependence *one = &earlier->dependences[i];
        for (const Dependence *other = list; other < list + count; other++) {
            int kinds = one->kinds | other->kinds;
            if ((kinds & ALL_MEMORY) || (one->address == other->address && kinds != READS)) {
                return true;
            }
        }
    }
    return false;
}

static bool has_room(const void *parent) {
    return atomic_load(&((const Task *)parent)->dependent_count) < MAX_UNFINISHED;
}

/* clang leaves the second list empty. */
int32_t __kmpc_omp_task_with_deps(SITE, void *body, int32_t count, const Dependence *list,
                                  int32_t second_count UNUSED, const Dependence *second UNUSED) {
    Member *self = current_member();
    if (!wasq_omp_defers(self) || count == 0) {
        return __kmpc_omp_task(location, thread_id, body);
    }
    Task *task = task_of(body), *parent = self->task;
    size_t bytes = (size_t)count * sizeof *list;
    wasq_omp_work_until(self, parent, has_room, parent);
    task->dependences = __builtin_memcpy(wasq_omp_allocate(bytes), list, bytes);
    task->dependence_count = count;
    wasq_omp_count_in(self, task);

    wasq_omp_lock(&self->team->dependence_lock);
    Task **end = &parent->dependent_children;
    for (; *end; end = &(*end)->next_sibling) {
        task->blockers += conflict(*end, list, count);
    }
    *end = task;
    atomic_fetch_add(&parent->dependent_count, 1);
    if (task->blockers == 0) {
        wasq_omp_push(self, task);
    }
    wasq_omp_unlock(&self->team->dependence_lock);
    return 0;
}

void wasq_omp_release_successors(Member *self, Task *task) {
    wasq_omp_lock(&self->team->dependence_lock);
    Task **link = &task->parent->dependent_children;
    while (*link != task) {
        link = &(*link)->next_sibling;
    }
    *link = task->next_sibling;
    atomic_fetch_sub(&task->parent->dependent_count, 1);
    for (Task *later = *link; later; later = later->next_sibling) {
        if (conflict(task, later->dependences, later->dependence_count) && --later->blockers == 0) {
            wasq_omp_push(self, later);
        }
    }
    wasq_omp_unlock(&self->team->dependence_lock);
    free(task->dependences);
    wasq_omp_announce(self->team);
}

typedef struct {
    Member *self;
    const Dependence *list;
    int count;
} Awaited;

static bool is_unblocked(const void *subject) {
    const Awaited *awaited = subject;
    wasq_omp_lock(&awaited->self->team->dependence_lock);
    const Task *child = awaited->self->task->dependent_children;
    while (child && !conflict(child, awaited->list, awaited->count)) {
        child = child->next_sibling;
    }
    wasq_omp_unlock(&awaited->self->team->dependence_lock);
    return !child;
}

/* For taskwait with depend, and before a task that may not be deferred. */
void __kmpc_omp_taskwait_deps_51(SITE, int32_t count, const Dependence *list,
                                 int32_t second_count UNUSED, const Dependence *second UNUSED,
                                 int32_t no_wait UNUSED) {
    Awaited awaited = {current_member(), list, count};
    wasq_omp_work_until(awaited.self, awaited.self->task, is_unblocked, &awaited);
}
