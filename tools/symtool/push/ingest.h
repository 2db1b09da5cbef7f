/* A client of Pyroscope's `POST /ingest`, or of OTLP over HTTP. One thread at a time uses it. */
#ifndef SYMTOOL_PUSH_INGEST_H
#define SYMTOOL_PUSH_INGEST_H

#include "cli/options.h"

#include <stdatomic.h>
#include <stdint.h>

struct push_options {
    const char *url, *otlp_url, *user, *password_file, *token_file, *tenant, *ca_file;
};

/* Of either protocol; NULL if nothing is pushed. */
static inline const char *push_url(const struct push_options *options)
{
    return options->url ?: options->otlp_url;
}

extern const struct option_spec push_option_specs[];

struct ingest_request {
    const char *name; /* these three are for Pyroscope alone */
    uint64_t from_ms, until_ms;
    const void *body;
    size_t body_size;
};

enum verdict {
    VERDICT_TAKEN,
    VERDICT_REFUSED,    /* the server will never take this profile */
    VERDICT_TOO_LARGE,  /* but it may take the parts */
    VERDICT_LIMITED,    /* by the rate: it may take the profile later, or only in parts */
    VERDICT_FAILED,     /* a fault that may pass, or may come of this profile */
    VERDICT_ABSENT,     /* likewise, but the server says that it is unavailable */
    VERDICT_UNREACHABLE /* whatever the profile: there is no connection, or we are set up wrongly */
};

struct ingest_reply {
    enum verdict verdict;
    uint64_t retry_after_seconds; /* or 0 */
    bool was_heard;               /* refused, but by an answer of success, so the server is well */
    char problem[400];            /* or a warning, if the profile was taken */
};

struct ingest;

/* Says what is wrong and returns an exit status. A request is cut short once the monotonic clock
 * passes `*deadline_ns`, which another thread may change. */
int ingest_create(const struct command *command, const struct push_options *options,
                  _Atomic uint64_t *deadline_ns, struct ingest **ingest);
void ingest_destroy(struct ingest *ingest);

struct ingest_reply ingest_send(struct ingest *ingest, const struct ingest_request *request);

#endif
