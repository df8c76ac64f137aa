/* Reads the environment once. A value that makes no sense is named and ignored. */

#include <ctype.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "runtime.h"

/* The default is that of Linux, because an overflow does not fault here. */
enum { DEFAULT_STACK_BYTES = 8 << 20, MIN_STACK_BYTES = 64 << 10, MAX_STACK_BYTES = 1 << 30 };

static Settings settings;

static const char *skip_blanks(const char *text) {
    while (isspace((unsigned char)*text)) {
        text++;
    }
    return text;
}

/* Moves past `word`, if it comes next. */
static bool accept_word(const char **text, const char *word) {
    const char *start = skip_blanks(*text);
    if (strncasecmp(start, word, strlen(word)) != 0) {
        return false;
    }
    *text = skip_blanks(start + strlen(word));
    return true;
}

static bool accept_positive(const char **text, int *number) {
    char *end;
    long long value = strtoll(*text, &end, 10);
    if (value < 1 || value > INT_MAX) {
        return false;
    }
    *text = skip_blanks(end);
    *number = (int)value;
    return true;
}

static bool read_cores(const char **text, Settings *into) {
    bool valid = accept_positive(text, &into->processors);
    into->controls.threads = into->processors;
    return valid;
}

static bool read_threads(const char **text, Settings *into) {
    int level = 0;
    do {
        if (level == MAX_LISTED_LEVELS ||
            !accept_positive(text, &into->threads_at_level[level++])) {
            return false;
        }
    } while (accept_word(text, ","));
    into->controls.threads = into->threads_at_level[0];
    into->controls.max_active_levels = level > 1 ? MAX_ACTIVE_LEVELS : 1;
    return true;
}

static bool read_schedule(const char **text, Settings *into) {
    static const char *const names[] = {"static", "dynamic", "guided", "auto"};
    if (!accept_word(text, "monotonic:")) {
        accept_word(text, "nonmonotonic:");
    }
    for (int kind = omp_sched_static; kind <= omp_sched_auto; kind++) {
        if (accept_word(text, names[kind - omp_sched_static])) {
            into->controls.schedule = (omp_sched_t)kind;
            into->controls.chunk = kind == omp_sched_static ? 0 : 1;
            return !accept_word(text, ",") || accept_positive(text, &into->controls.chunk);
        }
    }
    return false;
}

static bool read_nested(const char **text, Settings *into) {
    bool nested = accept_word(text, "true");
    into->controls.max_active_levels = nested ? MAX_ACTIVE_LEVELS : 1;
    return nested || accept_word(text, "false");
}

static bool read_levels(const char **text, Settings *into) {
    return accept_positive(text, &into->controls.max_active_levels);
}

static bool read_dynamic(const char **text, Settings *into) {
    into->controls.dynamic = accept_word(text, "true");
    return into->controls.dynamic || accept_word(text, "false");
}

static bool read_limit(const char **text, Settings *into) {
    return accept_positive(text, &into->thread_limit);
}

static bool read_stack(const char **text, Settings *into) {
    int count;
    if (!accept_positive(text, &count)) {
        return false;
    }
    static const char *const units[] = {"B", "K", "M", "G"};
    int shift = 10;
    for (int unit = 0; unit < 4; unit++) {
        if (accept_word(text, units[unit])) {
            shift = 10 * unit;
            break;
        }
    }
    uint64_t bytes = (uint64_t)count << shift;
    into->stack_bytes = bytes < MIN_STACK_BYTES ? MIN_STACK_BYTES : (size_t)bytes;
    return bytes <= MAX_STACK_BYTES;
}

static bool read_cancellation(const char **text, Settings *into UNUSED) {
    return accept_word(text, "false");
}

static void read_variable(const char *name, bool (*read)(const char **, Settings *)) {
    const char *value = getenv(name);
    const char *rest = value;
    Settings changed = settings;
    if (!value || !*value) {
        return;
    }
    if (read(&rest, &changed) && !*rest) {
        settings = changed;
    } else {
        fprintf(stderr, "OpenMP: ignoring %s=%s, which is not a supported value\n", name, value);
    }
}

static void read_settings(void) {
    settings = (Settings){
        .controls.threads = 1,
        .controls.max_active_levels = 1,
        .controls.schedule = omp_sched_dynamic,
        .controls.chunk = 1,
        .processors = 1,
        .thread_limit = INT_MAX,
        .stack_bytes = DEFAULT_STACK_BYTES,
    };
    read_variable("WASQ_CORES", read_cores);
    read_variable("OMP_NUM_THREADS", read_threads);
    read_variable("OMP_SCHEDULE", read_schedule);
    read_variable("OMP_NESTED", read_nested);
    read_variable("OMP_MAX_ACTIVE_LEVELS", read_levels);
    read_variable("OMP_DYNAMIC", read_dynamic);
    read_variable("OMP_THREAD_LIMIT", read_limit);
    read_variable("OMP_STACKSIZE", read_stack);
    read_variable("OMP_CANCELLATION", read_cancellation);
}

const Settings *wasq_omp_settings(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, read_settings);
    return &settings;
}

void wasq_omp_fail(const char *reason) {
    fprintf(stderr, "OpenMP: %s\n", reason);
    abort();
}

/* Zeroed, and aligned to a cache line. */
void *wasq_omp_allocate(size_t bytes) {
    void *block;
    if (posix_memalign(&block, CACHE_LINE, bytes) != 0) {
        wasq_omp_fail("out of memory");
    }
    return __builtin_memset(block, 0, bytes);
}
