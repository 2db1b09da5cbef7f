/* A method's table from bytecodes to source lines. */
#ifndef JVM_LINES_H
#define JVM_LINES_H

#include "methods.h"

#include <libsym/kit/vector.h>

typedef SYM_VECTOR(struct method_line) line_vector;

/* False if the table is corrupt. The caller frees `lines` either way. */
bool lines_read(struct jvm *jvm, const struct method *method, line_vector *lines);
void lines_apply_source_map(const char *map, line_vector *lines);
/* 0 if the class has no lines. */
uint32_t method_line(const struct method *method, uint32_t index);

#endif
