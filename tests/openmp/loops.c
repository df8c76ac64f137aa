/* Every schedule, counter type and clause of a shared loop. */

#include <omp.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

enum { MAX = 1000 };
static int visits[MAX], owner[MAX];

#define PRAGMA(text) _Pragma(#text)

/* Where a schedule fixes which thread has each iteration, that is printed too. */
#define TRY(Counter, base, count, is_fixed, ...)                                                   \
    do {                                                                                           \
        Counter last = 0, first = (base), end = first + (Counter)(3 * (count));                    \
        memset(visits, 0, sizeof visits);                                                          \
        PRAGMA(omp parallel for lastprivate(last) schedule(__VA_ARGS__))                           \
        for (Counter i = first; i < end; i += 3) {                                                 \
            visits[(i - first) / 3]++;                                                             \
            owner[(i - first) / 3] = omp_get_thread_num();                                         \
            last = i;                                                                              \
        }                                                                                          \
        report(#Counter " " #__VA_ARGS__, count, is_fixed, (count) ? (long long)last : 0);         \
    } while (0)

static void report(const char *what, int count, int is_fixed, long long last) {
    unsigned owners = 0;
    int wrong = 0;
    for (int i = 0; i < MAX; i++) {
        wrong += visits[i] != (i < count);
        owners = owners * 31 + (is_fixed && i < count ? (unsigned)owner[i] : 0);
    }
    printf("%s, %d: %d wrong, last %lld, owners %u\n", what, count, wrong, last, owners);
}

#define EACH_SCHEDULE(Counter, base, count)                                                        \
    TRY(Counter, base, count, 1, static);                                                          \
    TRY(Counter, base, count, 1, static, 7);                                                       \
    TRY(Counter, base, count, 0, dynamic);                                                         \
    TRY(Counter, base, count, 0, monotonic : dynamic, 5);                                          \
    TRY(Counter, base, count, 0, guided, 2);                                                       \
    TRY(Counter, base, count, 0, auto);                                                            \
    TRY(Counter, base, count, 1, runtime)

static void ordered(void) {
    const omp_sched_t kinds[] = {omp_sched_static, omp_sched_dynamic, omp_sched_guided};
    for (int round = 0; round < 6; round++) {
        omp_set_schedule(kinds[round % 3], round / 3 * 2);
#pragma omp parallel for ordered schedule(runtime)
        for (int i = 40; i > 0; i--) {
            if (i % 3) {
#pragma omp ordered
                printf("%d ", i);
            }
        }
        puts("");
    }
}

static void wavefront(void) {
    static unsigned cells[30][30] = {{0, 1, 2, 3}};
#pragma omp parallel for ordered(2) schedule(static, 1)
    for (int i = 1; i < 30; i++) {
        for (int j = 1; j < 29; j++) {
#pragma omp ordered depend(sink : i - 1, j + 1) depend(sink : i, j - 1)
            cells[i][j] = 3 * cells[i - 1][j + 1] + cells[i][j - 1] + 1;
#pragma omp ordered depend(source)
        }
    }
    printf("wavefront %u\n", cells[29][28]);
}

static void many_without_waiting(void) {
    long long sum = 0;
#pragma omp parallel reduction(+ : sum)
    for (int round = 0; round < 100; round++) {
#pragma omp for schedule(dynamic) nowait
        for (int i = 0; i < round; i++) {
            sum += i;
        }
    }
    printf("nowait %lld\n", sum);
}

static void reductions(void) {
    int high = -1, bits = 0, histogram[4] = {0};
    double product = 1;
#pragma omp parallel for collapse(2) reduction(max : high) reduction(^ : bits)                     \
    reduction(* : product) reduction(+ : histogram[ : 4])
    for (int i = 0; i < 7; i++) {
        for (int j = 0; j < 5; j++) {
            high = i * j > high ? i * j : high;
            bits ^= i << j;
            product *= 2;
            histogram[(i + j) % 4]++;
        }
    }
    printf("%d %d %.0f %d %d\n", high, bits, product, histogram[0], histogram[3]);

    int total = 0;
#pragma omp target teams distribute parallel for num_teams(3) reduction(+ : total) map(total)
    for (int i = 0; i < 100; i++) {
        total += i;
    }
    printf("teams %d\n", total);
}

int main(void) {
    const int counts[] = {0, 1, 5, MAX};
    for (int index = 0; index < 4; index++) {
        int count = counts[index];
        EACH_SCHEDULE(int, -50, count);
        EACH_SCHEDULE(uint32_t, 4000000000U, count);
        EACH_SCHEDULE(int64_t, -9000000000LL, count);
        EACH_SCHEDULE(uint64_t, 9000000000ULL, count);
    }
    ordered();
    wavefront();
    many_without_waiting();
    reductions();
    return 0;
}
