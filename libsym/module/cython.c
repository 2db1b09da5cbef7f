#include "module/cython.h"

#include "module/index.h"

struct cython_name {
    enum cython_role role;
    char name[];
};

struct cython {
    struct cython_symbols symbols;
    struct cython_lines lines;
    pthread_mutex_t lock; /* for the next two */
    struct sym_map known; /* the address of a C name in the index, to a struct cython_name */
    struct sym_arena arena;
    _Atomic size_t bytes;
};

void cython_destroy(struct cython *cython)
{
    if (!cython)
        return;
    sym_map_free(&cython->symbols.siblings);
    sym_arena_free(&cython->symbols.names);
    sym_vector_free(&cython->lines.rows);
    sym_arena_free(&cython->lines.names);
    sym_map_free(&cython->known);
    sym_arena_free(&cython->arena);
    pthread_mutex_destroy(&cython->lock);
    free(cython);
}

size_t cython_bytes(const struct cython *cython)
{
    return cython ? cython->bytes : 0;
}

/* An extension's file is named after its module, and exports PyInit_ and that name. */
static int find_init(struct module *module, char name[static 256], struct sym_symbol *init)
{
    const char *file = sym_base_name(module->info.path);
    char function[256 + 8];
    if (!sym_ends_with(file, ".so"))
        return SYM_ENOENT;
    snprintf(name, 256, "%.*s", (int)strcspn(file, "."), file);
    snprintf(function, sizeof function, "PyInit_%s", name);
    return module_find_export(module, function, init);
}

static int fill(struct module *module, struct cython *cython)
{
    struct sym_symbol init;
    int error = find_init(module, cython->symbols.module, &init);
    if (error)
        return only_fatal(error);
    frame_vector frames = {0};
    error =
        cython_symbols_read(module, &cython->symbols)
            ?: module_resolve_plain(module, &(struct sym_location){init.address}, 1, 0, &frames);
    if (!error && frames.count)
        error = cython_lines_read(module, &frames.items[frames.count - 1], &cython->lines);
    sym_vector_free(&frames);
    cython->bytes = cython->symbols.names.bytes + cython->lines.names.bytes +
                    cython->symbols.siblings.capacity * sizeof(struct sym_map_slot) +
                    cython->lines.rows.capacity * sizeof(struct cython_row);
    return error;
}

/* NULL when memory ran out. */
static struct cython *cython_of(struct module *module)
{
    struct cython *cython = module->cython, *other = NULL;
    if (cython || !(cython = calloc(1, sizeof *cython)))
        return cython;
    pthread_mutex_init(&cython->lock, NULL);
    if (!fill(module, cython) && atomic_compare_exchange_strong(&module->cython, &other, cython)) {
        module->table_bytes += cython->bytes;
        return cython;
    }
    cython_destroy(cython);
    return other;
}

static const struct cython_name *name_of(struct cython *cython, const char *c_name)
{
    pthread_mutex_lock(&cython->lock);
    struct cython_name *known = sym_map_get_pointer(&cython->known, (uintptr_t)c_name);
    if (!known) {
        char buffer[MAX_NAME];
        struct sym_text name = sym_text_in(buffer, sizeof buffer);
        enum cython_role role = cython_demangle(&cython->symbols, c_name, &name);
        if ((known = sym_arena_alloc(&cython->arena, sizeof *known + name.length + 1))) {
            known->role = role;
            memcpy(known->name, buffer, name.length + 1);
            sym_map_put_pointer(&cython->known, (uintptr_t)c_name, known); /* only a cache */
            cython->bytes += sizeof *known + name.length + sizeof(struct sym_map_slot);
        }
    }
    pthread_mutex_unlock(&cython->lock);
    return known;
}

static void move_to_pyx(const struct cython_lines *lines, struct sym_frame *frame)
{
    if (!lines->c_file || !frame->file || strcmp(frame->file, lines->c_file) != 0)
        return;
    size_t count = sym_count_up_to(lines->rows.items, lines->rows.count, sizeof *lines->rows.items,
                                   frame->line);
    if (count && lines->rows.items[count - 1].file) {
        frame->file = lines->rows.items[count - 1].file;
        frame->line = lines->rows.items[count - 1].line;
    }
}

/* `callee` is the function that is inlined in this frame, or NULL. */
static void rewrite(const struct cython *cython, const struct cython_name *known,
                    const char *callee, struct sym_frame *frame)
{
    enum cython_role role = known->role;
    if (role == CYTHON_WRAPPER || (frame->line && (role == CYTHON_HOST || role == CYTHON_GLUE)) ||
        (callee && !strcmp(callee, known->name) && strstr(frame->function, "__pyx_pf_"))) {
        frame->flags |= SYM_FRAME_INTERNAL;
    } else if (role == CYTHON_FUNCTION || role == CYTHON_HOST) {
        frame->raw = frame->raw ?: frame->function;
        frame->function = known->name;
        frame->language = language_tags[LANGUAGE_PYTHON].name;
        frame->color = language_tags[LANGUAGE_PYTHON].color;
        move_to_pyx(&cython->lines, frame);
    }
}

static int is_extension(struct module *module)
{
    enum extension known = atomic_load_explicit(&module->extension, memory_order_relaxed);
    if (known)
        return known == EXTENSION_IS;
    char name[256];
    struct sym_symbol init;
    int error = module->store->flags & SYM_CONTEXT_NO_DEMANGLE ? SYM_ENOENT
                                                               : find_init(module, name, &init);
    if (error == SYM_ENOMEM)
        return error;
    module->extension = error ? EXTENSION_NOT : EXTENSION_IS;
    return !error;
}

int cython_rewrite(struct module *module, frame_vector *frames, size_t first)
{
    int result = is_extension(module);
    for (size_t i = first; result > 0 && i < frames->count; i++) {
        struct sym_frame *frame = &frames->items[i];
        if (frame->function && sym_starts_with(frame->function, "__Pyx_"))
            frame->flags |= SYM_FRAME_INTERNAL;
        if (!frame->function || !sym_starts_with(frame->function, "__pyx_"))
            continue;
        struct cython *cython = cython_of(module);
        const struct cython_name *known = cython ? name_of(cython, frame->function) : NULL;
        if (!known)
            return SYM_ENOMEM;
        bool holds_callee = i > first && frame[-1].flags & SYM_FRAME_INLINED;
        rewrite(cython, known, holds_callee ? frame[-1].function : NULL, frame);
    }
    return SYM_MIN(result, 0);
}
