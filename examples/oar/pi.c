/* Pi by trapezoids: the area under 4 / (1 + x * x) from 0 to 1.
 *
 *     wasq cc -O2 pi.c -o pi
 *     ./pi 1000
 */
#include <stdio.h>
#include <stdlib.h>

static double height(double x) { return 4 / (1 + (x * x)); }

int main(int argc, char **argv) {
    long steps = argc > 1 ? strtol(argv[1], NULL, 10) : 10;
    if (steps < 1) {
        fprintf(stderr, "usage: %s [STEPS]\n", argv[0]);
        return 2;
    }
    double width = 1 / (double)steps;
    double sum = (height(0) + height(1)) / 2;
    for (long step = 1; step < steps; step++) {
        sum += height((double)step * width);
    }
    printf("%ld steps: pi is about %.6f\n", steps, sum * width);
    return 0;
}
