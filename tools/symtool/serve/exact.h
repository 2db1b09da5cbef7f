/* The filters by which the page asks for just what it shows. Those of `report` can't do that: they
 * take patterns, a number may be a name or an ID, and two values of one label are alternatives. */
#ifndef SYMTOOL_SERVE_EXACT_H
#define SYMTOOL_SERVE_EXACT_H

#include "cli/options.h"
#include "profile/sample.h"

enum wanted_measure { WANTS_ALL, WANTS_CPU, WANTS_WAITING };

/* All zeros keeps everything. */
struct exact_filter {
    struct option_strings conditions; /* KEY:VALUE, all of which must hold */
    enum wanted_measure measure;
};

/* Whether its KEY is `pid`, `tid` or the name of a label. */
bool exact_condition_is_valid(const char *condition);

bool exact_filter_admits(const struct exact_filter *filter, const struct origin *origin);
/* A span's scope passes unless it has another value. */
bool exact_filter_admits_scope(const struct exact_filter *filter, const struct origin *scope);

#endif
