/* One-sided communication: every kind of window, of synchronisation and of access. */
#include "record.h"

static MPI_Win allocate(int count, int **memory) {
    MPI_Win window;
    MPI_Win_allocate(count * (MPI_Aint)sizeof(int), sizeof(int), MPI_INFO_NULL, WORLD, memory,
                     &window);
    memset(*memory, 0, count * sizeof(int));
    MPI_Barrier(WORLD);
    return window;
}

static void fences(void) {
    int *exposed = blanks(2 * LARGE), *out = numbers(LARGE), *in = blanks(LARGE), found, *unit;
    int *flavour, members;
    void *base;
    MPI_Aint *bytes;
    MPI_Datatype every_other;
    MPI_Group group;
    MPI_Win window;
    MPI_Type_vector(LARGE, 1, 2, MPI_INT, &every_other);
    MPI_Type_commit(&every_other);
    MPI_Win_create(exposed, sizeof(int) * 2 * LARGE, sizeof(int), MPI_INFO_NULL, WORLD, &window);
    MPI_Win_get_attr(window, MPI_WIN_BASE, &base, &found);
    MPI_Win_get_attr(window, MPI_WIN_SIZE, &bytes, &found);
    MPI_Win_get_attr(window, MPI_WIN_DISP_UNIT, &unit, &found);
    MPI_Win_get_attr(window, MPI_WIN_CREATE_FLAVOR, &flavour, &found);
    MPI_Win_get_group(window, &group);
    MPI_Group_size(group, &members);
    say("window %d %d %d %d %d", base == exposed, (int)*bytes, *unit,
        *flavour == MPI_WIN_FLAVOR_CREATE, members);
    MPI_Win_fence(MPI_MODE_NOPRECEDE, window);
    MPI_Put(out, LARGE, MPI_INT, next, 1, 1, every_other, window);
    MPI_Put(out, 0, MPI_INT, next, 0, 0, MPI_INT, window);
    MPI_Put(out, 1, MPI_INT, MPI_PROC_NULL, 0, 1, MPI_INT, window);
    MPI_Win_fence(0, window);
    say_ints("put", exposed, 2 * LARGE);
    MPI_Get(in, LARGE, MPI_INT, previous, 3, LARGE, MPI_INT, window);
    MPI_Win_fence(0, window);
    say_ints("got", in, LARGE);
    MPI_Accumulate(out, LARGE, MPI_INT, 0, 0, 1, every_other, MPI_SUM, window);
    MPI_Accumulate(out, 1, MPI_INT, size - 1, 1, 1, MPI_INT, MPI_MAX, window);
    MPI_Accumulate(out, 1, MPI_INT, next, 3, 1, MPI_INT, MPI_REPLACE, window);
    MPI_Win_fence(MPI_MODE_NOSUCCEED, window);
    say_ints("accumulated", exposed, 2 * LARGE);
    MPI_Win_free(&window);
    say("freed %d", window == MPI_WIN_NULL);
    MPI_Group_free(&group);
    MPI_Type_free(&every_other);
    free(exposed);
    free(out);
    free(in);
}

/* A counter that is read, changed and written back loses nothing under an exclusive lock. */
static void locks(void) {
    int *memory, value;
    MPI_Win window = allocate(1, &memory);
    for (int i = 0; i < 20; i++) {
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window);
        MPI_Get(&value, 1, MPI_INT, 0, 0, 1, MPI_INT, window);
        MPI_Win_flush(0, window);
        value += rank + 1;
        MPI_Put(&value, 1, MPI_INT, 0, 0, 1, MPI_INT, window);
        MPI_Win_unlock(0, window);
    }
    MPI_Barrier(WORLD);
    MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, window);
    MPI_Get(&value, 1, MPI_INT, 0, 0, 1, MPI_INT, window);
    MPI_Win_flush_local(0, window);
    MPI_Barrier(WORLD);
    MPI_Win_unlock(0, window);
    say("counter %d", value);
    MPI_Win_free(&window);
}

