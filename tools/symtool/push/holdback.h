/* Requests that keep failing are held back, so that those behind them can go. Only those show
 * whether the fault lies with the request or with the server: a request is given up once it has
 * failed for a minute although others were taken. */
#ifndef SYMTOOL_PUSH_HOLDBACK_H
#define SYMTOOL_PUSH_HOLDBACK_H

#include "store/files.h"

/* The next request of one series in one file. */
struct held_request {
    struct stored_file file;
    uint64_t series;      /* a hash of its name */
    uint64_t taken_then;  /* the count of taken requests when this one was held back */
    uint64_t retry_at_ns; /* on the monotonic clock */
    uint32_t strikes;     /* failures since the server took another request */
    bool had_turn;        /* in this round of an idle queue */
    bool rest_is_done;    /* nothing else of the file waits, except what is held back too */
};

/* All zeros is empty. */
struct holdback {
    SYM_VECTOR(struct held_request) held;
    uint64_t taken;
    uint32_t failures; /* in a row, of the request at the head of the queue */
    bool is_idle;      /* the caller sets this while nothing but held requests waits */
};

/* Whether there is nothing to send for now, of a file or of one of its series. */
bool holdback_holds_file(const struct holdback *holdback, const struct stored_file *file);
bool holdback_holds(struct holdback *holdback, const struct stored_file *file, const char *series);

/* Holds the request back once it has failed a few times in a row; more if the server said that it
 * is unavailable. True if the request should be given up. */
bool holdback_note_failure(struct holdback *holdback, const struct stored_file *file,
                           const char *series, bool server_is_absent);
/* Whether the request waits by itself after its failure, so that the queue need not. */
bool holdback_is_pausing(struct holdback *holdback, const struct stored_file *file,
                         const char *series);
/* For a request that is not sent again. */
void holdback_note_done(struct holdback *holdback, const struct stored_file *file,
                        const char *series, bool was_taken);
/* Every series of the file was sent, or is held back. */
void holdback_note_pass(struct holdback *holdback, const struct stored_file *file);
/* Every held request has had its turn. */
void holdback_start_round(struct holdback *holdback);

void holdback_free(struct holdback *holdback);

#endif
