/* Java's objects and classes. An address holds only until a collector moves its object. */
#ifndef JVM_OBJECTS_H
#define JVM_OBJECTS_H

#include "jvm.h"

/* The offset of a field that the class declares or inherits, or 0. `name` is a literal. */
uint64_t class_field(struct jvm *jvm, uint64_t klass, const char *name);
/* A loaded class by its name, with slashes, or 0. It searches them all. */
uint64_t class_find(const struct jvm *jvm, const char *name);
/* The object that a static field refers to. */
uint64_t class_static(struct jvm *jvm, struct sym_reader *reader, uint64_t klass, const char *name);

/* The object that a word of the VM's own, or a field, refers to. 0 for null. */
uint64_t object_in_root(struct jvm *jvm, struct sym_reader *reader, uint64_t slot);
uint64_t object_in_field(struct jvm *jvm, struct sym_reader *reader, uint64_t slot);
uint64_t object_class(const struct jvm *jvm, struct sym_reader *reader, uint64_t object);

/* The address of an object's field. It is 0, and so can't be read, if there is no such field. */
uint64_t object_slot(struct jvm *jvm, uint64_t object, const char *name);
/* The object that such a field refers to. */
uint64_t object_follow(struct jvm *jvm, struct sym_reader *reader, uint64_t object,
                       const char *name);

#endif
