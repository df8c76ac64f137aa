#include <string.h>
#include <unistd.h>

#include "internal.h"

_Noreturn void __wasq_fail(const char *message) {
    write(STDERR_FILENO, message, strlen(message));
    write(STDERR_FILENO, "\n", 1);
    __builtin_trap();
}
