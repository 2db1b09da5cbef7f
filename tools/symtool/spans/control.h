/* The control channel: a FIFO through which others mark spans, and pause a recording. A thread of
 * its own reads it, so that a line's time doesn't depend on how busy the sampler is. The sampling
 * thread calls all of these. */
#ifndef SYMTOOL_SPANS_CONTROL_H
#define SYMTOOL_SPANS_CONTROL_H

#include "cli/options.h"
#include "profile/profile.h"
#include "samplers/recording.h"
#include "samplers/selection.h"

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

/* Has the recording obey it. Call this before recording_init(). */
void control_attach(struct control *control, struct recording *recording, struct profile *profile);
/* Begins to read, once threads may be started. `selection` is NULL if the recording has a PID. Says
 * what is wrong and returns an exit status. */
int control_start(struct control *control, const struct selection *selection);
/* After sampling: takes the last lines, adds the open spans as unended, and reports what it did not
 * report before. */
void control_finish(struct control *control);

/* Adds those parts of a sample that lie in times which were to be sampled. As profile_add(). */
int control_add(struct control *control, const struct sample *sample,
                const struct sym_location *locations, size_t count);

#endif
