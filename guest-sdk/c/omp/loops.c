/* Shares out the iterations of loops and sections.
 *
 * The work is done on iteration numbers from 0, in 64 bits. The entry points for each type of
 * counter only convert. A static schedule gives each thread the same iterations as gcc's does.
 */

#include "runtime.h"

/* clang's numbers for schedules. */
enum {
    STATIC_CHUNKED = 33,
    STATIC = 34,
    DYNAMIC = 35,
    GUIDED = 36,
    RUNTIME = 37,
    AUTO = 38,
    GUIDED_SIMD = 46,
    RUNTIME_SIMD = 47,
    ORDERED_STATIC_CHUNKED = 65,
    ORDERED_AUTO = 70,
    DISTRIBUTE_CHUNKED = 91,
    DISTRIBUTE = 92,
    WITHOUT_MODIFIERS = (1 << 29) - 1,
};

typedef struct {
    uint64_t start, count;
} Span;

static uint64_t least(uint64_t a, uint64_t b) {
    return a < b ? a : b;
}

static uint64_t divide_up(uint64_t count, uint64_t by) {
    return count / by + (count % by != 0);
}

/* The piece that `number` of `size` takes in a round. With no chunk, there is one round. */
static Span static_piece(uint64_t count, uint64_t chunk, uint64_t round, int number, int size) {
    uint64_t me = (uint64_t)number, all = (uint64_t)size;
    if (chunk == 0) {
        uint64_t share = count / all, extra = count % all;
        return (Span){me * share + least(me, extra), round == 0 ? share + (me < extra) : 0};
    }
    uint64_t index = round * all + me;
    if (index >= divide_up(count, chunk)) {
        return (Span){count, 0};
    }
    return (Span){index * chunk, least(chunk, count - index * chunk)};
}

typedef struct {
    Span first;
    uint64_t stride;
    bool has_last;
} StaticShare;

static StaticShare static_share(int32_t schedule, uint64_t count, int64_t asked_chunk) {
    const Member *self = current_member();
    schedule &= WITHOUT_MODIFIERS;
    bool by_team = schedule == DISTRIBUTE || schedule == DISTRIBUTE_CHUNKED;
    int number = by_team ? self->team->league_number : self->number;
    int size = by_team ? self->team->league_size : self->team->size;
    if (schedule == STATIC || schedule == DISTRIBUTE || count == 0) {
        Span span = static_piece(count, 0, 0, number, size);
        return (StaticShare){span, count, span.count > 0 && span.start + span.count == count};
    }
    uint64_t chunk = least(asked_chunk > 0 ? (uint64_t)asked_chunk : 1, count);
    uint64_t chunks = divide_up(count, chunk);
    return (StaticShare){static_piece(count, chunk, 0, number, size),
                         chunk * least(chunks, (uint64_t)size),
                         (chunks - 1) % (uint64_t)size == (uint64_t)number};
}

static bool slot_is_free(const void *subject) {
    const Member *self = subject;
    return atomic_load(&self->loop.slot->uses) == self->loops_met / LOOP_SLOTS;
}

static void begin_loop(int32_t schedule, uint64_t first, int64_t step, uint64_t count,
                       int64_t chunk) {
    Member *self = current_member();
    schedule &= WITHOUT_MODIFIERS;
    if (schedule >= ORDERED_STATIC_CHUNKED && schedule <= ORDERED_AUTO) {
        schedule -= ORDERED_STATIC_CHUNKED - STATIC_CHUNKED;
    }
    omp_sched_t kind = omp_sched_static;
    if (schedule == RUNTIME || schedule == RUNTIME_SIMD) {
        kind = (omp_sched_t)(self->task->controls.schedule & ~omp_sched_monotonic);
        chunk = self->task->controls.chunk;
    } else if (schedule == DYNAMIC) {
        kind = omp_sched_dynamic;
    } else if (schedule == GUIDED || schedule == GUIDED_SIMD) {
        kind = omp_sched_guided;
    }
    if (schedule == STATIC || schedule == AUTO || kind == omp_sched_auto) {
        kind = omp_sched_static;
        chunk = 0;
    }
    uint64_t smallest = kind == omp_sched_static ? 0 : 1;
    self->loop = (Loop){
        .slot = &self->team->loops[self->loops_met % LOOP_SLOTS],
        .schedule = kind,
        .first = first,
        .step = (uint64_t)step,
        .count = count,
        .chunk = chunk > 0 ? least((uint64_t)chunk, count) : smallest,
    };
    wasq_omp_wait_until(self->team, slot_is_free, self);
    self->loops_met++;
}

static Span guided_piece(const Loop *loop, int size) {
    uint64_t start = atomic_load(&loop->slot->next);
    for (;;) {
        uint64_t left = loop->count - start;
        uint64_t count = divide_up(left, (uint64_t)size);
        count = count < loop->chunk ? least(loop->chunk, left) : count;
        if (atomic_compare_exchange_weak(&loop->slot->next, &start, start + count)) {
            return (Span){start, count};
        }
    }
}

