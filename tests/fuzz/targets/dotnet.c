/* The .NET plugin, and each of its formats alone: a tape reaches only a few rows of them. */
#include "targets/tapes.h"

#include "formats/pe.h"
#include "formats/ready_to_run.h"
#include "formats/signature.h"
#include "formats/spelling.h"

#define MOST_ROWS 48U
#define CODE_SIZE 64

const struct sym_plugin *sym_plugin_dotnet(void);

static bool run_memory(const uint8_t *data, size_t size)
{
    return run_tape(sym_plugin_dotnet(), data, size);
}

static bool name_row(const struct metadata *metadata, uint32_t row)
{
    char type[MAX_NAME_SIZE], name[MAX_NAME_SIZE];
    uint32_t cells[MAX_COLUMNS];
    struct sym_text text = sym_text_in(type, sizeof type);
    signature_add_type_def(&text, metadata, row);
    fuzz_touch(metadata_generic_parameter(metadata, TABLE_TYPE_DEF, row, 0));
    fuzz_touch(metadata_generic_parameter(metadata, TABLE_METHOD_DEF, row, 1));
    metadata_type_has_method(metadata, row, row);
    if (!metadata_row(metadata, TABLE_METHOD_DEF, row, cells))
        return false;
    const char *method = metadata_string(metadata, cells[METHOD_NAME]);
    text = sym_text_in(name, sizeof name);
    if (method)
        spell_method(&text, &(struct runtime_name){slice_of(type), slice_of(method), slice_of("")});
    return signature_add_parameters(&text, metadata,
                                    metadata_blob(metadata, cells[METHOD_SIGNATURE]));
}

static bool place_row(const struct metadata *pdb, uint32_t row)
{
    char path[256];
    struct sym_text text = sym_text_in(path, sizeof path);
    struct source_position position;
    return pdb_find_position(pdb, row, row % 2 ? IL_OFFSET_LAST : row, &position) &&
           pdb_add_document_name(&text, pdb, position.document);
}

static void touch_bytes(const uint8_t *bytes, size_t length)
{
    volatile uint8_t last = bytes ? bytes[length - 1] : 0;
    (void)last;
}

/* An assembly, or a portable PDB. */
static bool run_metadata(const uint8_t *data, size_t size)
{
    struct span bytes = span_of(data, size);
    struct pe pe;
    if (pe_parse(&pe, bytes, size % 2)) {
        struct pe_debug debug;
        pe_read_debug(&pe, &debug);
        fuzz_touch(debug.path);
        touch_bytes(debug.embedded.length ? debug.embedded.bytes : NULL, debug.embedded.length);
        bytes = pe_metadata(&pe);
    }
    struct metadata metadata;
    if (!metadata_parse(&metadata, bytes))
        return false;
    touch_bytes(metadata_module_id(&metadata), GUID_SIZE);
    touch_bytes(pdb_id(&metadata), PDB_ID_SIZE);
    bool understood = false;
    for (uint32_t row = 0; row < MOST_ROWS; row++) {
        understood |= name_row(&metadata, row);
        understood |= place_row(&metadata, row);
    }
    return understood;
}

static size_t mutate_metadata(uint8_t *data, size_t size, size_t capacity, uint64_t random)
{
    if (!fuzz_below(&random, 32))
        return fuzz_mutate(data, size, capacity);
    fuzz_mutate_in_place(data, size, &random);
    return size;
}

static bool find_rule(struct span image, const struct runtime_function *function, uint32_t address)
{
    struct sym_cursor header = span_read(image, function->unwind_info, UNWIND_HEADER_SIZE);
    uint32_t offset = address - function->begin, size = function->end - function->begin;
    struct function_point point = {offset, size, span_peek(image, function->begin, size)};
    struct sym_code_rule rule;
    sym_cursor_seek(&point.code, offset);
    return !header.failed &&
           unwind_find_rule(span_read(image, function->unwind_info, unwind_info_size(header.bytes)),
                            &point, &rule);
}

/* A ReadyToRun image that begins with CODE_SIZE bytes of code and then its header: the tables of
 * functions and handlers, unwind codes, and both kinds of bounds. */
static bool run_ready_to_run(const uint8_t *data, size_t size)
{
    struct ready_to_run tables;
    bool understood = false;
    if (!ready_to_run_parse(&tables, span_of(data, size), CODE_SIZE))
        return false;
    for (uint32_t address = 0; address < CODE_SIZE; address++) {
        struct runtime_function function;
        uint32_t index, method, il_offset;
        if (!ready_to_run_find_function(&tables, address, &function, &index))
            continue;
        ready_to_run_find_parent(&tables, function.begin, &method);
        bool mapped = ready_to_run_il_offset(&tables, function.begin, address, &il_offset);
        understood |= find_rule(tables.image, &function, address) && mapped;
    }
    return understood;
}

const struct fuzz_target fuzz_targets[] = {
    {"dotnet", run_memory, mutate_tape},
    {"dotnet-metadata", run_metadata, mutate_metadata},
    {"dotnet-code", run_ready_to_run},
    {0},
};
