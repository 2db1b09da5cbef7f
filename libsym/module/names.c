/* The name of a function's DIE: its linkage name demangled, or else its plain name, qualified by
 * the namespaces, classes and functions around its declaration. */
#include "module/units.h"

#include <libsym/kit/text.h>

#define MAX_LINKS 8
#define MAX_QUALIFIERS 32

struct declaration {
    Dwarf_Die die; /* the last of the chain of origins and specifications */
    const char *name, *linkage_name;
};

/* The children of one DIE that others can be declared in, by the addresses that they take up. */
struct containers {
    size_t count;
    struct code_range extents[];
};

struct naming {
    struct dwarf *dwarf;
    const struct dwarf_file *file;
    struct sym_text text;
    bool failed;
};

bool die_follow(Dwarf_Die *die)
{
    Dwarf_Attribute link;
    Dwarf_Die target;
    if (!(dwarf_attr(die, DW_AT_abstract_origin, &link) ||
          dwarf_attr(die, DW_AT_specification, &link)) ||
        !dwarf_formref_die(&link, &target))
        return false;
    *die = target;
    return true;
}

/* The units that dwz makes of shared DIEs may not state a language. */
enum language die_language(const struct unit *unit, Dwarf_Die *die)
{
    Dwarf_Die origin = *die, root;
    for (size_t i = 0; i < MAX_LINKS && origin.cu == die->cu && die_follow(&origin); i++)
        continue;
    enum language language = origin.cu != die->cu && dwarf_diecu(&origin, &root, NULL, NULL)
                                 ? root_language(&root)
                                 : LANGUAGE_NATIVE;
    return language == LANGUAGE_NATIVE ? (enum language)unit->language : language;
}

static struct declaration declaration_of(const struct dwarf_file *file, const Dwarf_Die *die)
{
    struct declaration found = {*die};
    size_t links = 0;
    do {
        if (!found.name)
            found.name = die_string(file, &found.die, DW_AT_name);
        if (!found.linkage_name)
            found.linkage_name = die_string(file, &found.die, DW_AT_linkage_name);
        if (!found.linkage_name)
            found.linkage_name = die_string(file, &found.die, DW_AT_MIPS_linkage_name);
    } while (++links < MAX_LINKS && die_follow(&found.die));
    return found;
}

static bool is_container(int tag)
{
    return tag == DW_TAG_namespace || tag == DW_TAG_class_type || tag == DW_TAG_structure_type ||
           tag == DW_TAG_union_type || tag == DW_TAG_enumeration_type || tag == DW_TAG_subprogram ||
           tag == DW_TAG_lexical_block;
}

static const struct containers *containers_in(struct naming *naming, Dwarf_Die *parent)
{
    struct dwarf *dwarf = naming->dwarf;
    struct containers *list = sym_map_get_pointer(&dwarf->containers, (uintptr_t)parent->addr);
    if (list)
        return list;
    code_range_vector *extents = &dwarf->ranges;
    extents->count = 0;
    Dwarf_Die child, next;
    for (int result = dwarf_child(parent, &child); !result && !naming->failed; child = next) {
        result = dwarf_siblingof(&child, &next);
        if (result < 0 || (next.addr && next.addr <= child.addr))
            break;
        struct code_range extent = {(uintptr_t)child.addr,
                                    next.addr ? (uintptr_t)next.addr : UINT64_MAX};
        if (dwarf_haschildren(&child) > 0 && is_container(dwarf_tag(&child)))
            naming->failed = !sym_vector_push(extents, extent);
    }
    size_t size = extents->count * sizeof *extents->items;
    list = naming->failed ? NULL : sym_arena_alloc(&dwarf->arena, sizeof *list + size);
    if (!list) {
        naming->failed = true;
        return NULL;
    }
    list->count = extents->count;
    if (size)
        memcpy(list->extents, extents->items, size);
    sym_map_put_pointer(&dwarf->containers, (uintptr_t)parent->addr, list);
    return list;
}

