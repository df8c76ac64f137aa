/* The heap. Memory counts against the job's limit as soon as it is grown, so blocks are not rounded
 * up to size classes, and free neighbours merge.
 *
 * Blocks lie end to end, and the last, `top`, is the unused rest of memory. Free blocks are listed
 * in bins by size; no two touch, and none touches `top`. Each thread keeps a few small blocks of
 * its own, which it takes and returns without the lock. */
#include <errno.h>
#include <malloc.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>

#include "internal.h"

typedef struct block {
    /* The size of the block before if that is free, else 0. Written under the lock. */
    size_t free_before;
    /* With the header. The low bits hold the state. */
    size_t size;
    /* The program's data starts here while the block is in use. */
    struct block *next;
    struct block *previous;
} block;

enum { FREE = 1, CACHED = 2, IN_USE = 12, STATE = 15 };
enum { ALIGNMENT = 16, HEADER = offsetof(block, next), PAGE = 65536 };
/* Each power of two is split into four bins. */
enum { BINS = 128, WORD_BITS = 32, MOST_TRIED = 16 };
enum { LARGEST_CACHED = 256, CACHE_DEPTH = 32 };
static const size_t LARGEST = SIZE_MAX - 4 * (size_t)PAGE;

extern char __heap_base[];
static volatile int lock;
static block *bins[BINS];
static uint32_t filled_bins[BINS / WORD_BITS];
static block *top;
static uint64_t heap_end;
/* Memory from here on has never been handed out, so it is zero and need not be touched. */
static char *untouched;
static _Thread_local struct {
    block *first;
    int count;
} cache[LARGEST_CACHED / ALIGNMENT + 1];

static size_t size_of(const block *b) { return b->size & ~(size_t)STATE; }
static block *at(block *b, size_t offset) { return (block *)((char *)b + offset); }
static void *data_of(block *b) { return (char *)b + HEADER; }
static size_t size_for(size_t bytes) { return (bytes + HEADER + STATE) & ~(size_t)STATE; }

static int bin_of(size_t size) {
    int power = WORD_BITS - 1 - __builtin_clz(size);
    return power * 4 + (int)(size >> (power - 2) & 3);
}

static void add_to_bin(block *b, size_t size) {
    int bin = bin_of(size);
    b->size = size | FREE;
    at(b, size)->free_before = size;
    b->previous = NULL;
    b->next = bins[bin];
    if (b->next) {
        b->next->previous = b;
    }
    bins[bin] = b;
    filled_bins[bin / WORD_BITS] |= 1U << bin % WORD_BITS;
}

static void take_from_bin(block *b) {
    int bin = bin_of(size_of(b));
    block **link = b->previous ? &b->previous->next : &bins[bin];
    if (*link != b || (b->next && b->next->previous != b)) {
        __wasq_fail("the heap is damaged: the program wrote outside a block, or to a freed one");
    }
    *link = b->next;
    if (b->next) {
        b->next->previous = b->previous;
    }
    if (!bins[bin]) {
        filled_bins[bin / WORD_BITS] &= ~(1U << bin % WORD_BITS);
    }
    at(b, size_of(b))->free_before = 0;
}

static void release(block *b) {
    size_t size = size_of(b);
    block *after = at(b, size);
    b->size = size | FREE;
    if (b->free_before) {
        size += b->free_before;
        b = (block *)((char *)b - b->free_before);
        take_from_bin(b);
    }
    if (after == top) {
        top = b;
        return;
    }
    if ((after->size & STATE) == FREE) {
        take_from_bin(after);
        size += size_of(after);
    }
    add_to_bin(b, size);
}

/* Cuts a block in two that are both in use, and returns the second. */
static block *split(block *b, size_t size) {
    block *rest = at(b, size);
    rest->free_before = 0;
    rest->size = (size_of(b) - size) | IN_USE;
    b->size = size | IN_USE;
    return rest;
}

