#include "lookup.h"

#include <libsym/kit/vector.h>
#include <libsym/sym.h>

#define BATCH 64 /* about one stack */

struct symbolizer {
    sym_context *context;
    uint32_t object;
};

struct symbolizer *symbolizer_open(const char *binary, const char *debug_dir,
                                   const char *debug_file)
{
    static struct symbolizer symbolizer;
    (void)debug_file;
    const char *debug_dirs[] = {debug_dir, NULL};
    struct sym_context_options options = {sizeof options, SYM_CONTEXT_NO_PLUGINS,
                                          .debug_dirs = debug_dirs};
    struct sym_object_options object = {sizeof object, binary};
    if (sym_context_create(&options, &symbolizer.context) ||
        sym_object_open(symbolizer.context, &object, &symbolizer.object))
        return NULL;
    return &symbolizer;
}

bool symbolizer_look_up(struct symbolizer *symbolizer, const uint64_t *addresses, size_t count,
                        frame_visitor *visit, void *user)
{
    sym_stack *stack = NULL;
    int error = sym_stack_create(&stack);
    for (size_t done = 0; done < count && !error; done += BATCH) {
        struct sym_location locations[BATCH];
        size_t size = SYM_MIN(BATCH, count - done);
        for (size_t i = 0; i < size; i++)
            locations[i] = (struct sym_location){addresses[done + i], symbolizer->object, 0};
        error = sym_resolve(symbolizer->context, locations, size, stack);
        const struct sym_frame *frame;
        for (size_t i = 0; (frame = sym_stack_frame(stack, i)); i++)
            visit(user, frame->address, frame->function, frame->file, frame->line);
    }
    sym_stack_destroy(stack);
    return !error;
}
