/* A JIT keeps a list of ELF objects in its memory, newest first, from the variable
 * __jit_debug_descriptor. A debugger learns of each change through a breakpoint. Here the list is
 * read when a sample is in code that it doesn't yet explain, and an object is checked whenever a
 * later sample is in it: the memory of code that was freed is soon used again.
 *
 * So an object is known to have stood from one look to another, and may have stood from the look
 * before those to the look after. Where the same addresses held other code too, a sample from that
 * margin is flagged. */
#include "process/gdb_jit.h"

#include "module/jit_object.h"
#include "process/space.h"

#include <libsym/kit/clock.h>
#include <xxhash.h>

#define DESCRIPTOR "__jit_debug_descriptor"
#define MODULE_PATH "[jit]"
#define MAX_ENTRIES (1U << 18)
#define MAX_OBJECT_SIZE (256U << 20)
#define MAX_RETIRED 1024
#define RETIRED_MODULE_LIFE (10 * SYM_SECOND_NS) /* longer than a sample waits to be unwound */
/* A list may be rebuilt with the very same pointers, so a scan looks into its newest objects, and
 * is repeated after a pause although the descriptor is as it was. */
#define NEWEST_CHECKED 64
#define MIN_PAUSE (10 * SYM_MILLISECOND_NS)
#define PAUSE_PER_SCAN_TIME 50
/* LLVM puts the symbols' names just before the section headers. */
#define DIGESTED_BEFORE_HEADERS 4096U

struct descriptor {
    uint32_t version, action;
    uint64_t changed, first;
};

struct entry {
    uint64_t next, previous, image, size;
};

struct jit_object {
    uint64_t entry, image, size, digest;
    uint64_t from_ns, until_ns;   /* it stood for no longer than this; 0 for no bound */
    uint64_t seen_ns, checked_ns; /* and for at least this long */
    struct module *module;        /* made when a sample first falls in it */
    bool is_unusable, is_listed;
    size_t range_count; /* of those that point to it; the last frees it */
};

struct range {
    uint64_t start, end;
    struct jit_object *object;
};

typedef SYM_VECTOR(struct range) range_vector;

struct gdb_jit {
    SYM_VECTOR(uint64_t) descriptors;
    struct sym_map searched; /* a module's number to its descriptor's ELF address, plus one */
    uint64_t modules_seen;
    bool searches_locals; /* not only the exported symbols */

    struct sym_map objects; /* the listed ones that have code, by their entries */
    range_vector ranges;    /* theirs, sorted */
    range_vector retired;   /* oldest first */
    uint64_t state;         /* a digest of the descriptors at the last scan */
    uint64_t looked_ns;     /* at the descriptors */
    uint64_t scanned_ns, pause_ns;
    uint64_t complete_ns; /* every object of that time is known */
    struct mapping found;
};

static void release(struct range *range)
{
    if (--range->object->range_count)
        return;
    module_unref(range->object->module);
    free(range->object);
}

void gdb_jit_destroy(struct gdb_jit *jit)
{
    if (!jit)
        return;
    for (size_t i = 0; i < jit->ranges.count; i++)
        release(&jit->ranges.items[i]);
    for (size_t i = 0; i < jit->retired.count; i++)
        release(&jit->retired.items[i]);
    sym_vector_free(&jit->ranges);
    sym_vector_free(&jit->retired);
    sym_vector_free(&jit->descriptors);
    sym_map_free(&jit->objects);
    sym_map_free(&jit->searched);
    free(jit);
}

size_t gdb_jit_bytes(const struct gdb_jit *jit)
{
    size_t ranges = jit ? jit->ranges.count + jit->retired.count : 0;
    return ranges * (sizeof(struct range) + sizeof(struct jit_object));
}

static bool fetch(const struct space *space, uint64_t address, void *buffer, size_t length)
{
    return memory_read_now(&space->memory, address, buffer, length) == length;
}

/* ---- Finding the descriptors ---- */

/* A library that is linked with LLVM often hides its descriptor. A program's may be known only to
 * its debug file. */
static uint64_t descriptor_in(struct space *space, struct module *module)
{
    struct gdb_jit *jit = space->gdb_jit;
    uint64_t known = sym_map_get(&jit->searched, module_id(module));
    if (known)
        return known - 1;
    struct sym_symbol symbol;
    int error = module_find_export(module, DESCRIPTOR, &symbol);
    if (error == SYM_ENOENT && jit->searches_locals &&
        (module_info(module)->is_program || !module_find_section(module, ".symtab", &symbol)))
        error = module_find_symbol(module, DESCRIPTOR, &symbol);
    uint64_t address = error ? 0 : symbol.address;
    space->starved |= error == SYM_ENOMEM;
    if (error != SYM_ENOMEM)
        sym_map_put(&jit->searched, module_id(module), address + 1); /* only a cache */
    return address;
}

