#include "unwind/rules.h"

#include "host/footprint.h"
#include "host/runtimes.h"
#include "unwind/derive.h"
#include "unwind/planned.h"
#include "unwind/unwind.h"

#include <xxhash.h>

#define FIRST_SLOTS 64
#define MAX_SLOTS (1 << 17)
#define CONTENT_REACH 128 /* the bytes on each side of the pc that identify generated code */

void process_measure(sym_process *process)
{
    const struct rule_cache *cache = process->rule_cache;
    process->rule_bytes = !cache ? 0
                                 : (cache->mask + 1) * sizeof *cache->slots +
                                       sym_map_bytes(&cache->rows) + sym_map_bytes(&cache->roles) +
                                       sym_vector_bytes(&cache->placed);
    process->rule_bytes += planned_bytes(process);
    footprint_update(process);
}

void process_drop_rules(sym_process *process)
{
    struct rule_cache *cache = process->rule_cache;
    process->rule_cache = NULL;
    process->bytes -= process->rule_bytes;
    process->rule_bytes = 0;
    if (!cache)
        return;
    free(cache->slots);
    sym_map_free(&cache->rows);
    sym_map_free(&cache->roles);
    sym_vector_free(&cache->placed);
    free(cache);
}

static void empty(struct rule_cache *cache)
{
    if (cache->count)
        memset(cache->slots, 0, (cache->mask + 1) * sizeof *cache->slots);
    cache->count = 0;
    sym_map_free(&cache->rows);
}

static bool resize(struct rule_cache *cache, size_t count)
{
    struct rule *slots = aligned_alloc(sizeof *slots, count * sizeof *slots);
    if (!slots)
        return false;
    memset(slots, 0, count * sizeof *slots);
    for (size_t i = 0; cache->slots && i <= cache->mask; i++) {
        const struct rule *rule = &cache->slots[i];
        if (rule->method != METHOD_EMPTY)
            *rules_probe(slots, count - 1, rule->key, rule->key_kind) = *rule;
    }
    free(cache->slots);
    cache->slots = slots;
    cache->mask = count - 1;
    return true;
}

int rules_begin(struct rules *rules, sym_process *process, uint64_t time_ns)
{
    if (!process->rule_cache)
        process->rule_cache = calloc(1, sizeof *process->rule_cache);
    struct rule_cache *cache = process->rule_cache;
    if (!cache || (!cache->slots && !resize(cache, FIRST_SLOTS)))
        return SYM_ENOMEM;

    const struct mappings *mappings = &process->space.mappings;
    if (cache->generation != mappings->generation || cache->claims_made != process->claims_made)
        empty(cache);
    cache->claims_made = process->claims_made;
    cache->generation = mappings->generation;
    *rules = (struct rules){.cache = cache,
                            .process = process,
                            .space = &process->space,
                            .machine = machine_of(process->space.arch),
                            .time_ns = time_ns,
                            .cached = !time_ns || time_ns >= mappings->settled_ns};
    return 0;
}

static bool recall(const struct rule_cache *cache, uint64_t key, enum rule_key kind,
                   struct rule *rule)
{
    *rule = *rules_probe(cache->slots, cache->mask, key, kind);
    return rule->method != METHOD_EMPTY;
}

static void remember(struct rule_cache *cache, uint64_t key, enum rule_key kind, struct rule *rule)
{
    size_t slots = cache->mask + 1;
    if (cache->count >= slots / 2 && (slots == MAX_SLOTS || !resize(cache, 2 * slots)))
        empty(cache);
    rule->key = key;
    rule->key_kind = kind;
    *rules_probe(cache->slots, cache->mask, key, kind) = *rule;
    cache->count++;
}

bool rules_find(struct rules *rules, uint64_t pc, bool exact, struct rule *rule)
{
    enum rule_key kind = exact ? KEY_EXACT : KEY_RETURN;
    if (rules->skips_analysis)
        kind = exact ? KEY_UNANALYZED_EXACT : KEY_UNANALYZED_RETURN;
    if (rules->cached && recall(rules->cache, pc, kind, rule))
        return true;
    const struct mapping *mapping = space_find(rules->space, pc - !exact, rules->time_ns);
    if (!mapping || !mapping->module)
        return false;
    /* A ready chain is not stepped through, and that is when analysis is skipped. */
    if (!rules->skips_analysis && runtimes_claim(rules->process, mapping, pc - !exact))
        return false;
    int error = derive_rule(rules, mapping, pc, exact, rule);
    if (error)
        rules->error = error;
    else if (rules->cached)
        remember(rules->cache, pc, kind, rule);
    return true;
}

/* Registered code comes and goes with no change of the mappings, so its module is in the key. */
static bool find_registered(struct rules *rules, uint64_t pc, bool exact, struct rule *rule)
{
    const struct mapping *mapping = gdb_jit_recall(rules->space, pc - !exact, rules->time_ns);
    if (!mapping)
        return false;
    const uint64_t site[] = {pc, exact, module_id(mapping->module)};
    uint64_t key = XXH3_64bits(site, sizeof site);
    if (recall(rules->cache, key, KEY_CONTENT, rule))
        return true;
    int error = derive_rule(rules, mapping, pc, exact, rule);
    if (error)
        rules->error = error;
    else
        remember(rules->cache, key, KEY_CONTENT, rule);
    return true;
}

void rules_find_generated(struct rules *rules, uint64_t pc, bool exact, struct rule *rule)
{
    if (find_registered(rules, pc, exact, rule))
        return;
    const struct mapping *mapping = space_find(rules->space, pc, rules->time_ns);
    uint8_t buffer[2 * CONTENT_REACH];
    struct sym_code near = {0};
    if (mapping)
        read_code_near(rules, mapping, pc, CONTENT_REACH, buffer, &near);
    if (!near.length) {
        *rule = (struct rule){.method = METHOD_UNKNOWN};
        return;
    }

    uint64_t key = XXH3_64bits_withSeed(buffer, near.length, 2 * pc + exact);
    if (recall(rules->cache, key, KEY_CONTENT, rule))
        return;
    int error = derive_generated_rule(rules, mapping, pc, exact, rule);
    if (error)
        rules->error = error;
    else
        remember(rules->cache, key, KEY_CONTENT, rule);
}

const struct cfi_row *rules_find_row(struct rules *rules, uint64_t pc, bool exact)
{
    uint64_t address = pc - !exact;
    struct sym_map *rows = &rules->cache->rows;
    const struct cfi_row *row = rules->cached ? sym_map_get_pointer(rows, address) : NULL;
    if (row)
        return row;
    const struct mapping *mapping = space_find(rules->space, address, rules->time_ns);
    uint64_t key = address;
    if (!mapping || !mapping->module) {
        if (!(mapping = gdb_jit_recall(rules->space, address, rules->time_ns)))
            return NULL;
        key = XXH3_64bits_withSeed(&address, sizeof address, module_id(mapping->module)) |
              UINT64_C(1) << 63; /* which no address has */
        if (rules->cached && (row = sym_map_get_pointer(rows, key)))
            return row;
    }
    if (derive_row(mapping, address, &row) ||
        (row && rules->cached && !sym_map_put_pointer(rows, key, row)))
        rules->error = SYM_ENOMEM;
    return row;
}
