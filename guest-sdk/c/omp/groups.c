/* Task groups, and the reductions over their tasks. */

#include <stdlib.h>

#include "runtime.h"

/* One variable of a task_reduction clause, as clang lays it out. */
typedef struct {
    void *shared, *original;
    size_t bytes;
    void (*initialise)(void *copy, void *original);
    void (*destroy)(void *copy);
    void (*combine)(void *into, void *copy);
    uint32_t flags;
} Variable;

typedef struct Reduction {
    Variable variable;
    /* One for each thread, made when it first needs it. */
    void *_Atomic *copies;
} Reduction;

void __kmpc_taskgroup(SITE) {
    Task *task = current_member()->task;
    Group *group = wasq_omp_allocate(sizeof *group);
    group->outer = task->group;
    task->group = group;
}

static void conclude(const Reduction *reduction, int threads) {
    const Variable *variable = &reduction->variable;
    for (int number = 0; number < threads; number++) {
        void *copy = reduction->copies[number];
        if (copy) {
            variable->combine(variable->shared, copy);
            if (variable->destroy) {
                variable->destroy(copy);
            }
            free(copy);
        }
    }
    free((void *)reduction->copies);
}

void __kmpc_end_taskgroup(SITE) {
    Member *self = current_member();
    Group *group = self->task->group;
    wasq_omp_work_until(self, self->task, wasq_omp_is_zero, &group->unfinished);
    for (int index = 0; index < group->reduction_count; index++) {
        conclude(&group->reductions[index], self->team->size);
    }
    self->task->group = group->outer;
    free(group->reductions);
    free(group);
}

void *__kmpc_taskred_init(int32_t thread_id UNUSED, int32_t count, const Variable *variables) {
    const Member *self = current_member();
    Group *group = self->task->group;
    group->reductions = wasq_omp_allocate((size_t)count * sizeof(Reduction));
    group->reduction_count = count;
    for (int index = 0; index < count; index++) {
        void *copies = wasq_omp_allocate((size_t)self->team->size * sizeof(void *));
        group->reductions[index] = (Reduction){variables[index], copies};
    }
    return group;
}

/* A task inside another names the variable by its parent's copy. */
static bool is_named_by(const Reduction *reduction, const void *item, int threads) {
    bool found = item == reduction->variable.shared;
    for (int number = 0; !found && number < threads; number++) {
        found = item == reduction->copies[number];
    }
    return found;
}

void *__kmpc_task_reduction_get_th_data(int32_t thread_id UNUSED, Group *group, void *item) {
    const Member *self = current_member();
    for (group = group ? group : self->task->group; group; group = group->outer) {
        for (int index = 0; index < group->reduction_count; index++) {
            const Reduction *reduction = &group->reductions[index];
            const Variable *variable = &reduction->variable;
            if (!is_named_by(reduction, item, self->team->size)) {
                continue;
            }
            if (!reduction->copies[self->number]) {
                void *copy = wasq_omp_allocate(variable->bytes);
                if (variable->initialise) {
                    variable->initialise(copy, variable->original);
                }
                reduction->copies[self->number] = copy;
            }
            return reduction->copies[self->number];
        }
    }
    wasq_omp_fail("in_reduction names a variable that no task group around it reduces");
}
