#include "unwind/chain.h"

#include "host/roles.h"

static uint64_t address_at(const struct unwinder *unwinder, size_t index)
{
    return unwinder->walk.sample->user_chain[index] & unwinder->code_mask;
}

/* False outside the ELF modules, and on a machine that can't be unwound. */
static bool find_rule(struct unwinder *unwinder, size_t index, struct rule *rule)
{
    return unwinder->rules.machine &&
           rules_find(&unwinder->rules, address_at(unwinder, index), !index, rule);
}

static bool has_root_role(struct unwinder *unwinder, struct sym_location location)
{
    return role_of_location(&unwinder->walk, &unwinder->rules.cache->roles, location) ==
           SYM_ROLE_ROOT;
}

static bool is_root(struct unwinder *unwinder, size_t index, const struct mapping *mapping)
{
    if (!mapping->has_bias)
        return false;
    struct sym_location location =
        mapping_locate(mapping, address_at(unwinder, index), index ? SYM_LOCATION_RETURN : 0);
    struct rule rule;
    return has_root_role(unwinder, location) ||
           (find_rule(unwinder, index, &rule) && rule.method == METHOD_ROOT);
}

/* How many of the chain's addresses lead up to a root, or 0 if they reach none. A root has no frame
 * pointer of its own, so what follows it may be any number. */
static size_t count_to_root(struct unwinder *unwinder)
{
    const struct rules *rules = &unwinder->rules;
    for (size_t index = unwinder->walk.sample->user_count; index--;) {
        const struct mapping *mapping =
            space_find(rules->space, address_at(unwinder, index) - (index > 0), rules->time_ns);
        if (mapping && (mapping->flags & SYM_MAPPING_EXECUTABLE))
            return is_root(unwinder, index, mapping) ? index + 1 : 0;
    }
    return 0;
}

static bool saves_frame_pointer(const struct machine *machine, const struct cfi_row *row)
{
    for (size_t i = 0; i < row->rule_count; i++)
        if (row->rules[i].target == machine->fp)
            return true;
    return false;
}

/* Whether the rules show that the frame pointer does not lead to this frame's return address. A
 * chain of frame pointers then passes over the caller. */
static bool lacks_frame_record(struct unwinder *unwinder, size_t index, const struct rule *rule)
{
    const struct machine *machine = unwinder->rules.machine;
    if (rule->method == METHOD_LINK || rule->method == METHOD_SIGNAL)
        return true;
    if (rule->method != METHOD_ROW && (rule->method != METHOD_OFFSETS || rule->from_fp))
        return false;
    /* Go has no rows, and keeps a record in every frame that has a size. */
    const struct cfi_row *row =
        rules_find_row(&unwinder->rules, address_at(unwinder, index), !index);
    if (!row)
        return machine->call_push && !rule->fp_offset;
    /* x86-64 counts the CFA from a frame pointer that is in use. arm64 need not. */
    return (machine->call_push && rule->method == METHOD_OFFSETS) ||
           !saves_frame_pointer(machine, row);
}

void take_user_chain(struct unwinder *unwinder)
{
    sym_walk *walk = &unwinder->walk;
    const bool by_frame_pointers = walk->sample->flags & SYM_SAMPLE_FRAME_POINTERS;
    unwinder->rules.skips_analysis = true;
    size_t count = count_to_root(unwinder);
    bool rooted = count > 0;
    count = rooted ? count : walk->sample->user_count;
    for (size_t i = 0; i < count; i++) {
        if (!walk_has_room(walk))
            return;
        struct rule rule;
        if (!by_frame_pointers || i + 1 == count || !find_rule(unwinder, i, &rule)) {
            walk_user_address(walk, address_at(unwinder, i),
                              i ? SYM_ADDRESS_RETURN : SYM_ADDRESS_EXACT);
            continue;
        }
        walk_emit(walk, rule_location(&rule), 0);
        if (!lacks_frame_record(unwinder, i, &rule))
            continue;
        /* The number after a root may happen to be an address of code. */
        if (!rooted && (rooted = has_root_role(unwinder, rule_location(&rule))))
            break;
        walk_emit(walk, sym_location_gap(SYM_REASON_NO_FRAME_POINTER), 0);
    }
    if (!rooted)
        walk_emit(walk, sym_location_gap(SYM_REASON_INCOMPLETE_CHAIN), 0);
    if (unwinder->rules.error)
        walk->error = unwinder->rules.error;
}
