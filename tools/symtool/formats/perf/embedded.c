#include "formats/perf/embedded.h"

#include "formats/perf/simpleperf.pb-c.h"

#include <libsym/kit/text.h>
#include <xxhash.h>

#define PROTECTION_OF_JIT_CODE 0x4000
#define UNKNOWN_OFFSET UINT64_MAX

enum file_type { FILE_KERNEL, FILE_KERNEL_MODULE, FILE_ELF, FILE_DEX, FILE_SYMBOL_MAP, FILE_OTHER };

struct embedded_symbol {
    uint64_t address, length;
    const char *name;
};

struct embedded_file {
    const char *path, *build_id;
    uint32_t type;
    bool jit;
    uint64_t code_address, code_offset;
    SYM_VECTOR(struct embedded_symbol) symbols;
    struct sym_map runs; /* by address in the file */
};

static void destroy_file(void *pointer)
{
    struct embedded_file *file = pointer;
    sym_vector_free(&file->symbols);
    sym_map_free(&file->runs);
    free(file);
}

static void destroy_ranges(void *pointer)
{
    range_list *ranges = pointer;
    sym_vector_free(ranges);
    free(ranges);
}

void embedded_free(struct embedded *embedded)
{
    sym_map_free_with(&embedded->files, destroy_file);
    sym_map_free_with(&embedded->processes, destroy_ranges);
    sym_vector_free(&embedded->modules);
    sym_arena_free(&embedded->text);
}

static bool check(struct embedded *embedded, bool done)
{
    if (!done)
        embedded->stack->import->error = SYM_ENOMEM;
    return done;
}

/* Finds a map's entry, or adds one of `size` zero bytes. */
static void *entry_of(struct embedded *embedded, struct sym_map *map, uint64_t key, size_t size)
{
    void *entry = sym_map_get_pointer(map, key);
    if (entry)
        return entry;
    entry = calloc(1, size);
    if (check(embedded, entry && sym_map_put_pointer(map, key, entry)))
        return entry;
    free(entry);
    return NULL;
}

static struct embedded_file *file_at(struct embedded *embedded, const void *path, size_t length)
{
    struct embedded_file *file =
        entry_of(embedded, &embedded->files, XXH3_64bits(path, length), sizeof *file);
    if (file && !file->path) {
        *file = (struct embedded_file){.path = sym_arena_copy(&embedded->text, path, length),
                                       .type = FILE_OTHER};
        if (!check(embedded, file->path))
            return NULL;
    }
    return file;
}

static void add_symbol(struct embedded *embedded, struct embedded_file *file,
                       struct embedded_symbol symbol, size_t name_length)
{
    symbol.name = sym_arena_copy(&embedded->text, symbol.name, name_length);
    check(embedded, symbol.name && sym_vector_push(&file->symbols, symbol));
}

static struct embedded_file *read_plain_entry(struct embedded *embedded, struct sym_cursor entry)
{
    const char *path = sym_cursor_string(&entry);
    struct embedded_file *file = path ? file_at(embedded, path, strlen(path)) : NULL;
    if (!file)
        return NULL;
    file->type = sym_cursor_u32(&entry);
    file->code_address = sym_cursor_u64(&entry);
    for (uint32_t left = sym_cursor_u32(&entry); left && !entry.failed; left--) {
        struct embedded_symbol symbol = {.address = sym_cursor_u64(&entry)};
        symbol.length = sym_cursor_u32(&entry);
        if ((symbol.name = sym_cursor_string(&entry)))
            add_symbol(embedded, file, symbol, strlen(symbol.name));
    }
    file->code_offset = sym_cursor_left(&entry) == 8 ? sym_cursor_u64(&entry) : UNKNOWN_OFFSET;
    return file;
}