static void trim(block *b, size_t size) {
    if (size_of(b) > size) {
        release(split(b, size));
    }
}

static block *first_block_from(uintptr_t address) {
    block *b = (block *)(((address + STATE) & ~(uintptr_t)STATE) + HEADER);
    b->free_before = 0;
    untouched = data_of(b);
    return b;
}

/* Makes `top` hold `size` bytes and the header that follows them. */
static bool reserve(size_t size) {
    if (!top) {
        top = first_block_from((uintptr_t)__heap_base);
        heap_end = ((uintptr_t)untouched + PAGE - 1) / PAGE * PAGE;
    }
    for (uint64_t end; (end = (uint64_t)(uintptr_t)top + size + HEADER) > heap_end;) {
        size_t pages = (size_t)((end - heap_end + PAGE - 1) / PAGE);
        size_t old_pages = __builtin_wasm_memory_grow(0, pages);
        if (old_pages == SIZE_MAX) {
            return false;
        }
        if ((uint64_t)old_pages * PAGE != heap_end) {
            /* The program called sbrk. The old top stays behind as a block that is never freed. */
            top->size = IN_USE;
            top = first_block_from(old_pages * PAGE);
        }
        heap_end = (uint64_t)(old_pages + pages) * PAGE;
    }
    return true;
}

/* Makes `b`, which is `top` or the block before it, `size` long. The room must be reserved. */
static void extend_into_top(block *b, size_t size) {
    b->size = size | IN_USE;
    top = at(b, size);
    top->free_before = 0;
    if ((char *)data_of(top) > untouched) {
        untouched = data_of(top);
    }
}

static block *find_free(size_t size) {
    int bin = bin_of(size);
    int tried = 0;
    for (block *b = bins[bin]; b && tried < MOST_TRIED; b = b->next, tried++) {
        if (size_of(b) >= size) {
            return b;
        }
    }
    for (bin++; bin < BINS; bin = (bin / WORD_BITS + 1) * WORD_BITS) {
        uint32_t larger = filled_bins[bin / WORD_BITS] >> bin % WORD_BITS;
        if (larger) {
            return bins[bin + __builtin_ctz(larger)];
        }
    }
    return NULL;
}

/* `zero_from` is told where the part of memory that is known to be zero began. */
static void *allocate(size_t bytes, char **zero_from) {
    block *b = NULL;
    if (bytes <= LARGEST) {
        size_t size = size_for(bytes);
        acquire(&lock);
        b = find_free(size);
        bool from_top = !b && reserve(size);
        *zero_from = untouched;
        if (b) {
            take_from_bin(b);
            b->size = size_of(b) | IN_USE;
            trim(b, size);
        } else if (from_top) {
            b = top;
            extend_into_top(b, size);
        }
        let_go(&lock);
    }
    if (!b) {
        errno = ENOMEM;
        return NULL;
    }
    return data_of(b);
}

static block *block_of(void *data) {
    block *b = (block *)((char *)data - HEADER);
    if ((uintptr_t)data % ALIGNMENT || (uintptr_t)data < (uintptr_t)__heap_base ||
        (b->size & STATE) != IN_USE) {
        __wasq_fail("free or realloc of a pointer that is already freed, that malloc did not "
                    "return, or whose neighbour was overrun");
    }
    return b;
}

REPLACEABLE void *malloc(size_t bytes) {
    if (bytes <= LARGEST_CACHED - HEADER) {
        size_t size = size_for(bytes);
        block *b = cache[size / ALIGNMENT].first;
        if (b) {
            cache[size / ALIGNMENT].first = b->next;
            cache[size / ALIGNMENT].count--;
            b->size = size | IN_USE;
            return data_of(b);
        }
    }
    char *zero_from;
    return allocate(bytes, &zero_from);
}

