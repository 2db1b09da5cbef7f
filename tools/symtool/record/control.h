/* The control channel: a FIFO through which others mark spans, and pause a recording. A thread of
 * its own reads it, so that a line's time doesn't depend on how busy the sampler is. The sampling
 * thread calls all of these. */
#ifndef SYMTOOL_RECORD_CONTROL_H
#define SYMTOOL_RECORD_CONTROL_H

#include "cli/options.h"
#include "profile/profile.h"
#include "record/event_loop.h"

#include <libsym/sampler.h>

/* All zeros is no channel. */
struct control_options {
    const char *path;
    struct option_strings only_spans;
    bool paused; /* until `resume` */
};

extern const struct option_spec control_option_specs[];

struct control;

/* Opens the FIFO, after making it if it is missing. Says what is wrong and returns an exit status.
 * `options` outlives the control. */
int control_open(const struct control_options *options, struct control **control);
/* Removes a FIFO that it made. Takes NULL too. */
void control_close(struct control *control);

/* Returns the hook by which it adds spans to the profile, and asks for pauses. */
struct loop_hook control_attach(struct control *control, struct profile *profile);
/* Begins to read, once threads may be started. The sampler stays open until control_finish(). Says
 * what is wrong and returns an exit status. */
int control_start(struct control *control, const sym_sampler *sampler);
/* After sampling: takes the last lines, adds the open spans as unended, and reports what it did not
 * report before. */
void control_finish(struct control *control);

/* Adds those parts of a sample that lie in times which were to be sampled. As profile_add(). */
int control_add(struct control *control, const struct sample *sample,
                const struct sym_location *locations, size_t count);

#endif
