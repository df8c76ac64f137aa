/* Plain threads: a queue under a mutex, one file for all, and OpenMP inside a thread. */

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

enum { THREADS = 4, ITEMS = 2000 };

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static pthread_barrier_t barrier;
static int waiting, taken;
static FILE *file;
static _Thread_local int own;

static void *consume(void *result) {
    pthread_mutex_lock(&mutex);
    while (taken < ITEMS) {
        if (waiting > 0) {
            waiting--;
            taken++;
            own++;
            pthread_cond_broadcast(&changed);
        } else {
            pthread_cond_wait(&changed, &mutex);
        }
    }
    pthread_mutex_unlock(&mutex);
    if (pthread_barrier_wait(&barrier) == PTHREAD_BARRIER_SERIAL_THREAD) {
        file = fopen("shared.txt", "w+");
    }
    pthread_barrier_wait(&barrier);
    if (!file) abort();
    fputs("a line\n", file);
    fflush(file);

    int helpers = 0;
#pragma omp parallel num_threads(2) reduction(+ : helpers)
    helpers++;
    *(int *)result = own + 10000 * helpers;
    return result;
}

int main(void) {
    pthread_t threads[THREADS];
    int results[THREADS], total = 0;
    pthread_barrier_init(&barrier, NULL, THREADS);
    for (int i = 0; i < THREADS; i++) {
        if (pthread_create(&threads[i], NULL, consume, &results[i]) != 0) {
            return 1;
        }
    }
    for (int item = 0; item < ITEMS; item++) {
        pthread_mutex_lock(&mutex);
        while (waiting == 3) {
            pthread_cond_wait(&changed, &mutex);
        }
        waiting++;
        pthread_cond_broadcast(&changed);
        pthread_mutex_unlock(&mutex);
    }
    for (int i = 0; i < THREADS; i++) {
        void *result;
        pthread_join(threads[i], &result);
        total += *(int *)result;
    }
    printf("total %d, own %d, file %ld\n", total, own, ftell(file));
    return fclose(file);
}
