/* One quick pass over a line between backtraces. Nearly all of a log ends here, unparsed. */
#ifndef SYMTOOL_RESOLVE_SCREEN_H
#define SYMTOOL_RESOLVE_SCREEN_H

#include <stdbool.h>
#include <stdint.h>

#define SCREEN_SLOTS (1 << 14)

/* Set the range, zero the rest, and call screen_init(). */
struct screen {
    uint64_t code_start, code_size; /* where a number may be an address of code */
    uint8_t starts[SCREEN_SLOTS];   /* of keywords, by the hash of four letters */
};

void screen_init(struct screen *screen);

/* False if the line can't begin a backtrace or a list of mappings, nor say anything of one. */
bool screen_passes(const struct screen *screen, const char *text);

/* False if the text holds no heading, and no word of a crash. */
bool screen_has_keyword(const struct screen *screen, const char *text, const char *end);

#endif
