/* The process that holds the VM. */
#ifndef JVM_TARGET_H
#define JVM_TARGET_H

#include <libsym/kit/reader.h>

struct target {
    const struct sym_host *host;
    sym_process *process;
    struct sym_mapped_module libjvm;
};

static inline struct sym_reader target_reader(const struct target *target)
{
    return sym_reader_of(target->host, target->process, SYM_READ_STABLE);
}

/* Where a variable that only libjvm's full symbol table names is. 0 if the library is stripped. */
uint64_t target_variable(const struct target *target, const char *symbol);
bool target_is_gone(const struct target *target, uint64_t known_address);

/* A number in HotSpot's UNSIGNED5 coding, whose bytes are never below `lowest_byte`. */
uint32_t take_unsigned5(struct sym_cursor *cursor, unsigned lowest_byte);

#endif
