/* Samples that wait for a second thread, which takes them a few times a second. */
#ifndef SYMTOOL_PROFILE_BACKLOG_H
#define SYMTOOL_PROFILE_BACKLOG_H

#include "profile/sample.h"

#include <libsym/sym.h>
#include <stdbool.h>

struct backlog;

/* These run on the second thread. A batch may be empty. */
struct backlog_consumer {
    void (*take)(void *user, const struct sample *sample, const struct sym_location *locations,
                 size_t count);
    void (*take_span)(void *user, const struct origin *scope, const struct span *span);
    void (*end_batch)(void *user);
    void *user;
};

/* NULL if the thread can't be started. */
struct backlog *backlog_create(struct backlog_consumer consumer);
/* Drops the samples that still wait. */
void backlog_destroy(struct backlog *backlog);

/* Never waits. False if there is no room for the sample. */
bool backlog_push(struct backlog *backlog, const struct sample *sample,
                  const struct sym_location *locations, size_t count);
bool backlog_push_span(struct backlog *backlog, const struct origin *scope,
                       const struct span *span);

/* Waits until the consumer has had every sample, for ever if `patience_ns` is 0. If so, the
 * consumer rests until the next push, or backlog_resume(). */
bool backlog_drain(struct backlog *backlog, uint64_t patience_ns);
void backlog_resume(struct backlog *backlog);

#endif