static struct embedded_file *read_protobuf_entry(struct embedded *embedded, struct sym_cursor entry)
{
    Simpleperf__File *message = simpleperf__file__unpack(NULL, entry.length, entry.bytes);
    if (!message)
        return NULL;
    struct embedded_file *file = file_at(embedded, message->path.data, message->path.len);
    if (file) {
        const Simpleperf__Placement *place = message->elf ? message->elf : message->kernel_module;
        file->type = message->type;
        file->code_address = message->code_address;
        file->code_offset = place ? place->code_offset : UNKNOWN_OFFSET;
    }
    for (size_t i = 0; file && i < message->n_symbols; i++) {
        const Simpleperf__Symbol *symbol = message->symbols[i];
        add_symbol(embedded, file,
                   (struct embedded_symbol){symbol->address, symbol->length,
                                            (const char *)symbol->name.data},
                   symbol->name.len);
    }
    simpleperf__file__free_unpacked(message, NULL);
    return file;
}

void embedded_add_table(struct embedded *embedded, uint64_t feature, struct sym_cursor table)
{
    embedded->present = true;
    while (sym_cursor_left(&table)) {
        uint32_t size = sym_cursor_u32(&table);
        const uint8_t *bytes = sym_cursor_take(&table, size);
        if (!bytes)
            return;
        struct embedded_file *file =
            feature == FEATURE_SIMPLEPERF_FILES
                ? read_plain_entry(embedded, sym_cursor_of(bytes, size))
                : read_protobuf_entry(embedded, sym_cursor_of(bytes, size));
        if (!file)
            continue;
        sym_vector_sort(&file->symbols, sym_compare_keys);
        if (file->type == FILE_KERNEL)
            embedded->kernel = file;
    }
}

/* What to take from an address in the mapping, for one as the file's symbols count. */
static uint64_t base_of(const struct embedded_file *file, const struct sym_mapping *mapping)
{
    bool placed = file->code_offset != UNKNOWN_OFFSET;
    if (file->jit || file->type == FILE_SYMBOL_MAP)
        return 0;
    if (file->type == FILE_KERNEL_MODULE)
        return mapping->start - file->code_address + (placed ? file->code_offset : 0);
    if (file->type == FILE_ELF)
        return mapping->start - file->code_address +
               (placed ? file->code_offset - mapping->offset : 0);
    return mapping->start - mapping->offset;
}

static range_list *ranges_of(struct embedded *embedded, int32_t pid)
{
    return entry_of(embedded, &embedded->processes, (uint32_t)pid, sizeof(range_list));
}

void embedded_map(struct embedded *embedded, const struct sym_perf_record *record,
                  const struct sym_mapping *mapping)
{
    const char *path = mapping->path ?: "//anon";
    struct embedded_file *file = file_at(embedded, path, strlen(path));
    bool in_kernel = record->flags & SYM_PERF_KERNEL;
    range_list *ranges = in_kernel ? &embedded->modules : ranges_of(embedded, record->event->pid);
    if (!file || !ranges || (in_kernel && file->type != FILE_KERNEL_MODULE))
        return;
    file->jit |= (record->protection & PROTECTION_OF_JIT_CODE) != 0;
    if (mapping->build_id && !file->build_id)
        file->build_id = sym_arena_string(&embedded->text, mapping->build_id);
    struct range range = {mapping->start, mapping->end, base_of(file, mapping), file};
    check(embedded, ranges_put(ranges, range));
}

void embedded_fork(struct embedded *embedded, int32_t parent_pid, int32_t pid)
{
    const range_list *parent = ranges_of(embedded, parent_pid);
    range_list *child = ranges_of(embedded, pid);
    if (!parent || !child || parent == child)
        return;
    child->count = 0;
    for (size_t i = 0; i < parent->count; i++)
        check(embedded, sym_vector_push(child, parent->items[i]));
}

static const char *name_at(const struct embedded_file *file, uint64_t address)
{
    const struct embedded_symbol *symbols = file->symbols.items;
    size_t below = sym_count_up_to(symbols, file->symbols.count, sizeof *symbols, address);
    return below && address - symbols[below - 1].address < symbols[below - 1].length
               ? symbols[below - 1].name
               : NULL;
}

