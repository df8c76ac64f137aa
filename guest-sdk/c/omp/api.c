/* The omp_* functions, other than the locks. */

#include <time.h>

#include "runtime.h"

static Controls *controls(void) {
    return &current_member()->task->controls;
}

static const Team *team(void) {
    return current_member()->team;
}

void omp_set_num_threads(int count) {
    controls()->threads = count > 0 ? count : 1;
}

int omp_get_num_threads(void) {
    return team()->size;
}

int omp_get_max_threads(void) {
    return controls()->threads;
}

int omp_get_thread_num(void) {
    return current_member()->number;
}

int omp_get_thread_limit(void) {
    return wasq_omp_settings()->thread_limit;
}

int omp_get_num_procs(void) {
    return wasq_omp_settings()->processors;
}

int omp_in_parallel(void) {
    return team()->active_level > 0;
}

/* It allows a smaller team, and never causes one. */
void omp_set_dynamic(int allowed) {
    controls()->dynamic = allowed;
}

int omp_get_dynamic(void) {
    return controls()->dynamic;
}

void omp_set_schedule(omp_sched_t kind, int chunk) {
    int plain = kind & ~omp_sched_monotonic;
    if (plain >= omp_sched_static && plain <= omp_sched_auto) {
        controls()->schedule = kind;
        controls()->chunk = chunk > 0 ? chunk : plain != omp_sched_static;
    }
}

void omp_get_schedule(omp_sched_t *kind, int *chunk) {
    *kind = controls()->schedule;
    *chunk = controls()->chunk;
}

int omp_get_cancellation(void) {
    return 0;
}

void omp_set_nested(int allowed) {
    controls()->max_active_levels = allowed ? MAX_ACTIVE_LEVELS : 1;
}

int omp_get_nested(void) {
    int levels = controls()->max_active_levels;
    return levels > 1 && levels > team()->active_level;
}

void omp_set_max_active_levels(int levels) {
    if (levels >= 0) {
        controls()->max_active_levels = levels < MAX_ACTIVE_LEVELS ? levels : MAX_ACTIVE_LEVELS;
    }
}

int omp_get_max_active_levels(void) {
    return controls()->max_active_levels;
}

int omp_get_supported_active_levels(void) {
    return MAX_ACTIVE_LEVELS;
}

int omp_get_level(void) {
    return team()->level;
}

int omp_get_active_level(void) {
    return team()->active_level;
}

static const Member *ancestor(int level) {
    const Member *member = current_member();
    while (member && member->team->level != level) {
        member = member->team->leader;
    }
    return member;
}

int omp_get_ancestor_thread_num(int level) {
    const Member *member = ancestor(level);
    return member ? member->number : -1;
}

int omp_get_team_size(int level) {
    const Member *member = ancestor(level);
    return member ? member->team->size : -1;
}

int omp_in_final(void) {
    return current_member()->task->is_final;
}

int omp_get_max_task_priority(void) {
    return 0;
}

/* Threads are not bound, so there are no places. */
omp_proc_bind_t omp_get_proc_bind(void) {
    return omp_proc_bind_false;
}

int omp_get_num_places(void) {
    return 0;
}

int omp_get_place_num(void) {
    return -1;
}

int omp_get_num_teams(void) {
    return team()->league_size;
}

int omp_get_team_num(void) {
    return team()->league_number;
}

/* The host's number is the count of the other devices. */
int omp_get_num_devices(void) {
    return 0;
}

int omp_get_initial_device(void) {
    return omp_get_num_devices();
}

int omp_get_device_num(void) {
    return omp_get_initial_device();
}

int omp_get_default_device(void) {
    return omp_get_initial_device();
}

int omp_is_initial_device(void) {
    return 1;
}

static double seconds(int (*ask)(clockid_t, struct timespec *)) {
    struct timespec time;
    ask(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

double omp_get_wtime(void) {
    return seconds(clock_gettime);
}

double omp_get_wtick(void) {
    return seconds(clock_getres);
}
