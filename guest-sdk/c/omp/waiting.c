/* Barriers, and every other wait for something that another thread of the team will do. */

#include "runtime.h"

void wasq_omp_announce(Team *team) {
    if (atomic_load(&team->idlers) > 0) {
        atomic_fetch_add(&team->events, 1);
        wake(&team->events, UINT32_MAX);
    }
}

/* A thread counts itself idle before its last look, so no announcement can be missed. */
void wasq_omp_wait_until(Team *team, Condition *is_met, const void *subject) {
    while (!is_met(subject)) {
        atomic_fetch_add(&team->idlers, 1);
        uint32_t seen = atomic_load(&team->events);
        if (!is_met(subject)) {
            sleep_while(&team->events, seen);
        }
        atomic_fetch_sub(&team->idlers, 1);
    }
}

void wasq_omp_work_until(Member *self, const Task *ancestor, Condition *is_met,
                         const void *subject) {
    Team *team = self->team;
    while (!is_met(subject)) {
        Task *task = wasq_omp_take(self, ancestor);
        if (!task) {
            atomic_fetch_add(&team->idlers, 1);
            uint32_t seen = atomic_load(&team->events);
            task = wasq_omp_take(self, ancestor);
            if (!task && !is_met(subject)) {
                sleep_while(&team->events, seen);
            }
            atomic_fetch_sub(&team->idlers, 1);
        }
        if (task) {
            wasq_omp_run(self, task);
        }
    }
}

bool wasq_omp_is_zero(const void *word) {
    return atomic_load((const Word *)word) == 0;
}

typedef struct {
    const Team *team;
    uint32_t passed_before;
} Barrier;

static bool is_passed(const void *subject) {
    const Barrier *barrier = subject;
    return atomic_load(&barrier->team->barriers_passed) != barrier->passed_before;
}

/* The last thread to arrive opens it, once the team's tasks are done. */
static void meet(Member *self, bool ends_region) {
    Team *team = self->team;
    if (team->size == 1) {
        return;
    }
    Barrier barrier = {team, atomic_load(&team->barriers_passed)};
    if (ends_region) {
        atomic_fetch_add(&team->arrived_at_end, 1);
    }
    if (atomic_fetch_add(&team->arrived, 1) + 1 < (uint32_t)team->size) {
        wasq_omp_work_until(self, NULL, is_passed, &barrier);
        return;
    }
    if (atomic_exchange(&team->arrived_at_end, 0) % (uint32_t)team->size != 0) {
        wasq_omp_fail("some threads wait at a barrier, or at the end of a for, single or sections, "
                      "that others have skipped; every thread of a team must reach it");
    }
    wasq_omp_work_until(self, NULL, wasq_omp_is_zero, &team->unfinished_tasks);
    atomic_store(&team->arrived, 0);
    atomic_fetch_add(&team->barriers_passed, 1);
    wasq_omp_announce(team);
}

void wasq_omp_barrier(Member *self) {
    meet(self, false);
}

void wasq_omp_end_region(Member *self) {
    meet(self, true);
}
