#include "targets/tapes.h"

#include "replay.h"

#define OUTPUT_MAX (1 << 16)

static const struct sym_plugin *real;

static int touch_module(void *user, const struct sym_module *module)
{
    (void)user;
    fuzz_touch(module->path);
    fuzz_touch(module->name);
    fuzz_touch(module->version);
    return 0;
}

/* The hooks that a tape doesn't call come along with two that it does. */
static int step_and_describe(void *runtime, sym_walk *walk, struct sym_step *step)
{
    uint64_t pc = step->registers.value[SYM_REGISTER_PC];
    int result = real->step(runtime, walk, step);
    if (real->describe)
        real->describe(runtime, walk, pc, SYM_ADDRESS_RETURN);
    return result;
}

static void use_and_detach(void *runtime)
{
    struct sym_plan plan = {0};
    if (real->capture_plan)
        real->capture_plan(runtime, &plan);
    if (real->modules)
        real->modules(runtime, touch_module, NULL);
    if (real->refresh)
        real->refresh(runtime);
    if (real->trim)
        real->trim(runtime);
    real->detach(runtime);
}

bool run_tape(const struct sym_plugin *plugin, const uint8_t *data, size_t size)
{
    static char output[OUTPUT_MAX];
    struct sym_text text = sym_text_in(output, sizeof output);
    struct sym_plugin wrapper = *(real = plugin);
    wrapper.step = plugin->step ? step_and_describe : NULL;
    wrapper.detach = use_and_detach;
    replay(&wrapper, data, size, &text);
    return strstr(output, "\nframe ") && !strstr(output, "\ngap ");
}

struct part {
    uint8_t *bytes;
    uint64_t address, length;
};

/* Only what a target can choose: its memory, its files and its registers. A long entry is somewhat
 * likelier than a short one. */
static struct part pick_part(uint8_t *data, size_t size, uint64_t *random)
{
    struct part picked = {0};
    struct tape_entry entry;
    const uint8_t *bytes;
    uint64_t total = 0;
    for (size_t next = 0; (bytes = replay_next(data, size, &next, &entry));) {
        struct part part = {data + (bytes - data), entry.key, entry.length};
        if (entry.kind == TAPE_STEP && entry.length == TAPE_STEP_SIZE) {
            part.bytes += offsetof(struct sym_step, registers.value);
            part.length =
                offsetof(struct sym_step, guessed) - offsetof(struct sym_step, registers.value);
        } else if (entry.kind != TAPE_MEMORY && entry.kind != TAPE_MODULE_BYTES &&
                   entry.kind != TAPE_REGISTERS) {
            continue;
        }
        uint64_t weight = 1 + SYM_MIN(part.length / 64, 32);
        if (fuzz_below(random, total += weight) < weight)
            picked = part;
    }
    return picked;
}

size_t mutate_tape(uint8_t *data, size_t size, size_t capacity, uint64_t random)
{
    (void)capacity;
    struct part part = pick_part(data, size, &random);
    if (part.length < 16 || fuzz_below(&random, 3)) {
        fuzz_mutate_in_place(part.bytes, part.length, &random);
        return size;
    }
    /* A pointer to other memory that exists makes cycles, and structures of the wrong type. */
    struct part other = fuzz_below(&random, 4) ? pick_part(data, size, &random) : part;
    uint64_t pointer = other.address;
    if (fuzz_below(&random, 2))
        pointer += fuzz_below(&random, other.length) & ~7U;
    memcpy(part.bytes + -part.address % 8 + 8 * fuzz_below(&random, part.length / 8 - 1), &pointer,
           8);
    return size;
}
