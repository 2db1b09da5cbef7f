/* Telling which Ruby a library holds, and finding what it doesn't export. */
#include "arm64.h"

#define CODE_MAX 512 /* bytes of a function that are searched */
#define OPCODE_JUMP 0xe9
#define EXEC_MIN 256 /* vm_exec() is longer */

#define LOCK_GROWTH 0
static const struct layout layouts[] = {
#include "layouts.inc"
};
#undef LOCK_GROWTH
#define LOCK_GROWTH 8 /* pthread_mutex_t, in glibc */
static const struct layout arm64_layouts[] = {
#include "layouts.inc"
};

static size_t read_function(const struct sym_host *host, uint32_t object, const char *name,
                            struct sym_symbol *symbol, uint8_t code[static CODE_MAX])
{
    if (host->find_export(host->context, object, name, symbol))
        return 0;
    size_t length = SYM_MIN(symbol->length, CODE_MAX);
    return host->read_module(host->context, object, symbol->address, code, length) ? 0 : length;
}

/* What the displacement at `offset` refers to, where it ends its instruction. */
static uint64_t target_of(const struct sym_symbol *function, const uint8_t *code, size_t offset)
{
    int32_t displacement;
    memcpy(&displacement, code + offset, sizeof displacement);
    return function->address + offset + sizeof displacement + (uint64_t)displacement;
}

/* rb_thread_current() uses one thread-local variable, through a sequence that the ABI fixes. */
static uint64_t find_context_index(const struct sym_host *host, uint32_t object)
{
    static const uint8_t load_index[] = {0x66, 0x48, 0x8d, 0x3d}; /* data16 lea x(%rip), %rdi */
    struct sym_symbol function;
    uint8_t code[CODE_MAX];
    size_t length = read_function(host, object, "rb_thread_current", &function, code);
    for (size_t i = 0; i + sizeof load_index + 4 <= length; i++)
        if (!memcmp(code + i, load_index, sizeof load_index))
            return target_of(&function, code, i + sizeof load_index);
    return 0;
}

/* From 3.3 it is not exported, but it is the first variable that rb_thread_main() uses. */
static uint64_t find_sole_ractor(const struct sym_host *host, uint32_t object, bool is_arm64)
{
    struct sym_symbol symbol;
    if (!host->find_export(host->context, object, "ruby_single_main_ractor", &symbol))
        return symbol.address;
    uint8_t code[CODE_MAX];
    size_t length = read_function(host, object, "rb_thread_main", &symbol, code);
    if (is_arm64)
        return arm64_first_variable(host, object, symbol.address, code, length);
    for (size_t i = 0; i + 7 <= length; i++) /* lea or mov, from x(%rip) to %rax */
        if (code[i] == 0x48 && (code[i + 1] == 0x8d || code[i + 1] == 0x8b) && code[i + 2] == 0x05)
            return target_of(&symbol, code, i + 3);
    return 0;
}

/* From 3.3 vm_exec() is not exported, but rb_iseq_eval() ends with a jump to it. */
static bool find_exec(const struct sym_host *host, uint32_t object, bool is_arm64,
                      struct sym_symbol *exec)
{
    if (!host->find_export(host->context, object, "rb_vm_exec", exec) ||
        !host->find_symbol(host->context, object, "rb_vm_exec", exec))
        return true;
    struct sym_symbol function;
    uint8_t code[CODE_MAX];
    size_t length = read_function(host, object, "rb_iseq_eval", &function, code);
    for (size_t i = 0; i + 5 <= length; i += is_arm64 ? 4 : 1) {
        uint32_t word = sym_a64_at(code + i, 0);
        uint64_t target = is_arm64 ? sym_a64_target(function.address + i, word)
                                   : target_of(&function, code, i + 1);
        if ((is_arm64 ? sym_a64_is_b(word) : code[i] == OPCODE_JUMP) &&
            target != function.address && !host->function_at(host->context, object, target, exec) &&
            exec->address == target && exec->length >= EXEC_MIN)
            return true;
    }
    return false;
}

static const struct layout *read_version(const struct sym_host *host, struct binary *binary)
{
    struct sym_symbol symbol;
    if (host->find_export(host->context, binary->object, "ruby_version", &symbol) ||
        host->read_module(host->context, binary->object, symbol.address, binary->version,
                          SYM_MIN(symbol.length, sizeof binary->version - 1)))
        binary->version[0] = '\0';
    binary->version[strspn(binary->version, "0123456789.")] = '\0';
    for (size_t i = SYM_COUNT(layouts); i--;) {
        char series[24];
        snprintf(series, sizeof series, "%u.%u.", layouts[i].version / 100,
                 layouts[i].version % 100);
        if (sym_starts_with(binary->version, series) &&
            strtoul(binary->version + strlen(series), NULL, 10) >= layouts[i].first_patch)
            return !binary->is_arm64       ? &layouts[i]
                   : layouts[i].fits_arm64 ? &arm64_layouts[i]
                                           : NULL;
    }
    return NULL;
}

/* A preview or a development build has the patch level -1, and structs of its own. */
static bool is_release(const struct sym_host *host, uint32_t object)
{
    struct sym_symbol symbol;
    int32_t level;
    return !host->find_export(host->context, object, "ruby_patchlevel", &symbol) &&
           !host->read_module(host->context, object, symbol.address, &level, sizeof level) &&
           level >= 0;
}

void binary_read(const struct sym_host *host, sym_process *process,
                 const struct sym_mapped_module *module, struct binary *binary)
{
    uint32_t object = module->object;
    uint64_t bias = module->bias;
    *binary =
        (struct binary){.object = object, .bias = bias, .start = module->start, .end = module->end};
    struct sym_process_info info = {.size = sizeof info};
    host->process_info(process, &info);
    bool is_arm64 = binary->is_arm64 = info.arch == SYM_ARCH_ARM64;
    const struct layout *layout = read_version(host, binary);
    struct sym_symbol exec, data, entry;
    if ((info.arch != SYM_ARCH_X86_64 && !is_arm64) || !find_exec(host, object, is_arm64, &exec))
        return;
    binary->exec_start = bias + exec.address;
    binary->exec_end = binary->exec_start + exec.length;

    uint64_t index =
        is_arm64 ? arm64_find_descriptor(host, object) : find_context_index(host, object);
    if (!layout || !index || !is_release(host, object) ||
        host->find_section(host->context, object, ".data", &data))
        return;
    binary->layout = layout;
    binary->context_index = bias + index;
    uint64_t ractor = find_sole_ractor(host, object, is_arm64);
    binary->sole_ractor = ractor ? bias + ractor : 0;
    binary->data_start = bias + data.address;
    binary->data_end = binary->data_start + data.length;
    binary->has_zjit = !host->find_export(host->context, object, "rb_zjit_enable", &entry);
    if (binary->has_zjit && !host->find_symbol(host->context, object, "rb_zjit_entry", &entry))
        binary->zjit_entry = bias + entry.address;
}
