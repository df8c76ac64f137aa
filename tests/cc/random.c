/* Prints from every generator of the C library, and sorts with ties. */
#include <stdio.h>
#include <stdlib.h>

static void print_some(void) {
    for (int i = 0; i < 70; i++) {
        printf("%d ", rand());
        printf("%ld ", random());
        printf("%.17g ", drand48());
        printf("%ld ", lrand48());
        printf("%ld\n", mrand48());
    }
}

static int by_last_digit(const void *a, const void *b) {
    return *(const int *)a % 10 - *(const int *)b % 10;
}

int main(void) {
    print_some();
    unsigned seeds[] = {0, 1, 42, 2147483647, 2147483648U, 4294967295U};
    for (int i = 0; i < 6; i++) {
        srand(seeds[i]);
        srand48((long)seeds[i]);
        print_some();
        printf("%d\n", rand_r(&seeds[i]));
    }
    static int states[5][64];
    for (int i = 0; i < 5; i++) {
        initstate(7, (char *)states[i], 8U << i);
        print_some();
    }
    setstate((char *)states[2]);
    lcong48((unsigned short[]){1, 2, 3, 4, 5, 6, 7});
    print_some();
    unsigned short own[3] = {9, 8, 7};
    seed48(own);
    printf("%.17g\n", erand48(own));

    int values[500];
    for (int i = 0; i < 500; i++) {
        values[i] = rand() % 1000;
    }
    qsort(values, 500, sizeof *values, by_last_digit);
    for (int i = 0; i < 500; i++) {
        printf("%d\n", values[i]);
    }
    return 0;
}
