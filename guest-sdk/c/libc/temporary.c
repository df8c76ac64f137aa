#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "internal.h"

enum { RANDOM_LETTERS = 6, ATTEMPTS = 100 };

REPLACEABLE int mkstemp(char *pattern) {
    size_t length = strlen(pattern);
    if (length < RANDOM_LETTERS || strcmp(pattern + length - RANDOM_LETTERS, "XXXXXX") != 0) {
        errno = EINVAL;
        return -1;
    }
    unsigned char *letters = (unsigned char *)pattern + length - RANDOM_LETTERS;
    for (int left = ATTEMPTS; left > 0 && getentropy(letters, RANDOM_LETTERS) == 0; left--) {
        for (int i = 0; i < RANDOM_LETTERS; i++) {
            letters[i] = 'a' + letters[i] % 26;
        }
        int file = open(pattern, O_RDWR | O_CREAT | O_EXCL, 0600);
        if (file >= 0 || errno != EEXIST) {
            return file;
        }
    }
    return -1;
}

REPLACEABLE FILE *tmpfile(void) {
    char name[] = "/tmp/tmpfile-XXXXXX";
    int file = mkstemp(name);
    if (file < 0) {
        return NULL;
    }
    unlink(name);
    return fdopen(file, "w+");
}
