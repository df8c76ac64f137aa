/* Adds pthread_exit. */
#include_next <pthread.h>

#ifndef WASQ_PTHREAD_H
#define WASQ_PTHREAD_H

#ifdef __cplusplus
extern "C" {
#endif
__attribute__((__noreturn__)) void pthread_exit(void *);
#ifdef __cplusplus
}
#endif

#endif
