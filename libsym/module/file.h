/* The bytes of a file, behind a descriptor that may be closed and opened again. */
#ifndef MODULE_FILE_H
#define MODULE_FILE_H

#include "base/guard.h"

#include <libsym/kit/vector.h>
#include <pthread.h>
#include <stdatomic.h>

/* Anyone who writes a file can set its modification time back, but not its change time. */
struct file_identity {
    uint64_t device, inode, size, modified_ns, changed_ns;
};

/* A part that is copied into memory before the descriptor closes, in case the file then goes. */
struct file_part {
    uint64_t offset, length;
    bool only_if_gone; /* not worth the memory while a path still leads to the file */
    uint8_t *bytes;
};

struct file {
    struct descriptors *descriptors;
    struct guard *guard;
    uint64_t size;
    uint8_t *image; /* all of the bytes, where there is no file */

    /* Bytes that tell a file which was only touched from one that was written over. */
    uint64_t mark_offset;
    uint8_t mark[16];
    size_t mark_length;
    uint64_t digest; /* does that for a file with no such bytes; 0 if there is none */

    /* The rest is under the lock of `descriptors`. */
    struct file_identity identity;
    uint64_t digest_held_ns; /* the change time at which the digest was last found to hold */
    struct root *root;
    char *path;
    int fd;
    uint64_t remote; /* as guard_device() gives it for `fd` */
    unsigned readers;
    uint64_t last_use;
    bool gone;
    SYM_VECTOR(struct file_part) parts;
};

struct descriptors {
    pthread_mutex_t lock;
    SYM_VECTOR(struct file *) open;
    size_t limit;
    uint64_t clock;
    const struct logger *logger;
    struct guard *guard;
    atomic_bool warned;
};

/* As root_open_file(), but if the process has no descriptor left, it gives up some of these. */
int descriptors_open(struct descriptors *descriptors, struct root *root, const char *path);
/* Returns `result`. The first SYM_EMFILE is logged, since few callers can pass it on. */
int descriptors_note(struct descriptors *descriptors, int result);

int file_identify(int fd, struct file_identity *identity);

/* Takes over `fd`, also on failure. A NULL `path` stands for wherever the descriptor leads. The
 * descriptor stays open, and outside the limit, until file_share(). */
int file_init(struct file *file, struct guard *guard, int fd, struct root *root, const char *path);
/* Takes over `image`. */
void file_init_image(struct file *file, void *image, size_t size);
/* For an unshared file without a mark. Without a digest, it can't be read once it has been renamed,
 * linked or deleted, since those change it as writing does. */
void file_take_digest(struct file *file);
int file_share(struct file *file, struct descriptors *descriptors);
void file_deinit(struct file *file);

/* Reads through `twin`, an unshared file with the same content, if this one can't be reached, or is
 * remote where the twin is local. */
void file_adopt(struct file *file, struct file *twin);

/* These three are for a file that no other thread uses. The first adopts a twin in any case, if its
 * content is the same. The second closes the descriptor, until the next read. */
bool file_move(struct file *file, struct file *twin);
void file_rest(struct file *file);
bool file_can_reopen(struct file *file);

/* Whether the file that is open no longer has its first content. */
bool file_is_overwritten(struct file *file);
/* Whether it may have been written where its digest does not reach. */
bool file_may_differ(struct file *file);

int file_read(struct file *file, uint64_t offset, void *buffer, size_t length);
/* Gives a copy that the caller frees, with a NUL after it. */
int file_load(struct file *file, uint64_t offset, uint64_t length, uint8_t **bytes);
/* Passes all of the file to `consume`, piece by piece. */
int file_scan(struct file *file, void (*consume)(void *state, const void *bytes, size_t length),
              void *state);

/* The folder that holds the file, and a reference to the root which that is in. */
void file_folder(struct file *file, char *folder, size_t size, struct root **root);

size_t file_bytes(struct file *file);
/* Frees the copied parts, if the file can still be reached. */
void file_trim(struct file *file);

#endif
