/* A server's directory: one writer, limits on age and size, and which files wait to be pushed. Any
 * thread may call these, but only one those that deal with the current file. */
#ifndef SYMTOOL_STORE_STORE_H
#define SYMTOOL_STORE_STORE_H

#include "store/chart.h"
#include "store/directory.h"

#include <limits.h>
#include <pthread.h>

struct store_options {
    const char *path;
    uint64_t max_bytes, max_age_ms; /* both are 0 to remove nothing */
    bool pushes;                    /* so that each finished file is marked as unsent */
};

struct store {
    struct store_options options;
    struct directory directory;
    bool has_foreign_files; /* such as those of the user who called sudo */
    int unsent;             /* the folder of marks, or -1 */
    pthread_mutex_t lock;   /* for what follows */
    file_list files;        /* in the order of their making */
    struct stored_file current;
    uint64_t bytes;         /* of the finished files */
    uint64_t expired_marks; /* files that were removed before they were sent */
    bool is_dropping;       /* the last one removed was such a file */
    uint64_t least_bytes;   /* that a full disk leaves; 0 until it has been full */
    uint64_t made_room_ns;  /* when files last went for that reason */
};

struct store_summary {
    uint64_t first_ms, last_ms; /* 0 if nothing is stored */
    uint64_t files, bytes, unsent, expired_unsent;
};

/* Makes the directory if need be, locks it, and takes in what an earlier server left. Says what is
 * wrong and returns an exit status. store_close() follows in either case. */
int store_open(struct store *store, const struct store_options *options);
void store_close(struct store *store);

/* It changes nothing. */
bool store_has_recordings(const char *path);

const char *store_path(const struct store *store, const char *name, char path[static PATH_MAX]);

/* Makes the current file. Returns its descriptor, which the caller closes, or -errno. */
int store_begin_file(struct store *store);
/* What the current file holds so far. */
void store_update(struct store *store, const struct stored_file *current);
/* Gives the current file its final name. Returns 0 or an errno. */
int store_end_file(struct store *store, const struct stored_file *file);
/* Likewise for one that was cut short, if there is one, by reading it. Sets `samples`. */
int store_salvage(struct store *store, uint64_t *samples);

/* Removes the oldest files until the rest are within the limits. */
void store_prune(struct store *store);
/* Likewise until the disk has room for the next writes, but only so many that another program which
 * takes all the room can't empty the store. `write_error` is the last write's errno, or 0. */
void store_make_room(struct store *store, int write_error);

struct store_summary store_summarize(struct store *store);
/* Its length is 0 if there is none. */
struct stored_file store_current_file(struct store *store);

void store_chart(struct store *store, struct load_chart *chart);

/* The oldest file that waits to be pushed and is wanted. False if there is none. */
bool store_next_unsent(struct store *store,
                       bool (*is_wanted)(void *user, const struct stored_file *file), void *user,
                       struct stored_file *file);

/* A request that is done with: which of a file's distinct stacks it held. */
struct receipt {
    uint32_t first, count, was_dropped;
};

typedef SYM_VECTOR(struct receipt) receipt_list;

/* These two are false after an error. The saved list must begin with the loaded one. */
bool store_load_receipts(struct store *store, const struct stored_file *file,
                         receipt_list *receipts);
bool store_save_receipts(struct store *store, const struct stored_file *file,
                         const receipt_list *receipts);
void store_note_sent(struct store *store, const struct stored_file *file);

#endif
