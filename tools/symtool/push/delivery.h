/* Sends one stored file, in requests of a size that the server takes. */
#ifndef SYMTOOL_PUSH_DELIVERY_H
#define SYMTOOL_PUSH_DELIVERY_H

#include "push/holdback.h"
#include "push/ingest.h"
#include "store/store.h"

/* Set the first five, and zero the rest. */
struct courier {
    struct store *store;
    struct ingest *ingest;
    /* Is told of each request that fails, is dropped or draws a warning. */
    void (*note_problem)(void *user, const struct ingest_reply *reply);
    void *user;
    bool is_otlp;

    struct holdback holdback;
    /* Sizes are before compression, as Pyroscope counts them. */
    uint64_t lowered_limit; /* of a request, after a refusal; or 0 */
    uint64_t safe_bytes;    /* a size that the server is known to take */
};

enum delivery_result {
    DELIVERY_WHOLE,
    DELIVERY_PARTIAL, /* the file is done with, but some of its samples were dropped */
    DELIVERY_HELD,    /* all that remains of it is held back */
    DELIVERY_AGAIN,   /* a request failed, but smaller ones or others may pass at once */
    DELIVERY_FAILED,
};

/* Sends what remains of the file, up to the first failure. Sets how long the server asked for
 * quiet, or 0. */
enum delivery_result deliver_file(struct courier *courier, const struct stored_file *file,
                                  uint64_t *retry_after_seconds);

#endif
