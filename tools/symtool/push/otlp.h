/* What OTLP over HTTP sends and answers, where that differs from Pyroscope's ingest API. */
#ifndef SYMTOOL_PUSH_OTLP_H
#define SYMTOOL_PUSH_OTLP_H

#include "formats/otlp/export.h"
#include "push/series.h"

#include <libsym/kit/text.h>

/* The export borrows the recording. False when memory ran out. otlp_export_free() follows in either
 * case. */
bool otlp_divide(struct otlp_export *export, const struct tables *recording);

/* As series_write(), where all rows are one series. The body is a gzipped export request. */
bool otlp_write_piece(struct otlp_export *export, struct piece *piece,
                      const struct stored_file *file, uint64_t most_bytes, struct writer *body);

/* Replaces the protocol buffer of an answer with its message for a person, if it has one. Returns
 * whether a successful answer says that profiles were rejected. */
bool otlp_read_answer(struct sym_text *answer, bool is_success);

#endif
