/* Declares what wasi-libc leaves out. */
#include_next <stdlib.h>

#ifndef WASQ_STDLIB_H
#define WASQ_STDLIB_H

#ifdef __cplusplus
extern "C" {
#endif
int mkstemp(char *);
#ifdef __cplusplus
}
#endif

#endif
