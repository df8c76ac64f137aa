/* Goes wrong in the way that its argument names, in the last thread of a team. */

#include <omp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int *volatile nowhere;
static volatile size_t length = 100;
static void *volatile kept;

static void misbehave(const char *how) {
    if (strcmp(how, "null") == 0) {
        nowhere[2] = 1;
    } else if (strcmp(how, "memset") == 0) {
        memset(nowhere, 1, length);
    } else if (strcmp(how, "exit") == 0) {
        exit(3);
    } else if (strcmp(how, "spin") == 0) {
        while (length) {
        }
    } else if (strcmp(how, "print") == 0) {
        while (puts("more") >= 0) {
        }
    } else if (strcmp(how, "hog") == 0) {
        while ((kept = malloc(1 << 20))) {
        }
        abort();
    } else if (strcmp(how, "stack") == 0) {
        volatile char large[100000];
        for (size_t index = 0; index < sizeof large; index++) {
            large[index] = 0;
        }
    } else if (strcmp(how, "barrier") == 0) {
#pragma omp barrier
    } else if (strcmp(how, "relock") == 0) {
        omp_lock_t lock;
        omp_init_lock(&lock);
        omp_set_lock(&lock);
        omp_set_lock(&lock);
    }
}

int main(int argc, char **argv) {
    if (argc < 2) {
        return 2;
    }
#pragma omp parallel num_threads(4)
    if (omp_get_thread_num() == omp_get_num_threads() - 1) {
        misbehave(argv[1]);
    }
    return 0;
}
