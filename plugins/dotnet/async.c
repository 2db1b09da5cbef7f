/* When an async method is first suspended, its state machine moves into a *box* on the heap. The
 * box is also the method's Task, and its *continuation* leads to the box of the method that awaits
 * it. The runtime keeps no list of boxes, so they are searched for in the heap, by their flags.
 *
 * A collection leaves stale copies of the objects that it moves. But a state machine points to its
 * own box, and the collector corrects pointers before it copies. So only the real box points to
 * itself. */
#include "async.h"

#include "lines.h"
#include "methods.h"

/* A Task, which is the same in every version. */
enum { TASK_CONTINUATION = 32, TASK_FLAGS = 52, TASK_SIZE = 56 };
#define PENDING_PROMISE 0x02000400U /* it waits for activation, and runs no delegate */
#define PENDING_MASK 0x0ffb0400U    /* that, and every other state */
enum { TYPE_SIZE = 4 };             /* in a MethodTable: of an object, with the word before it */

#define MACHINE_REACH 48 /* a box's state machine begins within this much of its Task's end */
#define MAX_OBJECT_WORDS 512
#define MAX_FRAME_WORDS 1024
#define MAX_BOX_DISTANCE 1024 /* on the stack, between a state machine's frame and its box's */
#define MAX_CHAIN 1024
#define MAX_BOXES (1U << 22)
#define USUAL_HEAP (UINT64_C(1) << 30)
#define PIECE (256U << 10)

/* What a continuation is, by its type. */
struct async_type {
    enum { LEADS_NOWHERE, LEADS_ON, ENDS_CHAIN, IS_BOX } kind;
    uint32_t next; /* the offset of what it leads on to */
    /* Of a box: its state machine's MoveNext. */
    uint64_t module;
    uint32_t row, object;
    const char *name;
};

static const struct {
    const char *part; /* of the name of a type in the core library */
    struct async_type type;
} known_types[] = {
    {"AsyncStateMachineBox`1", {IS_BOX}},
    {"System.Action", {LEADS_ON, 8}},
    {"+ContinuationWrapper", {LEADS_ON, 8}},
    {"AwaitTaskContinuation", {LEADS_ON, 16}},
    {"WhenAllPromise", {LEADS_ON, TASK_CONTINUATION}},
    {"WhenAnyPromise", {LEADS_ON, TASK_CONTINUATION}},
    {"CompleteOnInvokePromise", {LEADS_ON, TASK_CONTINUATION}},
    {"CancellationPromise", {LEADS_ON, TASK_CONTINUATION}},
    {"UnwrapPromise", {LEADS_ON, TASK_CONTINUATION}},
    {"+SetOnInvokeMres", {ENDS_CHAIN}}, /* a thread that waits */
    {"ContinueWithTaskContinuation", {ENDS_CHAIN}},
};

enum async_role async_role_of(const char *raw)
{
    if (!strstr(raw, "::MoveNext("))
        return ASYNC_NONE;
    return strstr(raw, "+AsyncStateMachineBox`1[") && sym_starts_with(raw, "System.")
               ? ASYNC_BOX
               : ASYNC_MACHINE;
}

struct search {
    struct runtime *runtime;
    int mode;           /* in which objects are read */
    uint64_t low, high; /* of the heap */
    int error;
};

static struct sym_reader heap_reader(const struct search *search)
{
    return sym_reader_of(search->runtime->target.host, search->runtime->target.process,
                         search->mode);
}

static struct search begin_search(struct runtime *runtime, int mode)
{
    struct sym_reader reader = runtime_reader(runtime);
    uint32_t slot = runtime->layout.dac.heap_bounds;
    if (runtime->frees_code) /* and so types */
        sym_map_free(&runtime->async_types);
    return (struct search){runtime, mode,
                           sym_read_pointer(&reader, runtime_find_variable(runtime, slot)),
                           sym_read_pointer(&reader, runtime_find_variable(runtime, slot + 1))};
}

static bool in_heap(const struct search *search, uint64_t address)
{
    return search->low <= address && address < search->high && address % 8 == 0;
}

