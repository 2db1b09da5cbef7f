/* --spans, --span and --trace. A span is written when it ends, perhaps in a later file than its
 * samples, so inputs are read onto a stage, and only then pass to the profile that is wanted. The
 * stage takes 32 bytes for each sample that the other filters keep. */
#ifndef SYMTOOL_SPANS_STAGE_H
#define SYMTOOL_SPANS_STAGE_H

#include "cli/options.h"
#include "profile/profile.h"

/* All zeros asks for nothing. */
struct stage_options {
    struct option_strings files, names, traces;
};

extern const struct option_spec stage_option_specs[];

/* NULL stands for none, in all of these. */
struct stage;

/* Makes a stage if the options need one, and then takes the filters out of `profile_options`.
 * `options` outlives it. Says what is wrong and returns an exit status. */
int stage_create(const struct stage_options *options, struct profile_options *profile_options,
                 sym_context *context, struct stage **stage);
void stage_destroy(struct stage *stage);

/* What to read the inputs into: the stage's own profile, or with no stage, `profile`. */
struct profile *stage_entrance(struct stage *stage, struct profile *profile);

/* After the last input: adds the chosen samples and spans to `profile`. Says what is wrong and
 * returns an exit status. */
int stage_deliver(struct stage *stage, struct profile *profile);

#endif
