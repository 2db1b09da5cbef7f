/* Reads the spans that tracers write: OpenTelemetry's OTLP JSON and SkyWalking's segment JSON. */
#ifndef SYMTOOL_SPANS_TRACES_H
#define SYMTOOL_SPANS_TRACES_H

#include "profile/tables.h"

#define FOREIGN_THREAD (-1) /* a claimed TID: some one thread, by a number not the kernel's */

/* All zeros is empty. */
struct traces {
    struct tables tables;
    SYM_VECTOR(uint64_t) ids; /* for each span, a hash of the ID that its tracer gave it */
};

/* Adds the file's spans, with times since 1970. In place of a scope each has what its tracer claims
 * of the place where it ran, which placing.h checks against a recording. Those that can't be read
 * count in `lost`. Says what is wrong and returns an exit status. */
int traces_read(const char *path, struct traces *traces);
void traces_free(struct traces *traces);

/* Mixes a text, which may be NULL, into a hash. Letter case counts for nothing, as in an ID. */
uint64_t traces_hash_id(uint64_t hash, const char *id);

#define TRACE_ID_BYTES 16
#define SPAN_ID_BYTES 8

/* OTLP asks for hexadecimal, but protobuf's own printer, and so Tempo, writes base64. Gives `hex`
 * if the ID is so many bytes in base64, and otherwise `id`, which may be NULL. */
const char *id_in_hexadecimal(const char *id, size_t bytes, char hex[2 * TRACE_ID_BYTES + 1]);

#endif
