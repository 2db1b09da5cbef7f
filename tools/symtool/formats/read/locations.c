#include "formats/read/locations.h"

#include <libsym/kit/text.h>

static void set_language_by_file(struct sym_frame *frame)
{
    static const struct {
        const char *suffix, *language;
        uint8_t kind;
    } known[] = {
        {".c", "c"},
        {".cc", "cpp"},
        {".cpp", "cpp"},
        {".rs", "rust"},
        {".go", "go"},
        {".py", "python", SYM_KIND_INTERPRETED},
        {".java", "java", SYM_KIND_JIT},
        {".scala", "scala", SYM_KIND_JIT},
        {".kt", "kotlin", SYM_KIND_JIT},
        {".cs", "dotnet", SYM_KIND_JIT},
        {".js", "javascript", SYM_KIND_JIT},
        {".rb", "ruby", SYM_KIND_INTERPRETED},
        {".php", "php", SYM_KIND_INTERPRETED},
    };
    for (size_t i = 0; frame->file && !frame->language && i < SYM_COUNT(known); i++) {
        if (sym_ends_with(frame->file, known[i].suffix)) {
            frame->language = known[i].language;
            frame->kind = known[i].kind;
        }
    }
}

void location_set_names(struct printed_stack *stack, struct sym_frame *frame, const char *name,
                        const char *system_name)
{
    if (name && system_name && strcmp(name, system_name) != 0) {
        frame->function = name;
        frame->raw = system_name;
    } else if (name || system_name) {
        printed_spell(stack, name ? name : system_name, frame);
    }
    frame->reason = frame->function ? SYM_REASON_NONE : frame->reason;
    set_language_by_file(frame);
}

/* Without a build ID, nothing shows that the file here is the one that ran. */
static void push_from_file(struct printed_stack *stack, struct sym_map *objects,
                           struct input_mapping mapping, const struct sym_frame *place)
{
    struct sym_address address = {
        .size = sizeof address,
        .value = place->address - mapping.memory_start + mapping.file_offset,
        .space = mapping.memory_start || mapping.file_offset ? SYM_SPACE_FILE : SYM_SPACE_ELF,
        .kind = SYM_ADDRESS_ADJUSTED,
        .object = (uint32_t)sym_map_get(objects, mapping.id),
    };
    if (!address.object) {
        printed_open_object(stack, place->module, place->build_id, &address.object);
        if (address.object && !sym_map_put(objects, mapping.id, address.object))
            stack->import->error = SYM_ENOMEM;
    }
    const struct sym_frame *found = printed_look_up_here(stack, &address);
    if (found && (found->function || !place->raw))
        printed_push_resolved(stack, stack->resolved, place->build_id ? 0 : SYM_FRAME_GUESSED);
    else
        printed_push(stack, place);
}

static void push_from_kernel(struct printed_stack *stack, const struct sym_frame *place)
{
    struct sym_address address = {sizeof address, place->address, .space = SYM_SPACE_KERNEL,
                                  .kind = SYM_ADDRESS_ADJUSTED};
    if (stack->import->symbols->kallsyms && printed_look_up_here(stack, &address))
        printed_push_resolved(stack, stack->resolved, 0);
    else
        printed_push(stack, place);
}

void location_push_unnamed(struct printed_stack *stack, struct sym_map *objects,
                           struct input_mapping mapping, const struct sym_frame *place)
{
    if (place->kind == SYM_KIND_KERNEL) {
        push_from_kernel(stack, place);
    } else if (place->module) {
        push_from_file(stack, objects, mapping, place);
    } else {
        struct sym_frame frame = *place;
        frame.reason = SYM_REASON_NO_MAPPING;
        printed_push(stack, &frame);
    }
}
