/* Uses each kind of lock and each way to end a thread. Its output is the same on Linux. */
#include <errno.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdint.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

enum { THREADS = 4, ROUNDS = 20000, DETACHED = 300 };

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static pthread_rwlock_t shared = PTHREAD_RWLOCK_INITIALIZER;
static pthread_barrier_t barrier;
static pthread_key_t key;
static sem_t done;
static int counted, written, turn;
static _Atomic int cleaned;
static _Thread_local int own = 5;

static void clean(void *unused) { cleaned += unused != NULL; }

static void *work(void *number) {
    pthread_setspecific(key, &own);
    pthread_barrier_wait(&barrier);
    for (int i = 0; i < ROUNDS; i++) {
        pthread_mutex_lock(&mutex);
        counted++;
        pthread_mutex_unlock(&mutex);
        pthread_rwlock_wrlock(&shared);
        written++;
        pthread_rwlock_unlock(&shared);
        own++;
    }
    pthread_mutex_lock(&mutex);
    while (turn != (intptr_t)number) {
        pthread_cond_wait(&changed, &mutex);
    }
    printf("turn %d has %d\n", turn++, own);
    pthread_cond_broadcast(&changed);
    pthread_mutex_unlock(&mutex);
    pthread_cleanup_push(clean, &own);
    pthread_exit(number);
    pthread_cleanup_pop(0);
}

/* Not the type that pthread_create takes, as in many a course. */
static void post(void) { sem_post(&done); }

static void *outlive_main(void *unused) {
    usleep(50000);
    puts("after main");
    return unused;
}

int main(void) {
    struct timespec soon;
    clock_gettime(CLOCK_REALTIME, &soon);
    soon.tv_nsec = 999999999;
    pthread_mutex_lock(&mutex);
    printf("timed out %d\n", pthread_cond_timedwait(&changed, &mutex, &soon) == ETIMEDOUT);
    pthread_mutex_unlock(&mutex);

    pthread_t threads[THREADS];
    pthread_key_create(&key, clean);
    pthread_barrier_init(&barrier, NULL, THREADS);
    for (intptr_t i = 0; i < THREADS; i++) {
        pthread_create(&threads[i], NULL, work, (void *)i);
    }
    intptr_t sum = 0;
    for (int i = 0; i < THREADS; i++) {
        void *result;
        pthread_join(threads[i], &result);
        sum += (intptr_t)result;
    }
    printf("%d %d %d %d %d\n", counted, written, (int)sum, cleaned, own);

    /* Their stacks together are over the job's memory, unless they are freed. */
    sem_init(&done, 0, 0);
    for (int i = 0; i < DETACHED; i++) {
        if (pthread_create(threads, NULL, (void *(*)(void *))(void *)post, NULL) != 0) {
            return 1;
        }
        pthread_detach(threads[0]);
        sem_wait(&done);
    }
    pthread_create(threads, NULL, outlive_main, NULL);
    pthread_exit(NULL);
}
