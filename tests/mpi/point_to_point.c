/* Every send mode, matching, probing, cancelling, and the Wait and Test family. */
#include "record.h"

typedef int Send(const void *, int, MPI_Datatype, int, int, MPI_Comm);
typedef int Request(const void *, int, MPI_Datatype, int, int, MPI_Comm, MPI_Request *);

static void send_modes(void) {
    static Send *const blocking[] = {MPI_Send, MPI_Ssend, MPI_Rsend, MPI_Bsend};
    static Request *const immediate[] = {MPI_Isend, MPI_Issend, MPI_Irsend, MPI_Ibsend};
    static Request *const persistent[] = {MPI_Send_init, MPI_Ssend_init, MPI_Rsend_init,
                                          MPI_Bsend_init};
    static const int counts[] = {0, 1, 1000, LARGE};
    int room = 4 * (LARGE * (int)sizeof(int) + MPI_BSEND_OVERHEAD);
    void *attached = malloc(room), *detached;
    MPI_Buffer_attach(attached, room);
    for (int c = 0; c < LENGTH(counts); c++) {
        for (int mode = 0; mode < 12; mode++) {
            int count = counts[c], *out = numbers(count), *in = blanks(count);
            MPI_Request receive, send = MPI_REQUEST_NULL;
            MPI_Status status;
            MPI_Irecv(in, count + 1, MPI_INT, previous, mode, WORLD, &receive);
            MPI_Barrier(WORLD);
            if (mode < 4) {
                blocking[mode](out, count, MPI_INT, next, mode, WORLD);
            } else if (mode < 8) {
                immediate[mode - 4](out, count, MPI_INT, next, mode, WORLD, &send);
            } else {
                persistent[mode - 8](out, count, MPI_INT, next, mode, WORLD, &send);
                MPI_Start(&send);
            }
            MPI_Wait(&send, MPI_STATUS_IGNORE);
            MPI_Wait(&receive, &status);
            say("mode %d leaves a request: %d", mode, send != MPI_REQUEST_NULL);
            if (send != MPI_REQUEST_NULL) {
                MPI_Request_free(&send);
            }
            say_status("mode", &status, MPI_INT);
            say_ints("mode", in, count + 1);
            free(out);
            free(in);
        }
    }
    int given_back;
    MPI_Buffer_detach(&detached, &given_back);
    say("detached %d %d", detached == attached, given_back == room);
    free(attached);
}

static void exchanges(void) {
    int *out = numbers(LARGE), *in = blanks(LARGE), count;
    MPI_Status status;
    MPI_Sendrecv(out, LARGE, MPI_INT, next, 1, in, LARGE, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG,
                 WORLD, &status);
    say_status("sendrecv", &status, MPI_INT);
    say_ints("sendrecv", in, LARGE);
    MPI_Barrier(WORLD);
    MPI_Sendrecv_replace(out, LARGE, MPI_INT, previous, 2, next, 2, WORLD, &status);
    say_ints("replace", out, LARGE);
    MPI_Send(out, 3, MPI_INT, MPI_PROC_NULL, 0, WORLD);
    MPI_Recv(in, 3, MPI_INT, MPI_PROC_NULL, 0, WORLD, &status);
    MPI_Get_count(&status, MPI_INT, &count);
    say("nobody %d %d %d", plain(status.MPI_SOURCE), status.MPI_TAG == MPI_ANY_TAG, count);
    free(out);
    free(in);
}

/* Large and small messages must not overtake one another, but a tag can pick a later one. */
static void order(void) {
    int *out = numbers(LARGE + 6), *in = blanks(LARGE);
    MPI_Request sends[6];
    MPI_Status status;
    for (int i = 0; i < 6; i++) {
        MPI_Isend(out + i, i % 2 ? 1 : LARGE, MPI_INT, next, i, WORLD, &sends[i]);
    }
    for (int i = 0; i < 6; i++) {
        MPI_Recv(in, LARGE, MPI_INT, previous, i == 0 ? 4 : MPI_ANY_TAG, WORLD, &status);
        say_status("in order", &status, MPI_INT);
        say("starts with %d", in[0]);
    }
    MPI_Waitall(6, sends, MPI_STATUSES_IGNORE);
    free(out);
    free(in);
}

static void many_to_one(void) {
    int seen[MAX_RANKS] = {0}, value;
    MPI_Status status;
    if (rank != 0) {
        MPI_Send(&rank, 1, MPI_INT, 0, 10 * rank, WORLD);
        return;
    }
    for (int i = 1; i < size; i++) {
        MPI_Recv(&value, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &status);
        seen[status.MPI_SOURCE] = value + status.MPI_TAG;
    }
    say_ints("from anyone", seen, size);
}

