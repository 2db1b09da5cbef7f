/* Most code lives as long as its process, and is cached for good. The code of dynamic methods and
 * collectible assemblies does not: between a sample and its unwinding it may be freed, and other
 * code put in its place, and the runtime keeps no record of when.
 *
 * So such a method is certain only if it was seen both before the sample and after it. One that is
 * first seen after the sample is flagged as late, and once the process is known to free code it is
 * not named at all. */
#include "sites.h"

#include "lines.h"
#include "methods.h"

#include <xxhash.h>

/* Where code has been replaced, the same method may come and go between two looks at it. It has to
 * stay this long before it is believed. */
#define SETTLING_NS 500000000U

struct method {
    struct sym_function function;
    uint32_t object, document; /* the function interned with that document as its file */
    uint32_t row;
    uint64_t module;

    /* Of collectible code. */
    bool collectible, freed;
    uint64_t start, header, identity;
    uint64_t known_from_ns, known_until_ns;
};

static const struct {
    const char *name;
    enum exit exit;
} stubs[] = {
    [STUB_PRECODE] = {"precode stub", EXIT_FRAMELESS},
    [STUB_JUMP] = {"jump stub", EXIT_FRAMELESS},
    [STUB_DISPATCH] = {"virtual dispatch stub", EXIT_FRAMELESS},
    [STUB_RESOLVE] = {"virtual resolve stub", EXIT_PUSHING},
    [STUB_IMPORT] = {"import thunk", EXIT_PUSHING},
    [STUB_WRITE_BARRIER] = {"write barrier", EXIT_FRAMELESS},
    [STUB_OTHER] = {"runtime stub", EXIT_FRAMELESS},
};

/* When the code was as the sample saw it. 0 if it still is. */
static uint64_t moment_of(const struct runtime *runtime, const struct sym_sample *sample)
{
    return runtime->target.offline || sample->flags & SYM_SAMPLE_STOPPED ? 0 : sample->time_ns;
}

static int intern(const struct runtime *runtime, struct sym_function function, uint32_t *object)
{
    function.size = sizeof function;
    function.language = LANGUAGE;
    return runtime->target.host->intern(runtime->target.host->context, &function, object);
}

static struct sym_location address_location(uint32_t object, uint64_t pc, bool exact)
{
    return (struct sym_location){pc, object, exact ? 0 : SYM_LOCATION_RETURN};
}

bool in_runtime_mapping(const struct runtime *runtime, uint64_t address)
{
    struct sym_mapping mapping = {.size = sizeof mapping};
    return !runtime->target.host->mapping_at(runtime->target.process, address, &mapping) &&
           mapping.path && mapping.flags & SYM_MAPPING_EXECUTABLE &&
           (sym_starts_with(mapping.path, "/memfd:doublemapper") ||
            sym_ends_with(mapping.path, ".dll"));
}

int site_unnamed(struct runtime *runtime, uint64_t pc, bool exact, uint32_t reason,
                 struct site *site)
{
    struct sym_mapping mapping = {.size = sizeof mapping};
    struct sym_function function = {.kind = SYM_KIND_JIT, .reason = reason};
    if (!runtime->target.host->mapping_at(runtime->target.process, pc - !exact, &mapping))
        function.module = mapping.path;
    *site = (struct site){
        .location = address_location(0, pc, exact),
        .exit = reason == SYM_REASON_CODE_UNLOADED ? EXIT_FREED_CODE : EXIT_UNKNOWN,
    };
    return intern(runtime, function, &site->location.object);
}

static int make_stub_site(const struct runtime *runtime, enum stub stub, struct site *site)
{
    struct sym_function function = {
        .name = stubs[stub].name, .kind = SYM_KIND_STUB, .flags = SYM_INTERNAL};
    *site = (struct site){.location = sym_location_line(0, 0, 0), .exit = stubs[stub].exit};
    return intern(runtime, function, &site->location.object);
}

/* Names alone would take another compilation of the same method for this one. */
static bool identify(const struct runtime *runtime, uint64_t header,
                     const struct method_names *names, uint64_t *identity)
{
    uint8_t bytes[128];
    size_t length = SYM_MIN(runtime->layout.code_header.functions + sizeof(struct runtime_function),
                            sizeof bytes);
    if (!read_bytes(&runtime->target, header, bytes, length))
        return false;
    *identity = XXH3_64bits(bytes, length);
    *identity = XXH3_64bits_withSeed(names->module_id, GUID_SIZE, *identity);
    *identity = XXH3_64bits_withSeed(names->name, strlen(names->name), *identity);
    *identity = XXH3_64bits_withSeed(names->raw, strlen(names->raw), *identity);
    return true;
}

