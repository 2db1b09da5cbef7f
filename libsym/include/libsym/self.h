/* The calling process's own stacks, for a profiler that runs inside its target: on SIGPROF, in an
 * allocator's hook or in a crash handler. It needs no privilege and no eBPF.
 *
 * A signal handler calls sym_capture_signal(), which copies what can't wait into a record. Another
 * thread passes the record to sym_capture_decode() and sym_unwind() soon after. Code that may
 * allocate can call sym_unwind_here() instead.
 *
 * The conventions of sym.h hold, but that any number of threads may be in sym_capture_signal()
 * while one uses the handle otherwise.
 */
#ifndef LIBSYM_SELF_H
#define LIBSYM_SELF_H

#include <libsym/sym.h>

#ifdef __cplusplus
extern "C" {
#endif

/* A buffer of this many bytes holds 256 KB of stack and a thousand frames of an interpreter. A
 * record uses only what it needs, which is mostly under 20 KB. */
#define SYM_CAPTURE_CAPACITY (512U << 10)

/* A handle of the calling process, for every function of sym.h that takes one.
 *
 * It follows dlopen() and dlclose() by itself, and reopens the descriptors that the program closes.
 * In the child of a fork it is the child's handle, provided that no thread was in a call on its
 * context at the fork: use pthread_atfork() for that. sym_capture_signal() doesn't count as such a
 * call. Stop the signals before destroying the handle.
 *
 * SYM_EPERM or SYM_EUNSUPPORTED if a sandbox or the kernel refuses process_vm_readv(). */
SYM_API int sym_process_self(sym_context *context, sym_process **process);

/* Writes a record (record.h) of the calling thread: its registers, its stack and what the capture
 * plan copies. `ucontext` is the third argument of an SA_SIGINFO handler. With NULL the record is
 * of this call, and its innermost frame is this function. `record` must be aligned to 8 bytes.
 *
 * It is async-signal-safe. It allocates nothing, takes no lock, keeps errno and uses only a few KB
 * of stack. The kernel makes every read for it, so no pointer can make it fault.
 *
 * What doesn't fit in `capacity` becomes a gap. Records may be dropped, or unwound in any order.
 * SYM_ELIMIT if `capacity` is under 4096, and SYM_EAGAIN if 64 other calls are under way. */
SYM_API int sym_capture_signal(sym_process *self, const void *ucontext, void *record,
                               size_t capacity, size_t *length);

/* Replaces the stack's locations with those of the calling thread, from this function's caller to
 * the root. It may allocate and take locks, so an allocator's hook must ignore the allocations that
 * it causes, and a signal handler must not call it. */
SYM_API int sym_unwind_here(sym_process *self, sym_stack *stack);

#ifdef __cplusplus
}
#endif
#endif
