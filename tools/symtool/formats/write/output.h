/* The options that choose an output, and the profile that writes to it. */
#ifndef SYMTOOL_FORMATS_WRITE_OUTPUT_H
#define SYMTOOL_FORMATS_WRITE_OUTPUT_H

#include "cli/options.h"
#include "profile/profile.h"

struct format; /* format.h */
struct view;

/* All zeros is the default. */
struct output_options {
    const char *path, *format;
    bool show_internal, embeds_source;
    struct option_strings languages, source_dirs;
    int grouping; /* enum grouping */

    /* The command's own choices. */
    const char *default_path; /* with neither -o nor -f; NULL for text on standard output */
    const char *title;        /* of a picture: what was recorded. Or NULL. */
};

extern const struct option_spec output_option_specs[];
/* What a view shows. These set struct output_options too. */
extern const struct option_spec view_option_specs[];

/* Gives the view those choices. The options outlive it. */
void output_set_view(const struct output_options *options, struct view *view);
/* Says so, which is wrong usage, if one of them means nothing to the format. */
bool output_misfits(const struct output_options *options, const struct format *format);

/* Whether the profile will go to standard output, so that nothing else should. */
bool output_is_stdout(const struct output_options *options);

/* Says what is wrong and returns NULL, which is wrong usage. */
const struct format *output_format(const struct output_options *options);

/* Checks that the output can be written, and creates a profile that ends in it. Says what is wrong
 * and returns an exit status. The context and both sets of options outlive the profile. */
int output_create_profile(const struct output_options *options,
                          const struct profile_options *profile_options, sym_context *context,
                          struct profile **profile);

#endif
