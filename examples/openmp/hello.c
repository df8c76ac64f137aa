/* Each thread greets, and then they share out a sum.
 *
 *     wasq run -c 2 hello.c
 *     wasq run --env OMP_NUM_THREADS=8 hello.c
 */

#include <omp.h>
#include <stdio.h>

int main(void) {
#pragma omp parallel
    printf("Hello from thread %d of %d\n", omp_get_thread_num(), omp_get_num_threads());

    int sum = 0;
#pragma omp parallel for reduction(+ : sum)
    for (int number = 1; number <= 1000; number++) {
        sum += number;
    }
    printf("1 + 2 + ... + 1000 = %d\n", sum);
    return 0;
}
