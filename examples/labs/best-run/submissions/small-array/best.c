/* Crashes on a long input: it has room for only 100 numbers. */
#include <assert.h>
#include <stdio.h>

enum { ROOM = 100 };

static int read_values(long long values[ROOM]) {
    int count = 0;
    if (scanf("%d", &count) != 1) {
        return 0;
    }
    assert(count <= ROOM);
    for (int i = 0; i < count; i++) {
        if (scanf("%lld", &values[i]) != 1) {
            return i;
        }
    }
    return count;
}

int main(void) {
    long long values[ROOM] = {0};
    int count = read_values(values);
    long long best = values[0], ending_here = values[0];
    for (int i = 1; i < count; i++) {
        ending_here = ending_here > 0 ? ending_here + values[i] : values[i];
        best = ending_here > best ? ending_here : best;
    }
    printf("%lld\n", best);
    return 0;
}
