/* What is hard about MPI on several machines. The first argument names a case. A case numbers its
 * lines afresh where a test looks for them in a report. */
#include <mpi.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define W MPI_COMM_WORLD
#define IGNORE MPI_STATUS_IGNORE
#define CHECK(condition) ((condition) ? (void)0 : (printf("failed: %s\n", #condition), abort()))

enum { LARGE = 700001 };

static int rank, size, last, x[LARGE], y[2 * LARGE];

static void fill(int *values, int count, int salt) {
    for (int i = 0; i < count; i++) {
        values[i] = 7 * i + salt;
    }
}

static int holds(const int *values, int count, int stride, int salt) {
    for (int i = 0; i < count; i++) {
        if (values[i * stride] != 7 * i + salt) {
            return 0;
        }
    }
    return 1;
}

static void compute_for_ever(void) {
    for (volatile int goes_on = 1; goes_on;) {
    }
}

/* Every way that a message can go, into plain and scattered buffers, with and without room. */
static void sizes(void) {
    const int counts[] = {0, 1, 1024, 1025, 16384, 16385, 262144, 262145, LARGE};
    int next = (rank + 1) % size, previous = (rank + last) % size;
    MPI_Datatype spaced;
    MPI_Type_create_resized(MPI_INT, 0, 2 * sizeof(int), &spaced);
    MPI_Type_commit(&spaced);
    MPI_Comm_set_errhandler(W, MPI_ERRORS_RETURN);
    for (int i = 0; i < 9; i++) {
        int n = counts[i], salt = i + previous;
        fill(x, n, i + rank);
        CHECK(!MPI_Sendrecv(x, n, MPI_INT, next, 0, y, LARGE, MPI_INT, previous, 0, W, IGNORE));
        CHECK(holds(y, n, 1, salt));
        CHECK(!MPI_Sendrecv(x, n, MPI_INT, next, 0, y, LARGE, spaced, previous, 0, W, IGNORE));
        CHECK(holds(y, n, 2, salt));
        y[0] = y[n / 2] = -1;
        int code = MPI_Sendrecv(x, n, MPI_INT, next, 0, y, n / 2, MPI_INT, previous, 0, W, IGNORE);
        CHECK(code == (n ? MPI_ERR_TRUNCATE : 0) && holds(y, n / 2, 1, salt) && y[n / 2] == -1);
    }
}

/* A send can be taken back until it is matched, and a cancelled one is never seen. */
static void cancel(void) {
    for (int count = 1; count <= LARGE; count *= 300) {
        int cancelled;
        MPI_Request request;
        MPI_Status status;
        for (int is_matched = 0; is_matched < 2; is_matched++) {
            if (rank == 0) {
                MPI_Issend(x, count, MPI_INT, last, is_matched, W, &request);
            } else if (rank == last && is_matched) {
                MPI_Recv(y, count, MPI_INT, 0, MPI_ANY_TAG, W, &status);
                CHECK(status.MPI_TAG == 1);
            }
            MPI_Barrier(W);
            if (rank == 0) {
                MPI_Cancel(&request);
                MPI_Wait(&request, &status);
                MPI_Test_cancelled(&status, &cancelled);
                CHECK(cancelled == !is_matched);
            }
            MPI_Barrier(W);
        }
    }
}

/* Rank 0 makes no MPI call while the others work on its window. */
static void passive(void) {
    int one = 1, old;
    MPI_Win window;
    MPI_Win_create(y, sizeof y, sizeof(int), MPI_INFO_NULL, W, &window);
    while (rank == 0 && ((volatile int *)y)[0] < last) {
        usleep(1000);
    }
    if (rank > 0) {
        for (int i = 0; i < 20; i++) {
            MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window);
            MPI_Get(&old, 1, MPI_INT, 0, 1, 1, MPI_INT, window);
            old++;
            MPI_Put(&old, 1, MPI_INT, 0, 1, 1, MPI_INT, window);
            MPI_Win_unlock(0, window);
        }
        fill(x, LARGE, 0);
        MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, window);
        MPI_Accumulate(x, LARGE, MPI_INT, 0, 2, LARGE, MPI_INT, MPI_SUM, window);
        MPI_Fetch_and_op(&one, &old, MPI_INT, 0, 0, MPI_SUM, window);
        MPI_Win_unlock(0, window);
    }
    MPI_Win_free(&window);
    for (int i = 0; rank == 0 && i < LARGE; i++) {
        CHECK(y[1] == 20 * last && y[2 + i] == 7 * i * last);
    }
}

