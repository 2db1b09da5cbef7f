/* One Go runtime in one process. plugin.c describes how its stacks work. */
#ifndef GO_RUNTIME_H
#define GO_RUNTIME_H

#include <libsym/kit/map.h>
#include <libsym/kit/reader.h>
#include <libsym/plugin.h>

/* A g begins with the bounds of its stack, which C code and the linker rely on. */
#define G_STACK_LOW 0
#define G_STACK_HIGH 8
#define MAX_G_SIZE 1024
#define MAX_FUNCTION_SIZE 4096

/* Offsets in bytes. Those of `sched` count from the start of the g. */
struct layout {
    uint32_t g_m, g_status, g_id, g_wait_reason;
    uint32_t sched_sp, sched_pc, sched_bp;
    uint32_t m_g0, m_gsignal, m_curg, m_vdso_sp;
    int64_t tls_g; /* of the running g, from the thread pointer */
};

struct runtime {
    const struct sym_host *host;
    sym_process *process;
    uint32_t object;
    uint64_t bias;
    char version[48];
    char refusal[160]; /* why the runtime can't be read; empty if it can */

    struct layout layout;
    uint64_t all_goroutines; /* the address of the slice `allgs`, or 0 */
    struct sym_symbol schedule;
    struct sym_map sites; /* switches.c's, by pc */
};

/* A function of the runtime, as its file has it. */
struct code {
    uint64_t address; /* in the process */
    size_t length;
    uint8_t bytes[MAX_FUNCTION_SIZE];
};

/* ---- layout.c ---- */

bool code_read(const struct runtime *runtime, const struct sym_symbol *function, struct code *code);
/* Fills in the runtime, or its `refusal`. SYM_EAGAIN if it is not yet relocated. */
int layout_load(struct runtime *runtime);
/* The address of the table of wait reasons, or 0. */
uint64_t layout_find_wait_reasons(const struct runtime *runtime);

/* ---- The hooks ---- */

int switches_step(void *runtime, sym_walk *walk, struct sym_step *step);
int plan_build(void *runtime, struct sym_plan *plan);
int goroutines_list(void *runtime, uint32_t flags,
                    int (*visit)(void *user, const struct sym_runtime_thread *), void *user);

#endif
