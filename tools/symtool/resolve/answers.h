/* The output of symtool resolve: the text with names in it, or its stacks in another format. */
#ifndef SYMTOOL_RESOLVE_ANSWERS_H
#define SYMTOOL_RESOLVE_ANSWERS_H

#include "formats/text/lines.h"
#include "formats/write/destination.h"
#include "formats/write/output.h"

struct answers {
    sym_context *context;
    const char *path;
    /* Text and JSON go straight to `destination`. The formats that add stacks up need a profile. */
    struct profile *profile;
    struct profile *relay; /* writes a sampler's stacks to `destination` */
    struct destination destination;
    bool annotating; /* the output is the input, with names: the text format */
    bool color, terminal;
    bool mid_line; /* the last line had no ending */
    bool failed;   /* stop: closing says why */
};

/* These two say what is wrong and return an exit status. Close whatever the first returns, and give
 * it the status so far. */
int answers_open(struct answers *answers, sym_context *context,
                 const struct output_options *options);
int answers_close(struct answers *answers, int status);

void answers_flush(struct answers *answers);

/* For the text format alone: a line as it came, and a frame beneath it. */
void answers_pass_line(struct answers *answers, const struct line *line);
void answers_end_line(struct answers *answers);
void answers_annotate(struct answers *answers, size_t indent, const struct sym_frame *frame);

/* For the other formats. */
void answers_add_stack(struct answers *answers, const struct sample *sample,
                       const struct sym_frame *frames, size_t count);

/* For all: a bare address, whose locations the stack holds. Returns 0 or a SYM_E code. */
int answers_add_address(struct answers *answers, int32_t pid, uint64_t address, sym_stack *stack);

/* A profile whose stacks end up here. NULL when memory ran out. */
struct profile *answers_profile(struct answers *answers);

#endif