static void find_descriptors(struct space *space)
{
    struct gdb_jit *jit = space->gdb_jit;
    jit->descriptors.count = 0;
    FOR_EACH_MAPPED_MODULE (mapping, &space->mappings) {
        uint64_t address = mapping->has_bias ? descriptor_in(space, mapping->module) : 0;
        size_t count = jit->descriptors.count;
        if (address && (!count || jit->descriptors.items[count - 1] != address + mapping->bias))
            space->starved |= !sym_vector_push(&jit->descriptors, address + mapping->bias);
    }
    jit->modules_seen = space->starved ? 0 : space->modules_added;
    jit->looked_ns = jit->complete_ns = 0;
}

/* ---- Reading the list ---- */

/* The end of an object, which has its section headers. */
struct tail {
    uint8_t *bytes; /* the caller frees them */
    const uint8_t *headers;
    size_t section_count;
    uint64_t digest;
};

static bool read_tail(struct space *space, uint64_t image, uint64_t size, struct tail *tail)
{
    *tail = (struct tail){0};
    Elf64_Ehdr header;
    if (size > MAX_OBJECT_SIZE || !fetch(space, image, &header, sizeof header) ||
        !jit_object_is_sound(&header, size))
        return false;
    size_t before = SYM_MIN(header.e_shoff, DIGESTED_BEFORE_HEADERS);
    size_t length = before + header.e_shnum * sizeof(Elf64_Shdr);
    /* Other JITs put the names after the headers. */
    length += SYM_MIN(size - (header.e_shoff - before) - length, DIGESTED_BEFORE_HEADERS);
    space->starved |= !(tail->bytes = malloc(length + 1));
    if (!tail->bytes || !fetch(space, image + header.e_shoff - before, tail->bytes, length))
        return false;
    tail->headers = tail->bytes + before;
    tail->section_count = header.e_shnum;
    tail->digest = XXH3_64bits(tail->bytes, length);
    return true;
}

static bool is_unchanged(struct space *space, const struct jit_object *object)
{
    struct tail tail;
    bool same =
        read_tail(space, object->image, object->size, &tail) && tail.digest == object->digest;
    free(tail.bytes);
    return same;
}

static void add_object(struct space *space, uint64_t address, const struct entry *entry,
                       uint64_t now_ns)
{
    struct gdb_jit *jit = space->gdb_jit;
    struct tail tail;
    struct jit_object *object = NULL;
    if (read_tail(space, entry->image, entry->size, &tail)) {
        if (sym_vector_reserve(&jit->ranges, tail.section_count))
            object = malloc(sizeof *object);
        space->starved |= !object;
    }
    if (object)
        *object = (struct jit_object){address,
                                      entry->image,
                                      entry->size,
                                      tail.digest,
                                      .from_ns = jit->complete_ns,
                                      .seen_ns = now_ns,
                                      .checked_ns = now_ns,
                                      .is_listed = true};
    for (size_t i = 0; object && i < tail.section_count && jit->ranges.count < MAX_ENTRIES; i++) {
        Elf64_Shdr section;
        memcpy(&section, tail.headers + i * sizeof section, sizeof section);
        if (!jit_object_holds_code(&section))
            continue;
        jit->ranges.items[jit->ranges.count++] =
            (struct range){section.sh_addr, section.sh_addr + section.sh_size, object};
        object->range_count++;
    }
    if (object && !object->range_count)
        free(object);
    else if (object)
        space->starved |= !sym_map_put_pointer(&jit->objects, address, object);
    free(tail.bytes);
}

/* False if the list changed under the walk, or has gone with its process. */
static bool walk_list(struct space *space, uint64_t address, uint64_t now_ns)
{
    struct entry entry;
    uint64_t previous = 0;
    for (size_t count = 0; address; count++, previous = address, address = entry.next) {
        /* The link back also ends a cycle. A first entry's is set last by some JITs. */
        if (count == MAX_ENTRIES || !fetch(space, address, &entry, sizeof entry) ||
            (count && entry.previous != previous))
            return false;
        struct jit_object *known = sym_map_get_pointer(&space->gdb_jit->objects, address);
        if (known && known->is_listed)
            return false;
        if (known && known->image == entry.image && known->size == entry.size &&
            (count >= NEWEST_CHECKED || is_unchanged(space, known))) {
            known->is_listed = true;
            continue;
        }
        if (known) {
            known->until_ns = now_ns;
            sym_map_remove(&space->gdb_jit->objects, address);
        }
        add_object(space, address, &entry, now_ns);
    }
    return true;
}

