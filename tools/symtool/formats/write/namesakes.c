/* Two namesakes are two functions if their packages, files, modules, parameters or serial numbers
 * differ. A trait that is unknown differs from none, so a variant that lacks one joins the only
 * function that fits it. If several fit, it stays apart from them all, since a choice would be a
 * guess. */
#include "formats/write/namesakes.h"

#include "formats/write/places.h"

#include <libsym/kit/text.h>

enum { CONFLICT = -1, UNRELATED = 0 }; /* a greater likeness is a match */

static bool has_extension(const char *file, const char *const *extensions)
{
    while (*extensions && !sym_ends_with(file, *extensions))
        extensions++;
    return *extensions;
}

/* A function of such a file is compiled once for a module. One of a header is copied freely. */
static bool belongs_to_module(const struct variant *variant)
{
    static const char *const units[] = {".c", ".cc", ".cpp", ".cxx", ".C", ".cs", NULL};
    return !frame_is_inlined(variant->frame) && has_extension(variant->traits.file, units);
}

/* Such a file holds pieces of a function whose other lines are elsewhere. */
static bool is_fragment(const char *file)
{
    static const char *const fragments[] = {".inc", ".def", ".c.h", ".y",  ".yy",
                                            ".l",   ".ll",  ".re",  ".rl", NULL};
    return has_extension(file, fragments);
}

static bool lies_within(const struct variant *inner, const struct variant *outer)
{
    return (inner->low > outer->low && inner->low < outer->high) ||
           (inner->high > outer->low && inner->high < outer->high);
}

/* A frame's file is its line's, and #include or #line can give one function lines in several. */
static bool share_a_body(const struct variant *a, const struct variant *b)
{
    const struct sym_frame *x = a->frame, *y = b->frame;
    if (!x->module || x->module != y->module || x->build_id != y->build_id || x->raw != y->raw)
        return false;
    return frame_is_global(x) || is_fragment(a->traits.file) != is_fragment(b->traits.file) ||
           (!frame_is_inlined(x) && !frame_is_inlined(y) &&
            (lies_within(a, b) || lies_within(b, a)));
}

/* One process that holds both is proof that they are not two releases of one file. */
static bool may_be_releases(const struct variant *a, const struct variant *b, bool is_comparison)
{
    return !is_comparison && !(a->owners & b->owners);
}

static bool have_same_module(const struct variant *a, const struct variant *b, bool is_comparison)
{
    const char *x = a->traits.module, *y = b->traits.module;
    if (!traits_differ(x, y) || (a->frame->build_id && a->frame->build_id == b->frame->build_id))
        return true;
    if (!place_has_same_stem(x, y))
        return false;
    bool is_library = sym_base_name(x)[place_stem_length(sym_base_name(x))];
    return !strchr(x, '/') || !strchr(y, '/') ||
           (may_be_releases(a, b, is_comparison) && (is_library || place_differs_by_release(x, y)));
}

static bool languages_differ(const struct sym_frame *a, const struct sym_frame *b)
{
    return traits_differ(a->language, b->language) && strcmp(a->language, "native") != 0 &&
           strcmp(b->language, "native") != 0;
}

static int likeness(const struct variant *a, const struct variant *b, bool is_comparison)
{
    const struct traits *x = &a->traits, *y = &b->traits;
    if (a->family != b->family || traits_differ(x->package, y->package) ||
        traits_differ(x->parameters, y->parameters) || traits_differ(x->serial, y->serial))
        return CONFLICT;
    int match = 1 + (x->module && x->module == y->module);
    if (!x->file || !y->file) {
        bool fits = have_same_module(a, b, is_comparison) &&
                    (x->package || y->package || !languages_differ(a->frame, b->frame));
        return fits ? match : UNRELATED;
    }
    if (x->file_name != y->file_name)
        return share_a_body(a, b) ? match : UNRELATED;
    if (place_is_same(x->file, y->file) ||
        (may_be_releases(a, b, is_comparison) && place_differs_by_release(x->file, y->file))) {
        if (belongs_to_module(a) && belongs_to_module(b) && !have_same_module(a, b, is_comparison))
            return CONFLICT;
        /* The longer tail decides only between releases. */
        return match + (x->file == y->file || (*x->file == '/' && *y->file == '/')
                            ? 2 * (int)place_common_tail(x->file, y->file, '/')
                            : 0);
    }
    return share_a_body(a, b) ? match : UNRELATED;
}

