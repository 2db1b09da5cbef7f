/* What PHP's ELF file says: its version, its globals, and the extent and frame of execute_ex. */
#include "runtime.h"

#define VERSION_HEADER "X-Powered-By: PHP/"
#define CHUNK (16U << 10)
#define CONSTANTS_MAX (256U << 20)
#define LOOP_MAX (1U << 20) /* bytes of code */

#define COLD_JUMPS 4 /* that lead from execute_ex into one function, if that is its cold part */

static const struct layout layouts[] = {
#include "layouts.inc"
};

/* Before 8.3 no export has the version, but every build has the header that announces it. */
static void read_version(const struct sym_host *host, struct binary *binary)
{
    struct sym_symbol section;
    if (host->find_section(host->context, binary->object, ".rodata", &section))
        return;
    const size_t prefix = strlen(VERSION_HEADER), overlap = prefix + sizeof binary->version;
    char chunk[CHUNK + 1];
    for (uint64_t at = 0; at < SYM_MIN(section.length, CONSTANTS_MAX); at += CHUNK - overlap) {
        size_t length = SYM_MIN(CHUNK, section.length - at);
        if (host->read_module(host->context, binary->object, section.address + at, chunk, length))
            continue;
        chunk[length] = '\0';
        const char *found = memmem(chunk, length, VERSION_HEADER, prefix);
        if (found && found < chunk + CHUNK - overlap) {
            found += prefix;
            memcpy(binary->version, found,
                   SYM_MIN(strspn(found, "0123456789."), sizeof binary->version - 1));
            return;
        }
    }
}

static const struct layout *layout_of(const char *version)
{
    for (size_t i = 0; i < SYM_COUNT(layouts); i++) {
        char prefix[16];
        snprintf(prefix, sizeof prefix, "%u.%u.", layouts[i].major, layouts[i].minor);
        if (sym_starts_with(version, prefix))
            return &layouts[i];
    }
    return NULL;
}

/* Empty if there is no such export. */
static struct extent find(const struct sym_host *host, const struct sym_mapped_module *module,
                          const char *name)
{
    struct sym_symbol symbol;
    if (host->find_export(host->context, module->object, name, &symbol))
        return (struct extent){0};
    return (struct extent){module->bias + symbol.address, symbol.length};
}

/* zend_vm_kind() returns a constant. Only the hybrid VM keeps its frame in a known register. */
static bool is_hybrid(const struct sym_host *host, const struct sym_mapped_module *module,
                      bool is_arm64)
{
    static const uint8_t set_result[] = {0xb8, VM_HYBRID, 0, 0, 0}; /* mov $4, %eax */
    static const uint32_t set_w0 = 0x52800000 | VM_HYBRID << 5;
    uint8_t code[PROLOGUE_MAX];
    struct extent kind = find(host, module, "zend_vm_kind");
    size_t length = SYM_MIN(kind.length, sizeof code);
    return !host->read_module(host->context, module->object, kind.start - module->bias, code,
                              length) &&
           (is_arm64 ? memmem(code, length, &set_w0, sizeof set_w0)
                     : memmem(code, length, set_result, sizeof set_result));
}

/* A stripped file has no name for execute_ex.cold, but conditional jumps leave for nowhere else.
 * Bytes that merely look like such a jump don't agree on a target. */
static struct extent find_cold_part(const struct sym_host *host,
                                    const struct sym_mapped_module *module, struct extent loop,
                                    const uint8_t *code)
{
    struct extent candidate = {0};
    unsigned votes = 0;
    for (size_t i = 0; i + 6 <= loop.length; i++) {
        if (code[i] != 0x0f || (code[i + 1] & 0xf0) != 0x80)
            continue;
        int32_t distance;
        memcpy(&distance, code + i + 2, sizeof distance);
        uint64_t target = loop.start + i + 6 + (uint64_t)distance;
        struct sym_symbol function;
        if (extent_holds(loop, target) || target < module->start || target >= module->end)
            continue;
        if (extent_holds(candidate, target)) {
            if (++votes == COLD_JUMPS)
                return candidate;
        } else if (!host->function_at(host->context, module->object, target - module->bias,
                                      &function)) {
            candidate = (struct extent){module->bias + function.address, function.length};
            votes = 1;
        }
    }
    return (struct extent){0};
}

