/* What differs between machines. */
#ifndef ARCH_MACHINE_H
#define ARCH_MACHINE_H

#include <libsym/sym.h>

#if defined(__x86_64__)
#define HOST_ARCH SYM_ARCH_X86_64
#elif defined(__aarch64__)
#define HOST_ARCH SYM_ARCH_ARM64
#else
#define HOST_ARCH SYM_ARCH_OTHER
#endif

/* Fills in the registers, thread pointer and signature mask of a thread stopped by ptrace. */
int machine_read_thread(int32_t tid, struct sym_sample *sample);

#endif
