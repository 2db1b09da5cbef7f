#include "inside.h"

#include <libsym/kit/text.h>

sym_context *context;
sym_process *self;
sym_stack *stack;

int open_self(void **state)
{
    (void)state;
    struct sym_context_options options = {sizeof options,
                                          SYM_CONTEXT_NO_PLUGINS | SYM_CONTEXT_NO_DEBUG_INFO};
    return sym_context_create(&options, &context) || sym_process_self(context, &self) ||
           sym_stack_create(&stack);
}

int close_self(void **state)
{
    (void)state;
    sym_stack_destroy(stack);
    sym_process_destroy(self);
    sym_context_destroy(context);
    return 0;
}

const char *names_of_stack(void)
{
    static char names[1 << 16];
    struct sym_text text = sym_text_in(names, sizeof names);
    size_t count;
    const struct sym_location *locations = sym_stack_locations(stack, &count);
    assert_int_equal(sym_resolve(context, locations, count, stack), 0);
    for (size_t i = 0; i < sym_stack_frame_count(stack); i++) {
        const struct sym_frame *frame = sym_stack_frame(stack, i);
        if (frame->kind == SYM_KIND_GAP)
            sym_text_printf(&text, "[%s];", sym_reason_name(frame->reason));
        else
            sym_text_printf(&text, "%s%s;", frame->function ?: "-",
                            frame->flags & SYM_FRAME_LATE ? "?" : "");
    }
    return names;
}

const char *names_of_record(const struct taken *taken)
{
    struct sym_sample sample = {.size = sizeof sample};
    assert_int_equal(sym_capture_decode(self, taken->record, taken->length, &sample), 0);
    assert_int_equal(sym_unwind(self, &sample, stack), 0);
    return names_of_stack();
}

void assert_whole_with(const char *names, const char *part)
{
    if (!strstr(names, part) || strpbrk(names, "[?"))
        fail_msg("expected a whole stack with %s, not %s", part, names);
}