static void atomics(void) {
    int *memory, one = 1, zero = 0, mine = rank + 1, old, tickets = 0, winners, seen[3];
    MPI_Request requests[2];
    MPI_Win window = allocate(5, &memory);
    MPI_Win_lock_all(0, window);
    for (int i = 0; i < 20; i++) {
        MPI_Fetch_and_op(&one, &old, MPI_INT, 0, 0, MPI_SUM, window);
        MPI_Win_flush(0, window);
        tickets += old;
    }
    MPI_Compare_and_swap(&mine, &zero, &old, MPI_INT, 0, 1, window);
    MPI_Win_flush_local_all(window);
    winners = old == 0;
    MPI_Rput(&mine, 1, MPI_INT, next, 2, 1, MPI_INT, window, &requests[0]);
    MPI_Raccumulate(&mine, 1, MPI_INT, 0, 3, 1, MPI_INT, MPI_SUM, window, &requests[1]);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    MPI_Get_accumulate(&mine, 1, MPI_INT, &old, 1, MPI_INT, next, 4, 1, MPI_INT, MPI_REPLACE,
                       window);
    MPI_Win_flush_all(window);
    MPI_Allreduce(MPI_IN_PLACE, &tickets, 1, MPI_INT, MPI_SUM, WORLD);
    MPI_Allreduce(MPI_IN_PLACE, &winners, 1, MPI_INT, MPI_SUM, WORLD);
    MPI_Win_sync(window);
    MPI_Rget(seen, 1, MPI_INT, rank, 2, 1, MPI_INT, window, &requests[0]);
    MPI_Rget_accumulate(NULL, 0, MPI_INT, seen + 1, 2, MPI_INT, 0, 3, 2, MPI_INT, MPI_NO_OP, window,
                        &requests[1]);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    MPI_Win_unlock_all(window);
    say("tickets %d, winners %d, replaced %d", tickets, winners, old);
    say_ints("seen", seen, 3);
    MPI_Win_free(&window);
}

static void post_and_start(void) {
    int *memory;
    MPI_Group world, origins, targets;
    MPI_Win window = allocate(1, &memory);
    MPI_Comm_group(WORLD, &world);
    MPI_Group_incl(world, 1, &previous, &origins);
    MPI_Group_incl(world, 1, &next, &targets);
    for (int round = 0; round < 6; round++) {
        int value = *memory + rank + round;
        MPI_Win_post(origins, 0, window);
        MPI_Win_start(targets, 0, window);
        MPI_Put(&value, 1, MPI_INT, next, 0, 1, MPI_INT, window);
        MPI_Win_complete(window);
        if (round % 2) {
            MPI_Win_wait(window);
        } else {
            for (int done = 0; !done;) {
                MPI_Win_test(window, &done);
            }
        }
        say("round %d: %d", round, *memory);
    }
    MPI_Group_free(&world);
    MPI_Group_free(&origins);
    MPI_Group_free(&targets);
    MPI_Win_free(&window);
}

static void attached(void) {
    double *cell = calloc(2, sizeof(double)), value = rank + 0.5;
    char name[MPI_MAX_OBJECT_NAME];
    int length;
    MPI_Aint mine, theirs;
    MPI_Win window;
    MPI_Win_create_dynamic(MPI_INFO_NULL, WORLD, &window);
    MPI_Win_attach(window, cell, 2 * sizeof(double));
    MPI_Get_address(cell + 1, &mine);
    MPI_Sendrecv(&mine, 1, MPI_AINT, previous, 0, &theirs, 1, MPI_AINT, next, 0, WORLD,
                 MPI_STATUS_IGNORE);
    MPI_Win_fence(0, window);
    MPI_Put(&value, 1, MPI_DOUBLE, next, theirs, 1, MPI_DOUBLE, window);
    MPI_Win_fence(0, window);
    MPI_Win_set_name(window, "cells");
    MPI_Win_get_name(window, name, &length);
    say("%s %d: %g %g", name, length, cell[0], cell[1]);
    MPI_Win_set_errhandler(window, MPI_ERRORS_RETURN);
    MPI_Error_class(MPI_Win_lock(MPI_LOCK_SHARED, size, 0, window), &length);
    say("no such rank %d", length == MPI_ERR_RANK);
    MPI_Win_detach(window, cell);
    MPI_Win_free(&window);
    free(cell);
}

MAIN(fences, locks, atomics, post_and_start, attached)