static void inspect_loop(const struct sym_host *host, const struct sym_mapped_module *module,
                         struct binary *binary)
{
    struct extent loop = binary->loop;
    uint8_t *code =
        loop.length >= PROLOGUE_MAX && loop.length <= LOOP_MAX ? malloc(loop.length) : NULL;
    if (code && !host->read_module(host->context, module->object, loop.start - module->bias, code,
                                   loop.length)) {
        binary->loop_rule = (binary->is_arm64 ? arm64_prologue_rule : prologue_rule)(code);
        if (!binary->is_arm64) /* where GCC splits no function */
            binary->cold_loop = find_cold_part(host, module, loop, code);
    }
    free(code);
}

/* make_fcontext() takes the address of the code that starts a fiber, and then of the code that its
 * first function would return to. */
static uint64_t find_fiber_root(const struct sym_host *host, const struct sym_mapped_module *module)
{
    static const uint8_t take_address[] = {0x48, 0x8d, 0x0d}; /* lea x(%rip), %rcx */
    struct sym_symbol maker;
    uint8_t code[2 * PROLOGUE_MAX];
    if ((host->find_export(host->context, module->object, "make_fcontext", &maker) &&
         host->find_symbol(host->context, module->object, "make_fcontext", &maker)) ||
        maker.length > sizeof code ||
        host->read_module(host->context, module->object, maker.address, code, maker.length))
        return 0;
    uint64_t root = 0;
    for (size_t end = sizeof take_address + 4; end <= maker.length; end++) {
        uint32_t distance;
        memcpy(&distance, code + end - 4, sizeof distance);
        if (!memcmp(code + end - 4 - sizeof take_address, take_address, sizeof take_address) &&
            distance < maker.length - end)
            root = module->bias + maker.address + end + distance;
    }
    return root;
}

void binary_inspect(const struct sym_host *host, const struct sym_mapped_module *module,
                    uint32_t arch, struct binary *binary)
{
    bool is_arm64 = arch == SYM_ARCH_ARM64;
    *binary = (struct binary){
        .is_arm64 = is_arm64,
        .frame_register = is_arm64 ? 27 : SYM_X86_R14,
        .op_register = is_arm64 ? 28 : SYM_X86_R15,
        .object = module->object,
        .bias = module->bias,
        .globals = find(host, module, "executor_globals").start,
        .request = find(host, module, "sapi_globals").start,
        .sapi = find(host, module, "sapi_module").start,
        .frameless = find(host, module, "zend_flf_functions").start,
        .frameless_code = find(host, module, "zend_flf_handlers").start,
        .loop = find(host, module, "execute_ex"),
        .execute = find(host, module, "zend_execute"),
        .call = find(host, module, "zend_call_function"),
        .resume = find(host, module, "zend_generator_resume"),
        .fiber_class = find(host, module, "zend_ce_fiber").start,
        .fiber_switch = find(host, module, "zend_fiber_switch_context"),
    };
    read_version(host, binary);
    const struct layout *layout = layout_of(binary->version);
    if (!layout)
        binary->remedy = "Use PHP 7.4, 8.0, 8.1, 8.2, 8.4 or 8.5.";
    else if (!binary->globals || !binary->request)
        binary->remedy = "Use a build of PHP without thread safety (NTS).";
    else if (!is_hybrid(host, module, is_arm64))
        binary->remedy = "Use a PHP that GCC built, which has the hybrid VM.";
    else
        binary->layout = layout;
    if (binary->layout)
        inspect_loop(host, module, binary);
    if (binary->layout && binary->layout->fiber_caller && !is_arm64)
        binary->fiber_root = find_fiber_root(host, module);
}

/* The engine writes two instructions into its globals as it starts. The first lies past the current
 * frame, and the second past a whole function, so both structures must be as the layout says. */
void binary_check(struct runtime *runtime)
{
    struct binary *binary = &runtime->binary;
    if (!binary->layout || binary->is_checked)
        return;
    struct sym_reader reader = reader_of(runtime, SYM_READ_STABLE);
    uint64_t code = binary->globals + OP_TAIL + offsetof(struct php_op_tail, code);
    uint8_t first = sym_read_u8(&reader, code + binary->layout->globals_exception_op);
    uint8_t second = sym_read_u8(&reader, code + binary->layout->globals_trampoline_op);
    uint64_t frame = sym_read_pointer(&reader, binary->globals + binary->layout->globals_frame);
    binary->is_checked = first == OP_HANDLE_EXCEPTION && second == OP_CALL_TRAMPOLINE;
    if (binary->is_checked || reader.failed || !frame)
        return;
    binary->layout = NULL;
    binary->remedy = "Use a release build of PHP: this one's structures differ from its version's.";
}
