/* A symbolizer under measurement. lookup.c drives it, so that every one runs the same loops. */
#ifndef BENCH_LOOKUP_H
#define BENCH_LOOKUP_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef void frame_visitor(void *user, uint64_t address, const char *function, const char *file,
                           unsigned line);

struct symbolizer;

/* NULL on failure. `debug_dir` holds a .build-id folder, and `debug_file` is the file in it. */
struct symbolizer *symbolizer_open(const char *binary, const char *debug_dir,
                                   const char *debug_file);
/* Visits each address's frames, innermost first. Threads may share a symbolizer. */
bool symbolizer_look_up(struct symbolizer *symbolizer, const uint64_t *addresses, size_t count,
                        frame_visitor *visit, void *user);

#endif
