/* V8 publishes the place of neither thing, and both move between releases. So each is searched for
 * by its shape. */
#include "isolate.h"

#include "captured.h"

#include <libsym/kit/clock.h>
#include <libsym/kit/trust.h>

#define ROOTS_BYTES (16U << 10)
#define READ_ONLY_PAGE (256U << 10)
#define SEARCH_AGAIN_NS (100 * SYM_MILLISECOND_NS)
#define MAX_SCRIPTS (1 << 24)
#define FIRST_SCRIPTS 16 /* of which one is alive for good */
#define DISORDER 8       /* a script joins the list some time after it gets its number */

enum { LIST_LENGTH = 16, LIST_DATA = 24, WEAK_TAG = 2, CLEARED = 3 };

static uint64_t entry_address(uint64_t list, int32_t index)
{
    return field_address(list, LIST_DATA + 8 * (int64_t)index);
}

static bool is_script_list(struct sym_reader reader, const struct layout *layout, uint64_t list)
{
    if (object_type(&reader, list) != layout->type_weak_list)
        return false;
    int32_t length = (int32_t)(sym_read_u64(&reader, field_address(list, LIST_LENGTH)) >> 32);
    for (int32_t i = 0; i < SYM_MIN(length, FIRST_SCRIPTS); i++) {
        uint64_t entry = sym_read_u64(&reader, entry_address(list, i));
        if (entry != CLEARED)
            return object_type(&reader, entry ^ WEAK_TAG) == layout->type_script;
    }
    return false;
}

static bool is_counter(const uint64_t *words)
{
    if ((uint32_t)words[HEAP_COUNTS] > words[HEAP_COUNTS] >> 32 ||
        words[HEAP_MMAP_BASE] & ~MMAP_BASE_BITS ||
        (uint32_t)words[HEAP_UNMAPPED_INDEX] >= UNMAPPED_PAGES || !words[HEAP_UNMAPPED])
        return false;
    for (size_t i = 0; i < UNMAPPED_PAGES; i++)
        if (words[HEAP_UNMAPPED + i] && words[HEAP_UNMAPPED + i] % 8 != UNMAPPED_TAG)
            return false;
    return true;
}

static void search(struct walker *walker, struct isolate *isolate, uint64_t root)
{
    const struct runtime *runtime = walker->runtime;
    const struct sym_reader reader =
        sym_reader_of(runtime->host, runtime->process, SYM_READ_STABLE);
    struct sym_reader copier = reader;
    uint64_t read_only = sym_read_u64(&copier, root + SOME_ROOT);
    if (object_type(&copier, read_only) < 0)
        return;
    uint64_t *words = malloc(ISOLATE_BYTES);
    if (!walker_allocated(walker, words))
        return;
    struct sym_cursor copy = sym_read_some(&copier, root, words, ISOLATE_BYTES);
    size_t count = sym_cursor_left(&copy) / 8, counters = 0;
    struct isolate found = {.root = root, .searched_ns = sym_now_ns()};
    for (size_t i = SOME_ROOT / 8; i < SYM_MIN(count, ROOTS_BYTES / 8) && !found.script_list; i++)
        if ((words[i] ^ read_only) >= READ_ONLY_PAGE &&
            is_script_list(reader, &runtime->layout, words[i]))
            found.script_list = root + 8 * i;
    for (size_t i = 0; i + HEAP_UNMAPPED + UNMAPPED_PAGES <= count; i++)
        if (is_counter(words + i))
            found.counter = counters++ ? 0 : root + 8 * i;
    free(words);
    isolate->searched_ns = found.searched_ns + SEARCH_AGAIN_NS;
    if (found.script_list)
        *isolate = found;
}

void isolate_enter(struct walker *walker, const struct sym_step *step)
{
    struct runtime *runtime = walker->runtime;
    uint64_t tid = (uint32_t)walker->sample->tid;
    struct isolate *isolate = sym_map_get_pointer(&runtime->isolates, tid);
    if (!isolate) {
        isolate = calloc(1, sizeof *isolate);
        if (!walker_allocated(walker,
                              isolate && sym_map_put_pointer(&runtime->isolates, tid, isolate))) {
            free(isolate);
            return;
        }
        runtime->cached_bytes += sizeof *isolate;
    }
    /* The root changes when a thread ID is used again. A leaf may have anything in its register. */
    if (walker->moment_ns > isolate->searched_ns) {
        const struct sym_registers *registers = &step->registers;
        unsigned root = runtime->layout.machine.root;
        struct sym_registers recovered;
        if (!isolate->script_list || isolate->is_in_doubt) {
            recovered = *registers;
            runtime->host->recover_registers(walker->walk, &recovered);
            registers = &recovered;
        }
        if (sym_register_known(registers, root) && registers->value[root] != isolate->root)
            search(walker, isolate, registers->value[root]);
    }
    walker->isolate = isolate->script_list ? isolate : NULL;
}

