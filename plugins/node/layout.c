#include "layout.h"

#include <libsym/kit/text.h>
#include <libsym/kit/vector.h>

/* The builtins take more than a megabyte, and no other code that long lacks unwinding rules. */
#define BUILTINS_STRIDE (256U << 10)
#define BUILTINS_MIN_STRIDES 3

/* What V8 doesn't publish, or not in every version. What it does publish overrides these. */
static const struct version {
    int32_t major, minor, node;
    int32_t bytecode_positions, code_deoptimization, code_flags, code_size, position_flag_bits;
    int32_t kind_regexp, kind_without_positions, deoptimizer_caller, deoptimizer_tail;
} versions[] = {
    {10, 2, 18, 32, 16, 48, 40, 0, 3, 0, 80, 15}, {11, 3, 20, 32, 16, 48, 56, 0, 3, 0, 96, 12},
    {12, 4, 22, 24, 8, 48, 52, 0, 3, 0, 96, 12},  {13, 6, 24, 24, 8, 52, 56, 0, 3, 11, 104, 15},
    {14, 6, 26, 24, 8, 52, 56, 2, 4, 0, 104, 15},
};

/* A constant's name ends with a C++ type, which changes. Of several rows for one member, the last
 * that V8 has counts. A member that stays 0 makes the build unreadable. */
#define CONSTANT(member, name)                                                                     \
    {                                                                                              \
        offsetof(struct layout, member), "v8dbg_" name                                             \
    }
static const struct {
    size_t offset;
    const char *name;
} constants[] = {
    CONSTANT(function_shared, "class_JSFunction__shared__SharedFunctionInfo"),
    CONSTANT(shared_scope, "class_SharedFunctionInfo__name_or_scope_info__Object"),
    CONSTANT(shared_scope, "class_SharedFunctionInfo__name_or_scope_info__Tagged_Object_"),
    CONSTANT(shared_scope,
             "class_SharedFunctionInfo__name_or_scope_info__Tagged_NameOrScopeInfoT_"),
    CONSTANT(shared_script, "class_SharedFunctionInfo__script_or_debug_info__HeapObject"),
    CONSTANT(shared_script, "class_SharedFunctionInfo__script__Tagged_HeapObject_"),
    CONSTANT(shared_literal_id, "class_SharedFunctionInfo__flags__int"), /* it follows these */
    CONSTANT(scope_locals, "scopeinfo_idx_first_vars"),
    CONSTANT(bytecode_data, "class_BytecodeArray__data__uintptr_t"),
    CONSTANT(stream_header, "class_Code__instruction_start__uintptr_t"),
    CONSTANT(stream_header, "class_InstructionStream__instruction_start__uintptr_t"),
    CONSTANT(code_deoptimization, "class_Code__deoptimization_data__FixedArray"),
    CONSTANT(code_flags, "class_Code__flags__uint32_t"),
    CONSTANT(code_size, "class_Code__instruction_size__int"),
    CONSTANT(deoptimization_literals, "DeoptimizationDataLiteralArrayIndex"),
    CONSTANT(deoptimization_shared, "DeoptimizationDataSharedFunctionInfoIndex"),
    CONSTANT(deoptimization_shared, "DeoptimizationDataWrappedSharedFunctionInfoIndex"),
    CONSTANT(deoptimization_inlinings, "DeoptimizationDataInliningPositionsIndex"),
    CONSTANT(kind_baseline, "CodeKindBaseline"),
    CONSTANT(frame_wasm, "frametype_WasmFrame"),
    CONSTANT(frame_wasm_to_js, "frametype_WasmToJsFrame"),
    CONSTANT(type_script, "type_Script__SCRIPT_TYPE"),
    CONSTANT(type_shared, "type_SharedFunctionInfo__SHARED_FUNCTION_INFO_TYPE"),
    CONSTANT(type_scope, "type_ScopeInfo__SCOPE_INFO_TYPE"),
    CONSTANT(type_debug_info, "type_DebugInfo__DEBUG_INFO_TYPE"),
    CONSTANT(type_bytecode, "type_BytecodeArray__BYTECODE_ARRAY_TYPE"),
    CONSTANT(type_interpreter_data, "type_InterpreterData__INTERPRETER_DATA_TYPE"),
    CONSTANT(type_code, "type_Code__CODE_TYPE"),
    CONSTANT(type_stream, "type_Code__CODE_TYPE"),
    CONSTANT(type_stream, "type_InstructionStream__INSTRUCTION_STREAM_TYPE"),
    CONSTANT(type_bytes, "type_ByteArray__BYTE_ARRAY_TYPE"),
    CONSTANT(type_trusted_bytes, "type_ByteArray__BYTE_ARRAY_TYPE"),
    CONSTANT(type_trusted_bytes, "type_TrustedByteArray__TRUSTED_BYTE_ARRAY_TYPE"),
    CONSTANT(type_weak_list, "type_WeakArrayList__WEAK_ARRAY_LIST_TYPE"),
};

