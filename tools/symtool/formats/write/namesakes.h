/* Which variants of one name are one function. */
#ifndef SYMTOOL_FORMATS_WRITE_NAMESAKES_H
#define SYMTOOL_FORMATS_WRITE_NAMESAKES_H

#include "formats/write/variants.h"

/* The variants from `first` to just before `end`, which have one name and their traits. */
struct namesakes {
    struct variant *list; /* all variants, since `leader` is an index in them */
    uint32_t first, end;
};

static inline uint32_t namesakes_near_start(struct namesakes group, uint32_t index)
{
    return index - SYM_MIN(index - group.first, NEAREST_NAMESAKES);
}

static inline uint32_t namesakes_near_end(struct namesakes group, uint32_t index)
{
    return index + SYM_MIN(group.end - index, NEAREST_NAMESAKES + 1);
}

/* Whether both are known, and are not the same. */
static inline bool traits_differ(const char *a, const char *b)
{
    return a && b && a != b;
}

/* Sorts the group, and sets each variant's leader. A leader gets its followers' owners, and the
 * traits of theirs that it lacks. */
void namesakes_join(struct namesakes group, bool is_comparison);
/* Makes one leader follow another. Its own followers then reach their leader in two steps. */
void namesakes_merge(struct namesakes group, uint32_t leader, uint32_t follower);

/* What two builds have in common, by which a function that moved is told from another function. */
struct landmarks {
    struct sym_map owners; /* the hash of a base name or a folder -> the builds that have it */
};

/* False when memory ran out. */
bool landmarks_find(struct landmarks *landmarks, const struct variants *variants);
void landmarks_free(struct landmarks *landmarks);

/* In a comparison, before namesakes_join(): forgets the numbers of lambdas unless both builds have
 * the same ones, since an edit renumbers them. */
void namesakes_drop_unstable_serials(struct namesakes group);
/* After it: pairs the functions that only the first build has with their places in the second. */
void namesakes_match_builds(struct namesakes group, const struct landmarks *landmarks);

#endif
