/* What the tests of self.h share. */
#ifndef TESTS_INSIDE_H
#define TESTS_INSIDE_H

#include "unit.h"

#include <libsym/self.h>
#include <stdbool.h>

#define FRAME static __attribute__((noinline, used))
/* After a call, this keeps the caller's frame on the stack. */
#define STAY() __asm__ volatile("" ::: "memory")

struct taken {
    size_t length;
    uint64_t record[SYM_CAPTURE_CAPACITY / 8];
};

extern sym_context *context;
extern sym_process *self;
extern sym_stack *stack;

int open_self(void **state);
int close_self(void **state);

/* These give "leaf;caller;...;root;". A gap is "[REASON]", and a late frame ends in "?". */
const char *names_of_stack(void);
const char *names_of_record(const struct taken *taken);

void assert_whole_with(const char *names, const char *part);

#endif
