#include "sites.h"

#include "compilations.h"
#include "lines.h"

#include <limits.h>

#define CODE_HEAP_PATH "/memfd:doublemapper"
/* The runtime reserves this much for its code when it starts, and loads its core library first. */
#define CODE_RESERVE (UINT64_C(2) << 30)
#define BELOW_CORE_LIBRARY (UINT64_C(16) << 20)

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
    [STUB_UNLISTED] = {"runtime stub", EXIT_ANY_STUB},
};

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
           (sym_starts_with(mapping.path, CODE_HEAP_PATH) || sym_ends_with(mapping.path, ".dll"));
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
        .name = stubs[stub].name, .kind = SYM_KIND_STUB, .flags = SYM_FRAME_INTERNAL};
    *site = (struct site){.location = sym_location_line(0, 0, 0), .exit = stubs[stub].exit};
    return intern(runtime, function, &site->location.object);
}

/* A PDB that can't be used leaves the name, and puts its reason beside it. */
static int locate_source(struct runtime *runtime, struct compilation *method,
                         const struct code *code, uint64_t address, struct sym_location *location)
{
    struct sym_function function = method->function;
    struct source_position position = {0};
    struct assembly *assembly = NULL;
    uint32_t flags = 0;
    int error = 0;
    if (method->row &&
        !(error = assembly_find(runtime, method->module, code->collectible, &assembly)))
        error = lines_open_pdb(runtime, assembly);
    if (error)
        return error;
    if (assembly)
        function.reason = assembly->pdb_reason;
    if (assembly && assembly->pdb_bytes)
        error = lines_find(runtime, assembly, method, code, address, &position, &flags);
    if (error == SYM_ENOMEM)
        return error;
    bool valid = !error;
    if (valid && method->object && position.document == method->document) {
        *location = sym_location_line(method->object, position.line, flags);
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
    *location = sym_location_line(0, valid ? position.line : 0, valid ? flags : 0);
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
    if (site->compilation->function.name)
        return locate_source(runtime, site->compilation, code, pc - !exact, &site->location);
    site->location = address_location(0, pc, exact);
    return intern(runtime, site->compilation->function, &site->location.object);
}

/* The runtime lists neither its smallest stubs nor what it has freed. Those stubs make no calls. */
static int make_unlisted_site(struct runtime *runtime, uint64_t pc, bool exact, bool had_code,
                              struct site *site)
{
    struct sym_mapping mapping = {.size = sizeof mapping};
    bool mapped = !runtime->target.host->mapping_at(runtime->target.process, pc, &mapping);
    bool double_mapped = mapped && mapping.path && sym_starts_with(mapping.path, CODE_HEAP_PATH);
    /* .NET 6 has all of its stubs in anonymous memory. */
    if (!double_mapped && !had_code)
        return mapped && !mapping.path && mapping.flags & SYM_MAPPING_EXECUTABLE && exact &&
                       pc + BELOW_CORE_LIBRARY - runtime->core_library < CODE_RESERVE &&
                       code_classify_unlisted(runtime, pc) == STUB_UNLISTED
                   ? make_stub_site(runtime, STUB_UNLISTED, site)
                   : SYM_ENOENT;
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

/* A null reference faults, and the runtime then makes it seem that the faulting instruction called
 * its handler. That address is exact, though it is found as a return address. */
static int find_code(struct runtime *runtime, uint64_t pc, bool *exact, struct code *code)
{
    int error = code_find(runtime, pc - !*exact, code);
    struct code faulted;
    if (*exact || (!error && runtime->target.host->follows_call(runtime->target.process, pc)) ||
        code_find(runtime, pc, &faulted) || faulted.stub)
        return error;
    *code = faulted;
    *exact = true;
    return 0;
}

static int make_site(struct runtime *runtime, const struct sym_sample *sample, uint64_t pc,
                     bool exact, bool had_code, struct site *site)
{
    struct code code;
    uint64_t key = key_of(pc, exact);
    *site = (struct site){0};
    int error = find_code(runtime, pc, &exact, &code);
    if (error == SYM_ENOENT)
        return make_unlisted_site(runtime, pc, exact, had_code, site);
    if (error && error != SYM_EFORMAT)
        return error;
    if (!error && code.stub) {
        error = make_stub_site(runtime, code.stub, site);
        return error || code.collectible ? error : remember(runtime, key, site);
    }
    if (!error && !(error = compilation_find(runtime, &code, sample, had_code, &site->compilation)))
        error = make_method_site(runtime, &code, pc, exact, site);
    if (!error || error == SYM_ENOMEM)
        return error ? error : remember(runtime, key, site);
    struct sym_reader reader = runtime_reader(runtime);
    if (sym_reader_process_gone(&reader, runtime->globals[GLOBAL_CODE_RANGES]))
        return SYM_EFAULT;
    return make_lost_site(runtime, &code, pc, exact, site);
}

int site_find(struct runtime *runtime, const struct sym_sample *sample, uint64_t pc, bool exact,
              struct site *site)
{
    if (pc >> 63)
        return SYM_ENOENT;
    const struct site *known = sym_map_get_pointer(&runtime->sites, key_of(pc, exact));
    if (known && (!known->compilation || compilation_stands(runtime, known->compilation, sample))) {
        *site = *known;
    } else {
        int error = make_site(runtime, sample, pc, exact, known != NULL, site);
        if (error)
            return error;
    }
    enum sym_trust trust =
        site->compilation ? compilation_trust(runtime, site->compilation, sample) : SYM_TRUST_SURE;
    if (trust == SYM_TRUST_NONE)
        return site_unnamed(runtime, pc, exact, SYM_REASON_CODE_UNLOADED, site);
    site->location.flags |= sym_trust_flags(trust);
    return 0;
}
