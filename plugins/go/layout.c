/* Finds the runtime's structures without its data symbols, which stripping removes. Functions keep
 * their names, and their x86-64 code points to the variables and types that they use. */
#include "runtime.h"

#include <libsym/kit/cursor.h>
#include <libsym/kit/vector.h>
#include <stdio.h>

/* Reflection data: a type, which a struct's fields or a pointer's element follow. */
#define TYPE_KIND 23
#define KIND_MASK 31
#define KIND_STRUCT 25
#define POINTER_ELEMENT 48
#define STRUCT_FIELDS 56
#define FIELD_SIZE 24 /* a name, a type and an offset */
#define MAX_FIELDS 256

#define MOV 0x8b
#define LEA 0x8d
#define MAX_OPERANDS 128

struct operands {
    uint64_t addresses[MAX_OPERANDS];
    size_t count;
};

struct field {
    uint64_t type, offset;
};

struct types {
    struct sym_reader reader;
    bool shifted;        /* before Go 1.19, an offset's lowest bit marks an embedded field */
    const char *missing; /* the first field that was not found */
};

bool code_read(const struct runtime *runtime, const struct sym_symbol *function, struct code *code)
{
    const struct sym_host *host = runtime->host;
    code->address = function->address + runtime->bias;
    code->length = SYM_MIN(function->length, sizeof code->bytes);
    return !host->read_module(host->context, runtime->object, function->address, code->bytes,
                              code->length);
}

static bool read_function(const struct runtime *runtime, const char *name, struct code *code)
{
    const struct sym_host *host = runtime->host;
    struct sym_symbol function;
    return !host->find_symbol(host->context, runtime->object, name, &function) &&
           code_read(runtime, &function, code);
}

static int32_t int_at(const uint8_t *bytes)
{
    int32_t value;
    memcpy(&value, bytes, sizeof value);
    return value;
}

/* The addresses that a function's 64-bit instructions with this opcode count from the pc. Bytes
 * inside another instruction may look like one, so the caller checks what lies at each. */
static struct operands find_operands(const struct runtime *runtime, const char *name,
                                     uint8_t opcode)
{
    struct operands found = {.count = 0};
    struct code code;
    if (!read_function(runtime, name, &code))
        return found;
    for (size_t at = 0; at + 7 <= code.length && found.count < MAX_OPERANDS; at++) {
        const uint8_t *bytes = code.bytes + at;
        if ((bytes[0] & 0xfb) == 0x48 && bytes[1] == opcode && (bytes[2] & 0xc7) == 0x05)
            found.addresses[found.count++] = code.address + at + 7 + (uint64_t)int_at(bytes + 3);
    }
    return found;
}

/* ---- Types ---- */

/* A name is a byte of flags, a length and the text. Before Go 1.17 the length has two bytes, of
 * which the first is zero here. */
static bool is_named(struct sym_reader reader, uint64_t name, const char *wanted)
{
    char text[32];
    size_t length = strlen(wanted);
    name += sym_read_u8(&reader, name + 1) ? 1 : 2;
    if (sym_read_u8(&reader, name) != length)
        return false;
    sym_read_bytes(&reader, name + 1, text, length);
    return !reader.failed && !memcmp(text, wanted, length);
}

static bool find_field(const struct types *types, uint64_t type, const char *name,
                       struct field *field)
{
    struct sym_reader reader = types->reader;
    if ((sym_read_u8(&reader, type + TYPE_KIND) & KIND_MASK) != KIND_STRUCT)
        return false;
    uint64_t at = sym_read_u64(&reader, type + STRUCT_FIELDS);
    uint64_t count = sym_read_u64(&reader, type + STRUCT_FIELDS + 8);
    for (count = SYM_MIN(count, MAX_FIELDS); count && !reader.failed; count--, at += FIELD_SIZE) {
        if (!is_named(reader, sym_read_u64(&reader, at), name))
            continue;
        field->type = sym_read_u64(&reader, at + 8);
        field->offset = sym_read_u64(&reader, at + 16) >> types->shifted;
        return !reader.failed;
    }
    return false;
}

static struct field need_field(struct types *types, uint64_t type, const char *name, uint64_t limit)
{
    struct field field;
    if (find_field(types, type, name, &field) && field.offset < limit)
        return field;
    types->missing = types->missing ?: name;
    return (struct field){0};
}

static uint32_t need_offset(struct types *types, uint64_t type, const char *name, uint64_t limit)
{
    return (uint32_t)need_field(types, type, name, limit).offset;
}

