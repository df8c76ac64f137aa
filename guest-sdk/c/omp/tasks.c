/* Explicit tasks: making, running and waiting for them, and cutting a loop into them. */

#include <stdlib.h>

#include "runtime.h"

enum {
    FLAG_FINAL = 2,
    FLAG_DESTRUCTOR = 8,
    /* With this many ready, the team has enough to do, and a new task runs at once. */
    QUEUED_PER_THREAD = 32,
    /* Tasks up to this size are reused by the thread that ends them, to spare malloc's lock. */
    SMALL_TASK_BYTES = 256,
    MAX_SPARE_TASKS = 256,
    LOOP_TASKS_PER_THREAD = 4,
    HUGE_LOOP = 1 << 26,
    MAX_TASKS_OF_HUGE_LOOP = 1 << 14,
};

/* The start of the part that clang fills in. The task's private variables follow. */
typedef struct Body {
    void *shared;
    int32_t (*entry)(int32_t thread_id, struct Body *body);
    int32_t part;
    int32_t (*destructor)(int32_t thread_id, struct Body *body);
} Body;

static _Thread_local Task *spare_tasks;
static _Thread_local int spare_count;

static Body *body_of(Task *task) {
    return (Body *)(task + 1);
}

static Task *allocate_task(size_t bytes) {
    Task *task = spare_tasks;
    if (bytes <= SMALL_TASK_BYTES && task) {
        spare_tasks = task->older;
        spare_count--;
        return task;
    }
    task = malloc(bytes < SMALL_TASK_BYTES ? SMALL_TASK_BYTES : bytes);
    if (!task) {
        wasq_omp_fail("out of memory for a task");
    }
    return task;
}

static void free_task(Task *task) {
    if (task->bytes <= SMALL_TASK_BYTES && spare_count < MAX_SPARE_TASKS) {
        task->older = spare_tasks;
        spare_tasks = task;
        spare_count++;
    } else {
        free(task);
    }
}

void *__kmpc_omp_task_alloc(SITE, int32_t flags, size_t body_bytes, size_t shared_bytes,
                            int32_t (*entry)(int32_t, Body *)) {
    Task *parent = current_member()->task;
    size_t shared_at = sizeof(Task) + (body_bytes + 15) / 16 * 16;
    Task *task = allocate_task(shared_at + shared_bytes);
    *task = (Task){
        .parent = parent,
        .group = parent->group,
        .controls = parent->controls,
        .depth = parent->depth + 1,
        .bytes = shared_at + shared_bytes,
        .references = 1,
        .is_final = parent->is_final || (flags & FLAG_FINAL),
        .has_destructor = flags & FLAG_DESTRUCTOR,
    };
    *body_of(task) = (Body){.shared = (char *)task + shared_at, .entry = entry};
    return body_of(task);
}

/* A target region runs on the host. */
void *__kmpc_omp_target_task_alloc(SITE, int32_t flags, size_t body_bytes, size_t shared_bytes,
                                   int32_t (*entry)(int32_t, Body *), int64_t device UNUSED) {
    return __kmpc_omp_task_alloc(location, thread_id, flags, body_bytes, shared_bytes, entry);
}

/* The team counts only the children of implicit tasks, each until all its descendants are done. */
void wasq_omp_count_in(Member *self, Task *task) {
    Task *parent = task->parent;
    atomic_fetch_add(&parent->unfinished_children, 1);
    atomic_fetch_add(parent->parent ? &parent->references : &self->team->unfinished_tasks, 1);
    if (task->group) {
        atomic_fetch_add(&task->group->unfinished, 1);
    }
}

static void destroy_privates(Task *task) {
    if (task->has_destructor) {
        body_of(task)->destructor(0, body_of(task));
    }
}

static void finish(Member *self, Task *task) {
    destroy_privates(task);
    if (task->dependences) {
        wasq_omp_release_successors(self, task);
    }
    bool ends_a_wait = task->group && atomic_fetch_sub(&task->group->unfinished, 1) == 1;
    ends_a_wait |= atomic_fetch_sub(&task->parent->unfinished_children, 1) == 1;
    while (atomic_fetch_sub(&task->references, 1) == 1) {
        Task *parent = task->parent;
        free_task(task);
        if (!parent->parent) {
            ends_a_wait |= atomic_fetch_sub(&self->team->unfinished_tasks, 1) == 1;
            break;
        }
        task = parent;
    }
    if (ends_a_wait) {
        wasq_omp_announce(self->team);
    }
}

