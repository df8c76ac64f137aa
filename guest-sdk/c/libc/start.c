/* The entry point. The compiler renames `main` by its type: `int main(void)` is __main_void and a
 * main of two parameters is __main_argc_argv. Whichever the program lacks comes from this library
 * and leads on to the next. */
#include <stdlib.h>

#include "internal.h"

void __wasm_call_ctors(void);
int __main_void(void);
__attribute__((weak)) int __wasq_main_or_terminate(void);

__attribute__((export_name("_start"))) void _start(void) {
    __wasq_init_main_thread();
    __wasm_call_ctors();
    exit(__wasq_main_or_terminate ? __wasq_main_or_terminate() : __main_void());
}
