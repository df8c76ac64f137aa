/* Wrong on a long sum: the threads share `sum`, and overwrite each other's additions. */
#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv) {
    int steps = argc > 1 ? atoi(argv[1]) : 1000;
    double width = 1.0 / steps, sum = 0;
#pragma omp parallel for
    for (int i = 0; i < steps; i++) {
        double x = (i + 0.5) * width;
        sum += 4 / (1 + x * x);
    }
    printf("%.10f\n", sum * width);
    return 0;
}
