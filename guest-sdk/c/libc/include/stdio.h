/* Declares what wasi-libc leaves out. */
/* Its own tmpfile is marked as missing. */
#define tmpfile __wasilibc_tmpfile
#include_next <stdio.h>
#undef tmpfile

#ifndef WASQ_STDIO_H
#define WASQ_STDIO_H

#ifdef __cplusplus
extern "C" {
#endif
FILE *tmpfile(void);
FILE *popen(const char *, const char *);
int pclose(FILE *);
#ifdef __cplusplus
}
#endif

#endif