/* Moves the ranges of the objects that have an end to the retired ones. */
static void retire_ended(struct gdb_jit *jit)
{
    size_t kept = 0;
    for (size_t i = 0; i < jit->ranges.count; i++) {
        struct range *range = &jit->ranges.items[i];
        if (!range->object->until_ns) {
            jit->ranges.items[kept++] = *range;
            continue;
        }
        if (sym_map_get_pointer(&jit->objects, range->object->entry) == range->object)
            sym_map_remove(&jit->objects, range->object->entry);
        if (!sym_vector_push(&jit->retired, *range))
            release(range);
    }
    jit->ranges.count = kept;
    size_t excess = jit->retired.count - SYM_MIN(jit->retired.count, MAX_RETIRED);
    if (!excess)
        return;
    for (size_t i = 0; i < excess; i++)
        release(&jit->retired.items[i]);
    jit->retired.count -= excess;
    memmove(jit->retired.items, jit->retired.items + excess, MAX_RETIRED * sizeof(struct range));
}

static uint64_t state_of_descriptors(const struct space *space)
{
    uint64_t state = 0;
    for (size_t i = 0; i < space->gdb_jit->descriptors.count; i++) {
        struct descriptor descriptor;
        if (fetch(space, space->gdb_jit->descriptors.items[i], &descriptor, sizeof descriptor) &&
            descriptor.first)
            state = XXH3_64bits_withSeed(&descriptor, sizeof descriptor, state);
    }
    return state;
}

static void scan(struct space *space)
{
    struct gdb_jit *jit = space->gdb_jit;
    uint64_t now_ns = sym_now_ns();
    jit->state = state_of_descriptors(space);
    for (size_t i = 0; i < jit->ranges.count; i++)
        jit->ranges.items[i].object->is_listed = false;
    bool whole = true;
    for (size_t i = 0; i < jit->descriptors.count; i++) {
        struct descriptor descriptor;
        whole &= fetch(space, jit->descriptors.items[i], &descriptor, sizeof descriptor) &&
                 (descriptor.version != 1 || walk_list(space, descriptor.first, now_ns));
    }
    for (size_t i = 0; whole && i < jit->ranges.count; i++) {
        struct jit_object *object = jit->ranges.items[i].object;
        if (!object->is_listed && !object->until_ns)
            object->until_ns = now_ns;
    }
    retire_ended(jit);
    for (size_t i = 0; i < jit->retired.count; i++) {
        struct jit_object *object = jit->retired.items[i].object;
        if (now_ns > object->until_ns + RETIRED_MODULE_LIFE) {
            module_unref(object->module);
            object->module = NULL;
        }
    }
    sym_vector_sort(&jit->ranges, sym_compare_keys);
    jit->pause_ns = SYM_MAX(MIN_PAUSE, PAUSE_PER_SCAN_TIME * (sym_now_ns() - now_ns));
    jit->scanned_ns = now_ns;
    if (space->starved)
        jit->state = jit->looked_ns = 0;
    else if (whole)
        jit->complete_ns = now_ns;
}

/* ---- Look-ups ---- */

static bool holds(const struct range *range, uint64_t address, uint64_t time_ns)
{
    const struct jit_object *object = range->object;
    return address - range->start < range->end - range->start && time_ns >= object->from_ns &&
           (!object->until_ns || time_ns <= object->until_ns);
}

static const struct range *find_listed(const struct gdb_jit *jit, uint64_t address)
{
    size_t count =
        sym_count_up_to(jit->ranges.items, jit->ranges.count, sizeof(struct range), address);
    const struct range *range = count ? &jit->ranges.items[count - 1] : NULL;
    return range && address < range->end ? range : NULL;
}

/* Sets `doubted` if other code may have been at the address then. */
static const struct range *find_at(const struct gdb_jit *jit, uint64_t address, uint64_t time_ns,
                                   bool *doubted)
{
    const struct range *listed = find_listed(jit, address);
    const struct range *found = listed && holds(listed, address, time_ns) ? listed : NULL;
    *doubted = false;
    if (found && time_ns >= found->object->seen_ns)
        return found;
    size_t tenants = listed != NULL;
    for (size_t i = jit->retired.count; i--;) {
        const struct range *range = &jit->retired.items[i];
        tenants += address - range->start < range->end - range->start;
        if (holds(range, address, time_ns) && (!found || time_ns <= range->object->checked_ns))
            found = range;
    }
    *doubted = found && tenants > 1 &&
               (time_ns < found->object->seen_ns || time_ns > found->object->checked_ns);
    return found;
}

