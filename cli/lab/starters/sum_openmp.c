#include <stdio.h>

int main(void) {
    int last = 0;
    if (scanf("%d", &last) != 1) return 1;
    long long sum = 0;
#pragma omp parallel for reduction(+ : sum)
    for (int number = 1; number <= last; number++)
        for (int rest = number; rest > 0; rest /= 10) sum += rest % 10;
    printf("%lld\n", sum);
    return 0;
}
