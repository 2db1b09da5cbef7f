/* Profiles in protocol buffers. Their strings come last, so they are read whole. */
#ifndef SYMTOOL_FORMATS_READ_PROTOBUF_H
#define SYMTOOL_FORMATS_READ_PROTOBUF_H

#include "formats/read/reader.h"

#include <libsym/kit/vector.h>
#include <protobuf-c/protobuf-c.h>

/* Set the first two, and zero the rest. */
struct protobuf_file {
    struct import *import;
    const char *kind; /* "a pprof profile" */
    SYM_VECTOR(uint8_t) bytes;
};

/* Each of these says what is wrong, and then returns false, NULL or an exit status. The caller
 * frees `bytes` in either case, and a message with protobuf_c_message_free_unpacked(). */
bool protobuf_read(struct protobuf_file *file);
void *protobuf_unpack(const struct protobuf_file *file, const ProtobufCMessageDescriptor *type,
                      size_t offset, size_t length);
int protobuf_fail_damaged(const struct protobuf_file *file);

#endif
