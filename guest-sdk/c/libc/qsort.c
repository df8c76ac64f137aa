/* A merge sort, as in glibc, so that equal elements end in the order that they do there. */
#define _GNU_SOURCE
#include <stdlib.h>
#include <string.h>

#include "internal.h"

typedef struct {
    size_t size;
    int (*plain)(const void *, const void *);
    int (*with_context)(const void *, const void *, void *);
    void *context;
} order;

static int compare(const order *o, const void *a, const void *b) {
    return o->plain ? o->plain(a, b) : o->with_context(a, b, o->context);
}

/* A copy of unknown length leaves the module, which costs more than a comparison. */
static void copy(char *to, const char *from, size_t size) {
    if (size == sizeof(uint32_t)) {
        memcpy(to, from, sizeof(uint32_t));
    } else if (size == sizeof(uint64_t)) {
        memcpy(to, from, sizeof(uint64_t));
    } else {
        memcpy(to, from, size);
    }
}

static void merge_sort(const order *o, char *base, size_t count, char *spare) {
    if (count < 2) {
        return;
    }
    size_t size = o->size;
    char *middle = base + count / 2 * size;
    char *end = base + count * size;
    merge_sort(o, base, count / 2, spare);
    merge_sort(o, middle, count - count / 2, spare);
    char *left = base;
    char *right = middle;
    char *out = spare;
    for (; left < middle && right < end; out += size) {
        int is_left = compare(o, left, right) <= 0;
        copy(out, is_left ? left : right, size);
        left += is_left ? size : 0;
        right += is_left ? 0 : size;
    }
    memcpy(out, left, (size_t)(middle - left));
    memcpy(base, spare, (size_t)(right - base));
}

static void swap(char *a, char *b, size_t size) {
    for (size_t i = 0; i < size; i++) {
        char byte = a[i];
        a[i] = b[i];
        b[i] = byte;
    }
}

static void sift_down(const order *o, char *base, size_t parent, size_t count) {
    for (; parent < count / 2;) {
        size_t child = 2 * parent + 1;
        if (child + 1 < count &&
            compare(o, base + child * o->size, base + (child + 1) * o->size) < 0) {
            child++;
        }
        if (compare(o, base + parent * o->size, base + child * o->size) >= 0) {
            return;
        }
        swap(base + parent * o->size, base + child * o->size, o->size);
        parent = child;
    }
}

/* For when there is no memory for a second array. */
static void heap_sort(const order *o, char *base, size_t count) {
    for (size_t parent = count / 2; parent-- > 0;) {
        sift_down(o, base, parent, count);
    }
    while (count-- > 1) {
        swap(base, base + count * o->size, o->size);
        sift_down(o, base, 0, count);
    }
}

static void sort(const order *o, void *base, size_t count) {
    char *spare = malloc(count * o->size);
    if (spare) {
        merge_sort(o, base, count, spare);
    } else {
        heap_sort(o, base, count);
    }
    free(spare);
}

REPLACEABLE void qsort(void *base, size_t count, size_t size,
                       int (*comparison)(const void *, const void *)) {
    sort(&(order){.size = size, .plain = comparison}, base, count);
}

REPLACEABLE void qsort_r(void *base, size_t count, size_t size,
                         int (*comparison)(const void *, const void *, void *), void *context) {
    sort(&(order){.size = size, .with_context = comparison, .context = context}, base, count);
}
