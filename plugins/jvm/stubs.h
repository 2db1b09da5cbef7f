/* The names of generated code that is no method. */
#ifndef JVM_STUBS_H
#define JVM_STUBS_H

#include "blobs.h"

#include <libsym/kit/vector.h>

#define MAX_STUB_NAME 96

struct routine {
    uint64_t begin, end, name;
};

struct stubs {
    uint64_t list_at, head; /* of the VM's list of routines, which grows while it starts */
    uint64_t return_barrier_at;
    SYM_VECTOR(struct routine) routines;
};

struct stub {
    uint32_t object;
    uint64_t begin, end; /* of the routine; 0 if unknown */
    bool thaws;          /* it may be rebuilding a virtual thread's stack */
};

void stubs_start(struct jvm *jvm);
void stubs_free(struct stubs *stubs);

enum blob_kind stub_blob_kind(const char *name);
struct stub stub_at(struct jvm *jvm, const struct blob *blob, uint64_t address);
/* Whether returning to the address thaws more of a virtual thread's frames. */
bool stub_is_return_barrier(struct jvm *jvm, const struct blob *blob, uint64_t address);
/* The description of a stub with this name, which it points to. */
struct sym_function stub_function(const char *name, bool internal);

#endif
