/* Opening and reading files whose paths and contents a target controls. */
#ifndef BASE_FILES_H
#define BASE_FILES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/stat.h>

/* A directory that stands for "/": a container's root or a sysroot. It is reference-counted, from
 * any thread, and outlives the process that it came from. NULL is this process's own root. */
struct root;

/* Sets `root` to NULL if `path` is this process's own root. */
int root_open(const char *path, struct root **root);
struct root *root_ref(struct root *root);
void root_unref(struct root *root);
bool root_equal(const struct root *left, const struct root *right);

/* Opens a regular file for reading; returns its descriptor or an error. Neither a symbolic link nor
 * ".." leads out of the root, and a FIFO or a device is never opened (SYM_EFORMAT). */
int root_open_file(const struct root *root, const char *path);

/* Its two halves. A look-up gives an O_PATH handle, by openat2() with these further RESOLVE_ flags,
 * or -1 and an errno. Opening takes over the handle of that root and path. */
int root_look_up(const struct root *root, const char *path, uint64_t flags);
int file_look_up(int folder, const char *path, uint64_t flags);
int file_open_handle(int handle, const struct root *root, const char *path);

/* As fstat(), but it takes what the kernel knows, and never waits for a file server. */
int file_status(int fd, struct stat *status);

/* Whether the descriptor is still open on that file. A program that libsym runs inside may have
 * closed it, and may since have given its number to a file of its own. */
bool file_is_still_open(int fd, uint64_t device, uint64_t inode);

/* Reads exactly `length` bytes, or fails with SYM_ETRUNCATED. Files are never mapped, because one
 * that is truncated under a mapping raises SIGBUS. */
int file_read_at(int fd, uint64_t offset, void *buffer, size_t length);

/* Reads a whole file of /proc into a string that the caller frees. `length` may be NULL. */
int file_read_text(int directory, const char *path, char **text, size_t *length);

#endif
