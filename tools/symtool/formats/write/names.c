#include "formats/write/names.h"

#include "formats/write/frames.h"
#include "formats/write/namesakes.h"
#include "formats/write/places.h"

#include <libsym/kit/text.h>
#include <xxhash.h>

struct labeller {
    struct names *names;
    struct variants variants;
    struct landmarks landmarks;
    language_sign *sign;
    struct intern_table signs;
    struct writer label;
    struct sym_map functions; /* the hash of a label and a sign -> function + 1 */
    uint32_t *of_variants;    /* by `id`: its function */
};

/* What a label shows besides the name. Of a path or a package, so many last components. */
struct qualifiers {
    size_t module, file, package;
    bool language, parameters, serial;
};

static bool share_a_module(const struct variant *a, const struct variant *b)
{
    return !traits_differ(a->traits.module, b->traits.module) ||
           (a->frame->build_id && a->frame->build_id == b->frame->build_id);
}

static void lengthen(size_t *count, const char *own, const char *other, char separator)
{
    size_t needed = 1 + (other ? place_common_tail(own, other, separator) : 0);
    *count = SYM_MAX(*count, needed);
}

/* Adds what tells `own` from `other`. If only `other` has such a trait, its label will show it. */
static void tell_apart(struct qualifiers *shown, const struct variant *own,
                       const struct variant *other)
{
    const struct traits *a = &own->traits, *b = &other->traits;
    bool same_file = a->file_name == b->file_name && (!a->file || place_is_same(a->file, b->file));
    bool same_module = share_a_module(own, other);
    bool same_place = same_file && (a->file || same_module);
    if (own->family != other->family) {
        if (own->frame->kind == SYM_KIND_KERNEL || other->frame->kind == SYM_KIND_KERNEL)
            shown->language |= own->frame->kind == SYM_KIND_KERNEL;
        else if (a->package && *a->package)
            lengthen(&shown->package, a->package, NULL, '.');
        else if (a->file)
            lengthen(&shown->file, a->file, b->file, '/');
        else if (a->module)
            lengthen(&shown->module, a->module, b->module, '/');
        else
            shown->language = true;
    } else if (a->package != b->package) {
        if (a->package && *a->package)
            lengthen(&shown->package, a->package, b->package, '.');
    } else if (!same_file && a->file) {
        lengthen(&shown->file, a->file, a->file_name == b->file_name ? b->file : NULL, '/');
    } else if (a->parameters != b->parameters && same_place) {
        shown->parameters = a->parameters;
    } else if (a->serial != b->serial && same_place) {
        shown->serial = a->serial;
    } else if (!same_module) {
        lengthen(&shown->module, a->module, b->module, '/');
    } else if (same_file) {
        shown->language |= own->frame->language != other->frame->language;
    }
}

/* `last` is the variant before, which mostly has the same language; or NULL. */
static void set_family(struct labeller *labeller, struct variant *variant,
                       const struct variant *last)
{
    if (last && last->frame->language == variant->frame->language &&
        last->frame->kind == variant->frame->kind) {
        variant->family = last->family;
        variant->sign = last->sign;
        return;
    }
    const char *family = frame_family(variant->frame);
    const char *sign = labeller->sign(variant->frame);
    variant->family = family;
    variant->sign = intern(&labeller->signs, sign, strlen(sign));
    labeller->variants.failed |= variant->sign == NO_ID;
}

static void write_qualifier(struct writer *out, const char *text, char separator)
{
    write_string(out, text);
    write_char(out, separator);
}

/* Returns where the label goes on after its file or module. */
static size_t write_label(struct writer *out, const struct variant *variant,
                          struct qualifiers shown)
{
    const struct traits *traits = &variant->traits;
    if (shown.language && variant->frame->language)
        write_qualifier(out, variant->frame->language, ':');
    if (shown.module)
        write_qualifier(out, place_tail(traits->module, shown.module, '/'), ':');
    if (shown.file)
        write_qualifier(out, place_tail(traits->file, shown.file, '/'), ':');
    size_t unplaced = out->length;
    if (shown.package)
        write_qualifier(out, place_tail(traits->package, shown.package, '.'), '.');
    write_string(out, variant->name);
    write_string(out, shown.parameters ? traits->parameters : "");
    write_string(out, shown.serial ? traits->serial : "");
    return unplaced;
}

/* A label that a function of another name has is one that was read back from a view, so the two are
 * one function. Among namesakes, whose functions are numbered from `first` on, it gets a number. */
static uint32_t add_function(struct labeller *labeller, const struct variant *variant,
                             struct qualifiers shown, size_t first)
{
    struct names *names = labeller->names;
    struct writer *label = &labeller->label;
    const char *text = variant->name;
    size_t unplaced = 0, length = strlen(text);
    if (shown.module || shown.file || shown.package || shown.language || shown.parameters ||
        shown.serial || first < names->functions.count) {
        label->length = 0;
        unplaced = write_label(label, variant, shown);
        length = label->length;
        text = label->bytes;
    }
    uint64_t key, known;
    for (size_t number = 2, stem = length;;
         number += number > NEAREST_NAMESAKES ? variant->id + 1 : 1) {
        if (label->error)
            return NO_ID;
        key = XXH3_64bits_withSeed(text, length, variant->sign);
        known = sym_map_get(&labeller->functions, key);
        if (known <= first)
            break;
        label->length = stem;
        write_format(label, "#%zu", number);
        length = label->length;
        text = label->bytes;
    }
    if (known)
        return (uint32_t)(known - 1);
    if (text != variant->frame->function && !(text = sym_arena_copy(&names->labels, text, length)))
        return NO_ID;
    struct named_function function = {text, text + unplaced, variant->frame, shown.module != 0};
    if (!sym_vector_push(&names->functions, function) ||
        !sym_map_put(&labeller->functions, key, names->functions.count))
        return NO_ID;
    return (uint32_t)(names->functions.count - 1);
}

