/* Linked into programs that use MPI. A deadlock or an abort ends every rank where it stands, and
 * lines held in a buffer would be lost. */
#include <stdio.h>

enum { LONGEST_LINE = 8192 };

__attribute__((constructor(101))) void __wasq_buffer_lines(void) {
    static char buffer[LONGEST_LINE];
    setvbuf(stdout, buffer, _IOLBF, sizeof buffer);
}