static bool read_identity(struct runtime *runtime, uint64_t start, uint64_t header,
                          uint64_t *identity)
{
    uint64_t descriptor;
    struct method_names names;
    return code_read_method(runtime, start, header, &descriptor) &&
           !method_read_names(runtime, descriptor, true, &names) &&
           identify(runtime, header, &names, identity);
}

/* Samples come in batches, so one look serves all that were taken before it. */
static bool still_stands(struct runtime *runtime, struct method *method, uint64_t moment)
{
    if (!method->collectible)
        return true;
    if (method->freed)
        return false;
    if (runtime->target.offline || (moment && moment <= method->known_until_ns))
        return true;
    uint64_t now = monotonic_ns(), identity;
    method->freed = !read_identity(runtime, method->start, method->header, &identity) ||
                    identity != method->identity;
    runtime->frees_code |= method->freed;
    method->known_until_ns = now;
    return !method->freed;
}

static bool keep_string(struct runtime *runtime, const char *string, const char **kept)
{
    *kept = *string ? sym_arena_string(&runtime->arena, string) : NULL;
    return *kept || !*string;
}

/* What was read may have been freed and reused half way, so it is read twice. */
static bool begin_watching(struct runtime *runtime, struct method *method,
                           const struct method_names *names, bool replaces)
{
    uint64_t again;
    if (!identify(runtime, method->header, names, &method->identity))
        return false;
    method->known_until_ns = monotonic_ns();
    method->known_from_ns = method->known_until_ns + (replaces ? SETTLING_NS : 0);
    runtime->target.host->forget_reads(runtime->target.process);
    return read_identity(runtime, method->start, method->header, &again) &&
           again == method->identity;
}

static int find_method(struct runtime *runtime, const struct code *code, uint64_t moment,
                       bool replaces, struct method **found)
{
    *found = sym_map_get_pointer(&runtime->methods, code->start);
    if (*found && still_stands(runtime, *found, moment) && (*found)->header == code->header)
        return 0;
    if (*found && (*found)->collectible)
        replaces = runtime->frees_code = (*found)->freed = true;

    struct method_names names;
    int error = method_read_names(runtime, code->method, code->collectible, &names);
    if (error)
        return error;
    struct method method = {
        .function = {.kind = names.is_stub ? SYM_KIND_STUB : SYM_KIND_JIT,
                     .flags = names.is_stub ? SYM_INTERNAL : 0,
                     .reason = names.reason},
        .row = names.row,
        .module = names.module,
        .collectible = code->collectible,
        .start = code->start,
        .header = code->header,
        .known_from_ns = replaces ? monotonic_ns() : 0,
    };
    if (code->collectible && !begin_watching(runtime, &method, &names, replaces))
        return SYM_EFAULT;
    if (!keep_string(runtime, names.name, &method.function.name) ||
        !keep_string(runtime, names.raw, &method.function.raw) ||
        !keep_string(runtime, names.module_name, &method.function.module) ||
        !(*found = sym_arena_alloc(&runtime->arena, sizeof method)))
        return SYM_ENOMEM;
    **found = method;
    return sym_map_put_pointer(&runtime->methods, code->start, *found) ? 0 : SYM_ENOMEM;
}

/* A PDB that can't be used leaves the name, and puts its reason beside it. */
static int locate_source(struct runtime *runtime, struct method *method, const struct code *code,
                         uint64_t address, struct sym_location *location)
{
    struct sym_function function = method->function;
    struct source_position position = {0};
    struct assembly *assembly = NULL;
    int error = 0;
    if (method->row &&
        !(error = assembly_find(runtime, method->module, code->collectible, &assembly)))
        error = lines_open_pdb(runtime, assembly);
    if (error)
        return error;
    if (assembly)
        function.reason = assembly->pdb_reason;
    bool valid = !assembly || !assembly->pdb_bytes ||
                 lines_find(runtime, assembly, method->row, code, address, &position);
    if (valid && method->object && position.document == method->document) {
        *location = sym_location_line(method->object, position.line, 0);
        return 0;
    }

    char path[PATH_MAX];
    struct sym_text file = sym_text_in(path, sizeof path);
    if (valid && assembly && position.document)
        valid = pdb_add_document_name(&file, &assembly->pdb, position.document);
    if (valid)
        function.file = path;
    else
        function.reason = SYM_REASON_BAD_METADATA;
    *location = sym_location_line(0, valid ? position.line : 0, 0);
    error = intern(runtime, function, &location->object);
    if (!error && valid) {
        method->object = location->object;
        method->document = position.document;
    }
    return error;
}