static void join_namesakes(struct labeller *labeller, struct namesakes group)
{
    bool is_comparison = labeller->variants.is_comparison;
    for (uint32_t i = group.first; i < group.end; i++)
        variant_read_traits(&labeller->variants, &group.list[i]);
    if (is_comparison)
        namesakes_drop_unstable_serials(group);
    namesakes_join(group, is_comparison);
    if (is_comparison)
        namesakes_match_builds(group, &labeller->landmarks);
}

static bool label_namesakes(struct labeller *labeller, struct namesakes group)
{
    struct variant *list = group.list;
    list[group.first].leader = group.first;
    if (group.end - group.first > 1)
        join_namesakes(labeller, group);
    size_t first = labeller->names->functions.count;
    for (uint32_t i = group.first; i < group.end; i++) {
        if (list[i].leader != i)
            continue;
        struct qualifiers shown = {0};
        for (uint32_t j = namesakes_near_start(group, i); j < namesakes_near_end(group, i); j++)
            if (list[j].leader != i && list[list[j].leader].sign == list[i].sign)
                tell_apart(&shown, &list[i], &list[list[j].leader]);
        labeller->of_variants[list[i].id] = add_function(labeller, &list[i], shown, first);
        if (labeller->of_variants[list[i].id] == NO_ID)
            return false;
    }
    for (uint32_t i = group.first; i < group.end; i++)
        labeller->of_variants[list[i].id] = labeller->of_variants[list[list[i].leader].id];
    return true;
}

/* Puts namesakes together, in the order in which their names were met. A variant that no sample
 * shows has no namesakes, and comes last. */
static bool sort_by_name(struct variants *variants)
{
    size_t names = variants->by_name.count, count = variants->list.count;
    size_t *starts = calloc(names + 2, sizeof *starts);
    struct variant *sorted = calloc(count + 1, sizeof *sorted), *list = variants->list.items;
    bool done = starts && sorted;
    for (size_t i = 0; done && i < count; i++)
        starts[(list[i].owners ? list[i].name_id : names) + 1]++;
    for (size_t i = 0; done && i < names; i++)
        starts[i + 1] += starts[i];
    for (size_t i = 0; done && i < count; i++)
        sorted[starts[list[i].owners ? list[i].name_id : names]++] = list[i];
    if (done) {
        variants->list.items = sorted;
        variants->list.capacity = count;
    }
    free(starts);
    free(done ? list : sorted);
    return done;
}

static bool label_all(struct labeller *labeller)
{
    struct variants *variants = &labeller->variants;
    struct namesakes group = {variants->list.items};
    for (size_t i = 0; i < variants->list.count; i++)
        set_family(labeller, &group.list[i], i ? &group.list[i - 1] : NULL);
    for (; group.first < variants->list.count; group.first = group.end) {
        const struct variant *head = &group.list[group.first];
        group.end = group.first + 1;
        while (group.end < variants->list.count && group.list[group.end].owners &&
               group.list[group.end].name == head->name)
            group.end++;
        if (!label_namesakes(labeller, group))
            return false;
    }
    return !variants->failed;
}

/* The kernel has its own memset and strlen. They get the same labels in tables as in pprof. */
static const char *named_language(const struct sym_frame *frame)
{
    return frame->kind == SYM_KIND_KERNEL ? "native" : frame_family(frame);
}

const char *no_language_sign(const struct sym_frame *frame)
{
    (void)frame;
    return "";
}

bool names_build_for(struct names *names, const struct view *view, language_sign *sign)
{
    struct labeller labeller = {names, .sign = sign ? sign : named_language};
    struct variants *variants = &labeller.variants;
    bool built =
        variants_collect(variants, view) && sort_by_name(variants) &&
        (!variants->is_comparison || landmarks_find(&labeller.landmarks, variants)) &&
        (labeller.of_variants = calloc(variants->list.count + 1, sizeof *labeller.of_variants)) &&
        label_all(&labeller) &&
        sym_vector_reserve(&names->frame_functions, variants->of_frames.count);
    for (size_t i = 0; built && i < variants->of_frames.count; i++)
        names->frame_functions.items[names->frame_functions.count++] =
            labeller.of_variants[variants->of_frames.items[i]];
    variants_free(variants);
    landmarks_free(&labeller.landmarks);
    writer_free(&labeller.label);
    sym_map_free(&labeller.functions);
    intern_table_free(&labeller.signs);
    free(labeller.of_variants);
    return built;
}

void names_free(struct names *names)
{
    sym_vector_free(&names->functions);
    sym_vector_free(&names->frame_functions);
    sym_arena_free(&names->labels);
}

uint64_t names_fingerprint(const struct named_function *function)
{
    const struct sym_frame *frame = function->frame;
    struct variants variants = {0};
    struct variant variant = {frame};
    variant_read_traits(&variants, &variant);
    const struct traits *traits = &variant.traits;
    char buffer[FRAME_LABEL_SIZE];
    const char *parts[] = {frame_label(frame, buffer),
                           frame_family(frame),
                           traits->package,
                           traits->file ? traits->file : traits->module,
                           traits->parameters,
                           traits->serial};
    uint64_t hash = 0;
    for (size_t i = 0; i < SYM_COUNT(parts); i++)
        hash = parts[i] ? XXH3_64bits_withSeed(parts[i], strlen(parts[i]), hash) : hash;
    variants_free(&variants);
    return hash;
}
