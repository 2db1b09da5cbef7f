/* What OpenTelemetry's semantic conventions call labels and frames. */
#ifndef SYMTOOL_FORMATS_OTLP_CONVENTIONS_H
#define SYMTOOL_FORMATS_OTLP_CONVENTIONS_H

#include "profile/sample.h"

#include <libsym/sym.h>

#define KEY_PID "process.pid"
#define KEY_TID "thread.id"
#define KEY_FRAME_TYPE "profile.frame.type"
#define KEY_BUILD_ID "process.executable.build_id.gnu"
#define KEY_REASON "symtool.frame.reason"
#define KEY_RAW "symtool.frame.raw" /* of a function that has no name, and so no line */
#define TYPE_WAITS "off_cpu"

/* What the conventions have no place for. Each is an array on a location, with a string for each of
 * its lines, or one if it has none. An array that would hold only empty strings is left out. */
enum frame_column {
    COLUMN_LANGUAGE,
    COLUMN_KIND,
    COLUMN_FUNCTION, /* without what views add to the name, if that differs */
    COLUMN_MODULE,   /* of code that is in no ELF file, and so has no mapping */
    COLUMN_COUNT
};

extern const char *const otlp_column_keys[COLUMN_COUNT];
/* Those up to LABEL_PROCESS are a resource's, and the rest a sample's. NULL for some. */
extern const char *const otlp_label_keys[LABEL_COUNT];

/* The empty string for a gap, and for a runtime that has no type. */
const char *otlp_frame_type(const struct sym_frame *frame);
/* Sets the language and kind, as far as the type tells them. */
void otlp_apply_frame_type(const char *type, struct sym_frame *frame);

#endif
