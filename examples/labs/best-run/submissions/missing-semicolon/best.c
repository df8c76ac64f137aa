/* Does not compile. */
#include <stdio.h>

int main(void) {
    int count;
    if (scanf("%d", &count) != 1) {
        return 1;
    }
    long long best = 0, ending_here = 0;
    for (int i = 0; i < count; i++) {
        long long value;
        if (scanf("%lld", &value) != 1) {
            return 1;
        }
        ending_here = ending_here > 0 ? ending_here + value : value;
        if (i == 0 || ending_here > best) {
            best = ending_here
        }
    }
    printf("%lld\n", best);
    return 0;
}
