/* Regions, their nesting, and the ways in which threads take turns. */

#include <omp.h>
#include <stdio.h>

static int mine = 5;
#pragma omp threadprivate(mine)

static void nesting(int levels) {
    int threads = 0, ancestors = 0, depth = 0;
    omp_set_max_active_levels(levels);
#pragma omp parallel num_threads(2) reduction(+ : threads, ancestors) reduction(max : depth)
#pragma omp parallel num_threads(3) reduction(+ : threads, ancestors) reduction(max : depth)
    {
        threads++;
        ancestors += 10 * omp_get_ancestor_thread_num(1) + omp_get_team_size(2);
        depth = 10 * omp_get_level() + omp_get_active_level();
    }
    printf("nested: %d %d %d %d\n", threads, ancestors, depth, omp_get_team_size(1));
}

static void turns(void) {
    int named = 0, locked = 0, nested = 0, singles = 0, chosen = 0;
    long double wide = 0;
    double real = 0;
    omp_lock_t lock;
    omp_nest_lock_t nest;
    omp_init_lock(&lock);
    omp_init_nest_lock(&nest);
#pragma omp parallel
    for (int i = 0; i < 2000; i++) {
#pragma omp critical(counter)
        named++;
#pragma omp atomic
        real += 0.5;
#pragma omp atomic
        wide += 2;
        omp_set_lock(&lock);
        locked++;
        omp_unset_lock(&lock);
        omp_set_nest_lock(&nest);
        nested += omp_test_nest_lock(&nest);
        omp_unset_nest_lock(&nest);
        omp_unset_nest_lock(&nest);
#pragma omp single nowait
#pragma omp atomic
        singles++;
#pragma omp master
        chosen += 1 + omp_get_thread_num();
    }
    printf("%d %d %d %d %d %.1f %.1f\n", named, locked, nested, singles, chosen, real,
           (double)wide);
    int first = omp_test_lock(&lock);
    printf("test %d %d\n", first, omp_test_lock(&lock));
    omp_unset_lock(&lock);
    omp_destroy_lock(&lock);
    omp_destroy_nest_lock(&nest);
}

static void sharing(void) {
    int arrived = 0, early = 0, copied = 0, kept = 0, parts[3] = {0};
    mine = 7;
#pragma omp parallel copyin(mine) reduction(+ : early, copied)
    {
        mine += omp_get_thread_num();
        for (int round = 1; round <= 200; round++) {
#pragma omp atomic
            arrived++;
#pragma omp barrier
            early += arrived != round * omp_get_num_threads();
#pragma omp barrier
        }
        int value = 0;
#pragma omp single copyprivate(value)
        value = 42;
        copied += value;
#pragma omp sections
        {
            parts[0]++;
#pragma omp section
            parts[1] += 2;
#pragma omp section
            parts[2] += 3;
        }
#pragma omp flush
    }
#pragma omp parallel reduction(+ : kept)
    kept += mine == 7 + omp_get_thread_num();
    printf("%d early, %d %d, %d %d %d\n", early, copied, kept, parts[0], parts[1], parts[2]);
}

int main(void) {
    printf("%d %d %d\n", omp_get_max_threads(), omp_get_num_threads(), omp_in_parallel());
    for (int size = 5; size >= 0; size--) {
#pragma omp parallel if (size > 0) num_threads(size + 1)
#pragma omp masked filter(size)
        printf("%d of %d, %d\n", omp_get_thread_num(), omp_get_num_threads(), omp_in_parallel());
    }
    turns();
    sharing();
    nesting(1);
    nesting(2);
    omp_set_num_threads(3);
#pragma omp parallel
#pragma omp single
    printf("%d, time runs %d\n", omp_get_num_threads(), omp_get_wtime() > 0 && omp_get_wtick() > 0);
    return 0;
}
