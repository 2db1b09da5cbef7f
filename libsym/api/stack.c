/* The result buffer, and resolving into it. */
#include "host/context.h"

int sym_stack_create(sym_stack **stack)
{
    *stack = calloc(1, sizeof **stack);
    return *stack ? 0 : SYM_ENOMEM;
}

void sym_stack_destroy(sym_stack *stack)
{
    if (!stack)
        return;
    free(stack->locations.items);
    free(stack->frames.items);
    free(stack->native.items);
    free(stack->interpreted.items);
    free(stack);
}

const struct sym_location *sym_stack_locations(const sym_stack *stack, size_t *count)
{
    *count = stack->locations.count;
    return stack->locations.items;
}

uint32_t sym_stack_thread_flags(const sym_stack *stack)
{
    return stack->thread_flags;
}

const char *sym_stack_virtual_thread(const sym_stack *stack)
{
    return stack->virtual_thread[0] ? stack->virtual_thread : NULL;
}

const char *sym_stack_awaited_by(const sym_stack *stack)
{
    return stack->awaited_by[0] ? stack->awaited_by : NULL;
}

const char *sym_stack_thread_name(const sym_stack *stack)
{
    return stack->thread_name[0] ? stack->thread_name : NULL;
}

size_t sym_stack_frame_count(const sym_stack *stack)
{
    return stack->frames.count;
}

const struct sym_frame *sym_stack_frame(const sym_stack *stack, size_t index)
{
    return index < stack->frames.count ? &stack->frames.items[index] : NULL;
}

/* The one frame of a location that is in no module. */
static struct sym_frame plain_frame(const struct sym_location *location,
                                    const struct function *function, uint32_t index)
{
    struct sym_frame frame = {.size = sizeof frame, .location = index};
    if (location->flags & SYM_LOCATION_GAP) {
        frame.kind = SYM_KIND_GAP;
        frame.reason = (uint16_t)location->value;
        return frame;
    }
    frame.flags = (uint8_t)(location->flags & SYM_FRAME_MASK);
    if (location->flags & SYM_LOCATION_LINE)
        frame.line = (uint32_t)location->value;
    else
        frame.address = location->value;
    if (!function) {
        frame.language = language_tags[LANGUAGE_NATIVE].name;
        frame.color = language_tags[LANGUAGE_NATIVE].color;
        frame.reason = location->object ? SYM_REASON_EVICTED : SYM_REASON_NO_MAPPING;
        return frame;
    }
    const struct sym_function *description = &function->description;
    frame.function = description->name;
    frame.raw = description->raw;
    frame.file = description->file;
    frame.module = description->module;
    frame.language = description->language;
    frame.color = function->color;
    frame.reason = (uint16_t)description->reason;
    frame.kind = (uint8_t)description->kind;
    frame.flags |= (uint8_t)description->flags;
    if (location->flags & SYM_LOCATION_KERNEL) {
        frame.module = frame.module ? frame.module : "[kernel]";
        frame.language = language_tags[LANGUAGE_KERNEL].name;
        frame.color = language_tags[LANGUAGE_KERNEL].color;
        frame.kind = SYM_KIND_KERNEL;
    }
    return frame;
}

/* Names locations by the symbols alone, if even those can be had. */
static int resolve_stalled(sym_context *context, struct module *module,
                           const struct sym_location *locations, size_t count, uint32_t first,
                           frame_vector *frames)
{
    for (size_t i = 0; i < count; i++) {
        struct sym_frame frame = plain_frame(&locations[i], NULL, first + (uint32_t)i);
        struct sym_symbol symbol;
        uint64_t address = locations[i].value - (locations[i].flags & SYM_LOCATION_RETURN ? 1 : 0);
        if (!(locations[i].flags & SYM_LOCATION_OFFSET) &&
            !module_symbol_at(module, address, &symbol)) {
            char name[2048];
            enum language language = context->flags & SYM_CONTEXT_NO_DEMANGLE
                                         ? LANGUAGE_NATIVE
                                         : demangle(symbol.name, name, sizeof name);
            struct sym_function function = {sizeof function,
                                            language == LANGUAGE_NATIVE ? symbol.name : name,
                                            symbol.name, .language = language_tags[language].name};
            uint32_t id;
            if (!functions_intern(&context->functions, &function, &id))
                frame = plain_frame(&locations[i],
                                    (struct function *)objects_get(&context->objects, id),
                                    frame.location);
        }
        frame.module = module_info(module)->path;
        frame.build_id = module_info(module)->build_id;
        frame.reason = SYM_REASON_FILE_STALLED;
        if (!sym_vector_push(frames, frame))
            return SYM_ENOMEM;
    }
    return 0;
}

int sym_resolve(sym_context *context, const struct sym_location *locations, size_t count,
                sym_stack *stack)
{
    stack->frames.count = 0;
    if (count > UINT32_MAX || (count && !locations))
        return SYM_EINVAL;
    for (size_t first = 0, next; first < count; first = next) {
        const struct sym_location *location = &locations[first];
        struct object *object = location->flags & SYM_LOCATION_GAP
                                    ? NULL
                                    : objects_get(&context->objects, location->object);
        next = first + 1;
        if (object && object->type == OBJECT_MODULE) {
            while (next < count && locations[next].object == location->object)
                next++;
            size_t before = stack->frames.count;
            int error = module_resolve((struct module *)object, location, next - first,
                                       (uint32_t)first, &stack->frames);
            if (error == GUARD_STALLED && guard_stalls(module_store_guard(context->modules))) {
                stack->frames.count = before;
                error = resolve_stalled(context, (struct module *)object, location, next - first,
                                        (uint32_t)first, &stack->frames);
                guard_forgive(module_store_guard(context->modules), 0);
            }
            if (error)
                return error;
        } else if (!sym_vector_push(&stack->frames, plain_frame(location, (struct function *)object,
                                                                (uint32_t)first))) {
            return SYM_ENOMEM;
        }
    }
    return 0;
}
