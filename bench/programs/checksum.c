/* Reads a whole file, and prints a sum of it. */

#include <stdio.h>

int main(int count, char **arguments) {
    static unsigned long long words[1 << 14];
    unsigned long long sum = 0;
    FILE *file = count == 2 ? fopen(arguments[1], "rb") : NULL;
    if (!file) {
        return 2;
    }
    while (!feof(file) && !ferror(file)) {
        size_t got = fread(words, sizeof *words, sizeof words / sizeof *words, file);
        for (size_t index = 0; index < got; index++) {
            sum = (sum * 31) + words[index];
        }
    }
    printf("%llx\n", sum);
    return fclose(file);
}
