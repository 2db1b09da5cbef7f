/* Types and parameter lists from metadata, written as the runtime writes them in a perf map. Both
 * functions are false if the metadata is malformed. */
#ifndef DOTNET_FORMATS_SIGNATURE_H
#define DOTNET_FORMATS_SIGNATURE_H

#include "formats/metadata.h"

#include <libsym/kit/text.h>

/* A TypeDef row in reflection's notation: "Shop.Cache`2+Entry". */
bool signature_add_type_def(struct sym_text *text, const struct metadata *metadata, uint32_t row);

/* A method signature's parameters in IL's notation: "(int32,class Shop.Order[])". */
bool signature_add_parameters(struct sym_text *text, const struct metadata *metadata,
                              struct sym_cursor signature);

#endif
