/* A thread that sends the store's unsent files to a profile store, oldest first, and waits after a
 * failure. */
#ifndef SYMTOOL_PUSH_PUSHER_H
#define SYMTOOL_PUSH_PUSHER_H

#include "push/ingest.h"
#include "store/store.h"

struct pusher;

struct push_status {
    uint64_t sent, refused; /* files; one counts as refused if any part of it was */
    char error[400];        /* of the last file, or empty */
};

/* Sets NULL if there is no --push or --push-otlp. The store need not be open yet. Says what is
 * wrong and returns an exit status. */
int pusher_create(const struct command *command, const struct push_options *options,
                  struct store *store, struct pusher **pusher);
int pusher_start(struct pusher *pusher);
/* Spends a few seconds at most on what still waits. */
void pusher_destroy(struct pusher *pusher);

struct push_status pusher_status(struct pusher *pusher);

#endif
