/* Finding a function of one build in another, which may be installed elsewhere or renamed. */
#include "formats/write/namesakes.h"
#include "formats/write/places.h"

#include <libsym/kit/text.h>
#include <xxhash.h>

#define BOTH (OWNER_BEFORE | OWNER_AFTER)
#define MOST_ROUNDS 4

enum landmark { LANDMARK_FILE, LANDMARK_MODULE, LANDMARK_FOLDER };

static uint64_t owners_of(const struct landmarks *landmarks, enum landmark kind, const char *text,
                          size_t length)
{
    return sym_map_get(&landmarks->owners, XXH3_64bits_withSeed(text, length, kind));
}

static bool add_owners(struct landmarks *landmarks, enum landmark kind, const char *text,
                       size_t length, uint64_t owners)
{
    uint64_t key = XXH3_64bits_withSeed(text, length, kind);
    return sym_map_put(&landmarks->owners, key, sym_map_get(&landmarks->owners, key) | owners);
}

static bool file_is_in_both(const struct landmarks *landmarks, const char *file)
{
    const char *name = sym_base_name(file);
    return owners_of(landmarks, LANDMARK_FILE, name, strlen(name)) == BOTH;
}

static bool module_is_in_both(const struct landmarks *landmarks, const char *module)
{
    const char *name = sym_base_name(module);
    return owners_of(landmarks, LANDMARK_MODULE, name, place_stem_length(name)) == BOTH;
}

static bool add_names(struct landmarks *landmarks, const struct variant *variant)
{
    const char *file = variant->frame->file, *module = variant->frame->module;
    file = file ? sym_base_name(file) : NULL;
    module = module ? sym_base_name(module) : NULL;
    return (!file || add_owners(landmarks, LANDMARK_FILE, file, strlen(file), variant->owners)) &&
           (!module || add_owners(landmarks, LANDMARK_MODULE, module, place_stem_length(module),
                                  variant->owners));
}

/* Such as Python's "<string>" or "<frozen os>", which is never renamed. */
static bool is_pseudo_file(const char *file)
{
    return *file == '<';
}

/* A folder is a landmark if it holds a file that both builds have. Two programs may well share a
 * header, so that is none. */
static bool add_folder(struct landmarks *landmarks, const struct variant *variant,
                       struct writer *path)
{
    const char *file = variant->frame->file;
    if (!file || is_pseudo_file(file) || frame_is_inlined(variant->frame) ||
        sym_ends_with(file, ".h") || !file_is_in_both(landmarks, file))
        return true;
    path->length = 0;
    place_write_normal(path, file);
    const char *slash = path->length ? memrchr(path->bytes, '/', path->length) : NULL;
    return add_owners(landmarks, LANDMARK_FOLDER, path->bytes,
                      slash ? (size_t)(slash - path->bytes) : 0, variant->owners);
}

bool landmarks_find(struct landmarks *landmarks, const struct variants *variants)
{
    const struct variant *list = variants->list.items;
    struct writer path = {0};
    bool found = true;
    for (size_t i = 0; found && i < variants->list.count; i++)
        found = !list[i].owners || add_names(landmarks, &list[i]);
    for (size_t i = 0; found && i < variants->list.count; i++)
        found = !list[i].owners || add_folder(landmarks, &list[i], &path);
    found &= !path.error;
    writer_free(&path);
    return found;
}

void landmarks_free(struct landmarks *landmarks)
{
    sym_map_free(&landmarks->owners);
}

/* How many last components the file must keep in the other build. Beneath a landmark, its folder is
 * part of the program's layout rather than of where that is installed: shop/views.py, beneath
 * manage.py, is not blog/views.py. */
static size_t fixed_components(const struct landmarks *landmarks, const char *file)
{
    const char *name = sym_base_name(file);
    for (const char *slash = file; *slash && (slash = strchr(slash + 1, '/'));)
        if (owners_of(landmarks, LANDMARK_FOLDER, file, (size_t)(slash - file)))
            return slash + 1 == name ? 1 : 2;
    return is_pseudo_file(file) || file_is_in_both(landmarks, file) ||
           (name == file && owners_of(landmarks, LANDMARK_FOLDER, "", 0));
}

