/* Allocates, resizes and frees at random, on as many threads as the argument says, and checks that
 * no block is disturbed. Then checks that freed memory merges and is used again. */
#include <assert.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { SLOTS = 500, ROUNDS = 100000, MEGABYTE = 1 << 20 };

static void expect(const unsigned char *data, size_t size, unsigned char value) {
    for (size_t i = 0; i < size; i++) {
        assert(data[i] == value);
    }
}

static void *churn(void *number) {
    unsigned seed = (unsigned)(uintptr_t)number;
    unsigned char *blocks[SLOTS] = {0};
    size_t sizes[SLOTS] = {0};
    for (int round = 0; round < ROUNDS; round++) {
        int slot = rand_r(&seed) % SLOTS;
        size_t size = 1 + (size_t)rand_r(&seed) % (4U << rand_r(&seed) % 13);
        size_t alignment = 16;
        int way = rand_r(&seed) % 4;
        expect(blocks[slot], sizes[slot], (unsigned char)slot);
        if (way == 0) {
            blocks[slot] = realloc(blocks[slot], size);
            expect(blocks[slot], size < sizes[slot] ? size : sizes[slot], (unsigned char)slot);
        } else {
            free(blocks[slot]);
            alignment <<= way == 1 ? rand_r(&seed) % 8 : 0;
            blocks[slot] = way == 1   ? aligned_alloc(alignment, size)
                           : way == 2 ? calloc(size, 1)
                                      : malloc(size);
            expect(blocks[slot], way == 2 ? size : 0, 0);
        }
        assert((uintptr_t)blocks[slot] % alignment == 0);
        memset(blocks[slot], slot, sizes[slot] = size);
        if (round == ROUNDS / 2) {
            memset(sbrk(65536), 1, 65536);
        }
    }
    for (int slot = 0; slot < SLOTS; slot++) {
        free(blocks[slot]);
    }
    return NULL;
}

int main(int argc, char **argv) {
    int others = argc > 1 ? atoi(argv[1]) - 1 : 0;
    pthread_t threads[8];
    for (intptr_t i = 0; i < others; i++) {
        assert(pthread_create(&threads[i], NULL, churn, (void *)(i + 1)) == 0);
    }
    churn(NULL);
    for (int i = 0; i < others; i++) {
        pthread_join(threads[i], NULL);
    }

    void *pieces[70];
    for (int i = 0; i < 70; i++) {
        assert((pieces[i] = malloc(MEGABYTE)));
    }
    for (int i = 0; i < 70; i++) {
        free(pieces[i * 3 % 70]);
    }
    assert(malloc(70 * MEGABYTE));
    assert(!malloc(70 * MEGABYTE) && !malloc(SIZE_MAX - 3) && !calloc(1 << 16, 1 << 16));
    puts("sound");
    return 0;
}
