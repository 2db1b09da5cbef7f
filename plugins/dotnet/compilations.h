/* The named methods. A method that the runtime has compiled twice is two compilations. */
#ifndef DOTNET_COMPILATIONS_H
#define DOTNET_COMPILATIONS_H

#include "code.h"

#include <libsym/kit/trust.h>

/* The methods that resume an async method: its state machine's own, and that of its box. */
enum async_role { ASYNC_NONE, ASYNC_MACHINE, ASYNC_BOX };

struct compilation {
    struct sym_function function;
    uint32_t object, document; /* the function interned with that PDB document as its file */
    uint32_t row;
    uint64_t module;
    uint8_t async_role;
    bool il_checked, il_rewritten;

    /* Of collectible code. */
    bool collectible, freed;
    uint64_t start, header, identity;
    uint64_t known_from_ns, known_until_ns;
};

/* The compilation that is in this code now. `replaces` says that other code was seen there. */
int compilation_find(struct runtime *runtime, const struct code *code,
                     const struct sym_sample *sample, bool replaces, struct compilation **found);

/* Whether it had not yet been freed when the sample was taken. */
bool compilation_stands(struct runtime *runtime, struct compilation *compilation,
                        const struct sym_sample *sample);
/* Whether one that stands was there already. */
enum sym_trust compilation_trust(struct runtime *runtime, struct compilation *compilation,
                                 const struct sym_sample *sample);

/* Takes stock of the collectible code, so that it is known from the first sample on. */
void compilations_survey(struct runtime *runtime);

#endif