REPLACEABLE void free(void *data) {
    if (!data) {
        return;
    }
    block *b = block_of(data);
    size_t size = size_of(b);
    if (size <= LARGEST_CACHED && cache[size / ALIGNMENT].count < CACHE_DEPTH) {
        b->size = size | CACHED;
        b->next = cache[size / ALIGNMENT].first;
        cache[size / ALIGNMENT].first = b;
        cache[size / ALIGNMENT].count++;
        return;
    }
    acquire(&lock);
    release(b);
    let_go(&lock);
}

void __wasq_release_thread_cache(void) {
    acquire(&lock);
    for (size_t i = 0; i < sizeof cache / sizeof *cache; i++) {
        for (; cache[i].count > 0; cache[i].count--) {
            block *b = cache[i].first;
            cache[i].first = b->next;
            release(b);
        }
    }
    let_go(&lock);
}

static size_t product(size_t count, size_t each) {
    size_t bytes;
    return __builtin_mul_overflow(count, each, &bytes) ? SIZE_MAX : bytes;
}

REPLACEABLE void *calloc(size_t count, size_t each) {
    size_t bytes = product(count, each);
    char *zero_from;
    char *data = allocate(bytes, &zero_from);
    if (data && data < zero_from) {
        size_t used_before = (size_t)(zero_from - data);
        memset(data, 0, bytes < used_before ? bytes : used_before);
    }
    return data;
}

static bool resize_in_place(block *b, size_t size) {
    acquire(&lock);
    block *after = at(b, size_of(b));
    if (size > size_of(b) && after == top) {
        if (reserve(size - size_of(b)) && after == top) {
            extend_into_top(b, size);
        }
    } else if (size > size_of(b) && (after->size & STATE) == FREE &&
               size_of(b) + size_of(after) >= size) {
        take_from_bin(after);
        b->size += size_of(after);
    }
    trim(b, size);
    let_go(&lock);
    return size_of(b) == size;
}

REPLACEABLE void *realloc(void *data, size_t bytes) {
    if (!data) {
        return malloc(bytes);
    }
    if (bytes == 0) {
        free(data);
        return NULL;
    }
    block *b = block_of(data);
    if (bytes <= LARGEST && resize_in_place(b, size_for(bytes))) {
        return data;
    }
    void *moved = malloc(bytes);
    if (moved) {
        memcpy(moved, data, size_of(b) - HEADER);
        free(data);
    }
    return moved;
}

REPLACEABLE void *reallocarray(void *data, size_t count, size_t each) {
    return realloc(data, product(count, each));
}

REPLACEABLE void *aligned_alloc(size_t alignment, size_t bytes) {
    if (__builtin_popcount(alignment) != 1) {
        errno = EINVAL;
        return NULL;
    }
    char *data = malloc(bytes > SIZE_MAX - alignment ? SIZE_MAX : bytes + alignment);
    if (!data) {
        return NULL;
    }
    block *b = block_of(data);
    size_t gap = -(uintptr_t)data & (alignment - 1);
    acquire(&lock);
    if (gap) {
        block *before = b;
        b = split(before, gap);
        release(before);
    }
    trim(b, size_for(bytes));
    let_go(&lock);
    return data_of(b);
}

REPLACEABLE int posix_memalign(void **result, size_t alignment, size_t bytes) {
    if (alignment < sizeof(void *)) {
        return EINVAL;
    }
    void *data = aligned_alloc(alignment, bytes);
    if (!data) {
        return errno;
    }
    *result = data;
    return 0;
}

REPLACEABLE void *memalign(size_t alignment, size_t bytes) {
    return aligned_alloc(alignment, bytes);
}

REPLACEABLE void *valloc(size_t bytes) { return aligned_alloc(PAGE, bytes); }

REPLACEABLE size_t malloc_usable_size(void *data) {
    return data ? size_of(block_of(data)) - HEADER : 0;
}

/* The names under which musl itself allocates. */
void *__libc_malloc(size_t bytes) { return malloc(bytes); }
void *__libc_calloc(size_t count, size_t each) { return calloc(count, each); }
void __libc_free(void *data) { free(data); }
