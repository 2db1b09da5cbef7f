/* The ELF objects with which a JIT describes its code to a debugger. They are mostly relocatable
 * files whose section headers have been given the addresses at which the sections were loaded. */
#ifndef MODULE_JIT_OBJECT_H
#define MODULE_JIT_OBJECT_H

#include <elf.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Whether this is the header of a 64-bit object whose section headers lie within `size` bytes. */
bool jit_object_is_sound(const Elf64_Ehdr *header, uint64_t size);

static inline bool jit_object_holds_code(const Elf64_Shdr *section)
{
    return (section->sh_flags & SHF_ALLOC) && (section->sh_flags & SHF_EXECINSTR) &&
           section->sh_addr && section->sh_addr + section->sh_size > section->sh_addr;
}

/* Does a linker's work in place, so that the object can be opened as a module whose ELF addresses
 * are those of the process. False if it is not sound. */
bool jit_object_link(uint8_t *bytes, size_t size);

#endif
