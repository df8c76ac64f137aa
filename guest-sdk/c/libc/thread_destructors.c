/* Destroys C++ thread_local objects, last made first, when their thread or the program ends. */
#include <pthread.h>
#include <stdlib.h>

typedef struct entry {
    void (*destroy)(void *);
    void *object;
    struct entry *earlier;
} entry;

static pthread_once_t once = PTHREAD_ONCE_INIT;
static pthread_key_t key;
static _Thread_local entry *latest;

static void destroy_all(void) {
    while (latest) {
        entry *taken = latest;
        latest = taken->earlier;
        taken->destroy(taken->object);
        free(taken);
    }
}

static void at_thread_end(void *unused) {
    (void)unused;
    destroy_all();
}

static void prepare(void) {
    pthread_key_create(&key, at_thread_end);
    atexit(destroy_all);
}

int __cxa_thread_atexit(void (*destroy)(void *), void *object, void *library) {
    (void)library;
    entry *added = malloc(sizeof *added);
    if (!added) {
        return -1;
    }
    *added = (entry){destroy, object, latest};
    latest = added;
    pthread_once(&once, prepare);
    return pthread_setspecific(key, added);
}
