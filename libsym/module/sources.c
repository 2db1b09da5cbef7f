/* Look-ups in a module's detailed index. */
#include "module/details.h"

static struct sym_source_file file_at(const struct index *index, uint32_t offset)
{
    return offset ? *(struct sym_source_file *)pool_at(&index->pool, offset)
                  : (struct sym_source_file){0};
}

static const struct scope_details *details_at(const struct index *index, uint64_t offset)
{
    static const struct scope_details none;
    return offset ? pool_at(&index->pool, (uint32_t)offset) : &none;
}

static void set_declaration(const struct index *index, const struct scope_details *details,
                            struct sym_source *source)
{
    source->name = details->name;
    source->linkage_name = details->linkage_name;
    source->start_file = file_at(index, details->start_file);
    source->start_line = details->start_line;
    source->start_address = details->start_address;
}

static int visit_scopes(struct index *index, const struct row *row,
                        int (*visit)(void *user, const struct sym_source *), void *user)
{
    uint32_t file = row->file, offset = row->scope;
    struct position at = {0};
    if (row->line)
        at = *(struct position *)pool_at(&index->pool, row->line);
    for (;;) {
        struct scope *scope = offset ? index_scope(index, offset) : NULL;
        if (scope && scope->name & NAME_PENDING && index_prepare_scope(index, scope))
            return SYM_ENOMEM;
        const struct scope_details *details = details_at(index, scope ? scope->name : 0);
        struct sym_source source = {sizeof source, .file = file_at(index, file), .line = at.line,
                                    .column = at.column, .discriminator = at.discriminator};
        set_declaration(index, details, &source);
        int result = visit(user, &source);
        if (result || !scope || offset & SCOPE_IS_FUNCTION)
            return result;
        at = (struct position){scope->call_line, details->call_column, details->call_discriminator};
        file = scope->call_file;
        offset = scope->parent;
    }
}

/* Go's table says no more than a frame does. */
static int visit_frames(struct module *module, uint64_t address,
                        int (*visit)(void *user, const struct sym_source *), void *user)
{
    frame_vector frames = {0};
    int result = module_resolve(module, &(struct sym_location){address}, 1, 0, &frames);
    for (size_t i = 0; !result && i < frames.count; i++) {
        const struct sym_frame *frame = &frames.items[i];
        result = visit(user, &(struct sym_source){sizeof(struct sym_source), frame->function,
                                                  .file.name = frame->file, .line = frame->line});
    }
    sym_vector_free(&frames);
    return result;
}

static int load_index(struct module *module, struct index **index)
{
    if (module->is_awaiting)
        request_awaited_file(module);
    module->last_use = module->store->epoch;
    return index_load_detailed(module, index);
}

int module_sources(struct module *module, uint64_t address,
                   int (*visit)(void *user, const struct sym_source *), void *user)
{
    /* Clients end their requests with such an address, and it needs no DWARF. */
    if (address == UINT64_MAX)
        return SYM_ENOENT;
    struct index *index;
    if (load_index(module, &index))
        return SYM_ENOMEM;
    struct span *span = index_span_of(index, address);
    if (span->unit == NO_UNIT)
        return SYM_ENOENT;
    if (span->unit >= index->dwarf_units)
        return visit_frames(module, address, visit, user);
    if (!span->ready && index_prepare_span(index, span))
        return SYM_ENOMEM;
    if (!span->cells)
        return SYM_ENOENT;
    const struct row *row = cell_row(index, span_cell(index, span, address), address - span->start);
    return row->line || row->scope ? visit_scopes(index, row, visit, user) : SYM_ENOENT;
}

int module_variable(struct module *module, uint64_t address, struct sym_source *variable)
{
    struct index *index;
    if (load_index(module, &index))
        return SYM_ENOMEM;
    uint64_t offset;
    module_lock_index(module);
    int error = details_find_variable(index, address, &offset);
    module_unlock_index(module);
    if (error)
        return error;
    *variable = (struct sym_source){sizeof *variable};
    set_declaration(index, details_at(index, offset), variable);
    variable->start_address = address;
    return 0;
}
