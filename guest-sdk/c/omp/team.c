/* Parallel regions, and the threads that wait between them. */

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "runtime.h"

/* Kept at the far end of each thread's stack, since nothing faults there. */
static const uint64_t STACK_MARK = 0x5741535153544b21;
/* Unused room beyond it, so that a small overflow harms nothing before it is reported. */
enum { STACK_MARGIN = 64 << 10 };

_Thread_local Member *wasq_omp_member;

static _Thread_local int requested_league;
static pthread_key_t adopted_key;

static Member *add_member(Team *team) {
    Member **members = realloc(team->members, (size_t)(team->hired + 1) * sizeof(Member *));
    if (!members) {
        wasq_omp_fail("out of memory");
    }
    Member *member = wasq_omp_allocate(sizeof *member);
    member->team = team;
    member->number = team->hired;
    team->members = members;
    members[team->hired++] = member;
    return member;
}

static Team *new_team(Member *leader) {
    Team *team = wasq_omp_allocate(sizeof *team);
    team->leader = leader;
    team->size = team->league_size = 1;
    add_member(team);
    return team;
}

static void give_order(Member *member) {
    atomic_fetch_add(&member->orders, 1);
    wake(&member->orders, 1);
}

static void await_leavers(Team *team) {
    for (uint32_t present; (present = atomic_load(&team->present)) != 0;) {
        sleep_while(&team->present, present);
    }
}

static void disband(void *subject) {
    Team *team = subject;
    await_leavers(team);
    team->region = NULL;
    for (int number = 0; number < team->hired; number++) {
        Member *member = team->members[number];
        if (number > 0) {
            give_order(member);
            pthread_join(member->thread, NULL);
        }
        if (member->inner) {
            disband(member->inner);
        }
        free(member->stack);
        free(member);
    }
    free((void *)team->members);
    free(team);
}

static void join_team(Member *self) {
    Team *team = self->team;
    self->implicit_task = (Task){.controls = team->controls, .references = 1};
    self->task = &self->implicit_task;
    self->singles_met = 0;
    self->loops_met = team->loops_before;
    wasq_omp_member = self;
}

static void make_adopted_key(void) {
    pthread_key_create(&adopted_key, disband);
}

/* Gives the main thread, or one that the program started, a team of its own. */
Member *wasq_omp_adopt_thread(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    Team *team = new_team(NULL);
    team->controls = wasq_omp_settings()->controls;
    pthread_once(&once, make_adopted_key);
    pthread_setspecific(adopted_key, team);
    join_team(team->members[0]);
    return team->members[0];
}

static volatile uint64_t *stack_end(const Member *member) {
    return (uint64_t *)((char *)member->stack + STACK_MARGIN);
}

static void *serve(void *subject) {
    Member *self = subject;
    Team *team = self->team;
    for (uint32_t served = 0;; served++) {
        while (atomic_load(&self->orders) == served) {
            sleep_while(&self->orders, served);
        }
        if (!team->region) {
            return NULL;
        }
        join_team(self);
        wasq_omp_invoke(team->region, self->number);
        if (*stack_end(self) != STACK_MARK) {
            wasq_omp_fail("a thread overflowed its stack; raise OMP_STACKSIZE, such as to 64M");
        }
        wasq_omp_end_region(self);
        if (atomic_fetch_sub(&team->present, 1) == 1) {
            wake(&team->present, 1);
        }
    }
}

static bool hire(Team *team) {
    size_t bytes = wasq_omp_settings()->stack_bytes;
    Member *member = add_member(team);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    member->stack = malloc(STACK_MARGIN + bytes);
    if (member->stack) {
        *stack_end(member) = STACK_MARK;
        pthread_attr_setstack(&attributes, (void *)stack_end(member), bytes);
        if (pthread_create(&member->thread, &attributes, serve, member) == 0) {
            return true;
        }
    }
    team->hired--;
    free(member->stack);
    free(member);
    return false;
}

