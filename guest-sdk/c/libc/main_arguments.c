/* Linked when main takes arguments. */
#include <stdlib.h>
#include <wasi/api.h>

#include "internal.h"

int __main_argc_argv(int argc, char **argv);

int __main_void(void) {
    static char **argv;
    size_t count = 0;
    size_t bytes = 0;
    if (__wasi_args_sizes_get(&count, &bytes) == 0) {
        argv = calloc(1, (count + 1) * sizeof *argv + bytes);
    }
    if (!argv || __wasi_args_get((uint8_t **)argv, (uint8_t *)(argv + count + 1)) != 0) {
        __wasq_fail("cannot read the program's arguments");
    }
    return __main_argc_argv((int)count, argv);
}
