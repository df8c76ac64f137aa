/* What the parts of the OpenMP runtime share.
 *
 * clang turns each directive into calls named __kmpc_*. Most start with a source location and a
 * thread id, which this runtime does not need: a thread finds its state in thread-local storage.
 *
 * Nothing here spins. A wait goes to the runner, which knows whether each thread of the whole job
 * has a processor, and spins for a moment only then.
 */

#ifndef WASQ_OMP_RUNTIME_H
#define WASQ_OMP_RUNTIME_H

#include <omp.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#define UNUSED __attribute__((unused))
#define SITE const void *location UNUSED, int32_t thread_id UNUSED

enum {
    CACHE_LINE = 64,
    /* How many loops with nowait one thread can be ahead of another. */
    LOOP_SLOTS = 8,
    MAX_LISTED_LEVELS = 8,
    MAX_ACTIVE_LEVELS = 255,
};

typedef _Atomic uint32_t Word;

/* The control variables that each task inherits and may change. */
typedef struct {
    int threads;
    int max_active_levels;
    omp_sched_t schedule;
    int chunk;
    bool dynamic;
} Controls;

/* What the environment says. */
typedef struct {
    Controls controls;
    int threads_at_level[MAX_LISTED_LEVELS];
    int processors;
    int thread_limit;
    size_t stack_bytes;
} Settings;

/* One item of a depend clause, as clang lays it out. */
typedef struct {
    uintptr_t address;
    size_t length;
    uint8_t kinds;
} Dependence;

typedef struct Group {
    struct Group *outer;
    Word unfinished;
    struct Reduction *reductions;
    int reduction_count;
} Group;

/* An explicit task is followed in memory by the part that clang fills in. */
typedef struct Task {
    _Alignas(16) struct Task *parent;
    /* Neighbours in a member's queue. */
    struct Task *older, *newer;
    /* The innermost task group. */
    Group *group;
    Controls controls;
    uint32_t depth;
    uint32_t bytes;
    Word unfinished_children;
    /* Itself and each child that is not freed, so that the way to its ancestors stays valid. */
    Word references;
    bool is_final, has_destructor;
    /* An untied task has asked to go on with its next part. */
    bool continues;

    /* These are guarded by the team's dependence lock. */
    Dependence *dependences;
    int dependence_count;
    int blockers;
    struct Task *next_sibling;
    /* Its unfinished children that have dependences, oldest first. */
    struct Task *dependent_children;
    Word dependent_count;
} Task;

/* What a team shares of one loop whose iterations are handed out. */
typedef struct {
    _Alignas(CACHE_LINE) _Atomic uint64_t next;
    /* The iteration whose ordered part may run. */
    _Atomic uint64_t turn;
    Word finished;
    /* How many loops have used this slot. */
    _Atomic uint64_t uses;
} LoopSlot;

/* One thread's view of such a loop. Iterations count from 0. */
typedef struct {
    LoopSlot *slot;
    omp_sched_t schedule;
    uint64_t first, step, count, chunk, chunks_taken, iteration;
    bool passed_turn;
} Loop;

/* A thread's place in a team. It keeps its thread, so threadprivate values last. */
typedef struct Member {
    struct Team *team;
    int number;
    Task implicit_task;
    Task *task;
    /* The team that it leads when it meets a parallel region. */
    struct Team *inner;
    int requested_threads;
    uint32_t singles_met;
    uint64_t loops_met;
    Loop loop;
    pthread_t thread;
    void *stack;

    /* Raised for each region that its thread must run. */
    _Alignas(CACHE_LINE) Word orders;

    _Alignas(CACHE_LINE) Word queue_lock;
    Word queued;
    Task *oldest, *newest;
} Member;

/* The body of a parallel region, with the variables that it shares. */
typedef struct {
    void (*function)(void);
    int count;
    void **arguments;
} Region;

/* It lasts from one region to the next, and `size` of its members take part in each. */
typedef struct Team {
    Member *leader;
    Member **members;
    int size, hired, level, active_level;
    int league_size, league_number;
    /* NULL tells the threads to end. */
    const Region *region;
    Controls controls;
    uint64_t loops_before;
    void *broadcast;
    /* The loop with ordered(n) that it is in. */
    struct Nest *nest;

    /* The threads, other than the first, that have not left the last region. */
    _Alignas(CACHE_LINE) Word present;
    _Alignas(CACHE_LINE) Word arrived;
    Word arrived_at_end, barriers_passed, idlers, events;
    _Alignas(CACHE_LINE) Word unfinished_tasks;
    Word singles_taken, reduction_lock, dependence_lock;
    LoopSlot loops[LOOP_SLOTS];
} Team;

typedef bool Condition(const void *subject);

/* settings.c */
const Settings *wasq_omp_settings(void);
_Noreturn void wasq_omp_fail(const char *reason);
void *wasq_omp_allocate(size_t bytes);

/* team.c */
extern _Thread_local Member *wasq_omp_member;
Member *wasq_omp_adopt_thread(void);

/* invoke.c */
enum { MAX_ARGUMENTS = 127 };
void wasq_omp_invoke(const Region *region, int32_t number);

/* locks.c */
void wasq_omp_lock(Word *lock);
void wasq_omp_unlock(Word *lock);

/* waiting.c */
void wasq_omp_barrier(Member *self);
void wasq_omp_end_region(Member *self);
void wasq_omp_wait_until(Team *team, Condition *is_met, const void *subject);
/* Meanwhile it runs tasks that descend from `ancestor`, or any if that is NULL. */
void wasq_omp_work_until(Member *self, const Task *ancestor, Condition *is_met,
                         const void *subject);
/* Call it after any change that a thread of the team may be waiting for. */
void wasq_omp_announce(Team *team);
bool wasq_omp_is_zero(const void *word);

/* queue.c */
void wasq_omp_push(Member *self, Task *task);
Task *wasq_omp_take(Member *self, const Task *ancestor);

/* tasks.c */
void wasq_omp_count_in(Member *self, Task *task);
void wasq_omp_run(Member *self, Task *task);
bool wasq_omp_defers(const Member *self);
int32_t __kmpc_omp_task(SITE, void *body);

/* dependences.c */
void wasq_omp_release_successors(Member *self, Task *task);

static inline Member *current_member(void) {
    Member *self = wasq_omp_member;
    return self ? self : wasq_omp_adopt_thread();
}

static inline Task *task_of(void *body) {
    return (Task *)body - 1;
}

static inline void sleep_while(Word *word, uint32_t value) {
    __builtin_wasm_memory_atomic_wait32((int *)word, (int)value, -1);
}

static inline void wake(Word *word, uint32_t count) {
    __builtin_wasm_memory_atomic_notify((int *)word, count);
}

#endif