bool isolate_count(struct walker *walker)
{
    const struct runtime *runtime = walker->runtime;
    struct isolate *isolate = walker->isolate;
    runtime->host->forget_reads(runtime->process);
    if (!isolate || !isolate->counter)
        return false;
    uint64_t before_ns = sym_now_ns();
    struct sym_reader reader = sym_reader_of(runtime->host, runtime->process, SYM_READ_STABLE);
    uint32_t collections = sym_read_u32(&reader, isolate->counter);
    if (reader.failed)
        return false;
    if (collections != isolate->collections)
        isolate->since_ns = sym_now_ns();
    isolate->collections = collections;
    isolate->seen_ns = before_ns;
    return true;
}

bool isolate_count_then(struct walker *walker, uint32_t *collections)
{
    struct isolate *isolate = walker->isolate;
    if (!isolate || !isolate->counter)
        return false;
    if (isolate->sample_ns != walker->moment_ns) {
        struct sym_reader reader = saved_reader(walker);
        size_t hint = walker->runtime->note_hint;
        walker->runtime->note_hint = walker->sample->window_count; /* it is the plan's last note */
        isolate->noted = sym_read_u32(&reader, isolate->counter);
        walker->runtime->note_hint = hint;
        isolate->is_noted = !reader.failed;
        isolate->sample_ns = walker->moment_ns;
    }
    *collections = isolate->noted;
    if (isolate->is_noted)
        return true;
    if (sym_needs_look(isolate->seen_ns, walker->moment_ns) && !isolate_count(walker))
        return false;
    *collections = isolate->collections;
    return walker->sample->flags & SYM_SAMPLE_STOPPED || isolate->since_ns <= walker->moment_ns;
}

/* 0 for an entry that has been cleared. What this reads only steers the search. */
static int32_t id_at(struct heap *heap, uint64_t list, int32_t index)
{
    uint64_t entry = sym_read_u64(&heap->reader, entry_address(list, index));
    return entry == CLEARED ? 0 : heap_integer(heap, entry ^ WEAK_TAG, SCRIPT_ID);
}

/* The index of a script, or -1. */
static int32_t search_list(struct heap *heap, uint64_t list, int32_t length, int32_t id)
{
    int32_t low = 0, high = length;
    while (low < high && !heap->reader.failed) {
        int32_t middle = low + (high - low) / 2, at = middle, found = 0;
        while (at < high && !heap->reader.failed && !(found = id_at(heap, list, at)))
            at++;
        if (found == id)
            return at;
        if (found && found < id)
            low = at + 1;
        else
            high = middle;
    }
    for (int32_t at = SYM_MAX(low - DISORDER, 0); at < SYM_MIN(low + DISORDER, length); at++)
        if (id_at(heap, list, at) == id)
            return at;
    return -1;
}

uint64_t isolate_find_script(struct heap *heap, int32_t id)
{
    struct isolate *isolate = heap->walker->isolate;
    uint64_t list = heap_word(heap, isolate->script_list);
    isolate->is_in_doubt =
        !heap_require(heap, heap_type(heap, list) == heap->layout->type_weak_list);
    int32_t length = heap_integer(heap, list, LIST_LENGTH), index = isolate->script_hint;
    heap_require(heap, length <= MAX_SCRIPTS);
    if (index >= length || id_at(heap, list, index) != id)
        index = search_list(heap, list, length, id);
    heap->is_gone = index < 0 && !heap->reader.failed;
    if (!heap_require(heap, index >= 0))
        return 0;
    isolate->script_hint = index;
    uint64_t script = heap_word(heap, entry_address(list, index)) ^ WEAK_TAG;
    heap_require(heap, heap_type(heap, script) == heap->layout->type_script &&
                           heap_integer(heap, script, SCRIPT_ID) == id);
    return script;
}
