#include "layout.h"

#include "formats/debug_info.h"

#include <jansson.h>
#include <libsym/kit/vector.h>

#define FIRST_VERSION 6
#define VERSION_COUNT 5
#define MAX_OFFSET 65535

/* The contract descriptor must give it. */
#define ASK UINT32_MAX

#define AT(member) offsetof(struct layout, member)

/* The names are the contract descriptor's, where "!" is a type's size. .NET 6 to 8 have no
 * descriptor, that of 9 covers the type system but is left out of single-file programs, and that of
 * 10 covers nearly everything. */
static const struct {
    size_t member;
    const char *type, *field;
    uint32_t fixed[VERSION_COUNT];
} fields[] = {
    {AT(fragment.begin), "RangeSectionFragment", "RangeBegin", {ABSENT, ABSENT, 8, 8, ASK}},
    {AT(fragment.end), "RangeSectionFragment", "RangeEndOpen", {ABSENT, ABSENT, 16, 16, ASK}},
    {AT(fragment.section), "RangeSectionFragment", "RangeSection", {ABSENT, ABSENT, 24, 24, ASK}},
    {AT(fragment.next), "RangeSectionFragment", "Next", {ABSENT, ABSENT, 0, 0, ASK}},
    {AT(range.begin), "RangeSection", "RangeBegin", {0, 0, 0, 0, ASK}},
    {AT(range.end), "RangeSection", "RangeEndOpen", {8, 8, 8, 8, ASK}},
    {AT(range.flags), "RangeSection", "Flags", {40, 40, 16, 16, ASK}},
    {AT(range.module), "RangeSection", "R2RModule", {48, 48, 32, 32, ASK}},
    {AT(range.heap), "RangeSection", "HeapList", {48, 48, 40, 40, ASK}},
    {AT(range.next), NULL, NULL, {24, 24, ABSENT, ABSENT, ABSENT}},
    {AT(heap.start), "CodeHeapListNode", "StartAddress", {16, 16, 16, 16, ASK}},
    {AT(heap.end), "CodeHeapListNode", "EndAddress", {24, 24, 24, 24, ASK}},
    {AT(heap.map_base), "CodeHeapListNode", "MapBase", {32, 32, 32, 32, ASK}},
    {AT(heap.nibbles), "CodeHeapListNode", "HeaderMap", {40, 40, 40, 40, ASK}},
    {AT(code_header.debug_info), "RealCodeHeader", "DebugInfo", {0, 0, 0, 0, 0}},
    {AT(code_header.method), "RealCodeHeader", "MethodDesc", {24, 24, 24, 24, ASK}},
    {AT(code_header.function_count), "RealCodeHeader", "NumUnwindInfos", {32, 32, 32, 32, ASK}},
    {AT(code_header.functions), "RealCodeHeader", "UnwindInfos", {36, 36, 36, 36, ASK}},
    {AT(patchpoints.local_count), "PatchpointInfo", "LocalCount", {8, 8, 8, 8, 16}},
    {AT(patchpoints.size), "PatchpointInfo", "!", {28, 32, 32, 32, 40}},
    {AT(ready_to_run.header), "ReadyToRunInfo", "ReadyToRunHeader", {8, 16, 16, 16, ASK}},
    {AT(ready_to_run.composite), "ReadyToRunInfo", "CompositeInfo", {32, 40, 40, 40, ASK}},
    {AT(ready_to_run.entry_points),
     "ReadyToRunInfo",
     "EntryPointToMethodDescMap",
     {400, 416, 432, 432, ASK}},
    {AT(ready_to_run.buckets), "HashMap", "Buckets", {16, 16, 16, 16, ASK}},
    {AT(method.token), "MethodDesc", "Flags3AndTokenRemainder", {0, 0, 0, 0, ASK}},
    {AT(method.chunk_index), "MethodDesc", "ChunkIndex", {2, 2, 2, 2, ASK}},
    {AT(method.flags), "MethodDesc", "Flags", {6, 6, 6, 6, ASK}},
    {AT(method.arguments), "InstantiatedMethodDesc", "PerInstInfo", {16, 16, 16, 24, ASK}},
    {AT(method.argument_count), "InstantiatedMethodDesc", "NumGenericArgs", {26, 26, 26, 34, ASK}},
    {AT(method.dynamic_flags), "StoredSigMethodDesc", "ExtendedFlags", {20, 20, 20, 28, ASK}},
    {AT(method.dynamic_name), "DynamicMethodDesc", "MethodName", {24, 24, 24, 32, ASK}},
    {AT(method.row_bits), NULL, NULL, {14, 13, 12, 12, 12}},
    {AT(method.stub_flag), NULL, NULL, {0x10000, 0x8000, 0x8000, 0x8000, 0x8000}},
    {AT(chunk.size), "MethodDescChunk", "!", {24, 24, 24, 24, ASK}},
    {AT(chunk.type), "MethodDescChunk", "MethodTable", {0, 0, 0, 0, ASK}},
    {AT(chunk.token_range), "MethodDescChunk", "FlagsAndTokenRange", {18, 18, 18, 18, ASK}},
    {AT(type.flags), "MethodTable", "MTFlags", {0, 0, 0, 0, ASK}},
    {AT(type.more_flags), "MethodTable", "MTFlags2", {8, 8, 8, 8, ASK}},
    {AT(type.module), "MethodTable", "Module", {24, 24, 24, 24, ASK}},
    {AT(type.dictionaries), "MethodTable", "PerInstInfo", {48, 48, 48, 48, ASK}},
    {AT(type.dictionary_count), "GenericsDictInfo", "NumDicts", {4, 4, 4, 4, ASK}},
    {AT(type.argument_count), "GenericsDictInfo", "NumTypeArgs", {6, 6, 6, 6, ASK}},
    {AT(type.row_shift), NULL, NULL, {16, 16, 16, 8, 8}},
    {AT(module.name), "Module", "SimpleName", {8, 256, 264, 264, 192}},
    {AT(module.path), "Module", "Path", {ABSENT, ABSENT, ABSENT, 272, ASK}},
    {AT(module.file), "Module", "PEAssembly", {16, 264, 272, 280, ASK}},
    {AT(module.ready_to_run), "Module", "ReadyToRunInfo", {1160, 1184, 1152, 984, ASK}},
    {AT(module.emitted), "Module", "DynamicMetadata", {1736, 1688, 1688, 1120, ASK}},
    {AT(module.replaced_il), "Module", "DynamicILBlobTable", {1344, 1312, 1312, 1072, 792}},
    {AT(module.il_versions),
     "Module",
     "MethodDefToILCodeVersioningStateMap",
     {ABSENT, ABSENT, ABSENT, 688, ASK}},
    {AT(domain_il_versions), NULL, NULL, {2264, 2112, 2496, ABSENT, ABSENT}},
    {AT(emitted.size), "DynamicMetadata", "Size", {0, 0, 0, 0, ASK}},
    {AT(emitted.bytes), "DynamicMetadata", "Data", {ABSENT, ABSENT, ABSENT, 4, ASK}},
    {AT(emitted.bytes_pointer), NULL, NULL, {16, 16, 16, ABSENT, ABSENT}},
    {AT(file.image), "PEAssembly", "PEImage", {8, 8, 8, 8, ASK}},
    {AT(file.path), NULL, NULL, {16, 16, 16, ABSENT, ABSENT}},
    {AT(file.loaded), "PEImage", "LoadedImageLayout", {112, 112, 120, 120, ASK}},
    {AT(file.base), "PEImageLayout", "Base", {8, 8, 8, 8, ASK}},
    {AT(file.size), "PEImageLayout", "Size", {16, 16, 16, 16, ASK}},
    {AT(file.flags), "PEImageLayout", "Flags", {20, 20, 20, 20, ASK}},
    {AT(assemblies.list), "AppDomain", "DomainAssemblyList", {2312, 2160, 2544, 1824, ASK}},
    {AT(assemblies.count), "ArrayListBase", "Count", {0, 0, 0, 0, ASK}},
    {AT(assemblies.first_block), "ArrayListBase", "FirstBlock", {8, 8, 8, 8, ASK}},
    {AT(assemblies.next_block), "ArrayListBlock", "Next", {0, 0, 0, 0, ASK}},
    {AT(assemblies.block_size), "ArrayListBlock", "Size", {8, 8, 8, 8, ASK}},
    {AT(assemblies.items), "ArrayListBlock", "ArrayStart", {16, 16, 16, 16, ASK}},
    {AT(assemblies.assembly), NULL, NULL, {104, 0, 0, 0, 0}},
    {AT(assemblies.module), "Assembly", "Module", {24, 24, 24, 16, ASK}},
    {AT(thread.first), "ThreadStore", "FirstThreadLink", {160, 160, 160, 160, ASK}},
    {AT(thread.link), "Thread", "LinkNext", {240, 232, 120, 112, ASK}},
    {AT(thread.tid), "Thread", "OSId", {432, 424, 312, 296, ASK}},
    {AT(thread.handle), "Thread", "GCHandle", {440, 432, 320, 304, ASK}},
    {AT(thread.name), NULL, NULL, {24, 24, 24, 24, 24}}, /* in System.Threading.Thread */
    {AT(string.length), "String", "m_StringLength", {8, 8, 8, 8, ASK}},
    {AT(string.chars), "String", "m_FirstChar", {12, 12, 12, 12, ASK}},
    {AT(dac.slot_size), NULL, NULL, {4, 8, 8, 8, 8}},
    {AT(dac.heap_bounds), NULL, NULL, {49, 48, 34, 38, 37}},
    {AT(bounds_format),
     NULL,
     NULL,
     {BOUNDS_NIBBLES, BOUNDS_NIBBLES, BOUNDS_NIBBLES, BOUNDS_NIBBLES, BOUNDS_PACKED}},
};