static const struct conventions x86_64 = {
    false, SYM_X86_RBP, SYM_X86_R13, SYM_X86_RDI, SYM_X86_R12, SYM_X86_R9, -64, FRAME_FUNCTION - 8};
static const struct conventions arm64 = {true, SYM_ARM64_FP, 26,  1,
                                         20,   19,           -24, FRAME_FUNCTION - 16};

struct binary {
    const struct sym_host *host;
    uint32_t object;
};

static bool find(const struct binary *binary, const char *name, bool exported,
                 struct sym_symbol *symbol)
{
    const struct sym_host *host = binary->host;
    return !host->find_export(host->context, binary->object, name, symbol) ||
           (!exported && !host->find_symbol(host->context, binary->object, name, symbol));
}

static bool read_at(const struct binary *binary, uint64_t address, void *buffer, size_t length)
{
    return !binary->host->read_module(binary->host->context, binary->object, address, buffer,
                                      length);
}

/* 0 if there is none. A variable that is 0 has no bytes in the file either. */
static int32_t number_named(const struct binary *binary, const char *name, bool exported)
{
    struct sym_symbol symbol;
    int32_t value;
    return find(binary, name, exported, &symbol) &&
                   read_at(binary, symbol.address, &value, sizeof value)
               ? value
               : 0;
}

/* Padding between functions has no rules either, but is short. */
static bool lacks_rules(const struct binary *binary, uint64_t address, int64_t direction)
{
    struct sym_symbol function;
    for (int64_t i = 0; i < 64; i++)
        if (!binary->host->function_at(binary->host->context, binary->object,
                                       address + (uint64_t)(i * 4 * direction), &function))
            return false;
    return true;
}

/* The last address without rules, on the way from one that has none to one that has. */
static uint64_t find_edge(const struct binary *binary, uint64_t inside, uint64_t outside)
{
    int64_t inwards = inside > outside ? 1 : -1;
    while (inside - outside + 1 > 2) {
        uint64_t middle = (inside + outside) / 2;
        *(lacks_rules(binary, middle, inwards) ? &inside : &outside) = middle;
    }
    return inside;
}

static void find_stripped_builtins(const struct binary *binary, struct layout *layout)
{
    struct sym_symbol text;
    if (binary->host->find_section(binary->host->context, binary->object, ".text", &text) ||
        text.length > INT32_MAX)
        return;
    uint64_t run = 0;
    for (uint64_t offset = 0; offset < text.length; offset += BUILTINS_STRIDE) {
        uint64_t at = text.address + offset;
        if (lacks_rules(binary, at, -1) && offset) {
            run++;
        } else if (run < BUILTINS_MIN_STRIDES) {
            run = 0;
        } else {
            uint64_t first = at - run * BUILTINS_STRIDE;
            layout->builtins_start = find_edge(binary, first, first - BUILTINS_STRIDE);
            layout->builtins_end = find_edge(binary, at - BUILTINS_STRIDE, at) + 1;
            return;
        }
    }
}

static void find_builtins(const struct binary *binary, struct layout *layout)
{
    struct sym_symbol code;
    int32_t size = number_named(binary, "v8_Default_embedded_blob_code_size_", false);
    /* In Node 18, the shorter name is that of a pointer. */
    if (size <= 0 || !(find(binary, "v8_Default_embedded_blob_code_data_", false, &code) ||
                       find(binary, "v8_Default_embedded_blob_code_", false, &code))) {
        find_stripped_builtins(binary, layout);
        return;
    }
    layout->builtins_start = code.address;
    layout->builtins_end = code.address + (uint64_t)size;
    layout->names_builtins = true;
}