/* Makes the caller the first of at most `size` threads. */
static Team *enter(Member *leader, int size) {
    static atomic_flag warned = ATOMIC_FLAG_INIT;
    if (!leader->inner) {
        leader->inner = new_team(leader);
    }
    Team *team = leader->inner;
    const Team *outer = leader->team;
    await_leavers(team);
    while (team->hired < size && hire(team)) {
    }
    if (team->hired < size && !atomic_flag_test_and_set(&warned)) {
        fprintf(stderr, "OpenMP: the job's limits allow only %d of %d threads\n", team->hired,
                size);
    }
    team->size = size < team->hired ? size : team->hired;
    team->level = outer->level + 1;
    team->active_level = outer->active_level + (team->size > 1);
    team->league_size = outer->league_size;
    team->league_number = outer->league_number;
    team->controls = leader->task->controls;
    if (team->level < MAX_LISTED_LEVELS && wasq_omp_settings()->threads_at_level[team->level]) {
        team->controls.threads = wasq_omp_settings()->threads_at_level[team->level];
    }
    team->loops_before = team->members[0]->loops_met;
    atomic_store(&team->singles_taken, 0);
    leader->requested_threads = 0;
    join_team(team->members[0]);
    return team;
}

static int wanted_size(const Member *leader) {
    const Controls *controls = &leader->task->controls;
    int size = leader->requested_threads > 0 ? leader->requested_threads : controls->threads;
    int limit = wasq_omp_settings()->thread_limit;
    if (leader->team->active_level >= controls->max_active_levels) {
        return 1;
    }
    return size < limit ? size : limit;
}

static void collect(Region *region, va_list arguments) {
    if (region->count > MAX_ARGUMENTS) {
        wasq_omp_fail("a parallel region uses more than 127 local variables from outside it");
    }
    for (int index = 0; index < region->count; index++) {
        region->arguments[index] = va_arg(arguments, void *);
    }
}

void __kmpc_fork_call(const void *location UNUSED, int32_t count, void (*function)(void), ...) {
    void *arguments[MAX_ARGUMENTS];
    Region region = {function, count, arguments};
    va_list list;
    va_start(list, function);
    collect(&region, list);
    va_end(list);

    Member *leader = current_member();
    Team *team = enter(leader, wanted_size(leader));
    team->region = &region;
    atomic_store(&team->present, (uint32_t)team->size - 1);
    for (int number = 1; number < team->size; number++) {
        give_order(team->members[number]);
    }
    wasq_omp_invoke(&region, 0);
    wasq_omp_end_region(team->members[0]);
    wasq_omp_member = leader;
}

/* The teams of a league run one after another. */
void __kmpc_fork_teams(const void *location UNUSED, int32_t count, void (*function)(void), ...) {
    void *arguments[MAX_ARGUMENTS];
    Region region = {function, count, arguments};
    va_list list;
    va_start(list, function);
    collect(&region, list);
    va_end(list);

    Team *team = current_member()->team;
    team->league_size = requested_league > 0 ? requested_league : 1;
    requested_league = 0;
    for (; team->league_number < team->league_size; team->league_number++) {
        wasq_omp_invoke(&region, 0);
    }
    team->league_size = 1;
    team->league_number = 0;
}

void __kmpc_serialized_parallel(SITE) {
    enter(current_member(), 1);
}

void __kmpc_end_serialized_parallel(SITE) {
    wasq_omp_member = wasq_omp_member->team->leader;
}

void __kmpc_push_num_threads(SITE, int32_t count) {
    current_member()->requested_threads = count;
}

void __kmpc_push_num_teams(SITE, int32_t teams, int32_t thread_limit UNUSED) {
    requested_league = teams;
}

/* Binding is a request that may be ignored. The job is bound to its cores as a whole. */
void __kmpc_push_proc_bind(SITE, int32_t policy UNUSED) {
}

int32_t __kmpc_global_thread_num(const void *location UNUSED) {
    return current_member()->number;
}
