/* Right by another method: each thread adds its own sum to the total, once. */
#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv) {
    int steps = argc > 1 ? atoi(argv[1]) : 1000;
    double width = 1.0 / steps, sum = 0;
#pragma omp parallel
    {
        double own = 0;
#pragma omp for
        for (int i = 0; i < steps; i++) {
            double x = (i + 0.5) * width;
            own += 4 / (1 + x * x);
        }
#pragma omp atomic
        sum += own;
    }
    printf("%.10f\n", sum * width);
    return 0;
}
