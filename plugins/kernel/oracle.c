#include "oracle.h"

#include "bpf.h"

#include <stdio.h>
#include <stdlib.h>

#define FORMAT "%pS"

/* Per-CPU variables come first, at small addresses that are never hidden. */
static bool addresses_are_shown(void)
{
    FILE *file = fopen("/proc/kallsyms", "re");
    if (!file)
        return false;
    char line[ORACLE_TEXT_SIZE], *rest = NULL;
    uint64_t address = 0;
    for (bool is_text = false; !is_text && fgets(line, sizeof line, file);) {
        address = strtoull(line, &rest, 16);
        is_text = rest[0] && (rest[1] == 't' || rest[1] == 'T');
    }
    fclose(file);
    return address != 0;
}

static int create_value(uint32_t size, uint32_t flags)
{
    union bpf_attr request;
    bpf_request(&request)->map_type = BPF_MAP_TYPE_ARRAY;
    request.key_size = sizeof(uint32_t);
    request.value_size = size;
    request.max_entries = 1;
    request.map_flags = flags;
    return call_bpf(BPF_MAP_CREATE, &request);
}

static bool transfer_value(int command, int map, const void *value)
{
    uint32_t key = 0;
    union bpf_attr request;
    bpf_request(&request)->map_fd = (uint32_t)map;
    request.key = (uintptr_t)&key;
    request.value = (uintptr_t)value;
    return !call_bpf(command, &request);
}

/* The verifier accepts a format only from a frozen map. */
static bool store_format(int map)
{
    union bpf_attr request;
    bpf_request(&request)->map_fd = (uint32_t)map;
    return transfer_value(BPF_MAP_UPDATE_ELEM, map, FORMAT) && !call_bpf(BPF_MAP_FREEZE, &request);
}

/* bpf_snprintf(answer, ORACLE_TEXT_SIZE, format, &argument, 8) */
static int load_program(int answer, int format)
{
    const struct bpf_insn code[] = {
        {BPF_LDX | BPF_MEM | BPF_DW, BPF_REG_2, BPF_REG_1, 0, 0},
        {BPF_STX | BPF_MEM | BPF_DW, BPF_REG_10, BPF_REG_2, -8, 0},
        {BPF_DW, BPF_REG_1, BPF_PSEUDO_MAP_VALUE, 0, answer}, /* a load that takes two slots */
        {0},
        {BPF_ALU64 | BPF_MOV, BPF_REG_2, 0, 0, ORACLE_TEXT_SIZE},
        {BPF_DW, BPF_REG_3, BPF_PSEUDO_MAP_VALUE, 0, format},
        {0},
        {BPF_ALU64 | BPF_MOV | BPF_X, BPF_REG_4, BPF_REG_10, 0, 0},
        {BPF_ALU64, BPF_REG_4, 0, 0, -8}, /* an addition */
        {BPF_ALU64 | BPF_MOV, BPF_REG_5, 0, 0, 8},
        {BPF_JMP | BPF_CALL, 0, 0, 0, BPF_FUNC_snprintf},
        {BPF_JMP | BPF_EXIT, 0, 0, 0, 0},
    };
    union bpf_attr request;
    bpf_request(&request)->prog_type = BPF_PROG_TYPE_RAW_TRACEPOINT;
    request.insns = (uintptr_t)code;
    request.insn_cnt = sizeof code / sizeof *code;
    request.license = (uintptr_t) "Dual MIT/GPL";
    strcpy(request.prog_name, "libsym_name");
    return call_bpf(BPF_PROG_LOAD, &request);
}

/* The length of the text, or 0. The program is attached to nothing: it runs only when asked. */
static uint32_t run_program(const struct oracle *oracle, uint64_t address)
{
    union bpf_attr request;
    bpf_request(&request)->test.prog_fd = (uint32_t)oracle->program;
    request.test.ctx_in = (uintptr_t)&address;
    request.test.ctx_size_in = sizeof address;
    bool ran = !call_bpf(BPF_PROG_TEST_RUN, &request);
    return ran && request.test.retval <= ORACLE_TEXT_SIZE ? request.test.retval : 0;
}

bool oracle_open(struct oracle *oracle)
{
    *oracle = (struct oracle){-1, create_value(ORACLE_TEXT_SIZE, 0)};
    int format = oracle->answer < 0 ? -1 : create_value(sizeof FORMAT, BPF_F_RDONLY_PROG);
    if (format >= 0 && addresses_are_shown() && store_format(format))
        oracle->program = load_program(oracle->answer, format);
    if (format >= 0)
        close(format);
    if (oracle->program >= 0 && run_program(oracle, 0))
        return true;
    oracle_close(oracle);
    return false;
}

void oracle_close(const struct oracle *oracle)
{
    if (oracle->program >= 0)
        close(oracle->program);
    if (oracle->answer >= 0)
        close(oracle->answer);
}

/* "name+0x1d/0x2a0 [module]", or just the address. */
bool oracle_ask(const struct oracle *oracle, uint64_t address, struct oracle_answer *answer)
{
    memset(answer, 0, sizeof *answer);
    if (!run_program(oracle, address) ||
        !transfer_value(BPF_MAP_LOOKUP_ELEM, oracle->answer, answer->text))
        return false;
    answer->text[ORACLE_TEXT_SIZE - 1] = '\0';
    char *offset = strstr(answer->text, "+0x");
    if (!offset)
        return false;
    answer->name = answer->text;
    answer->module = strchr(offset, '[');
    *offset = '\0';
    if (!answer->module && !strncmp(answer->name, "bpf_prog_", 9) &&
        strspn(answer->name + 9, "0123456789abcdef") == 2 * BPF_TAG_SIZE)
        answer->module = "[bpf]"; /* as kallsyms has it */
    return true;
}
