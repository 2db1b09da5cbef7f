/* What a frame's raw name and paths say of its function beyond its name. */
#include "cli/demangle.h"
#include "formats/write/frames.h"
#include "formats/write/places.h"
#include "formats/write/variants.h"

#include <ctype.h>
#include <libsym/kit/text.h>

#define DIGITS "0123456789"
#define LONGEST_NAME 4096

static const char *keep_scratch(struct variants *variants)
{
    const char *text = variants_keep(variants, variants->scratch.bytes, variants->scratch.length);
    variants->scratch.length = 0;
    return text;
}

/* A raw name on the JVM is "package.Class.method". */
static const char *jvm_package(struct variants *variants, const struct sym_frame *frame)
{
    if (!frame->raw)
        return frame->file ? variants_keep(variants, "", 0) : NULL;
    const char *owner = place_tail(frame->raw, 2, '.');
    /* Scala's top-level functions are already named after their package's last part. */
    const char *last = place_tail(frame->raw, 3, '.');
    if (last < owner && !strncmp(frame->function, last, (size_t)(owner - last)) &&
        (sym_starts_with(owner, "package") || strstr(owner, "$package")))
        owner = last;
    return variants_keep(variants, frame->raw,
                         owner > frame->raw ? (size_t)(owner - frame->raw - 1) : 0);
}

/* Mangled names can't be compared as they are: a constructor has several, and so has a clone. */
static const char *cpp_parameters(struct variants *variants, const char *raw)
{
    char mangled[LONGEST_NAME], name[LONGEST_NAME];
    struct sym_text text = sym_text_in(mangled, sizeof mangled);
    sym_text_add_bytes(&text, raw, strcspn(raw, ".@"));
    struct sym_text demangled = sym_text_in(name, sizeof name);
    bool is_demangled =
        !text.overflowed && demangle_into(&demangled, cplus_demangle_v3_callback, mangled,
                                          DMGL_PARAMS | DMGL_ANSI | DMGL_RET_DROP);
    const char *at = is_demangled ? strrchr(name, ')') : NULL;
    for (size_t depth = 0; at && at > name; at--) {
        depth += *at == ')';
        if (*at == '(' && !--depth)
            return variants_keep(variants, at, strlen(at));
    }
    return NULL;
}

/* "Type::Method(int32)". The state machine of an async method or an iterator, "<Method>d__2", is
 * part of a method whose parameters it doesn't give. */
static const char *dotnet_parameters(struct variants *variants, const char *raw)
{
    const char *method = strstr(raw, "::"), *open = method ? strchr(method, '(') : NULL;
    const char *close = open ? strrchr(open, ')') : NULL;
    if (!close || strstr(raw, ">d"))
        return NULL;
    return variants_keep(variants, open, (size_t)(close + 1 - open));
}

/* The numbers in "App.lambda$main$0", "A$$anonfun$f$1.apply" or "<Run>b__3_5", as "#0". */
static const char *lambda_number(struct variants *variants, const char *raw)
{
    struct writer *out = &variants->scratch;
    for (const char *at = raw; *at && *at != '('; at++) {
        size_t marker = *at == '$' ? 1 : sym_starts_with(at, ">b__") ? 4 : 0;
        size_t length = marker ? strspn(at + marker, DIGITS "_") : 0;
        if (length && isdigit((uint8_t)at[marker]) && !isalpha((uint8_t)at[marker + length])) {
            write_char(out, out->length ? '.' : '#');
            write_bytes(out, at + marker, length);
        }
    }
    return out->length ? keep_scratch(variants) : NULL;
}

/* A script's function may have its first line, and perhaps a column, at the end of its raw name. */
static const char *first_line(struct variants *variants, const char *raw)
{
    const char *end = raw + strlen(raw), *start = end;
    for (const char *colon; (colon = memrchr(raw, ':', (size_t)(start - raw))) &&
                            colon + 1 < start && colon + 1 + strspn(colon + 1, DIGITS) == start;)
        start = colon;
    return start < end ? variants_keep(variants, start, (size_t)(end - start)) : NULL;
}

bool frame_is_global(const struct sym_frame *frame)
{
    const char *raw = frame->raw;
    if (!raw || raw[0] != '_' || (raw[1] != 'Z' && raw[1] != 'R'))
        return frame->language && !strcmp(frame->language, "go");
    if (raw[2] == 'L' || sym_starts_with(raw, "_ZZL") || strstr(raw, "_GLOBAL__N_") ||
        strstr(raw, "$_"))
        return false;
    /* Mangling puts an L before the length and name of a static function in a namespace. */
    for (const char *at = raw; (at = strchr(at + 1, 'L'));) {
        if (!isdigit((uint8_t)at[1]))
            continue;
        const char *name = place_tail(frame->function, 1, ':');
        if (!strncmp(at + 1 + strspn(at + 1, DIGITS), name, strcspn(name, "<")))
            return false;
    }
    return true;
}

void variant_read_traits(struct variants *variants, struct variant *variant)
{
    const struct sym_frame *frame = variant->frame;
    struct traits *traits = &variant->traits;
    if (!frame->function)
        return;
    const char *raw = frame->raw ? frame->raw : "", *family = frame_family(frame);
    bool is_jvm = !strcmp(family, "jvm"), is_dotnet = !strcmp(family, "dotnet");
    if (is_jvm)
        traits->package = jvm_package(variants, frame);
    /* A class's package and name are all of its identity, whatever Kotlin inlined into it. */
    if (frame->file && !(traits->package && *traits->package)) {
        place_write_normal(&variants->scratch, frame->file);
        traits->file = keep_scratch(variants);
        const char *name = sym_base_name(traits->file);
        traits->file_name = variants_keep(variants, name, strlen(name));
    }
    /* The kernel's image is a module by this name, or vmlinux. A perf map is no module at all. */
    if (frame->module && !is_jvm && strcmp(frame->module, "[kernel]") != 0 &&
        (is_dotnet || frame->kind == SYM_KIND_NATIVE || frame->kind == SYM_KIND_KERNEL))
        traits->module = frame->module;

    /* In a comparison, a generic's instances have one name, and their parameters differ. */
    bool is_generic = strstr(frame->function, "\u2026") || strstr(frame->function, "{lambda}");
    if (!is_generic && is_dotnet)
        traits->parameters = dotnet_parameters(variants, raw);
    else if (!is_generic && sym_starts_with(raw, "_Z") && strcmp(frame->language, "rust") != 0)
        traits->parameters = cpp_parameters(variants, raw);

    if (variant->ordinal) {
        write_format(&variants->scratch, "#%u", variant->ordinal);
        traits->serial = keep_scratch(variants);
    } else if (is_jvm || is_dotnet) {
        if (sym_ends_with(frame->function, "<lambda>"))
            traits->serial = lambda_number(variants, raw);
    } else if (frame->kind == SYM_KIND_INTERPRETED || frame->kind == SYM_KIND_JIT) {
        traits->serial = first_line(variants, raw);
    }
}
