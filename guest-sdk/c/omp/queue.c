/* Each member's queue of tasks that are ready.
 *
 * A thread takes its own newest task, whose data is warm, and another's oldest, which is likely
 * the largest. A waiting task runs only its descendants, so it cannot be buried under work that
 * needs a lock which it holds.
 */

#include "runtime.h"

void wasq_omp_push(Member *self, Task *task) {
    wasq_omp_lock(&self->queue_lock);
    task->older = self->newest;
    task->newer = NULL;
    *(self->newest ? &self->newest->newer : &self->oldest) = task;
    self->newest = task;
    atomic_fetch_add(&self->queued, 1);
    wasq_omp_unlock(&self->queue_lock);
    wasq_omp_announce(self->team);
}

static bool descends(const Task *task, const Task *ancestor) {
    while (task->depth > ancestor->depth) {
        task = task->parent;
    }
    return task == ancestor;
}

static Task *take_from(Member *owner, bool newest, const Task *ancestor) {
    if (atomic_load(&owner->queued) == 0) {
        return NULL;
    }
    wasq_omp_lock(&owner->queue_lock);
    Task *task = newest ? owner->newest : owner->oldest;
    while (task && ancestor && !descends(task, ancestor)) {
        task = newest ? task->older : task->newer;
    }
    if (task) {
        *(task->older ? &task->older->newer : &owner->oldest) = task->newer;
        *(task->newer ? &task->newer->older : &owner->newest) = task->older;
        atomic_fetch_sub(&owner->queued, 1);
    }
    wasq_omp_unlock(&owner->queue_lock);
    return task;
}

Task *wasq_omp_take(Member *self, const Task *ancestor) {
    const Team *team = self->team;
    Task *task = take_from(self, true, ancestor);
    for (int step = 1; !task && step < team->size; step++) {
        task = take_from(team->members[(self->number + step) % team->size], false, ancestor);
    }
    return task;
}