static const struct {
    const char *name;
    uint32_t dac_slot[VERSION_COUNT];
} globals[GLOBAL_COUNT] = {
    [GLOBAL_CODE_RANGES] = {"ExecutionManagerCodeRangeMapAddress", {0, 0, 0, 0, ASK}},
    [GLOBAL_APP_DOMAIN] = {"AppDomain", {36, 35, 21, 21, ASK}},
    [GLOBAL_THREAD_STORE] = {"ThreadStore", {17, 17, 16, 16, ASK}},
};

/* The newest version of each algorithm that the plugin follows. */
static const struct {
    const char *name;
    json_int_t newest;
} contracts[] = {
    {"DebugInfo", 1},         {"ExecutionManager", 2}, {"Loader", 1},
    {"RuntimeTypeSystem", 1}, {"Thread", 1},
};

static bool read_version_part(struct sym_cursor *text, unsigned *part)
{
    uint8_t c;
    *part = 0;
    while ((c = sym_cursor_u8(text)) >= '0' && c <= '9' && *part < 100000)
        *part = *part * 10 + (c - '0');
    return c == '.';
}

bool version_find(struct sym_cursor data, struct version *version)
{
    static const char prefix[] = "@(#)Version ";
    const uint8_t *found =
        sym_cursor_left(&data) ? memmem(data.bytes, data.length, prefix, strlen(prefix)) : NULL;
    if (!found || !sym_cursor_seek(&data, (size_t)(found - data.bytes) + strlen(prefix)) ||
        !read_version_part(&data, &version->major) || !read_version_part(&data, &version->minor) ||
        !read_version_part(&data, &version->patch))
        return false;
    version->patch /= 100; /* the year of the build follows it */
    return true;
}

