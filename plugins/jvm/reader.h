/* Reading the VM's memory. A read that fails gives zero and sets `failed`, which stays set: follow
 * a chain of pointers, then check once before using any of it. */
#ifndef JVM_READER_H
#define JVM_READER_H

#include <libsym/kit/cursor.h>
#include <libsym/plugin.h>

struct target {
    const struct sym_host *host;
    sym_process *process;
    struct sym_mapped_module libjvm;
};

/* A member of a structure. A static one has its address for an offset, and is read from base 0. */
struct field {
    uint64_t offset;
    uint32_t width; /* 0 if this VM lacks it */
};

struct reader {
    const struct target *target;
    bool failed;
};

bool read_bytes(struct reader *reader, uint64_t address, void *buffer, size_t length);
uint64_t read_number(struct reader *reader, uint64_t address, size_t width);
uint64_t read_pointer(struct reader *reader, uint64_t address);
uint64_t read_field(struct reader *reader, uint64_t base, struct field field);
int64_t read_signed(struct reader *reader, uint64_t base, struct field field);
/* A C string, cut to fit. */
bool read_string(struct reader *reader, uint64_t address, char *buffer, size_t capacity);
/* Up to `capacity` bytes: fewer where the mapping ends. */
struct sym_cursor read_some(struct reader *reader, uint64_t address, void *buffer, size_t capacity);

/* Where a variable that only libjvm's full symbol table names is. 0 if the library is stripped. */
uint64_t target_variable(const struct target *target, const char *symbol);
/* Whether the process has gone, as opposed to one address being bad. */
bool target_is_gone(const struct target *target, uint64_t known_address);

/* A number in HotSpot's UNSIGNED5 coding, whose bytes are never below `lowest_byte`. */
uint32_t take_unsigned5(struct sym_cursor *cursor, unsigned lowest_byte);

#endif
