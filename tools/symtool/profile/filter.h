/* The options that choose among a recording's samples, for every format. */
#ifndef SYMTOOL_PROFILE_FILTER_H
#define SYMTOOL_PROFILE_FILTER_H

#include "cli/options.h"
#include "profile/profile.h"

/* All zeros keeps everything. */
struct filter_options {
    struct option_strings processes, threads, hosts, services, containers, labels, events;
    const char *from, *to;
};

extern const struct option_spec filter_option_specs[];

struct filter;

/* Says what is wrong and returns an exit status. `options` outlives the filter. */
int filter_create(const struct filter_options *options, struct filter **filter);
void filter_destroy(struct filter *filter);

/* The `filter` and `span_filter` of struct profile_options, with the filter as `filter_user`. */
bool filter_admits(void *filter, struct sample *sample);
bool filter_admits_span(void *filter, const struct origin *scope, const struct span *span);

/* Call after each input, since times count from its first sample. `stated` is what the input says
 * of its own coverage. Says what is wrong and returns an exit status. */
int filter_end_input(struct filter *filter, const char *name, struct coverage stated);

/* Of those inputs, between --from and --to. The other filters don't shorten it. */
struct coverage filter_coverage(const struct filter *filter);

/* Call after the last input. Fails, and says why, if there were samples and none is left. */
int filter_judge(const struct filter *filter);

/* For a view that adds samples up: leaves the profile with one event, unless the options name
 * several, and says so. Returns an exit status. */
int filter_keep_one_event(const struct filter *filter, struct profile *profile);

#endif
