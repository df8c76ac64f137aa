/* Wrong for large sums: `long` has 32 bits in wasm, as on Windows. */
#include <stdio.h>

int main(void) {
    int count;
    if (scanf("%d", &count) != 1) {
        return 1;
    }
    long best = 0, ending_here = 0;
    for (int i = 0; i < count; i++) {
        long value;
        if (scanf("%ld", &value) != 1) {
            return 1;
        }
        ending_here = ending_here > 0 ? ending_here + value : value;
        if (i == 0 || ending_here > best) {
            best = ending_here;
        }
    }
    printf("%ld\n", best);
    return 0;
}