static void run_remaining_parts(Task *task) {
    while (task->continues) {
        task->continues = false;
        body_of(task)->entry(0, body_of(task));
    }
}

void wasq_omp_run(Member *self, Task *task) {
    Task *interrupted = self->task;
    self->task = task;
    task->continues = true;
    run_remaining_parts(task);
    finish(self, task);
    self->task = interrupted;
}

bool wasq_omp_defers(const Member *self) {
    return self->team->size > 1 && !self->task->is_final;
}

static void submit(Member *self, Task *task, bool may_defer) {
    uint32_t enough = QUEUED_PER_THREAD * (uint32_t)self->team->size;
    wasq_omp_count_in(self, task);
    if (may_defer && wasq_omp_defers(self) && atomic_load(&self->queued) < enough) {
        wasq_omp_push(self, task);
    } else {
        wasq_omp_run(self, task);
    }
}

/* An untied task submits itself to go on. It then stays on its thread, which is allowed. */
int32_t __kmpc_omp_task(SITE, void *body) {
    Member *self = current_member();
    if (task_of(body) == self->task) {
        self->task->continues = true;
    } else {
        submit(self, task_of(body), true);
    }
    return 0;
}

void __kmpc_omp_task_begin_if0(SITE, void *body) {
    Member *self = current_member();
    wasq_omp_count_in(self, task_of(body));
    self->task = task_of(body);
}

void __kmpc_omp_task_complete_if0(SITE, void *body) {
    Member *self = current_member();
    Task *parent = task_of(body)->parent;
    run_remaining_parts(task_of(body));
    finish(self, task_of(body));
    self->task = parent;
}

int32_t __kmpc_omp_taskwait(SITE) {
    Member *self = current_member();
    wasq_omp_work_until(self, self->task, wasq_omp_is_zero, &self->task->unfinished_children);
    return 0;
}

int32_t __kmpc_omp_taskyield(SITE, int32_t is_last_part UNUSED) {
    Member *self = current_member();
    Task *task = wasq_omp_take(self, self->task);
    if (task) {
        wasq_omp_run(self, task);
    }
    return 0;
}

/* The same place in a copy of a task. */
static void *moved(void *field, const Task *from, Task *to) {
    return (char *)to + ((const char *)field - (const char *)from);
}

enum { BY_GRAIN_SIZE = 1, BY_TASK_COUNT = 2 };

/* `pattern` is copied for each piece, and never runs. clang puts the task group around the call. */
void __kmpc_taskloop(SITE, Body *pattern, int32_t may_defer, uint64_t *lower, uint64_t *upper,
                     int64_t step, int32_t no_group UNUSED, int32_t clause, uint64_t amount,
                     void (*copy_privates)(Body *to, Body *from, int32_t has_last)) {
    Member *self = current_member();
    Task *original = task_of(pattern);
    uint64_t count = (int64_t)(*upper - *lower) < 0 ? 0 : (*upper - *lower) / (uint64_t)step + 1;
    uint64_t pieces = LOOP_TASKS_PER_THREAD * (uint64_t)self->team->size;
    if (amount > 0 && clause == BY_GRAIN_SIZE) {
        pieces = count > amount ? count / amount : 1;
    } else if (amount > 0 && clause == BY_TASK_COUNT) {
        pieces = amount;
    }
    /* An empty loop with an unsigned counter arrives as a huge one, whose tasks do nothing. */
    uint64_t most = count < HUGE_LOOP ? count : MAX_TASKS_OF_HUGE_LOOP;
    pieces = pieces < most ? pieces : most;

    uint64_t start = *lower;
    for (uint64_t piece = 0; piece < pieces; piece++) {
        uint64_t length = count / pieces + (piece < count % pieces);
        Task *task = __builtin_memcpy(allocate_task(original->bytes), original, original->bytes);
        body_of(task)->shared = moved(pattern->shared, original, task);
        *(uint64_t *)moved(lower, original, task) = start;
        *(uint64_t *)moved(upper, original, task) = start + (length - 1) * (uint64_t)step;
        if (copy_privates) {
            copy_privates(body_of(task), pattern, piece + 1 == pieces);
        }
        submit(self, task, may_defer);
        start += length * (uint64_t)step;
    }
    destroy_privates(original);
    free_task(original);
}
