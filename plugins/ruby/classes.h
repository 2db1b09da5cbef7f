#ifndef RUBY_CLASSES_H
#define RUBY_CLASSES_H

#include "runtime.h"

/* Adds what goes before the name of one of the class's methods: "Shop::Cart#", "Shop::Cart." for a
 * singleton method, or nothing if the class has no lasting name. */
void class_add_prefix(struct runtime *runtime, struct sym_reader *reader, uint64_t vm,
                      uint64_t class, struct sym_text *text);

#endif
