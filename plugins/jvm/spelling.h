/* From the names in class files to those that programmers wrote, in Java, Scala and Kotlin. */
#ifndef JVM_SPELLING_H
#define JVM_SPELLING_H

#include <libsym/plugin.h>
#include <stdbool.h>

#define MAX_JVM_NAME 1024

struct spelling {
    char name[2 * MAX_JVM_NAME]; /* Class.method */
    char raw[2 * MAX_JVM_NAME];  /* package.Class.method, less what differs from run to run */
    const char *language;
    bool internal;
};

/* The class's packages may be parted by dots or slashes. The source file tells the language; if it
 * is NULL or empty, the mangling does. A `bridge` only passes its call on. */
void spell_method(const char *class_name, const char *method, const char *file, bool bridge,
                  struct spelling *spelling);
/* The description points into the spelling. */
struct sym_function spelling_function(const struct spelling *spelling, const char *file,
                                      uint32_t kind);
/* For a class that the VM made for a lambda, the length of its host's name; else 0. */
size_t spelling_host_length(const char *class_name);

#endif