/* A box's second type argument is its state machine. */
static int describe_box(struct runtime *runtime, const struct type *box, struct async_type *made)
{
    struct sym_reader reader = runtime_reader(runtime);
    struct type machine;
    struct method_names names;
    struct assembly *assembly;
    if (box->argument_count != 2 ||
        !type_read(runtime, sym_read_pointer(&reader, box->arguments + 8), &machine))
        return SYM_EFAULT;
    int error = method_read_names_in(runtime, &machine, "MoveNext", &names);
    if (error || (error = assembly_find(runtime, names.module, true, &assembly)) ||
        (error = lines_open_pdb(runtime, assembly)))
        return error;
    char path[PATH_MAX];
    struct sym_text file = sym_text_in(path, sizeof path);
    struct source_position position;
    bool has_file =
        assembly->pdb_bytes && pdb_find_position(&assembly->pdb, names.row, 0, &position) &&
        position.document && pdb_add_document_name(&file, &assembly->pdb, position.document);
    struct sym_function function = {.size = sizeof function,
                                    .name = names.name,
                                    .raw = names.raw,
                                    .file = has_file ? path : NULL,
                                    .module = names.module_name,
                                    .language = LANGUAGE,
                                    .kind = SYM_KIND_JIT,
                                    .flags = names.unverified ? SYM_FRAME_GUESSED : 0};
    *made = (struct async_type){IS_BOX,
                                TASK_CONTINUATION,
                                names.module,
                                names.row,
                                0,
                                sym_arena_string(&runtime->arena, names.name)};
    const struct sym_host *host = runtime->target.host;
    return made->name ? host->intern(host->context, &function, &made->object) : SYM_ENOMEM;
}

static int describe_type(struct runtime *runtime, uint64_t address, struct async_type *made)
{
    struct type type;
    char name[256];
    struct sym_text text = sym_text_in(name, sizeof name);
    int error =
        type_read(runtime, address, &type) ? type_add_name(runtime, &type, &text) : SYM_EFAULT;
    for (size_t i = 0; !error && sym_starts_with(name, "System.") && i < SYM_COUNT(known_types);
         i++)
        if (strstr(name, known_types[i].part))
            *made = known_types[i].type;
    return !error && made->kind == IS_BOX ? describe_box(runtime, &type, made) : error;
}

/* The collector marks an object in the low bits of its type. */
static uint64_t read_type_address(struct sym_reader *reader, uint64_t object)
{
    return sym_read_pointer(reader, object) & ~UINT64_C(7);
}

static struct async_type type_of(struct search *search, uint64_t object)
{
    struct runtime *runtime = search->runtime;
    struct sym_reader reader = heap_reader(search);
    uint64_t address = read_type_address(&reader, object);
    struct async_type *known = sym_map_get_pointer(&runtime->async_types, address), made = {0};
    if (known)
        return *known;
    int error = describe_type(runtime, address, &made);
    if (!error && (!(known = sym_arena_alloc(&runtime->arena, sizeof made)) ||
                   !sym_map_put_pointer(&runtime->async_types, address, known)))
        error = SYM_ENOMEM;
    if (error == SYM_ENOMEM)
        search->error = error;
    return error ? (struct async_type){0} : (*known = made);
}

/* With `deep`, the objects that it points to count too: a debug build's state machine is one. */
static bool points_to(const struct search *search, uint64_t object, uint64_t wanted, bool deep)
{
    struct sym_reader reader = heap_reader(search);
    uint64_t words[MAX_OBJECT_WORDS];
    size_t count = sym_read_u32(&reader, read_type_address(&reader, object) + TYPE_SIZE) / 8 - 1;
    count = SYM_MIN(count, SYM_COUNT(words));
    if (!sym_read_bytes(&reader, object, words, count * sizeof *words))
        return false;
    for (size_t i = 0; i < count; i++)
        if (words[i] == wanted)
            return true;
    for (size_t i = TASK_SIZE / 8; deep && i < count && i < (TASK_SIZE + MACHINE_REACH) / 8; i++)
        if (in_heap(search, words[i]) && points_to(search, words[i], wanted, false))
            return true;
    return false;
}

static bool is_pending(uint32_t flags)
{
    return (flags & PENDING_MASK) == PENDING_PROMISE;
}

static bool is_pending_box(struct search *search, uint64_t object)
{
    struct sym_reader reader = heap_reader(search);
    return in_heap(search, object) && is_pending(sym_read_u32(&reader, object + TASK_FLAGS)) &&
           type_of(search, object).kind == IS_BOX && points_to(search, object, object, true);
}