static void read_bytecode_sizes(const struct binary *binary, struct layout *layout)
{
    struct sym_symbol table;
    if (!find(binary, "_ZN2v88internal11interpreter9Bytecodes14kBytecodeSizesE", false, &table) ||
        table.length % 3 || table.length > sizeof layout->bytecode_sizes)
        return;
    size_t count = table.length / 3;
    for (size_t i = 0; i < 3; i++)
        if (!read_at(binary, table.address + i * count, layout->bytecode_sizes[i], count))
            return;
    layout->bytecode_count = (uint32_t)count;
}

static int32_t *member_at(struct layout *layout, size_t index)
{
    return (int32_t *)(void *)((char *)layout + constants[index].offset);
}

/* Returns the name of a constant that is missing or absurd, or NULL. */
static const char *read_constants(const struct binary *binary, const struct version *version,
                                  struct layout *layout)
{
    layout->bytecode_positions = version->bytecode_positions;
    layout->code_deoptimization = version->code_deoptimization;
    layout->code_flags = version->code_flags;
    layout->code_size = version->code_size;
    layout->position_flag_bits = version->position_flag_bits;
    layout->kind_regexp = version->kind_regexp;
    layout->kind_without_positions = version->kind_without_positions;
    layout->deoptimizer_caller = version->deoptimizer_caller;
    layout->deoptimizer_tail = version->deoptimizer_tail;
    layout->deoptimization_literals = 2;
    layout->deoptimization_shared = 6;
    layout->deoptimization_inlinings = 7;
    for (size_t i = 0; i < SYM_COUNT(constants); i++)
        *member_at(layout, i) =
            number_named(binary, constants[i].name, true) ?: *member_at(layout, i);
    for (size_t i = 0; i < SYM_COUNT(constants); i++)
        if (*member_at(layout, i) <= 0 || *member_at(layout, i) > 4096)
            return constants[i].name;
    layout->frame_regexp = number_named(binary, "v8dbg_frametype_IrregexpFrame", true);
    layout->shared_literal_id += 4;
    layout->code_positions = layout->code_deoptimization + 8;
    return NULL;
}

void layout_load(const struct sym_host *host, uint32_t object, uint32_t arch, struct layout *layout)
{
    const struct binary binary = {host, object};
    *layout = (struct layout){.machine = arch == SYM_ARCH_ARM64 ? arm64 : x86_64};
    int32_t major = number_named(&binary, "_ZN2v88internal7Version6major_E", true);
    int32_t minor = number_named(&binary, "_ZN2v88internal7Version6minor_E", true);
    const struct version *version = NULL;
    for (size_t i = 0; i < SYM_COUNT(versions); i++)
        if (versions[i].major == major && versions[i].minor == minor)
            version = &versions[i];
    if (version)
        snprintf(layout->version, sizeof layout->version, "%d (V8 %d.%d)", version->node, major,
                 minor);
    else
        snprintf(layout->version, sizeof layout->version, "(V8 %d.%d)", major, minor);
    find_builtins(&binary, layout);

    struct sym_text refusal = sym_text_in(layout->refusal, sizeof layout->refusal);
    const char *missing;
    if (!version)
        sym_text_add(&refusal, "only Node 18, 20, 22, 24 and 26 are read");
    else if (arch != SYM_ARCH_X86_64 && (arch != SYM_ARCH_ARM64 || version->node > 20))
        sym_text_add(&refusal, "only Node 18 and 20 are read on arm64");
    else if (number_named(&binary, "v8dbg_TaggedSize", true) != 8)
        sym_text_add(&refusal, "this build compresses its pointers");
    else if ((missing = read_constants(&binary, version, layout)))
        sym_text_printf(&refusal, "this build lacks %s", missing);
    else if (layout->builtins_start == layout->builtins_end)
        sym_text_add(&refusal, "V8's builtins were not found");
    if (refusal.length)
        sym_text_add(&refusal,
                     "; start it with --perf-basic-prof --interpreted-frames-native-stack");
    else
        read_bytecode_sizes(&binary, layout);
}
