/* A request for samples, and what comes of it. */
#ifndef SYMTOOL_SERVE_QUERY_H
#define SYMTOOL_SERVE_QUERY_H

#include "formats/write/format.h"
#include "profile/filter.h"
#include "serve/exact.h"
#include "store/files.h"

enum http_status {
    HTTP_OK = 200,
    HTTP_BAD_REQUEST = 400,
    HTTP_UNAUTHORIZED = 401,
    HTTP_FORBIDDEN = 403,
    HTTP_NOT_FOUND = 404,
    HTTP_BAD_METHOD = 405,
    HTTP_CONFLICT = 409,
    HTTP_BODY_TOO_LARGE = 413,
    HTTP_TOO_MUCH = 422,
    HTTP_BROKEN = 500,
    HTTP_BUSY = 503,
};

/* What was stored at one moment. A sample reaches the disk some time after it was taken, and a wait
 * only when it ends, so a time range alone doesn't say which samples an answer had. */
struct snapshot {
    uint64_t end_ms;         /* of the finished files, and at least 1 */
    uint64_t samples, spans; /* in the file that followed them */
    uint64_t recorded_ms;    /* where that file had got to */
};

/* Holds no pointers, as it passes from one process to another. */
struct outcome {
    int status;        /* enum http_status */
    uint32_t thinning; /* one sample in this many was kept */
    uint64_t lost;     /* samples that the answer lacks */
    uint64_t damaged;  /* those of them that damaged files held */
    struct snapshot snapshot;
    char media_type[48];
    char file_name[80]; /* to download it as, or empty */
    char error[400];
};

/* Returns false. */
__attribute__((format(printf, 3, 4))) bool outcome_fail(struct outcome *outcome, int status,
                                                        const char *format, ...);

#define LOSSES_TEXT_SIZE 96
/* Such as "; 12 samples lost", or nothing. */
const char *outcome_describe_losses(const struct outcome *outcome,
                                    char text[static LOSSES_TEXT_SIZE]);

struct time_range {
    uint64_t from_ns, to_ns; /* the latter is just outside it */
    uint64_t from_ms, to_ms; /* the same, rounded outwards */
};

/* Either text may be NULL: then `to` is now, and `from` is five minutes before `to`. */
bool time_range_parse(struct time_range *range, const char *from, const char *to, uint64_t now,
                      struct outcome *outcome);

/* The value in a word such as "from=now-5m" if it has that key, or NULL. */
const char *parameter_value(const char *word, const char *key);

struct query {
    bool compares, show_internal, is_filtered;
    struct time_range range, before;
    const struct format *format;
    struct filter_options filter;
    struct exact_filter exact;
    struct option_strings spans, traces;
    struct option_strings languages;
    enum grouping grouping;
    enum basis basis;
    struct snapshot snapshot; /* all zeros for the present */
    /* The times of the current file, which its samples can't tell if the target is idle. */
    struct stored_file current;
};

/* `words` are KEY=VALUE, end with NULL, and outlive the query. Fills in the outcome's type and
 * name, or its error. */
bool query_parse(struct query *query, bool compares, char **words, struct outcome *outcome);

#endif
