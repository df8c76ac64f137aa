/* Uses what WASI's C library lacks or does differently. Its output is the same on Linux. */
#include <errno.h>
#include <math.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/times.h>
#include <time.h>
#include <unistd.h>

static jmp_buf back;

static void leave(int number) { longjmp(back, number); }
static void hear(int number) { printf("signal %d\n", number); }

static int use_stack(void) {
    volatile char large[7 << 20];
    large[0] = large[sizeof large - 1] = 1;
    return large[0];
}

static void clocks(void) {
    clock_t start = clock();
    usleep(300000);
    printf("sleep is free %d\n", clock() - start < CLOCKS_PER_SEC / 10);
    while (clock() - start < CLOCKS_PER_SEC / 20) {
    }
    struct tms ticks;
    struct rusage usage;
    struct timespec used;
    times(&ticks);
    getrusage(RUSAGE_SELF, &usage);
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &used);
    double seconds[] = {
        (double)(ticks.tms_utime + ticks.tms_stime) / (double)sysconf(_SC_CLK_TCK),
        (double)(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) / 1e6,
        (double)used.tv_nsec / 1e9,
    };
    for (int i = 0; i < 3; i++) {
        printf("work counts %d\n", seconds[i] > 0.025 && seconds[i] < 0.25);
    }
    printf("%lld a second, memory %d\n", (long long)CLOCKS_PER_SEC, usage.ru_maxrss > 0);
}

int main(void) {
    clocks();
    volatile long double third = 1.0L / 3;
    printf("%.15Lf %.12Lg %.12g %.12g\n", third, sqrtl(third), sin((double)third), pow(2, third));
    int number = setjmp(back);
    if (number == 0) {
        leave(7);
    }
    printf("jumped %d, stack %d, process %d\n", number, use_stack(), getpid() > 0);
    signal(SIGINT, hear);
    raise(SIGINT);

    char word[16];
    FILE *file = tmpfile();
    if (!file) return 1;
    fputs("kept 12", file);
    fseek(file, 0, SEEK_SET);
    printf("%d %s %d\n", fscanf(file, "%15s", word), word, (int)strtol("x", NULL, 36));
    fclose(file);
    errno = 0;
    strtoll("99999999999999999999", NULL, 10);
    printf("range %d\n", errno == ERANGE);
    return 0;
}