/* malg() makes a g, and so names its type. Returns the field that is missing, or NULL. */
static const char *read_types(struct runtime *runtime)
{
    struct types types = {sym_reader_of(runtime->host, runtime->process, SYM_READ_STABLE)};
    struct operands named = find_operands(runtime, "runtime.malg", LEA);
    struct field guard;
    size_t i = 0;
    while (i < named.count && !find_field(&types, named.addresses[i], "stackguard0", &guard))
        i++;
    if (i == named.count)
        return "stackguard0";
    uint64_t g = named.addresses[i];
    types.shifted = guard.offset == 2 * (G_STACK_HIGH + 8);

    const uint64_t g_limit = MAX_G_SIZE / 2 - 8, m_limit = INT16_MAX;
    struct field m_pointer = need_field(&types, g, "m", g_limit);
    struct field sched = need_field(&types, g, "sched", g_limit);
    struct sym_reader reader = types.reader;
    uint64_t m = sym_read_u64(&reader, m_pointer.type + POINTER_ELEMENT);
    struct layout *layout = &runtime->layout;
    layout->g_m = (uint32_t)m_pointer.offset;
    layout->g_status = need_offset(&types, g, "atomicstatus", g_limit);
    layout->g_id = need_offset(&types, g, "goid", g_limit);
    layout->g_wait_reason = need_offset(&types, g, "waitreason", g_limit);
    layout->sched_sp = (uint32_t)sched.offset + need_offset(&types, sched.type, "sp", g_limit);
    layout->sched_pc = (uint32_t)sched.offset + need_offset(&types, sched.type, "pc", g_limit);
    layout->sched_bp = (uint32_t)sched.offset + need_offset(&types, sched.type, "bp", g_limit);
    layout->m_g0 = need_offset(&types, m, "g0", m_limit);
    layout->m_gsignal = need_offset(&types, m, "gsignal", m_limit);
    layout->m_curg = need_offset(&types, m, "curg", m_limit);
    layout->m_vdso_sp = need_offset(&types, m, "vdsoSP", m_limit);
    return types.missing;
}

/* ---- Variables ---- */

/* morestack() begins by loading the running g. Its offset is in that instruction, or in one before
 * it, or in a shared library's table of offsets. 0 if it is not known. */
static int64_t find_tls_offset(const struct runtime *runtime)
{
    struct code code;
    if (!read_function(runtime, "runtime.morestack", &code) || code.length < 9)
        return 0;
    const uint8_t *bytes = code.bytes;
    if (!memcmp(bytes, "\x64\x48\x8b", 3) && bytes[4] == 0x25) /* mov %fs:OFFSET, REGISTER */
        return int_at(bytes + 5);
    if (!memcmp(bytes, "\x48\xc7", 2) && bytes[7] == 0x64) /* mov $OFFSET, REGISTER */
        return int_at(bytes + 3);
    if (memcmp(bytes, "\x48\x8b", 2) || (bytes[2] & 0xc7) != 0x05 || bytes[7] != 0x64)
        return 0;
    struct sym_reader reader = sym_reader_of(runtime->host, runtime->process, SYM_READ_STABLE);
    return (int64_t)sym_read_u64(&reader, code.address + 7 + (uint64_t)int_at(bytes + 3));
}

static bool has_operand(const struct operands *operands, uint64_t address)
{
    for (size_t i = 0; i < operands->count; i++)
        if (operands->addresses[i] == address)
            return true;
    return false;
}

/* allgadd() appends to `allgs`, the only slice of which it loads all three words. */
static uint64_t find_all_goroutines(const struct runtime *runtime)
{
    struct operands loaded = find_operands(runtime, "runtime.allgadd", MOV);
    for (size_t i = 0; i < loaded.count; i++) {
        uint64_t slice = loaded.addresses[i];
        if (has_operand(&loaded, slice + 8) && has_operand(&loaded, slice + 16))
            return slice;
    }
    return 0;
}

uint64_t layout_find_wait_reasons(const struct runtime *runtime)
{
    static const char second[] = "GC assist marking"; /* the first is empty */
    struct operands named = find_operands(runtime, "runtime.goroutineheader", LEA);
    for (size_t i = 0; i < named.count; i++) {
        struct sym_reader reader = sym_reader_of(runtime->host, runtime->process, SYM_READ_STABLE);
        char text[sizeof second - 1];
        sym_read_bytes(&reader, sym_read_u64(&reader, named.addresses[i] + 16), text, sizeof text);
        if (!reader.failed && !memcmp(text, second, sizeof text))
            return named.addresses[i];
    }
    return 0;
}

static int refuse(struct runtime *runtime, const char *what, const char *name)
{
    snprintf(runtime->refusal, sizeof runtime->refusal,
             "Its stacks end where they switch, and its goroutines are not listed: %s%s.", what,
             name);
    return 0;
}

int layout_load(struct runtime *runtime)
{
    const struct sym_host *host = runtime->host;
    struct sym_process_info process = {.size = sizeof process};
    host->process_info(runtime->process, &process);
    if (process.arch != SYM_ARCH_X86_64)
        return refuse(runtime, "only x86-64 is supported", "");

    runtime->all_goroutines = find_all_goroutines(runtime);
    runtime->layout.tls_g = find_tls_offset(runtime);
    const char *missing = read_types(runtime);
    if (!runtime->all_goroutines ||
        host->find_symbol(host->context, runtime->object, "runtime.schedule", &runtime->schedule))
        return refuse(runtime, "its scheduler was not found in x86-64 code", "");
    if (!missing && runtime->layout.tls_g)
        return 0;
    struct sym_reader reader = sym_reader_of(host, runtime->process, SYM_READ_CURRENT);
    if (!sym_read_u64(&reader, runtime->all_goroutines + 8))
        return SYM_EAGAIN;
    return refuse(runtime, "this version lacks ", missing ?: "the thread-local g");
}