static void leave_loop(Member *self) {
    LoopSlot *slot = self->loop.slot;
    if (atomic_fetch_add(&slot->finished, 1) + 1 == (uint32_t)self->team->size) {
        atomic_store(&slot->next, 0);
        atomic_store(&slot->turn, 0);
        atomic_store(&slot->finished, 0);
        atomic_fetch_add(&slot->uses, 1);
        wasq_omp_announce(self->team);
    }
}

static Span next_piece(Member *self) {
    Loop *loop = &self->loop;
    Span span;
    if (loop->schedule == omp_sched_dynamic) {
        span.start = atomic_fetch_add(&loop->slot->next, loop->chunk);
        span.count = span.start < loop->count ? least(loop->chunk, loop->count - span.start) : 0;
    } else if (loop->schedule == omp_sched_guided) {
        span = guided_piece(loop, self->team->size);
    } else {
        uint64_t round = loop->chunks_taken++;
        span = static_piece(loop->count, loop->chunk, round, self->number, self->team->size);
    }
    loop->iteration = span.start;
    if (span.count == 0) {
        leave_loop(self);
    }
    return span;
}

static bool has_turn(const void *subject) {
    const Loop *loop = subject;
    return atomic_load(&loop->slot->turn) == loop->iteration;
}

static void pass_turn(Member *self) {
    atomic_store(&self->loop.slot->turn, self->loop.iteration + 1);
    wasq_omp_announce(self->team);
}

/* An ordered block may be met outside any loop, in a function that is also called from one. */
void __kmpc_ordered(SITE) {
    Member *self = current_member();
    if (self->team->size > 1) {
        wasq_omp_wait_until(self->team, has_turn, &self->loop);
    }
}

void __kmpc_end_ordered(SITE) {
    Member *self = current_member();
    if (self->team->size > 1) {
        self->loop.passed_turn = true;
        pass_turn(self);
    }
}

/* An iteration that skipped its ordered block must still take its turn. */
static void end_ordered_iteration(void) {
    Member *self = current_member();
    if (self->team->size > 1 && !self->loop.passed_turn) {
        wasq_omp_wait_until(self->team, has_turn, &self->loop);
        pass_turn(self);
    }
    self->loop.passed_turn = false;
    self->loop.iteration++;
}

void __kmpc_for_static_fini(SITE) {
}

void __kmpc_dispatch_deinit(SITE) {
}

/* clang makes every loop count upwards. Both bounds are inclusive. */
#define COUNT(lower, upper, step)                                                                  \
    ((upper) < (lower) ? 0 : ((uint64_t)(upper) - (uint64_t)(lower)) / (uint64_t)(step) + 1)

#define ENTRY_POINTS(suffix, Counter, Step)                                                        \
    void __kmpc_for_static_init_##suffix(SITE, int32_t schedule, int32_t *has_last,                \
                                         Counter *lower, Counter *upper, Step *stride, Step step,  \
                                         Step chunk) {                                             \
        StaticShare share = static_share(schedule, COUNT(*lower, *upper, step), chunk);            \
        uint64_t start = (uint64_t)*lower + share.first.start * (uint64_t)step;                    \
        *lower = (Counter)start;                                                                   \
        *upper = (Counter)(start + (share.first.count - 1) * (uint64_t)step);                      \
        *stride = (Step)(share.stride * (uint64_t)step);                                           \
        *has_last = share.has_last;                                                                \
    }                                                                                              \
                                                                                                   \
    void __kmpc_dispatch_init_##suffix(SITE, int32_t schedule, Counter lower, Counter upper,       \
                                       Step step, Step chunk) {                                    \
        begin_loop(schedule, (uint64_t)lower, step, COUNT(lower, upper, step), chunk);             \
    }                                                                                              \
                                                                                                   \
    int32_t __kmpc_dispatch_next_##suffix(SITE, int32_t *has_last, Counter *lower, Counter *upper, \
                                          Step *stride) {                                          \
        Member *self = current_member();                                                           \
        const Loop *loop = &self->loop;                                                            \
        Span span = next_piece(self);                                                              \
        if (span.count == 0) {                                                                     \
            return 0;                                                                              \
        }                                                                                          \
        *lower = (Counter)(loop->first + span.start * loop->step);                                 \
        *upper = (Counter)(loop->first + (span.start + span.count - 1) * loop->step);              \
        *stride = (Step)loop->step;                                                                \
        *has_last = span.start + span.count == loop->count;                                        \
        return 1;                                                                                  \
    }                                                                                              \
                                                                                                   \
    void __kmpc_dispatch_fini_##suffix(SITE) {                                                     \
        end_ordered_iteration();                                                                   \
    }

ENTRY_POINTS(4, int32_t, int32_t)
ENTRY_POINTS(4u, uint32_t, int32_t)
ENTRY_POINTS(8, int64_t, int64_t)
ENTRY_POINTS(8u, uint64_t, int64_t)
