/* Tasks, and the ways to wait for them. */

#include <omp.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>

static int fibonacci(int n) {
    int a, b;
    if (n < 2) {
        return n;
    }
#pragma omp task shared(a) final(n < 5) untied
    a = fibonacci(n - 1);
#pragma omp task shared(b) if (n % 2)
    b = fibonacci(n - 2);
#pragma omp taskwait
    return a + b;
}

static void spread(atomic_int *count, int depth) {
    atomic_fetch_add(count, 1);
    for (int child = 0; depth > 0 && child < 3; child++) {
#pragma omp task
        spread(count, depth - 1);
    }
}

/* It ends only if the tasks are deferred and run at the same time. */
static void meet(void) {
    atomic_int present = 0;
    for (int task = 0; task < omp_get_num_threads(); task++) {
#pragma omp task shared(present)
        for (present++; present < omp_get_num_threads();) {
            sched_yield();
        }
    }
#pragma omp taskwait
    printf("%d met\n", (int)present);
}

static void wavefront(void) {
    enum { SIDE = 40 };
    static unsigned cells[SIDE][SIDE] = {{0, 1}};
    for (int i = 1; i < SIDE; i++) {
        for (int j = 1; j < SIDE; j++) {
#pragma omp task depend(in : cells[i - 1][j], cells[i][j - 1]) depend(out : cells[i][j])
            cells[i][j] = 3 * cells[i - 1][j] + cells[i][j - 1];
        }
    }
#pragma omp taskwait depend(in : cells[SIDE - 1][SIDE - 1])
    printf("wavefront %u\n", cells[SIDE - 1][SIDE - 1]);

    unsigned chain = 1;
    for (unsigned link = 0; link < 2000; link++) {
#pragma omp task depend(inout : chain) shared(chain) if (link % 700)
        chain = chain * 7 + link;
    }
#pragma omp taskwait
    printf("chain %u\n", chain);
}

static void loops(int count) {
    int squares[100] = {0}, last = -1, sum = 0, grouped = 0;
#pragma omp taskloop grainsize(7) lastprivate(last) shared(squares)
    for (unsigned i = 0; i < (unsigned)count; i++) {
        squares[i] += (int)(i * i);
        last = (int)i;
    }
#pragma omp taskloop num_tasks(9) reduction(+ : sum) shared(squares)
    for (unsigned i = 1; i < 100; i += 2) {
        sum += squares[i];
    }
#pragma omp taskgroup task_reduction(+ : grouped)
    for (int i = 0; i < count; i++) {
#pragma omp task in_reduction(+ : grouped)
        grouped += i;
    }
    printf("taskloop %d %d %d\n", count ? last : 0, sum, grouped);
}

int main(void) {
    atomic_int in_group = 0, by_the_end = 0;
    printf("alone %d\n", fibonacci(10));
#pragma omp parallel
    {
#pragma omp single
        {
            meet();
            printf("fibonacci %d\n", fibonacci(22));
#pragma omp taskgroup
            spread(&in_group, 6);
            printf("group %d\n", (int)in_group);
            wavefront();
            loops(0);
            loops(3);
            loops(100);
        }
        spread(&by_the_end, 5);
    }
    printf("end %d\n", (int)by_the_end);
    return 0;
}
