/* Takes samples, names their frames, adds them up, and hands them to a sink.
 *
 * One thread calls all of these. They copy what they keep. Those that add return 0, or a SYM_E code
 * after which the caller should stop adding and call profile_finish(), which says what is wrong.
 */
#ifndef SYMTOOL_PROFILE_PROFILE_H
#define SYMTOOL_PROFILE_PROFILE_H

#include "profile/tables.h"

#include <libsym/tracker.h>
#include <stdatomic.h>
#include <stdbool.h>

struct profile;
struct sink; /* sink.h */

enum profile_kind {
    /* Samples of something running. A second thread names and writes them, so that adding one never
     * waits for a debug file. It takes no signals. */
    PROFILE_LIVE,
    PROFILE_RECORDED, /* samples from a file */
    PROFILE_SNAPSHOT, /* single stacks, shown in the order given and with no summary */
};

struct profile_options {
    enum profile_kind kind;
    /* Every sample gets these, such as LABEL_HOST, in place of its own. */
    const char *labels[LABEL_COUNT];
    /* Keeps only the samples for which it is true, in every format. It may shorten a wait, with
     * sample_clip(). May be NULL. */
    bool (*filter)(void *user, struct sample *sample);
    /* Likewise for an input's spans, which it is shown after that input's samples. May be NULL. */
    bool (*span_filter)(void *user, const struct origin *scope, const struct span *span);
    void *filter_user;
    /* Completes "no samples were recorded: ". May be NULL. */
    const char *why_empty;
    /* A live profile clears this flag, and names its later samples anew. May be NULL. */
    atomic_bool *debug_file_came;
};

/* Takes the sink over, even if it fails. NULL when memory ran out. Commands call
 * output_create_profile() instead. */
struct profile *profile_create(sym_context *context, const struct profile_options *options,
                               struct sink *sink);

/* For a live profile of this machine's processes: starts its thread now, not at the first sample,
 * notes the time of day, and measures each process that gets a sample from then on. */
void profile_start(struct profile *profile);

/* The sample that a trace describes, to add with its locations. The profile keeps the trace's
 * remedy, and its summary prints the first few. */
struct sample profile_note_trace(struct profile *profile, const struct sym_stack_trace *trace);

/* Stacks are leaf first. */
int profile_add(struct profile *profile, const struct sample *sample,
                const struct sym_location *locations, size_t count);
/* For frames that already have their names. */
int profile_add_frames(struct profile *profile, const struct sample *sample,
                       const struct sym_frame *frames, size_t count);
/* Any thread may call these two. The first counts samples alone. */
void profile_add_lost(struct profile *profile, uint64_t count);
void profile_add_losses(struct profile *profile, struct losses losses);

/* For a reader that names frames itself and meets each often. This gives a frame's number, which
 * holds for the profile's life, or NO_ID when memory ran out. */
uint32_t profile_add_frame(struct profile *profile, const struct sym_frame *frame);
/* A stack that begins with such frames and goes on in `locations`. */
int profile_add_joined(struct profile *profile, const struct sample *sample,
                       struct frame_list leaves, const struct sym_location *locations,
                       size_t count);

/* Likewise a number for a whole stack of such frames, and a sample of it. */
uint32_t profile_add_stack(struct profile *profile, struct frame_list frames);
int profile_add_numbered(struct profile *profile, const struct sample *sample, uint32_t stack);

/* For a reader. It is kept if a sample of that process was, and one at its time would be. */
int profile_add_usage(struct profile *profile, const struct origin *process,
                      const struct usage *usage);
/* In a live profile, a span for which there is no room is counted as lost. */
int profile_add_span(struct profile *profile, const struct origin *scope, const struct span *span);
/* For a reader: what to add to the times that follow for nanoseconds since 1970, or 0 if that is
 * not known. Inputs that say so are moved onto one clock. */
void profile_set_epoch(struct profile *profile, uint64_t epoch_ns);
/* For a reader that has called either of those two. */
int profile_end_input(struct profile *profile);
/* For a reader whose input says which of its events to show. The first such wish holds. */
void profile_prefer_event(struct profile *profile, const char *event);

/* After the last sample: when they were being taken. */
void profile_set_coverage(struct profile *profile, struct coverage coverage);

/* Takes the samples of all other origins out of the totals and the timeline. */
void profile_keep(struct profile *profile, origin_test *wanted, const void *user);

/* Listings for the text view of a snapshot, shown above the stacks of process `pid`. */
int profile_add_runtime(struct profile *profile, int32_t pid, const struct sym_runtime *runtime);
int profile_add_module(struct profile *profile, int32_t pid, const struct sym_module *module);

/* Has the sink write out what it holds. A live profile does so four times a second by itself. */
int profile_flush(struct profile *profile);
/* Whether the sink takes samples as they come. */
bool profile_streams(const struct profile *profile);
/* The first failure of the tables or the sink, or 0. Never waits. */
int profile_error(const struct profile *profile);

/* Waits for every sample to be named. The tables may be read until the next call that adds. */
const struct tables *profile_tables(struct profile *profile);

/* For a tracker's or a sampler's options. The first refuses while a sample waits for its names. */
#define USUAL_MEMORY_BUDGET (256U << 20)
int profile_before_trim(struct profile *profile);
void profile_after_trim(struct profile *profile);

/* Completes the output, prints the summary and destroys the profile. Says what is wrong and returns
 * an exit status. A profile with no samples fails, and leaves an existing file as it was. */
int profile_finish(struct profile *profile);

/* Destroys the profile of a run that failed, quietly, and leaves an existing file as it was. */
void profile_discard(struct profile *profile);

#endif
