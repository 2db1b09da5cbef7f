#include "arch/decode.h"

#include "arch/analysis.h"

/* Bounds an analysis to a few milliseconds. */
#define MAX_INSTRUCTIONS 16384

int decoder_init(struct decoder *decoder, const struct sym_code *code)
{
    *decoder = (struct decoder){.code = code, .machine = machine_of(code->arch)};
    if (!decoder->machine)
        return SYM_ENOENT;
    cs_err error = decoder->machine->arch == SYM_ARCH_X86_64
                       ? cs_open(CS_ARCH_X86, CS_MODE_64, &decoder->capstone)
                       : cs_open(CS_ARCH_ARM64, CS_MODE_ARM, &decoder->capstone);
    if (error)
        return error == CS_ERR_MEM ? SYM_ENOMEM : SYM_ENOENT;
    cs_option(decoder->capstone, CS_OPT_DETAIL, CS_OPT_ON);
    decoder->scratch = cs_malloc(decoder->capstone);
    if (!decoder->scratch) {
        cs_close(&decoder->capstone);
        return SYM_ENOMEM;
    }
    return 0;
}

void decoder_deinit(struct decoder *decoder)
{
    cs_free(decoder->scratch, 1);
    cs_close(&decoder->capstone);
    sym_map_free(&decoder->decoded);
    sym_arena_free(&decoder->arena);
}

const cs_insn *decoder_disassemble(struct decoder *decoder, uint64_t address)
{
    uint64_t offset = address - decoder->code->address;
    const uint8_t *bytes = (const uint8_t *)decoder->code->bytes + offset;
    size_t left = decoder->code->length - offset;
    return cs_disasm_iter(decoder->capstone, &bytes, &left, &address, decoder->scratch)
               ? decoder->scratch
               : NULL;
}

struct instruction *decoder_at(struct decoder *decoder, uint64_t address)
{
    struct instruction *instruction = sym_map_get_pointer(&decoder->decoded, address);
    if (instruction || address - decoder->code->address >= decoder->code->length ||
        decoder->decoded.count >= MAX_INSTRUCTIONS)
        return instruction;
    instruction = sym_arena_alloc(&decoder->arena, sizeof *instruction);
    if (!instruction || !sym_map_put_pointer(&decoder->decoded, address, instruction)) {
        decoder->error = SYM_ENOMEM;
        return NULL;
    }
    *instruction = (struct instruction){0};
    if (decoder->machine->arch == SYM_ARCH_X86_64)
        decode_x86(decoder, address, instruction);
    else
        decode_arm64(decoder, address, instruction);
    return instruction;
}

bool ends_in_call(uint32_t arch, const uint8_t *bytes, size_t length)
{
    if (arch == SYM_ARCH_X86_64)
        return x86_ends_in_call(bytes, length);
    return arch == SYM_ARCH_ARM64 && arm64_ends_in_call(bytes, length);
}
