/* The forms of line in which people bring addresses. Each is a row of the table in forms.c. */
#ifndef SYMTOOL_INPUTS_FORMS_H
#define SYMTOOL_INPUTS_FORMS_H

#include <libsym/sym.h>
#include <stdbool.h>

/* What a line says of a frame. */
struct reference {
    uint64_t value;
    uint32_t space; /* enum sym_address_space */
    uint32_t kind;  /* enum sym_address_kind */
    bool bare;      /* the line tells neither its space nor its kind: the options do */
};

/* False if `text`, as struct line has it, is in no known form. */
bool forms_parse(const char *text, struct reference *reference);

#endif
