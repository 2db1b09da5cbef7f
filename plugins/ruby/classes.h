/* The names of classes. Up to 3.2 a class keeps its name, and a singleton class its object, in
 * instance variables that Ruby code can't see. */
#ifndef RUBY_CLASSES_H
#define RUBY_CLASSES_H

#include "objects.h"

#define VARIABLES_MAX 1024U
#define NO_SHAPE UINT32_MAX

struct class_name {
    struct string path; /* empty if it has none */
    bool is_singleton;  /* of the class or module that has that path */
};

/* Fills in the runtime's `class_ids`, if this version needs them. False until Ruby has made them.
 */
bool class_find_ids(struct runtime *runtime);

/* Moves the digest on by the name. */
void class_read_name(struct runtime *runtime, struct sym_reader *reader, uint64_t vm,
                     uint64_t class, struct class_name *name, uint64_t *digest);

/* Adds "Class#" or "Class.", if the class has a name. */
void class_add_prefix(const struct class_name *name, struct sym_text *text);

#endif
