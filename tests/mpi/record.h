/* What the differential programs share. Each rank keeps a record of what it saw, and rank 0 prints
 * the records in rank order, so the output does not depend on timing. Nothing recorded may depend
 * on the width of long or of a pointer, or on a choice that the MPI standard leaves open. */
#ifndef RECORD_H
#define RECORD_H

#include <mpi.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define WORLD MPI_COMM_WORLD
#define LENGTH(array) ((int)(sizeof(array) / sizeof((array)[0])))

enum { MAX_RANKS = 16, LARGE = 70001, RECORD_BYTES = 1 << 18, RECORD_TAG = 32000 };

/* This rank, the size of the world, and this rank's neighbours in a ring. */
static int rank, size, next, previous;
static char record[RECORD_BYTES];
static int recorded;

__attribute__((format(printf, 1, 2))) static inline void say(const char *format, ...) {
    char line[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    recorded += snprintf(record + recorded, RECORD_BYTES - recorded, "%d: %s\n", rank, line);
    if (recorded >= RECORD_BYTES) {
        MPI_Abort(WORLD, 3);
    }
}

/* Records a few numbers in full, and many as a hash. */
static inline void say_ints(const char *label, const int *values, int count) {
    char text[512] = "";
    unsigned hash = 0;
    for (int i = 0, used = 0; i < count; i++) {
        hash = hash * 31 + (unsigned)values[i];
        if (i < 32) {
            used += snprintf(text + used, sizeof text - used, " %d", values[i]);
        }
    }
    say("%s [%d]%s #%08x", label, count, text, hash);
}

static inline void say_status(const char *label, const MPI_Status *status, MPI_Datatype type) {
    int count;
    MPI_Get_count(status, type, &count);
    say("%s from %d tag %d count %d", label, status->MPI_SOURCE, status->MPI_TAG, count);
}

/* A rank as a number that every MPI agrees on. */
static inline int plain(int value) {
    return value == MPI_UNDEFINED ? -100 : value == MPI_PROC_NULL ? -200 : value;
}

/* Numbers that differ by rank and by position. */
static inline int *numbers(int count) {
    int *values = malloc(sizeof(int) * (count + 1));
    for (int i = 0; i <= count; i++) {
        values[i] = 100 * (rank + 1) + i;
    }
    return values;
}

/* Room for an answer, in which what was not written shows. */
static inline int *blanks(int count) {
    int *values = malloc(sizeof(int) * (count + 1));
    memset(values, 0xff, sizeof(int) * (count + 1));
    return values;
}

/* Runs each part, with a barrier between them, and prints the records. */
static inline int run(void (*const parts[])(void), int count) {
    int provided;
    MPI_Init_thread(NULL, NULL, MPI_THREAD_FUNNELED, &provided);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &size);
    if (size > MAX_RANKS) {
        MPI_Abort(WORLD, 2);
    }
    next = (rank + 1) % size;
    previous = (rank + size - 1) % size;
    for (int i = 0; i < count; i++) {
        parts[i]();
        MPI_Barrier(WORLD);
    }
    if (rank == 0) {
        fputs(record, stdout);
        for (int source = 1; source < size; source++) {
            MPI_Recv(record, RECORD_BYTES, MPI_CHAR, source, RECORD_TAG, WORLD, MPI_STATUS_IGNORE);
            fputs(record, stdout);
        }
    } else {
        MPI_Send(record, recorded + 1, MPI_CHAR, 0, RECORD_TAG, WORLD);
    }
    return MPI_Finalize();
}

#define MAIN(...)                                                                                  \
    int main(void) {                                                                               \
        static void (*const parts[])(void) = {__VA_ARGS__};                                        \
        return run(parts, LENGTH(parts));                                                          \
    }

#endif