static void *swap_often(void *argument) {
    int tag = (int)(long)argument, *out = x + 20000 * tag, *in = y + 20000 * tag;
    for (int i = 0; i < 60; i++) {
        int n = (int[]){1, 2000, 20000}[i % 3];
        fill(out, n, i + tag);
        MPI_Sendrecv(out, n, MPI_INT, last - rank, tag, in, n, MPI_INT, last - rank, tag, W, IGNORE);
        CHECK(holds(in, n, 1, i + tag));
    }
    return NULL;
}

static void threads(void) {
    pthread_t all[3];
    for (long i = 0; i < 3; i++) {
        CHECK(!pthread_create(all + i, NULL, swap_often, (void *)i));
    }
    for (int i = 0; i < 3; i++) {
        pthread_join(all[i], NULL);
    }
}

/* After many prompt replies there is none, and rank 0's send must return all the same: only then
 * does it make the file that the other waits for. */
static void no_reply(void) {
    for (int i = 0; i <= 2000; i++) {
        if (rank == i % 2 * last) {
            MPI_Send(x, 1100, MPI_INT, last - rank, 0, W);
        } else {
            MPI_Recv(y, 1100, MPI_INT, last - rank, 0, W, IGNORE);
        }
    }
    if (rank == 0) {
        fclose(fopen("returned", "w"));
    }
    while (access("returned", F_OK)) {
        usleep(1000);
    }
}

/* More than a wire's window is buffered, as it would be on one machine. */
static void burst(void) {
    for (int i = 0; i < 400; i++) {
        MPI_Send(x, 1000, MPI_INT, last - rank, 0, W);
    }
    for (int i = 0; i < 400; i++) {
        MPI_Recv(y, 1000, MPI_INT, last - rank, 0, W, IGNORE);
    }
}

static void flood(void) {
    for (;;) {
        MPI_Send(x, 1000, MPI_INT, last - rank, 0, W);
    }
}

static void neighbours(void) {
    MPI_Comm node;
    int count, length, *is_global, found;
    char name[MPI_MAX_PROCESSOR_NAME];
    MPI_Comm_split_type(W, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node);
    MPI_Allreduce(&(int){1}, &count, 1, MPI_INT, MPI_SUM, node);
    MPI_Get_processor_name(name, &length);
    MPI_Comm_get_attr(W, MPI_WTIME_IS_GLOBAL, &is_global, &found);
    printf("rank %d is one of %d on %s, global clock %d\n", rank, count, name, *is_global);
}

static void broadcast(void) {
    MPI_Bcast(x, 1 << 18, MPI_INT, 1, W);
}

static void reduce(void) {
    MPI_Reduce(x, y, 1 << 18, MPI_INT, MPI_SUM, 1, W);
}

static void all_reduce(void) {
    MPI_Allreduce(x, y, 1 << 18, MPI_INT, MPI_SUM, W);
}

static void shared_file(void) {
    MPI_File file;
    CHECK(!MPI_File_open(W, "out", MPI_MODE_CREATE | MPI_MODE_WRONLY, MPI_INFO_NULL, &file));
    CHECK(!MPI_File_write_ordered(file, &(char){'a' + rank}, 1, MPI_CHAR, IGNORE));
    CHECK(!MPI_File_write_shared(file, ".", 1, MPI_CHAR, IGNORE));
    MPI_File_close(&file);
}

static void large_file(void) {
    MPI_File file;
    MPI_File_open(W, "out", MPI_MODE_CREATE | MPI_MODE_WRONLY, MPI_INFO_NULL, &file);
    for (int i = 0; rank == last && i < 30; i++) {
        MPI_File_write(file, x, LARGE, MPI_INT, IGNORE);
    }
    MPI_File_close(&file);
}

/* Ranks 1 and 2 wait for each other, but one of them has a message on its way. */
static void in_flight(void) {
    for (int count = 1; count <= 20000 && rank > 0; count *= 20000) {
        if (rank == 1) {
            MPI_Send(x, count, MPI_INT, 2, 0, W);
        }
        MPI_Recv(y, count, MPI_INT, 3 - rank, 0, W, IGNORE);
        if (rank == 2) {
            MPI_Send(x, count, MPI_INT, 1, 0, W);
        }
    }
}