/* What Android's runtime puts between one Java method and the next. */
static bool is_interpreter_frame(const struct sym_frame *frame)
{
    static const char *const prefixes[] = {"art::interpreter::",
                                           "art::ArtMethod::Invoke",
                                           "art_quick_invoke_",
                                           "art_quick_to_interpreter_bridge",
                                           "artQuickToInterpreterBridge",
                                           "Execute",
                                           "Mterp",
                                           "mterp_",
                                           "Nterp",
                                           "nterp_"};
    for (size_t i = 0; sym_ends_with(frame->module, "/libart.so") && i < SYM_COUNT(prefixes); i++)
        if (frame->function && sym_starts_with(frame->function, prefixes[i]))
            return true;
    return false;
}

/* A copy of the very file, under --sysroot or --debug-dir, has lines and inlined calls too. */
static bool push_from_copy(struct embedded *embedded, const struct embedded_file *file,
                           uint64_t address)
{
    struct sym_address place = {sizeof place, address, .space = SYM_SPACE_ELF};
    if (file->type != FILE_ELF || !file->build_id || file->jit ||
        printed_open_object(embedded->stack, file->path, file->build_id, &place.object))
        return false;
    const struct sym_frame *frame = printed_look_up_here(embedded->stack, &place);
    if (!frame || !frame->function)
        return false;
    printed_push_resolved(embedded->stack, embedded->stack->resolved, 0);
    return true;
}

static void push_new(struct embedded *embedded, const struct embedded_file *file, uint64_t address)
{
    if (push_from_copy(embedded, file, address))
        return;
    struct sym_frame frame = {.function = name_at(file, address),
                              .module = file->jit ? "[jit]" : file->path,
                              .build_id = file->build_id,
                              .address = address};
    bool compiled_ahead = sym_ends_with(file->path, ".oat") || sym_ends_with(file->path, ".odex");
    if (file->type == FILE_DEX || file->jit || compiled_ahead) {
        frame.language = "java";
        frame.kind = file->type == FILE_DEX ? SYM_KIND_INTERPRETED : SYM_KIND_JIT;
        if (frame.function && sym_ends_with(frame.function, "jni_trampoline")) {
            frame.kind = SYM_KIND_STUB;
            frame.flags = SYM_FRAME_INTERNAL;
        }
    } else if (frame.function) {
        /* The dynamic linker's copies of functions have a prefix of their own. */
        size_t prefix = sym_starts_with(frame.function, "__dl_") ? strlen("__dl_") : 0;
        printed_spell(embedded->stack, frame.function + prefix, &frame);
        frame.flags |= is_interpreter_frame(&frame) ? SYM_FRAME_INTERNAL : 0;
    }
    printed_push(embedded->stack, &frame);
}

void embedded_push(struct embedded *embedded, int32_t pid, uint64_t address)
{
    const range_list *ranges = sym_map_get_pointer(&embedded->processes, (uint32_t)pid);
    const struct range *range = ranges ? ranges_find(ranges, address) : NULL;
    if (!range) {
        printed_push(embedded->stack,
                     &(struct sym_frame){.address = address, .reason = SYM_REASON_NO_MAPPING});
        return;
    }
    struct embedded_file *file = range->owner;
    size_t before = embedded->stack->frames.count;
    if (printed_recall(embedded->stack, &file->runs, address - range->base))
        return;
    push_new(embedded, file, address - range->base);
    printed_remember(embedded->stack, &file->runs, address - range->base, before);
}

bool embedded_push_kernel(struct embedded *embedded, uint64_t address)
{
    const struct range *module = ranges_find(&embedded->modules, address);
    const char *name = module ? name_at(module->owner, address - module->base) : NULL;
    if (!name && embedded->kernel)
        name = name_at(embedded->kernel, address);
    if (!name || !*name)
        return false;
    char function[KERNEL_NAME_SIZE];
    struct sym_frame frame = kernel_frame(address);
    kernel_frame_set_name(&frame, name, function);
    printed_push(embedded->stack, &frame);
    return true;
}
