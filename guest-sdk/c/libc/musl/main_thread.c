#include "pthread_impl.h"

#include "../internal.h"

/* As on Linux. Nothing guards its end, so a smaller one would let a sound program damage the heap. */
unsigned __default_stacksize = 8 << 20;
unsigned __default_guardsize = 0;
bool __wasq_has_threads;

void __wasq_init_main_thread(void) {
    pthread_t self = __pthread_self();
    self->self = self->next = self->prev = self;
    self->tid = 1;
    self->detach_state = DT_JOINABLE;
    self->locale = &libc.global_locale;
    self->robust_list.head = &self->robust_list.head;
}
