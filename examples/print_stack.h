/* Prints an unwound stack as one folded line, root first, as flame graph tools read it. */
#ifndef EXAMPLES_PRINT_STACK_H
#define EXAMPLES_PRINT_STACK_H

#include <libsym/sym.h>
#include <stdio.h>

/* Names are the target's text, so a control character or a separator in one is replaced. */
static void print_name(const char *name)
{
    for (; *name; name++)
        putchar((unsigned char)*name < ' ' || *name == 0x7f || *name == ';' ? '?' : *name);
}

/* A real profiler would count equal locations first, and resolve each only once. */
static int print_stack(sym_context *context, sym_stack *stack)
{
    size_t count;
    const struct sym_location *locations = sym_stack_locations(stack, &count);
    int error = sym_resolve(context, locations, count, stack);
    if (error)
        return error;
    for (size_t i = sym_stack_frame_count(stack); i--;) {
        const struct sym_frame *frame = sym_stack_frame(stack, i);
        print_name(frame->function ? frame->function : sym_reason_name(frame->reason));
        printf(" [%s]%s", frame->language ? frame->language : "gap", i ? ";" : " 1\n");
    }
    return 0;
}

#endif
