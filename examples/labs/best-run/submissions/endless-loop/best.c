/* Never ends: at the end of the input, scanf gives EOF and not 0. */
#include <stdio.h>

int main(void) {
    long long count, value = 0, best = 0, ending_here = 0;
    if (scanf("%lld", &count) != 1) {
        return 1;
    }
    for (long long i = 0; scanf("%lld", &value) != 0; i++) {
        ending_here = ending_here > 0 ? ending_here + value : value;
        if (i == 0 || ending_here > best) {
            best = ending_here;
        }
    }
    printf("%lld\n", best);
    return 0;
}