/* An entry that was taken out of its list may keep its bytes, but nothing points to it. */
static bool is_still_listed(struct space *space, const struct jit_object *object)
{
    const struct gdb_jit *jit = space->gdb_jit;
    struct entry entry, previous;
    if (!fetch(space, object->entry, &entry, sizeof entry) || entry.image != object->image)
        return false;
    bool is_linked = entry.previous && fetch(space, entry.previous, &previous, sizeof previous) &&
                     previous.next == object->entry;
    for (size_t i = 0; !is_linked && i < jit->descriptors.count; i++) {
        struct descriptor descriptor;
        is_linked = fetch(space, jit->descriptors.items[i], &descriptor, sizeof descriptor) &&
                    descriptor.first == object->entry;
    }
    return is_linked && is_unchanged(space, object);
}

/* Brings what is known of the address up to the sample's time. */
static void catch_up(struct space *space, uint64_t address, uint64_t time_ns)
{
    struct gdb_jit *jit = space->gdb_jit;
    const struct range *range = find_listed(jit, address);
    uint64_t *known_ns = range ? &range->object->checked_ns : &jit->looked_ns;
    if (!jit->descriptors.count || time_ns <= *known_ns)
        return;
    uint64_t now_ns = sym_now_ns();
    if (!range) {
        uint64_t state = state_of_descriptors(space);
        jit->looked_ns = now_ns;
        if (state && (state != jit->state || now_ns - jit->scanned_ns > jit->pause_ns))
            scan(space);
    } else if (is_still_listed(space, range->object) || space->starved ||
               !memory_is_there(&space->memory)) {
        range->object->checked_ns = now_ns;
    } else {
        range->object->until_ns = now_ns;
        retire_ended(jit);
        scan(space);
    }
}

/* The object is checked afterwards, since it may have been freed while it was read. */
static void load(struct space *space, struct jit_object *object)
{
    uint8_t *image = malloc(object->size);
    int error = image ? SYM_EFAULT : SYM_ENOMEM;
    if (image && fetch(space, object->image, image, object->size) && is_unchanged(space, object) &&
        jit_object_link(image, object->size)) {
        struct module_source source = {
            .path = MODULE_PATH, .fd = -1, .image = image, .image_size = object->size};
        error = module_open(space->store, &source, &object->module);
    }
    free(image);
    space->starved |= error == SYM_ENOMEM;
    if (!error)
        return;
    module_unref(object->module);
    object->module = NULL;
    object->is_unusable = !space->starved;
}

/* The clock of an offline process's samples is not ours, and its memory doesn't change. */
static uint64_t time_of(const struct space *space, uint64_t time_ns)
{
    if (!space_is_live(space))
        return 1;
    return time_ns ?: sym_now_ns();
}

static const struct mapping *find(struct space *space, uint64_t address, uint64_t time_ns,
                                  bool may_load)
{
    struct gdb_jit *jit = space->gdb_jit;
    bool doubted;
    const struct range *range = find_at(jit, address, time_ns, &doubted);
    if (!range)
        return NULL;
    struct jit_object *object = range->object;
    if (may_load && !object->module && !object->is_unusable && !object->until_ns)
        load(space, object);
    jit->found = (struct mapping){
        .start = range->start,
        .end = range->end,
        .flags = SYM_MAPPING_EXECUTABLE | (doubted ? SYM_MAPPING_UNVERIFIED : 0),
        .module = object->module,
        .has_bias = true,
    };
    return object->module ? &jit->found : NULL;
}

const struct mapping *gdb_jit_recall(struct space *space, uint64_t address, uint64_t time_ns)
{
    const struct gdb_jit *jit = space->gdb_jit;
    bool is_empty = !jit || (!jit->ranges.count && !jit->retired.count);
    return is_empty ? NULL : find(space, address, time_of(space, time_ns), false);
}

const struct mapping *gdb_jit_find(struct space *space, uint64_t address, uint64_t time_ns,
                                   bool thorough)
{
    if (!memory_is_open(&space->memory))
        return NULL;
    if (!space->gdb_jit && !(space->gdb_jit = calloc(1, sizeof *space->gdb_jit))) {
        space->starved = true;
        return NULL;
    }
    struct gdb_jit *jit = space->gdb_jit;
    for (;;) {
        if (jit->modules_seen != space->modules_added)
            find_descriptors(space);
        catch_up(space, address, time_of(space, time_ns));
        const struct mapping *found = find(space, address, time_of(space, time_ns), true);
        if (found || jit->searches_locals || !thorough)
            return found;
        jit->searches_locals = true;
        jit->modules_seen = 0;
        sym_map_free(&jit->searched);
    }
}
