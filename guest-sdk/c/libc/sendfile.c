/* The C++ library copies files with it. */
#include <sys/sendfile.h>
#include <unistd.h>

#include "internal.h"

enum { CHUNK_BYTES = 16384 };

REPLACEABLE ssize_t sendfile(int to, int from, off_t *offset, size_t count) {
    char chunk[CHUNK_BYTES];
    size_t wanted = count < sizeof chunk ? count : sizeof chunk;
    ssize_t got = offset ? pread(from, chunk, wanted, *offset) : read(from, chunk, wanted);
    if (got <= 0) {
        return got;
    }
    ssize_t sent = write(to, chunk, (size_t)got);
    off_t moved = sent < 0 ? 0 : sent;
    if (offset) {
        *offset += moved;
    } else if (moved < got) {
        lseek(from, moved - got, SEEK_CUR);
    }
    return sent;
}
