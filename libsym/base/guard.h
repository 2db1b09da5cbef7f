/* Keeps a file system that hangs or crawls from holding up the library's threads.
 *
 * A file is *remote* if a server answers for it, as on NFS or FUSE. Each system call that may wait
 * for that server runs on a thread of its own, which touches nothing else. The caller waits only so
 * long, and then leaves the thread behind: the call has *stalled*. Further calls on that file
 * system stall at once, until the first has returned. Local files are opened and read as usual.
 *
 * Inside the library a stall travels as SYM_ENOMEM, which is the one failure that no table
 * remembers. An entry point tells the two apart by guard_stalls().
 *
 * Until guard_enable(), no file is remote and no thread is started. `guard` may be NULL likewise.
 * Any thread may call these functions. */
#ifndef BASE_GUARD_H
#define BASE_GUARD_H

#include "base/errors.h"
#include "base/files.h"

#include <sys/types.h>

#define GUARD_STALLED SYM_ENOMEM

struct guard;

/* NULL when memory ran out. `logger` is used until guard_destroy(), which waits only a moment. */
struct guard *guard_create(const struct logger *logger);
void guard_destroy(struct guard *guard);
int guard_enable(struct guard *guard);

/* The calling thread has kernel buffers to empty, so it waits less long from now on. */
void guard_hurry(struct guard *guard);
/* How many of the calling thread's calls have stalled. */
size_t guard_stalls(const struct guard *guard);
/* Puts that count back, after the caller has made do without the file. */
void guard_forgive(struct guard *guard, size_t stalls);

/* As root_open_file(). */
int guard_open(struct guard *guard, struct root *root, const char *path);
/* The device of a remote file, which the next four take; or 0. */
uint64_t guard_device(struct guard *guard, int fd);
/* As pread(), but an error is a SYM_E code. `device` is not 0. */
ssize_t guard_read_some(struct guard *guard, uint64_t device, int fd, uint64_t offset, void *buffer,
                        size_t length);
/* As file_read_at(). */
int guard_read(struct guard *guard, uint64_t device, int fd, uint64_t offset, void *buffer,
               size_t length);
/* Whether the file system answers now, for a caller that is about to read the file by itself. */
bool guard_answers(struct guard *guard, uint64_t device, int fd);
/* Never waits. */
void guard_close(struct guard *guard, uint64_t device, int fd);

#endif
