/* The driver without libFuzzer. It runs each file, and then `--mutations=N` seeded changes of it.
 * The status is 1 if a file was not understood, unless its name begins with "found-", for what
 * fuzzing found, or with "odd-", for a seed that is incomplete on purpose. */
#include "fuzz.h"

#define ROOM 64

static uint64_t random_state = 1;

size_t fuzz_mutate(uint8_t *data, size_t size, size_t capacity)
{
    (void)capacity;
    if (size && !fuzz_below(&random_state, 8))
        return 1 + fuzz_below(&random_state, size);
    if (size)
        data[fuzz_below(&random_state, size)] ^= (uint8_t)(1 + fuzz_below(&random_state, 255));
    return size;
}

/* From a block of the exact size, whose end the sanitizer guards. */
static bool run_copy(const struct fuzz_target *target, const uint8_t *data, size_t size)
{
    uint8_t *copy = malloc(SYM_MAX(size, 1));
    REQUIRE(copy);
    bool understood = target->run(memcpy(copy, data, size), size);
    free(copy);
    return understood;
}

static void run_changed(const struct fuzz_target *target, const uint8_t *original, size_t size)
{
    size_t capacity = size + ROOM;
    uint8_t *data = malloc(capacity);
    REQUIRE(data);
    memcpy(data, original, size);
    for (uint64_t changes = 1 + fuzz_below(&random_state, 4); changes; changes--)
        size = target->mutate
                   ? target->mutate(data, size, capacity, fuzz_below(&random_state, UINT32_MAX))
                   : fuzz_mutate(data, size, capacity);
    run_copy(target, data, size);
    free(data);
}

int main(int argc, char **argv)
{
    const struct fuzz_target *target = fuzz_start(argc, argv);
    const char *mutations = fuzz_option(argc, argv, "--mutations=");
    int status = 0;
    for (int i = 1; i < argc; i++) {
        if (argv[i][0] == '-')
            continue;
        size_t size;
        uint8_t *data = fuzz_load(argv[i], &size);
        fprintf(stderr, "running %s\n", argv[i]);
        bool is_seed = !sym_starts_with(sym_base_name(argv[i]), "found-");
        bool is_odd = sym_starts_with(sym_base_name(argv[i]), "odd-");
        if (!run_copy(target, data, size) && is_seed && !is_odd) {
            fprintf(stderr, "not understood: %s\n", argv[i]);
            status = 1;
        }
        for (long left = mutations && is_seed ? strtol(mutations, NULL, 10) : 0; left > 0; left--)
            run_changed(target, data, size);
        free(data);
    }
    return status;
}