static int known_traits(const struct variant *variant)
{
    const struct traits *traits = &variant->traits;
    return 2 * (!!traits->package + !!traits->module + !!traits->parameters + !!traits->serial) +
           !frame_is_inlined(variant->frame);
}

static int file_rank(const struct variant *variant)
{
    return !variant->traits.file ? 2 : variant->traits.module && is_fragment(variant->traits.file);
}

/* A variant comes after those that it could join: so fragments and unknown files are last. */
static int compare_variants(const void *left, const void *right)
{
    const struct variant *a = left, *b = right;
    const char *x = a->traits.file, *y = b->traits.file;
    int order = x == y ? 0 : file_rank(a) - file_rank(b);
    if (!order && x != y)
        order = -place_compare_tails(x, y);
    order = order ? order : known_traits(b) - known_traits(a);
    if (!order && traits_differ(a->traits.package, b->traits.package))
        order = place_compare_tails(a->traits.package, b->traits.package);
    return order ? order : (a->id > b->id) - (a->id < b->id);
}

static bool have_equal_traits(const struct variant *a, const struct variant *b)
{
    return a->family == b->family && !memcmp(&a->traits, &b->traits, sizeof a->traits);
}

struct candidate {
    uint32_t leader;
    int likeness;
};

/* The leader of the one function that the variant is most like. If there is none, the variant's own
 * index; and `is_vague` if that is because there are several. */
static uint32_t choose_leader(struct namesakes group, uint32_t index, bool is_comparison,
                              bool *is_vague)
{
    struct candidate candidates[NEAREST_NAMESAKES];
    size_t count = 0;
    const struct variant *own = &group.list[index];
    for (uint32_t i = namesakes_near_start(group, index); i < index; i++) {
        const struct variant *other = &group.list[i];
        int found = likeness(own, other, is_comparison);
        if (found > UNRELATED && have_equal_traits(own, other))
            return other->leader;
        if (found == UNRELATED || group.list[other->leader].is_vague)
            continue;
        size_t at = 0;
        while (at < count && candidates[at].leader != other->leader)
            at++;
        if (at == count)
            candidates[count++] = (struct candidate){other->leader, found};
        else if (candidates[at].likeness != CONFLICT)
            candidates[at].likeness =
                found == CONFLICT ? found : SYM_MAX(found, candidates[at].likeness);
    }
    struct candidate best = {index, UNRELATED};
    for (size_t i = 0; i < count; i++) {
        if (candidates[i].likeness > best.likeness) {
            best = candidates[i];
            *is_vague = false;
        } else if (candidates[i].likeness == best.likeness) {
            *is_vague = true;
        }
    }
    return *is_vague ? index : best.leader;
}

static void inherit(struct variant *leader, const struct variant *follower)
{
    struct traits *to = &leader->traits;
    const struct traits *from = &follower->traits;
    to->package = to->package ? to->package : from->package;
    to->file = to->file ? to->file : from->file;
    to->file_name = to->file_name ? to->file_name : from->file_name;
    to->module = to->module ? to->module : from->module;
    to->parameters = to->parameters ? to->parameters : from->parameters;
    to->serial = to->serial ? to->serial : from->serial;
    leader->owners |= follower->owners;
}

void namesakes_join(struct namesakes group, bool is_comparison)
{
    qsort(group.list + group.first, group.end - group.first, sizeof *group.list, compare_variants);
    for (uint32_t i = group.first; i < group.end; i++)
        group.list[i].leader = choose_leader(group, i, is_comparison, &group.list[i].is_vague);
    for (uint32_t i = group.first; i < group.end; i++)
        inherit(&group.list[group.list[i].leader], &group.list[i]);
}

void namesakes_merge(struct namesakes group, uint32_t leader, uint32_t follower)
{
    inherit(&group.list[leader], &group.list[follower]);
    group.list[follower].leader = leader;
}
