/* Samples are read long after they were written, and mostly by another CPU. Unwinding one follows a
 * chain of addresses, so it would wait for each cache line in turn. */
#ifndef LIBSYM_KIT_PREFETCH_H
#define LIBSYM_KIT_PREFETCH_H

#include <stddef.h>

/* Starts to fetch what is read of nearly every sample's record. The registers and the inner frames
 * are at its start, and a plan's windows or the length of perf's stack copy at its end. */
static inline void sym_prefetch_record(const void *record, size_t length)
{
    const size_t line = 64, head = 32 * line, tail = 6 * line;
    size_t at = 0;
    __asm__ volatile(""); /* GCC drops the calls of a function that does nothing but prefetch */
    for (; at < length && at < head; at += line)
        __builtin_prefetch((const char *)record + at);
    if (length > at + tail)
        at = length - tail;
    for (; at < length; at += line)
        __builtin_prefetch((const char *)record + at);
}

#endif