/* The box of the method that awaits this one, or 0. `lost` says that some awaiter can't be found.
 */
static uint64_t find_awaiter(struct search *search, uint64_t box, bool *lost)
{
    struct sym_reader reader = heap_reader(search);
    uint64_t object = sym_read_pointer(&reader, box + TASK_CONTINUATION);
    for (unsigned i = 0; object && i < 16; i++) {
        struct async_type type = type_of(search, object);
        if (type.kind == IS_BOX && is_pending_box(search, object))
            return object;
        if (type.kind == ENDS_CHAIN)
            return 0;
        if (type.kind != LEADS_ON)
            break;
        object = sym_read_pointer(&reader, object + type.next);
    }
    *lost = object || reader.failed;
    return 0;
}

/* ---- The running method ---------------------------------------------------------------------- */

/* Notes the running method's box if the word points into one. False if that is a second one. */
static bool note_box(struct search *search, uint64_t word, uint64_t *found)
{
    const struct running_async *running = &search->runtime->running;
    for (uint64_t offset = TASK_SIZE; in_heap(search, word) && offset < TASK_SIZE + MACHINE_REACH;
         offset += 8) {
        uint64_t box = word - offset;
        if (box == *found || !is_pending_box(search, box))
            continue;
        struct async_type type = type_of(search, box);
        if (type.module != running->module || type.row != running->row)
            continue;
        if (*found)
            return false;
        *found = box;
    }
    return true;
}

/* MoveNext has a handler for exceptions, so from its prologue on it keeps `this` in its frame, and
 * that points into the box. Stale words may point into others, and then nothing is certain. */
static uint64_t find_running_box(struct search *search, const struct running_async *running)
{
    struct sym_reader stack = heap_reader(search);
    uint64_t found = 0;
    bool certain = running->frame_end - running->frame_begin <= 8 * (uint64_t)MAX_FRAME_WORDS;
    for (uint64_t slot = running->frame_begin; certain && slot < running->frame_end; slot += 8)
        certain = note_box(search, sym_read_pointer(&stack, slot), &found) && !stack.failed;
    for (unsigned i = 0; certain && i < SYM_REGISTER_COUNT; i++)
        certain = !sym_register_known(&running->registers, i) ||
                  note_box(search, running->registers.value[i], &found);
    return certain ? found : 0;
}

static int name_awaiters(struct runtime *runtime, sym_walk *walk)
{
    struct search search = begin_search(runtime, SYM_READ_CAPTURED);
    char buffer[1024];
    struct sym_text names = sym_text_in(buffer, sizeof buffer);
    bool lost = false;
    uint64_t box = find_running_box(&search, &runtime->running);
    while (box && (box = find_awaiter(&search, box, &lost))) {
        const char *name = type_of(&search, box).name;
        if (!name || (lost = names.length + strlen(name) + 16 > sizeof buffer))
            break;
        sym_text_printf(&names, "%s%s", names.length ? " < " : "", name);
    }
    if (names.length && lost)
        sym_text_add(&names, " < ...");
    if (names.length)
        runtime->target.host->set_task(walk, NULL, buffer);
    return search.error;
}

int async_step(struct runtime *runtime, sym_walk *walk, const struct compilation *method,
               const struct sym_step *step, uint64_t cfa)
{
    const struct sym_sample *sample = runtime->target.host->sample(walk);
    struct running_async *running = &runtime->running;
    if (!sym_sample_was_stopped(sample))
        return 0;
    if (sample->time_ns != running->time_ns || sample->tid != running->tid ||
        step->frame.sp <= running->sp)
        *running = (struct running_async){.time_ns = sample->time_ns, .tid = sample->tid};
    running->sp = step->frame.sp;
    if (method->async_role == ASYNC_MACHINE) {
        running->module = method->module;
        running->row = method->row;
        running->registers = step->registers;
        running->frame_begin = step->frame.sp;
        running->frame_end = cfa;
        return 0;
    }
    /* A method that runs for the first time has no box, and its caller is on the stack. */
    bool resumed =
        !running->done && running->row && step->frame.sp - running->frame_end < MAX_BOX_DISTANCE;
    running->done = true;
    return resumed ? name_awaiters(runtime, walk) : 0;
}

/* ---- The pending methods --------------------------------------------------------------------- */

typedef SYM_VECTOR(uint64_t) box_vector;

