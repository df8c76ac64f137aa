/* Pi by the midpoint rule, in 400 parallel loops, so that starting and joining count too. */
#include <stdio.h>

int main(void) {
    enum { LOOPS = 400, STEPS = 1000000 };
    const double width = 1.0 / LOOPS / STEPS;
    double sum = 0;
    for (int loop = 0; loop < LOOPS; loop++) {
#pragma omp parallel for reduction(+ : sum)
        for (int step = 0; step < STEPS; step++) {
            double x = (loop * STEPS + step + 0.5) * width;
            sum += 4.0 / (1.0 + x * x);
        }
    }
    printf("%.8f\n", sum * width);
    return 0;
}
