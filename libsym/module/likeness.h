/* Telling apart files that have one build ID, at far less cost than that of reading them. */
#ifndef MODULE_LIKENESS_H
#define MODULE_LIKENESS_H

#include "module/elf_file.h"

/* Digests, or 0 if the file can't be read: of its code, and of all that names and unwinds it too.
 */
uint64_t likeness_of_code(struct elf_file *elf);
uint64_t likeness_of_file(struct elf_file *elf);

/* False if the two have sections of code or constants that differ in place or size. */
bool likeness_of_layout(const struct elf_file *binary, const struct elf_file *debug);

#endif