static uint32_t *member_of(struct layout *layout, size_t field)
{
    return (uint32_t *)((char *)layout + fields[field].member);
}

bool layout_init(struct layout *layout, const struct version *version)
{
    unsigned column = version->major - FIRST_VERSION;
    *layout = (struct layout){0};
    if (column >= VERSION_COUNT || version->minor)
        return false;
    for (size_t i = 0; i < SYM_COUNT(fields); i++)
        *member_of(layout, i) = fields[i].fixed[column];
    for (size_t i = 0; i < GLOBAL_COUNT; i++)
        layout->globals[i].slot = globals[i].dac_slot[column];
    return true;
}

/* A field is `offset` or `[offset, type]`. A global's slot is `[slot]` or `[[slot], type]`. */
static bool take_number(const json_t *value, uint32_t *number)
{
    while (json_is_array(value))
        value = json_array_get(value, 0);
    if (!json_is_integer(value) || (uint64_t)json_integer_value(value) > MAX_OFFSET)
        return false;
    *number = (uint32_t)json_integer_value(value);
    return true;
}

bool layout_describe(struct layout *layout, const char *json, size_t length)
{
    json_t *root = json_loadb(json, length, 0, NULL);
    const json_t *types = json_object_get(root, "types");
    bool valid = json_is_object(types);
    for (size_t i = 0; valid && i < SYM_COUNT(fields); i++) {
        const json_t *type = fields[i].type ? json_object_get(types, fields[i].type) : NULL;
        const json_t *value = type ? json_object_get(type, fields[i].field) : NULL;
        valid = !value || take_number(value, member_of(layout, i));
    }
    for (size_t i = 0; valid && i < GLOBAL_COUNT; i++)
        layout->globals[i].described =
            take_number(json_object_get(json_object_get(root, "globals"), globals[i].name),
                        &layout->globals[i].slot);
    for (size_t i = 0; valid && i < SYM_COUNT(contracts); i++) {
        const json_t *used = json_object_get(json_object_get(root, "contracts"), contracts[i].name);
        valid = !used || (json_is_integer(used) && json_integer_value(used) <= contracts[i].newest);
    }
    json_decref(root);
    return valid;
}

bool layout_is_complete(const struct layout *layout)
{
    struct layout copy = *layout;
    for (size_t i = 0; i < SYM_COUNT(fields); i++)
        if (*member_of(&copy, i) == ASK)
            return false;
    for (size_t i = 0; i < GLOBAL_COUNT; i++)
        if (layout->globals[i].slot == ASK)
            return false;
    return true;
}
