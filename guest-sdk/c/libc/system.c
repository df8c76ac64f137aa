/* There is no shell, and these say so in the way that the standards provide. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#include "internal.h"

REPLACEABLE int system(const char *command) {
    if (!command) {
        return 0;
    }
    errno = ENOSYS;
    return -1;
}

REPLACEABLE FILE *popen(const char *command, const char *mode) {
    (void)command, (void)mode;
    errno = ENOSYS;
    return NULL;
}

REPLACEABLE int pclose(FILE *stream) {
    (void)stream;
    errno = ECHILD;
    return -1;
}