struct matcher {
    struct namesakes group;
    const struct landmarks *landmarks;
    bool is_only_pair; /* the name has one function in each build */
};

/* 0 if they can't be one function. */
static size_t file_likeness(const struct matcher *matcher, const char *a, const char *b)
{
    size_t common = place_common_tail(a, b, '/');
    bool fits = place_differs_by_release(a, b) || place_is_same(a, b) ||
                (common >= fixed_components(matcher->landmarks, a) &&
                 common >= fixed_components(matcher->landmarks, b));
    return fits ? 1 + common : 0;
}

static size_t module_likeness(const struct matcher *matcher, const char *a, const char *b)
{
    if (place_has_same_stem(a, b))
        return 2 + SYM_MIN(place_common_tail(a, b, '/'), 8);
    return !module_is_in_both(matcher->landmarks, a) && !module_is_in_both(matcher->landmarks, b);
}

static size_t likeness(const struct matcher *matcher, const struct variant *a,
                       const struct variant *b)
{
    const struct traits *x = &a->traits, *y = &b->traits;
    if ((a->owners ^ b->owners) != BOTH || a->family != b->family ||
        traits_differ(x->package, y->package) || traits_differ(x->serial, y->serial) ||
        (traits_differ(x->parameters, y->parameters) && !matcher->is_only_pair))
        return 0;
    size_t modules = x->module && y->module ? module_likeness(matcher, x->module, y->module) : 1;
    if (!x->file || !y->file)
        return modules;
    size_t files = file_likeness(matcher, x->file, y->file);
    return files ? 16 * files + modules : 0;
}

/* The function of the other build that is most like this one; NO_ID if none or several are. */
static uint32_t likest(const struct matcher *matcher, uint32_t index)
{
    struct namesakes group = matcher->group;
    uint32_t best = NO_ID;
    size_t most = 0;
    for (uint32_t i = namesakes_near_start(group, index); i < namesakes_near_end(group, index);
         i++) {
        size_t found =
            group.list[i].leader == i ? likeness(matcher, &group.list[index], &group.list[i]) : 0;
        if (found >= most && found)
            best = found > most ? i : NO_ID;
        most = SYM_MAX(most, found);
    }
    return best;
}

void namesakes_match_builds(struct namesakes group, const struct landmarks *landmarks)
{
    size_t functions = 0;
    for (uint32_t i = group.first; i < group.end; i++)
        functions += group.list[i].leader == i;
    struct matcher matcher = {group, landmarks, functions == 2};
    bool matched = true;
    for (int round = 0; matched && round < MOST_ROUNDS; round++) {
        matched = false;
        for (uint32_t i = group.first; i < group.end; i++) {
            if (group.list[i].leader != i || group.list[i].owners != OWNER_BEFORE)
                continue;
            uint32_t after = likest(&matcher, i);
            if (after != NO_ID && likest(&matcher, after) == i) {
                namesakes_merge(group, after, i);
                matched = true;
            }
        }
    }
    for (uint32_t i = group.first; i < group.end; i++)
        group.list[i].leader = group.list[group.list[i].leader].leader;
}

static bool serial_is_in_both(struct namesakes group, uint32_t index)
{
    uint64_t owners = 0;
    for (uint32_t i = group.first; i < group.end && owners != BOTH; i++)
        if (group.list[i].traits.serial == group.list[index].traits.serial)
            owners |= group.list[i].owners;
    return owners == BOTH;
}

void namesakes_drop_unstable_serials(struct namesakes group)
{
    uint64_t owners = 0;
    for (uint32_t i = group.first; i < group.end; i++)
        owners |= group.list[i].owners;
    bool stable = group.end - group.first <= 4 * NEAREST_NAMESAKES;
    for (uint32_t i = group.first; stable && owners == BOTH && i < group.end; i++)
        stable = !group.list[i].traits.serial || serial_is_in_both(group, i);
    for (uint32_t i = group.first; !stable && i < group.end; i++)
        group.list[i].traits.serial = NULL;
}
