#include "sites.h"

#include "jvm.h"
#include "lines.h"
#include "shapes.h"

#define MAX_INLINED 256
#define STUB_REACH 4096 /* how much to analyse around a pc in a routine of unknown extent */

struct draft {
    struct site *site;
    struct jvm *jvm;
    struct sym_reader reader;
};

/* A PcDesc: an offset in the code, and where its innermost scope is. */
struct description {
    int64_t pc_offset;
    uint64_t scope;
};

static struct description read_description(struct draft *draft, uint64_t index)
{
    const struct layout *layout = &draft->jvm->layout;
    uint64_t at = draft->site->blob->pcs + index * layout->nmethod.pc_size;
    return (struct description){sym_read_signed(&draft->reader, at, layout->nmethod.pc_offset),
                                sym_read_field(&draft->reader, at, layout->nmethod.pc_scope)};
}

/* A description stands at the end of the code that it is about. They are sorted, between sentinels
 * that have no scope. Past the last, this gives the last. */
static struct description find_description(struct draft *draft, int64_t pc_offset)
{
    uint64_t count = draft->site->blob->pc_count, low = 0, high = count;
    while (low < high) {
        uint64_t middle = low + (high - low) / 2;
        if (read_description(draft, middle).pc_offset < pc_offset)
            low = middle + 1;
        else
            high = middle;
    }
    static const int8_t nearby[] = {0, 1, 2, 3, -1, -2, -3};
    for (size_t i = 0; i < SYM_COUNT(nearby); i++) {
        uint64_t index = low + (uint64_t)(int64_t)nearby[i];
        struct description found = {0};
        if (index < count && (found = read_description(draft, index)).scope)
            return found;
    }
    return (struct description){0};
}

static bool add_frame(struct draft *draft, uint64_t address, uint32_t index, uint32_t flags)
{
    struct site *site = draft->site;
    const struct method *method = method_now_at(draft->jvm, address);
    if (!method || site->count == MAX_INLINED)
        return false;
    if (!site->count) {
        site->runs_continuations = method->runs_continuations;
        site->enters_continuation = method->enters_continuation;
    }
    site->frames[site->count++] =
        sym_location_line(method->compiled, method_line(method, index), flags);
    return true;
}

/* A scope is its caller's offset, a number in the blob's metadata, and a bytecode index plus one.
 */
static bool add_scopes(struct draft *draft, uint64_t scope, bool with_inlined, bool sure)
{
    const struct blob *blob = draft->site->blob;
    unsigned lowest_byte = draft->jvm->layout.release->lowest_byte;
    for (size_t depth = 0; depth < MAX_INLINED; depth++) {
        uint8_t bytes[15];
        struct sym_cursor cursor =
            sym_read_some(&draft->reader, blob->scopes + scope, bytes, sizeof bytes);
        scope = take_unsigned5(&cursor, lowest_byte);
        uint64_t number = take_unsigned5(&cursor, lowest_byte);
        uint32_t index = take_unsigned5(&cursor, lowest_byte);
        uint64_t method = sym_read_pointer(&draft->reader, blob->metadata + 8 * (number - 1));
        index -= index > 0;
        if (cursor.failed || draft->reader.failed || !number)
            return false;
        if (!scope)
            return add_frame(draft, method, index, sure ? 0 : SYM_FRAME_APPROXIMATE);
        if (with_inlined &&
            !add_frame(draft, method, index, SYM_FRAME_INLINED | (sure ? 0 : SYM_FRAME_GUESSED)))
            return false;
    }
    return false;
}