/* The next part of the heap that is in use, from the end of `part` on. */
static bool next_part(const struct search *search, struct sym_mapping *part)
{
    const struct target *target = &search->runtime->target;
    for (uint64_t from = SYM_MAX(part->end, search->low); from < search->high; from = part->end) {
        if (target->host->mapping_from(target->process, from, part) || part->end <= from)
            break;
        part->start = SYM_MAX(part->start, from);
        if (part->flags & SYM_MAPPING_WRITABLE && !part->path && part->start < search->high) {
            part->end = SYM_MIN(part->end, search->high);
            return true;
        }
    }
    return false;
}

static void find_boxes(struct search *search, box_vector *boxes)
{
    uint32_t *piece = malloc(PIECE);
    search->error = piece ? 0 : SYM_ENOMEM;
    for (struct sym_mapping part = {.size = sizeof part};
         !search->error && next_part(search, &part);) {
        for (uint64_t at = part.start; !search->error && at < part.end; at += PIECE) {
            struct sym_reader reader = heap_reader(search);
            size_t length = SYM_MIN(part.end - at, PIECE);
            if (!sym_try_read(&reader, at, piece, length))
                length = sym_read_some(&reader, at, piece, length).length;
            for (size_t i = TASK_FLAGS % 8 / 4; i < length / 4; i += 2)
                if (is_pending(piece[i]) && boxes->count < MAX_BOXES &&
                    is_pending_box(search, at + 4 * i - TASK_FLAGS) &&
                    !sym_vector_push(boxes, at + 4 * i - TASK_FLAGS))
                    search->error = SYM_ENOMEM;
        }
    }
    free(piece);
}

static bool is_too_large(const struct search *search)
{
    uint64_t size = 0;
    for (struct sym_mapping part = {.size = sizeof part}; next_part(search, &part);)
        size += part.end - part.start;
    return size > USUAL_HEAP;
}

/* While the innermost method is pending, none that awaits it can go on. So the chain is whole if
 * that holds afterwards. */
static int visit_chain(struct search *search, uint64_t innermost,
                       int (*visit)(void *user, const struct sym_runtime_thread *), void *user)
{
    const struct target *target = &search->runtime->target;
    struct sym_location chain[MAX_CHAIN + 1];
    struct sym_runtime_thread task = {
        .size = sizeof task, .flags = SYM_THREAD_TASK, .locations = chain};
    bool lost = false;
    uint64_t box = innermost;
    for (; box && task.location_count < MAX_CHAIN; box = find_awaiter(search, box, &lost)) {
        struct async_type type = type_of(search, box);
        if (type.kind != IS_BOX)
            return 0;
        chain[task.location_count++] = sym_location_line(type.object, 0, 0);
        task.name = type.name;
    }
    if (box || lost)
        chain[task.location_count++] =
            sym_location_gap(box ? SYM_REASON_TOO_DEEP : SYM_REASON_INCOMPLETE_CHAIN);
    target->host->forget_reads(target->process);
    return is_pending_box(search, innermost) ? visit(user, &task) : 0;
}

int async_list(struct runtime *runtime, bool always,
               int (*visit)(void *user, const struct sym_runtime_thread *), void *user)
{
    const struct sym_host *host = runtime->target.host;
    runtime_bound(runtime);
    struct search search = begin_search(runtime, SYM_READ_STABLE);
    if (!always && is_too_large(&search)) {
        host->log(host->context, SYM_LOG_WARNING,
                  "the .NET heap is over 1 GB, so pending async methods are listed only on "
                  "request: symtool dump --all-tasks");
        return 0;
    }
    box_vector boxes = {0};
    struct sym_map awaiters = {0};
    find_boxes(&search, &boxes);
    for (size_t i = 0; !search.error && i < boxes.count; i++) {
        bool lost;
        uint64_t awaiter = find_awaiter(&search, boxes.items[i], &lost);
        if (awaiter && !sym_map_put(&awaiters, awaiter, 1))
            search.error = SYM_ENOMEM;
    }
    int result = 0;
    for (size_t i = 0; !search.error && !result && i < boxes.count; i++)
        if (!sym_map_get(&awaiters, boxes.items[i]))
            result = visit_chain(&search, boxes.items[i], visit, user);
    sym_vector_free(&boxes);
    sym_map_free(&awaiters);
    return search.error ? search.error : result;
}
