/* Bursts of messages of mixed sizes from every rank to one, which must arrive whole and in order. A
 * burst is longer than an inbox's ring, and the receiver sometimes starts late. */
#include "check.h"
#include <unistd.h>

enum { BURST = 400, MOST_BYTES = 6000, MOST_RANKS = 64 };

static unsigned char data[MOST_BYTES + 256], received[MOST_BYTES];

static void one_round(void) {
    static const int limits[] = {1, 24, 25, 300, 4097, MOST_BYTES};
    int receiver = below(size), is_late = below(2), by_source = below(2), bytes[BURST];
    int next[MOST_RANKS] = {0};
    MPI_Request requests[BURST];
    for (int i = 0; i < (int)sizeof data; i++) {
        data[i] = (unsigned char)below(256);
    }
    for (int i = 0; i < BURST; i++) {
        bytes[i] = below(limits[below(6)]);
        MPI_Isend(data + (i + rank) % 256, bytes[i], MPI_BYTE, receiver, i, MPI_COMM_WORLD,
                  &requests[i]);
    }
    if (rank == receiver && is_late) {
        usleep(2000);
    }
    for (int i = 0; rank == receiver && i < size * BURST; i++) {
        int source = by_source ? size - 1 - i / BURST : MPI_ANY_SOURCE, length;
        MPI_Status status;
        MPI_Recv(received, MOST_BYTES, MPI_BYTE, source, MPI_ANY_TAG, MPI_COMM_WORLD, &status);
        MPI_Get_count(&status, MPI_BYTE, &length);
        CHECK(status.MPI_TAG == next[status.MPI_SOURCE]++ && length == bytes[status.MPI_TAG]);
        CHECK(!memcmp(received, data + (status.MPI_TAG + status.MPI_SOURCE) % 256, (size_t)length));
    }
    MPI_Waitall(BURST, requests, MPI_STATUSES_IGNORE);
    MPI_Barrier(MPI_COMM_WORLD);
}

int main(int argc, char **argv) {
    return run_rounds(argc, argv, one_round);
}