static int make_method_site(struct runtime *runtime, const struct code *code, uint64_t pc,
                            bool exact, struct site *site)
{
    site->in_funclet = code->base + code->function.begin != code->start;
    site->exit =
        code_find_rule(runtime, code, pc, exact, &site->rule) ? EXIT_BY_RULE : EXIT_UNKNOWN;
    if (site->method->function.name)
        return locate_source(runtime, site->method, code, pc - !exact, &site->location);
    site->location = address_location(0, pc, exact);
    return intern(runtime, site->method->function, &site->location.object);
}

/* The runtime lists neither its smallest stubs nor what it has freed. Those stubs make no calls. */
static int make_unlisted_site(struct runtime *runtime, uint64_t pc, bool exact, bool had_code,
                              struct site *site)
{
    struct sym_mapping mapping = {.size = sizeof mapping};
    bool double_mapped = !runtime->target.host->mapping_at(runtime->target.process, pc, &mapping) &&
                         mapping.path && sym_starts_with(mapping.path, "/memfd:doublemapper");
    if (!double_mapped && !had_code)
        return SYM_ENOENT;
    enum stub stub = exact && !had_code ? code_classify_unlisted(runtime, pc) : STUB_NONE;
    if (stub)
        return make_stub_site(runtime, stub, site);
    runtime->frees_code = true;
    return site_unnamed(runtime, pc, exact, SYM_REASON_CODE_UNLOADED, site);
}

/* A method that is found but not named can still be left by its unwind codes. */
static int make_lost_site(struct runtime *runtime, const struct code *code, uint64_t pc, bool exact,
                          struct site *site)
{
    runtime->frees_code |= code->collectible;
    int error =
        site_unnamed(runtime, pc, exact,
                     code->collectible ? SYM_REASON_CODE_UNLOADED : SYM_REASON_UNKNOWN_CODE, site);
    uint64_t offset = pc - !exact - code->base;
    if (!code->collectible && code->function.begin <= offset && offset < code->function.end &&
        code_find_rule(runtime, code, pc, exact, &site->rule))
        site->exit = EXIT_BY_RULE;
    return error;
}

static int remember(struct runtime *runtime, uint64_t key, const struct site *site)
{
    struct site *copy = sym_arena_alloc(&runtime->arena, sizeof *copy);
    if (!copy)
        return SYM_ENOMEM;
    *copy = *site;
    return sym_map_put_pointer(&runtime->sites, key, copy) ? 0 : SYM_ENOMEM;
}

static uint64_t key_of(uint64_t pc, bool exact)
{
    return pc << 1 | exact;
}

static int make_site(struct runtime *runtime, uint64_t moment, uint64_t pc, bool exact,
                     bool had_code, struct site *site)
{
    struct code code;
    *site = (struct site){0};
    int error = code_find(runtime, pc - !exact, &code);
    if (error == SYM_ENOENT) {
        error = make_unlisted_site(runtime, pc, exact, had_code, site);
        return error;
    }
    if (error && error != SYM_EFORMAT)
        return error;
    if (!error && code.stub) {
        error = make_stub_site(runtime, code.stub, site);
        return error || code.collectible ? error : remember(runtime, key_of(pc, exact), site);
    }
    if (!error && !(error = find_method(runtime, &code, moment, had_code, &site->method)))
        error = make_method_site(runtime, &code, pc, exact, site);
    if (!error || error == SYM_ENOMEM)
        return error ? error : remember(runtime, key_of(pc, exact), site);
    uint64_t word;
    if (!read_number(&runtime->target, runtime->globals[GLOBAL_CODE_RANGES], 8, &word))
        return SYM_EFAULT; /* the process has gone */
    return make_lost_site(runtime, &code, pc, exact, site);
}

int site_find(struct runtime *runtime, const struct sym_sample *sample, uint64_t pc, bool exact,
              struct site *site)
{
    if (pc >> 63)
        return SYM_ENOENT;
    uint64_t moment = moment_of(runtime, sample);
    const struct site *known = sym_map_get_pointer(&runtime->sites, key_of(pc, exact));
    if (known && (!known->method || still_stands(runtime, known->method, moment))) {
        *site = *known;
    } else {
        int error = make_site(runtime, moment, pc, exact, known != NULL, site);
        if (error)
            return error;
    }
    if (!site->method || !moment || moment >= site->method->known_from_ns)
        return 0;
    if (runtime->frees_code)
        return site_unnamed(runtime, pc, exact, SYM_REASON_CODE_UNLOADED, site);
    site->location.flags |= SYM_LATE;
    return 0;
}