static bool describe_method(struct draft *draft, uint64_t pc, bool exact)
{
    struct site *site = draft->site;
    const struct blob *blob = site->blob;
    site->expected = shape_of_height(blob->frame_size);
    site->entry = SYM_MAX(blob->entry, blob->osr_entry);
    if (blob->kind == BLOB_COMPILED &&
        (pc == blob->deopt_handlers[0] || pc == blob->deopt_handlers[1])) {
        site->kind = SITE_DEOPTIMISED;
        return add_frame(draft, blob->identity.method, UINT32_MAX, 0);
    }
    enum method_part part =
        exact ? draft->jvm->machine->shape_in_method(draft->jvm, blob, pc, &site->expected)
              : PART_BODY;
    if (part == PART_CALL_STUB) {
        uint32_t object = jvm_intern(draft->jvm, stub_function("static call stub", true));
        site->frames[site->count++] = sym_location_line(object, 0, 0);
        return object;
    }
    int64_t pc_offset = (int64_t)(pc - blob->code);
    struct description found = {0};
    if (part != PART_PROLOGUE && !draft->jvm->history.gone)
        found = find_description(draft, pc_offset);
    bool inlines = blob->kind == BLOB_COMPILED && part != PART_PROLOGUE;
    if (!found.scope)
        return !draft->reader.failed &&
               add_frame(draft, blob->identity.method, 0, inlines ? SYM_FRAME_APPROXIMATE : 0);
    if (!exact && found.pc_offset == pc_offset)
        site->kind = SITE_CALL;
    /* Elsewhere the description is that of some later call, and knows nothing of what was inlined
     * here: a loop without polls, or the call of a stub that copies an array. */
    bool covers = part == PART_BODY && found.pc_offset >= pc_offset;
    return add_scopes(draft, found.scope, covers,
                      site->kind == SITE_CALL ||
                          (covers && draft->jvm->options.describes_every_pc));
}

static bool describe_stub(struct draft *draft, uint64_t pc, bool exact)
{
    struct site *site = draft->site;
    const struct blob *blob = site->blob;
    struct stub stub = stub_at(draft->jvm, blob, pc);
    site->frames[site->count++] = sym_location_line(stub.object, 0, 0);
    site->thaws = stub.thaws;
    if (blob->kind == BLOB_DISPATCH)
        site->expected = draft->jvm->machine->no_frame;
    else if (pc == draft->jvm->call_stub_return)
        site->expected = shape_of_frame_pointer();
    else if (!exact)
        site->expected = shape_of_height(blob->frame_size);

    if (blob->kind == BLOB_ROUTINES) {
        site->begin = stub.begin ? stub.begin : SYM_MAX(blob->code, pc - STUB_REACH);
        site->end = stub.end ? stub.end : SYM_MIN(blob->code_end, pc + STUB_REACH);
        site->entry = stub.begin;
    } else if (blob->frame_size) {
        site->entry = blob->code;
    }
    if (!exact && stub_is_return_barrier(draft->jvm, blob, pc))
        site->kind = SITE_RETURN_BARRIER;
    return stub.object;
}

static struct site *make_site(struct jvm *jvm, struct blob *blob, uint64_t pc, bool exact)
{
    union {
        struct site site;
        char room[sizeof(struct site) + MAX_INLINED * sizeof(struct sym_location)];
    } storage;
    struct site *site = &storage.site;
    *site = (struct site){.blob = blob, .begin = blob->code, .end = blob->code_end};
    struct draft draft = {site, jvm, jvm_reader(jvm)};
    if (!(blob_is_method(blob) ? describe_method : describe_stub)(&draft, pc, exact))
        return NULL;
    const struct target *target = &jvm->target;
    if (!exact && site->kind == SITE_UNDESCRIBED && !jvm->history.gone &&
        !target->host->follows_call(target->process, pc))
        site->kind = SITE_IMPOSSIBLE;
    /* The blob may have been freed while it was being read. */
    target->host->forget_reads(target->process);
    if (!blob_check(jvm, blob))
        return NULL;
    return jvm_keep(jvm, &jvm->sites, pc << 1 | exact, site,
                    sizeof *site + site->count * sizeof *site->frames);
}

struct site *site_at(struct jvm *jvm, uint64_t pc, bool exact, uint32_t *reason)
{
    struct site *site = sym_map_get_pointer(&jvm->sites, pc << 1 | exact);
    if (site && blob_is_current(jvm, site->blob))
        return site;
    struct blob *blob = blob_at(jvm, pc);
    if (!blob && !exact)
        blob = blob_at(jvm, pc - 1);
    site = blob ? make_site(jvm, blob, pc, exact) : NULL;
    *reason = jvm->history.gone     ? SYM_REASON_MEMORY_UNREADABLE
              : blob && !blob->dead ? SYM_REASON_BAD_METADATA
                                    : SYM_REASON_CODE_UNLOADED;
    return site;
}

struct sym_code_rule site_analysis(struct jvm *jvm, struct site *site, uint64_t pc, bool exact)
{
    if (!site->analysed)
        site->analysis = shape_by_analysis(jvm, site->begin, site->end, site->entry, pc, exact);
    site->analysed = !jvm->error;
    return site->analysis;
}
