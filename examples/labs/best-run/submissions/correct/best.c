/* Right by another method: the best run is the largest rise in the running total. */
#include <limits.h>
#include <stdio.h>

int main(void) {
    long long count, value, total = 0, lowest = 0, best = LLONG_MIN;
    if (scanf("%lld", &count) != 1) {
        return 1;
    }
    while (count-- > 0 && scanf("%lld", &value) == 1) {
        total += value;
        best = total - lowest > best ? total - lowest : best;
        lowest = total < lowest ? total : lowest;
    }
    printf("%lld\n", best);
    return 0;
}
