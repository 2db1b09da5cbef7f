/* Where the running kernel's modules and eBPF programs end. */
#include "bpf.h"
#include "kallsyms.h"

#include <stdio.h>

#define MAX_PROGRAMS 65536
#define MAX_FUNCTIONS 256 /* of one program; the verifier's limit */

static int open_program(uint32_t id)
{
    union bpf_attr attributes;
    bpf_request(&attributes);
    attributes.prog_id = id;
    return call_bpf(BPF_PROG_GET_FD_BY_ID, &attributes);
}

bool program_is_loaded(uint32_t id)
{
    int fd = open_program(id);
    if (fd >= 0)
        close(fd);
    return fd >= 0;
}

static void measure_program(struct kallsyms *table, uint32_t id)
{
    int fd = open_program(id);
    if (fd < 0)
        return;
    uint64_t starts[MAX_FUNCTIONS] = {0};
    uint32_t lengths[MAX_FUNCTIONS] = {0};
    struct bpf_prog_info info;
    memset(&info, 0, sizeof info);
    info.nr_jited_ksyms = info.nr_jited_func_lens = MAX_FUNCTIONS;
    info.jited_ksyms = (uintptr_t)starts;
    info.jited_func_lens = (uintptr_t)lengths;
    union bpf_attr attributes;
    bpf_request(&attributes);
    attributes.info.bpf_fd = (uint32_t)fd;
    attributes.info.info_len = sizeof info;
    attributes.info.info = (uintptr_t)&info;
    bool known = !call_bpf(BPF_OBJ_GET_INFO_BY_FD, &attributes);
    close(fd);
    for (size_t i = 0; known && i < MAX_FUNCTIONS && starts[i]; i++) {
        struct kernel_symbol *symbol = kallsyms_at(table, starts[i]);
        if (symbol && symbol->module && symbol->start == starts[i]) {
            symbol->end = symbol->start + lengths[i];
            symbol->program = id;
        }
    }
}

/* "name size users dependents state address" */
static void measure_modules(struct kallsyms *table)
{
    FILE *file = fopen("/proc/modules", "re");
    if (!file)
        return;
    char line[4096];
    while (fgets(line, sizeof line, file)) {
        const char *size = strchr(line, ' '), *address = strstr(line, " 0x");
        if (!size || !address)
            continue;
        uint64_t end = strtoull(address, NULL, 16) + strtoull(size, NULL, 10);
        struct kernel_symbol *last = kallsyms_at(table, end);
        size_t length = (size_t)(size - line);
        if (last && last->module && last->start < end && !strncmp(last->module + 1, line, length) &&
            last->module[length + 1] == ']')
            last->end = end;
    }
    fclose(file);
}

void kallsyms_measure(struct kallsyms *table)
{
    measure_modules(table);
    union bpf_attr attributes;
    bpf_request(&attributes);
    for (int i = 0; i < MAX_PROGRAMS && !call_bpf(BPF_PROG_GET_NEXT_ID, &attributes); i++) {
        attributes.start_id = attributes.next_id;
        measure_program(table, attributes.start_id);
    }
}