/* A little of every kind of traffic. */
static void chatter(void) {
    MPI_Win window;
    snprintf((char *)x, sizeof x, "a secret of the job");
    MPI_Bcast(x, 8, MPI_INT, last, W);
    MPI_Sendrecv(x, 1025, MPI_INT, last - rank, 0, y, 1025, MPI_INT, last - rank, 0, W, IGNORE);
    MPI_Sendrecv(x, 17000, MPI_INT, last - rank, 0, y, 17000, MPI_INT, last - rank, 0, W, IGNORE);
    MPI_Win_create(y, 64, sizeof(int), MPI_INFO_NULL, W, &window);
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window);
    MPI_Accumulate(x, 4, MPI_INT, 0, 0, 4, MPI_INT, MPI_SUM, window);
    MPI_Win_unlock(0, window);
    MPI_Win_free(&window);
    shared_file();
}

/* Whatever part of it a packet holds, a filter knows it. */
static void letters(void) {
    memset(x, 'Z', 4000);
    MPI_Barrier(W);
    /* Rank 0 has nothing more to say by then, so only the sender learns of a reset. */
    usleep(rank == last ? 200000 : 0);
    MPI_Bcast(x, 1000, MPI_INT, last, W);
}

static void endless(void) {
    MPI_Barrier(W);
    puts("running");
    for (;;) {
        MPI_Barrier(W);
        usleep(1000);
    }
}

/* The last two wait for each other, while any others talk on. */
static void cycle(void) {
    while (rank < last - 1) {
        int other = (rank + 1) % (last - 1);
        MPI_Sendrecv(x, 1, MPI_INT, other, 0, y, 1, MPI_INT, MPI_ANY_SOURCE, 0, W, IGNORE);
        usleep(1000);
    }
    if (rank == last) {
#line 10
        MPI_Recv(x, 1, MPI_INT, last - 1, 5, W, IGNORE);
    }
#line 20
    MPI_Send(x, 2000, MPI_INT, last, 6, W);
}

static void locks(void) {
    MPI_Win window;
    MPI_Win_create(y, 4, 1, MPI_INFO_NULL, W, &window);
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, rank, 0, window);
    MPI_Barrier(W);
#line 30
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, last - rank, 0, window);
}

static void gone(void) {
    if (rank == last) {
        exit(0);
    }
#line 40
    MPI_Probe(last, 0, W, IGNORE);
}

static void roots(void) {
#line 50
    MPI_Bcast(x, 1, MPI_INT, last - rank, W);
}

static void truncated(void) {
    if (rank == 0) {
#line 60
        MPI_Send(x, 10, MPI_INT, last, 0, W);
    } else {
        MPI_Recv(y, 4, MPI_INT, 0, 0, W, IGNORE);
    }
}

static void unreceived(void) {
    if (rank == 0) {
#line 70
        MPI_Send(x, 3, MPI_INT, last, 4, W);
    }
}

static void aborts(void) {
    if (rank == last) {
#line 80
        MPI_Abort(W, 9);
    }
    compute_for_ever();
}

static void traps(void) {
    if (rank == last) {
        __builtin_trap();
    }
    compute_for_ever();
}

static void fails(void) {
    if (rank == last) {
        exit(3);
    }
    MPI_Barrier(W);
}

static void hangs(void) {
    if (rank == last) {
        compute_for_ever();
    }
#line 100
    MPI_Recv(x, 1, MPI_INT, last, 0, W, IGNORE);
}

static void starves(void) {
    while (rank == last) {
        MPI_Datatype pair;
        MPI_Type_contiguous(2, MPI_INT, &pair);
    }
}

int main(int argc, char **argv) {
#define CASE(name) {#name, name}
    const struct {
        const char *name;
        void (*run)(void);
    } cases[] = {
        CASE(sizes),      CASE(cancel),     CASE(passive),     CASE(threads),    CASE(burst),
        CASE(flood),      CASE(neighbours), CASE(broadcast),   CASE(reduce),     CASE(all_reduce),
        CASE(large_file), CASE(in_flight),  CASE(shared_file), CASE(chatter),    CASE(endless),
        CASE(cycle),      CASE(locks),      CASE(gone),        CASE(roots),      CASE(truncated),
        CASE(unreceived), CASE(aborts),     CASE(traps),       CASE(fails),      CASE(hangs),
        CASE(starves),    CASE(letters),    CASE(no_reply),
    };
    MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, x);
    MPI_Comm_rank(W, &rank);
    MPI_Comm_size(W, &size);
    last = size - 1;
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        if (!strcmp(argv[1], cases[i].name)) {
            cases[i].run();
            return MPI_Finalize();
        }
    }
    return 2;
}