static void probes(void) {
    int *out = numbers(LARGE), *in = blanks(LARGE), found = 0, count;
    MPI_Request sends[3], receive;
    MPI_Message message;
    MPI_Status status;
    MPI_Iprobe(MPI_ANY_SOURCE, 99, WORLD, &found, &status);
    say("nothing to probe %d", found);
    MPI_Isend(out, 2 * rank + 1, MPI_INT, next, 1, WORLD, &sends[0]);
    MPI_Isend(out, LARGE, MPI_INT, next, 2, WORLD, &sends[1]);
    MPI_Isend(out, 0, MPI_INT, next, 3, WORLD, &sends[2]);
    MPI_Probe(MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &status);
    say_status("probe", &status, MPI_INT);
    MPI_Get_count(&status, MPI_DOUBLE, &count);
    say("in doubles %d", plain(count));
    while (!found) {
        MPI_Iprobe(previous, 2, WORLD, &found, &status);
    }
    say_status("iprobe", &status, MPI_INT);
    MPI_Mprobe(previous, MPI_ANY_TAG, WORLD, &message, &status);
    MPI_Recv(in, LARGE, MPI_INT, previous, MPI_ANY_TAG, WORLD, &status);
    say_status("past the matched one", &status, MPI_INT);
    MPI_Mrecv(in, LARGE, MPI_INT, &message, &status);
    say_status("mrecv", &status, MPI_INT);
    for (found = 0; !found;) {
        MPI_Improbe(previous, 3, WORLD, &found, &message, &status);
    }
    MPI_Imrecv(in, 1, MPI_INT, &message, &receive);
    MPI_Wait(&receive, &status);
    say_status("imrecv", &status, MPI_INT);
    say("message used up %d", message == MPI_MESSAGE_NULL);
    MPI_Waitall(3, sends, MPI_STATUSES_IGNORE);
    free(out);
    free(in);
}

static void cancelling(void) {
    int value = -1, cancelled, done = 0;
    MPI_Request receive, send;
    MPI_Status status;
    MPI_Irecv(&value, 1, MPI_INT, previous, 5, WORLD, &receive);
    MPI_Cancel(&receive);
    MPI_Wait(&receive, &status);
    MPI_Test_cancelled(&status, &cancelled);
    say("cancelled %d value %d", cancelled, value);
    MPI_Barrier(WORLD);
    MPI_Irecv(&value, 1, MPI_INT, previous, 5, WORLD, &receive);
    MPI_Isend(&rank, 1, MPI_INT, next, 5, WORLD, &send);
    MPI_Request_free(&send);
    while (!done) {
        MPI_Request_get_status(receive, &done, &status);
    }
    MPI_Cancel(&receive);
    MPI_Wait(&receive, &status);
    MPI_Test_cancelled(&status, &cancelled);
    say("too late to cancel %d value %d", cancelled, value);
}

/* Completes some of three requests in one of six ways, and says how many. */
static int complete_some(int way, MPI_Request requests[3], int tags[3]) {
    int indices[3] = {0, 1, 2}, count = 1, done = 1;
    MPI_Status statuses[3];
    switch (way) {
    case 0:
        MPI_Waitany(3, requests, indices, statuses);
        break;
    case 1:
        MPI_Testany(3, requests, indices, &done, statuses);
        break;
    case 2:
        MPI_Waitsome(3, requests, &count, indices, statuses);
        break;
    case 3:
        MPI_Testsome(3, requests, &count, indices, statuses);
        break;
    case 4:
        count = 3;
        MPI_Testall(3, requests, &done, statuses);
        break;
    default:
        while (requests[indices[0]] == MPI_REQUEST_NULL) {
            indices[0]++;
        }
        MPI_Test(&requests[indices[0]], &done, statuses);
    }
    for (int i = 0; done && i < count; i++) {
        tags[indices[i]] = statuses[i].MPI_TAG;
    }
    return done ? count : 0;
}

static void completions(void) {
    MPI_Request requests[3];
    int in[3], index, done, count;
    for (int way = 0; way < 6; way++) {
        int tags[3] = {0};
        for (int i = 0; i < 3; i++) {
            MPI_Irecv(&in[i], 1, MPI_INT, previous, 10 * way + i, WORLD, &requests[i]);
        }
        for (int i = 2; i >= 0; i--) {
            MPI_Send(&(int){rank + i}, 1, MPI_INT, next, 10 * way + i, WORLD);
        }
        for (int left = 3; left > 0;) {
            left -= complete_some(way, requests, tags);
        }
        say_ints("tags", tags, 3);
        say_ints("values", in, 3);
    }
    MPI_Waitany(3, requests, &index, MPI_STATUS_IGNORE);
    MPI_Waitsome(3, requests, &count, in, MPI_STATUSES_IGNORE);
    MPI_Testall(3, requests, &done, MPI_STATUSES_IGNORE);
    say("none left %d %d %d", plain(index), plain(count), done);
}

static void restarting(void) {
    int out = rank, in;
    MPI_Request requests[2];
    MPI_Status statuses[2];
    MPI_Recv_init(&in, 1, MPI_INT, previous, 7, WORLD, &requests[0]);
    MPI_Send_init(&out, 1, MPI_INT, next, 7, WORLD, &requests[1]);
    for (int round = 0; round < 20; round++) {
        MPI_Startall(2, requests);
        MPI_Waitall(2, requests, statuses);
        out = in + round;
    }
    say_status("restarted", statuses, MPI_INT);
    MPI_Wait(requests, statuses);
    say("went round %d, idle %d", out, statuses[0].MPI_SOURCE == MPI_ANY_SOURCE);
    MPI_Request_free(&requests[0]);
    MPI_Request_free(&requests[1]);
}

MAIN(send_modes, exchanges, order, many_to_one, probes, cancelling, completions, restarting)