/* DIEs don't point to their parents, so this descends from the root. Blocks are passed over. */
static bool find_parent(struct naming *naming, Dwarf_Die *die, Dwarf_Die *parent)
{
    Dwarf_Die at;
    bool found = false;
    uint64_t address = (uintptr_t)die->addr;
    if (!dwarf_diecu(die, &at, NULL, NULL))
        return false;
    for (size_t depth = 0; depth < MAX_QUALIFIERS; depth++) {
        const struct containers *list = containers_in(naming, &at);
        size_t count =
            list ? sym_count_up_to(list->extents, list->count, sizeof *list->extents, address - 1)
                 : 0;
        if (!count || address >= list->extents[count - 1].end)
            break;
        at = (Dwarf_Die){.addr = (void *)(uintptr_t)list->extents[count - 1].start, .cu = die->cu};
        if (dwarf_tag(&at) != DW_TAG_lexical_block) {
            *parent = at;
            found = true;
        }
    }
    return found;
}

static enum language add_demangled(struct sym_text *text, const char *linkage_name)
{
    char *end = text->chars + text->length;
    enum language language =
        linkage_name ? demangle(linkage_name, end, text->capacity - text->length) : LANGUAGE_NATIVE;
    if (language == LANGUAGE_NATIVE)
        *end = '\0';
    text->length += strlen(end);
    return language;
}

static void add_qualified(struct naming *naming, struct declaration *declaration, bool has_call,
                          size_t depth)
{
    Dwarf_Die parent;
    if (depth < MAX_QUALIFIERS && find_parent(naming, &declaration->die, &parent)) {
        struct declaration outer = declaration_of(naming->file, &parent);
        bool is_call = declaration->name && sym_starts_with(declaration->name, "operator()");
        if (dwarf_tag(&parent) != DW_TAG_subprogram ||
            add_demangled(&naming->text, outer.linkage_name) == LANGUAGE_NATIVE)
            add_qualified(naming, &outer, is_call, depth + 1);
        sym_text_add(&naming->text, "::");
    }
    const char *unnamed = dwarf_tag(&declaration->die) == DW_TAG_namespace ? "(anonymous namespace)"
                          : has_call                                       ? "{lambda}"
                                                                           : "{unnamed type}";
    sym_text_add(&naming->text, declaration->name ? declaration->name : unnamed);
}

static int work_out_name(struct dwarf *dwarf, struct index *index, const struct unit *unit,
                         Dwarf_Die *die, uint64_t *name)
{
    char function[MAX_NAME];
    struct naming naming = {dwarf, unit->split ? unit->split : &dwarf->main,
                            sym_text_in(function, sizeof function)};
    struct declaration declaration = declaration_of(naming.file, die);
    const char *raw = declaration.linkage_name;
    enum language language = add_demangled(&naming.text, raw);
    if (language == LANGUAGE_NATIVE) {
        language = die_language(unit, die);
        if (declaration.name && (language == LANGUAGE_CPP || language == LANGUAGE_RUST))
            add_qualified(&naming, &declaration, false, 0);
        else if (declaration.name || raw)
            sym_text_add(&naming.text, declaration.name ? declaration.name : raw);
    }
    *name = index_name_as(index, function, raw ? raw : function, language);
    return naming.failed || index->pool.exhausted ? SYM_ENOMEM : 0;
}

int die_name(struct dwarf *dwarf, struct index *index, const struct unit *unit, Dwarf_Die *die,
             uint64_t *name)
{
    /* The calls of one function share its abstract DIE. */
    Dwarf_Die origin = *die;
    if (dwarf_tag(die) != DW_TAG_inlined_subroutine || !die_follow(&origin))
        return work_out_name(dwarf, index, unit, die, name);
    *name = sym_map_get(&dwarf->names, (uintptr_t)origin.addr);
    int error = *name ? 0 : work_out_name(dwarf, index, unit, die, name);
    if (!error && *name)
        sym_map_put(&dwarf->names, (uintptr_t)origin.addr, *name);
    return error;
}
