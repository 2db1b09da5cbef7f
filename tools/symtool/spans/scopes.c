#include "spans/scopes.h"

#include <xxhash.h>

uint32_t scope_shape(const struct origin *scope)
{
    uint32_t shape = (scope->pid ? SHAPE_PID : 0) | (scope->tid ? SHAPE_TID : 0);
    for (size_t i = 0; i < LABEL_COUNT; i++)
        shape |= scope->labels[i] ? 1U << i : 0;
    return shape;
}

uint64_t scope_hash(const struct origin *origin, uint32_t shape)
{
    int32_t ids[] = {shape & SHAPE_PID ? origin->pid : 0, shape & SHAPE_TID ? origin->tid : 0};
    uint64_t hash = XXH3_64bits_withSeed(ids, sizeof ids, shape);
    for (size_t i = 0; i < LABEL_COUNT; i++)
        if (shape >> i & 1)
            hash = XXH3_64bits_withSeed(origin->labels[i], strlen(origin->labels[i]), hash);
    return hash;
}

/* Sets the key at which the scope's group is, or would be. Equal hashes take the next key. */
static struct origin_group *find_group(const struct shape_groups *of, const struct origin *scope,
                                       uint64_t *key)
{
    *key = scope_hash(scope, of->shape);
    for (uint64_t found; (found = sym_map_get(&of->indexes, *key)); ++*key)
        if (scope_covers(scope, of->groups.items[found - 1].first))
            return &of->groups.items[found - 1];
    return NULL;
}

static bool add_origin(struct shape_groups *of, const struct origin *origin)
{
    if (of->shape & ~scope_shape(origin))
        return true;
    struct origin scope = {.pid = of->shape & SHAPE_PID ? origin->pid : 0,
                           .tid = of->shape & SHAPE_TID ? origin->tid : 0};
    for (size_t i = 0; i < LABEL_COUNT; i++)
        scope.labels[i] = of->shape >> i & 1 ? origin->labels[i] : NULL;
    uint64_t key;
    struct origin_group *group = find_group(of, &scope, &key);
    if (!group)
        return sym_vector_push(&of->groups,
                               (struct origin_group){origin, origin->pid, origin->tid}) &&
               sym_map_put(&of->indexes, key, of->groups.count);
    group->pid = group->pid == origin->pid ? origin->pid : 0;
    group->tid = group->tid == origin->tid ? origin->tid : 0;
    return true;
}

const struct shape_groups *scope_index_list(struct scope_index *index, uint32_t shape)
{
    static const struct shape_groups none;
    for (size_t i = 0; i < index->shapes.count; i++)
        if (index->shapes.items[i].shape == shape)
            return &index->shapes.items[i];
    if (!sym_vector_push(&index->shapes, (struct shape_groups){shape})) {
        index->failed = true;
        return &none;
    }
    struct shape_groups *of = &index->shapes.items[index->shapes.count - 1];
    const struct tables *tables = index->tables;
    size_t count = index->only_sampled ? tables->totals.count : tables->origins.entries.count;
    for (uint32_t i = 0; i < count; i++)
        index->failed |= !add_origin(
            of, tables_origin(tables, index->only_sampled ? tables->totals.items[i].origin : i));
    return of;
}

struct origin_group scope_index_find(struct scope_index *index, const struct origin *scope)
{
    uint64_t key;
    const struct origin_group *group =
        find_group(scope_index_list(index, scope_shape(scope)), scope, &key);
    return group ? *group : (struct origin_group){0};
}

void scope_index_free(struct scope_index *index)
{
    for (size_t i = 0; i < index->shapes.count; i++) {
        sym_vector_free(&index->shapes.items[i].groups);
        sym_map_free(&index->shapes.items[i].indexes);
    }
    sym_vector_free(&index->shapes);
}
