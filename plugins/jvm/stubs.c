#include "jvm.h"

#include <libsym/kit/text.h>
#include <strings.h>

#define MAX_ROUTINES 4096
#define ROUTINE_NAME_OFFSET 16 /* in a StubCodeDesc, which begins with its successor */

static const struct {
    const char *prefix;
    enum blob_kind kind;
} kinds[] = {
    {"nmethod", BLOB_COMPILED},
    {"native nmethod", BLOB_WRAPPER},
    {"StubRoutines", BLOB_ROUTINES},
    {"vtable chunks", BLOB_DISPATCH},
    {"InlineCacheBuffer", BLOB_DISPATCH},
    {"I2C/C2I adapters", BLOB_ADAPTER},
    {"MethodHandles adapters", BLOB_ADAPTER},
    {"DeoptimizationBlob", BLOB_DEOPTIMISER},
    {"UncommonTrapBlob", BLOB_DEOPTIMISER},
};

enum blob_kind stub_blob_kind(const char *name)
{
    for (size_t i = 0; i < SYM_COUNT(kinds); i++)
        if (sym_starts_with(name, kinds[i].prefix))
            return kinds[i].kind;
    return BLOB_STUB;
}

void stubs_start(struct jvm *jvm)
{
    jvm->stubs.list_at = target_variable(&jvm->target, "_ZN12StubCodeDesc5_listE");
    jvm->stubs.return_barrier_at =
        target_variable(&jvm->target, "_ZN12StubRoutines19_cont_returnBarrierE");
}

void stubs_free(struct stubs *stubs)
{
    sym_vector_free(&stubs->routines);
    stubs->head = 0;
}

static void update_routines(struct jvm *jvm)
{
    struct stubs *stubs = &jvm->stubs;
    struct sym_reader reader = jvm_reader(jvm);
    uint64_t head = sym_read_pointer(&reader, stubs->list_at);
    if (reader.failed || head == stubs->head)
        return;
    stubs->head = head;
    stubs->routines.count = 0;
    uint64_t range = jvm->layout.release->stub_range_offset;
    for (uint64_t at = head; at && stubs->routines.count < MAX_ROUTINES;
         at = sym_read_pointer(&reader, at)) {
        struct routine routine = {sym_read_pointer(&reader, at + range),
                                  sym_read_pointer(&reader, at + range + 8),
                                  sym_read_pointer(&reader, at + ROUTINE_NAME_OFFSET)};
        if (!sym_vector_push(&stubs->routines, routine)) {
            jvm->error = SYM_ENOMEM;
            stubs->head = 0;
            return;
        }
    }
}

static const struct routine *find_routine(struct jvm *jvm, uint64_t address)
{
    update_routines(jvm);
    for (size_t i = 0; i < jvm->stubs.routines.count; i++) {
        const struct routine *routine = &jvm->stubs.routines.items[i];
        if (routine->begin <= address && address < routine->end)
            return routine;
    }
    return NULL;
}

struct sym_function stub_function(const char *name, bool internal)
{
    return (struct sym_function){.size = sizeof(struct sym_function),
                                 .name = name,
                                 .kind = SYM_KIND_STUB,
                                 .flags = internal ? SYM_FRAME_INTERNAL : 0};
}

/* JDK 26 calls a routine "Stub Generator NAME_stub", and JDK 27 "NAME_stub (stub gen)". */
static void cut_decoration(char *name)
{
    static const char prefix[] = "Stub Generator ", suffix[] = " (stub gen)", stub[] = "_stub";
    size_t length = strlen(name);
    if (sym_starts_with(name, prefix))
        memmove(name, name + strlen(prefix), length + 1 - strlen(prefix));
    else if (sym_ends_with(name, suffix))
        name[length - strlen(suffix)] = '\0';
    else
        return;
    if (sym_ends_with(name, stub))
        name[strlen(name) - strlen(stub)] = '\0';
}

struct stub stub_at(struct jvm *jvm, const struct blob *blob, uint64_t address)
{
    const struct routine *routine = blob->kind == BLOB_ROUTINES ? find_routine(jvm, address) : NULL;
    struct sym_reader reader = jvm_reader(jvm);
    char name[MAX_STUB_NAME];
    sym_read_string(&reader, routine ? routine->name : blob->identity.name, name, sizeof name);
    cut_decoration(name);
    if (!routine && jvm->call_stub_return - address <= 1)
        strcpy(name, "call_stub");
    bool thaws = !strncasecmp(name, "cont", 4) || strstr(name, "(continuation");
    /* The other routines do a method's work: they copy arrays, hash, and compute sines. */
    bool internal = blob->kind != BLOB_ROUTINES || thaws || sym_starts_with(name, "call_stub") ||
                    strstr(name, "exception") || strstr(name, "barrier");
    return (struct stub){jvm_intern(jvm, stub_function(name, internal)),
                         routine ? routine->begin : 0, routine ? routine->end : 0, thaws};
}

bool stub_is_return_barrier(struct jvm *jvm, const struct blob *blob, uint64_t address)
{
    if (blob->kind != BLOB_ROUTINES)
        return false;
    struct sym_reader reader = jvm_reader(jvm);
    if (jvm->stubs.return_barrier_at)
        return sym_read_pointer(&reader, jvm->stubs.return_barrier_at) == address;
    return stub_at(jvm, blob, address).thaws &&
           !jvm->target.host->follows_call(jvm->target.process, address);
}
