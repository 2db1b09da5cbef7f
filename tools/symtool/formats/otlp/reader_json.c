/* Reads OTLP's JSON form, as the Collector's file exporter writes it, by turning each request into
 * its protocol buffer. */
#include "cli/messages.h"
#include "formats/otlp/dictionary.h"
#include "formats/otlp/reader.h"
#include "spans/traces.h"

#include <ctype.h>
#include <jansson.h>

struct json_reader {
    struct import *import;
    struct writer text;
};

/* A member is named in lower camel case, or else as its field is. */
static const json_t *member_for(const json_t *object, const char *field)
{
    char name[64], *end = name;
    for (const char *at = field; *at; at++)
        *end++ = (char)(*at == '_' ? toupper(*++at) : *at);
    *end = '\0';
    const json_t *member = json_object_get(object, name) ?: json_object_get(object, field);
    return json_is_null(member) ? NULL : member;
}

/* 64-bit numbers are written as strings. */
static bool take_number(const json_t *value, uint64_t *number)
{
    const char *text = json_string_value(value);
    char *end = NULL;
    *number = text ? strtoull(text, &end, 10) : (uint64_t)json_integer_value(value);
    return text ? *text && !*end : json_is_integer(value);
}

/* The only fields of bytes are a link's IDs. */
static bool encode_id(const ProtobufCFieldDescriptor *field, const char *text, struct writer *out)
{
    uint8_t id[TRACE_ID_BYTES];
    char hex[2 * TRACE_ID_BYTES + 1];
    size_t size = strcmp(field->name, "trace_id") ? SPAN_ID_BYTES : TRACE_ID_BYTES;
    text = id_in_hexadecimal(text, size, hex);
    if (!text || strspn(text, "0123456789abcdefABCDEF") != 2 * size)
        return text && !*text;
    for (size_t i = 0; i < size; i++)
        id[i] = (uint8_t)strtoul((char[]){text[2 * i], text[2 * i + 1], '\0'}, NULL, 16);
    write_field(out, field->id, id, size);
    return true;
}

static bool encode_message(const ProtobufCMessageDescriptor *type, const json_t *object,
                           struct writer *out);

/* These two are false if the JSON has a value of the wrong type. No message can hold itself, so the
 * recursion is bounded. */
static bool encode_field(const ProtobufCFieldDescriptor *field, const json_t *value,
                         struct writer *out)
{
    if (field->type == PROTOBUF_C_TYPE_MESSAGE) {
        struct writer inner = {0};
        bool is_sound = encode_message(field->descriptor, value, &inner);
        write_field(out, field->id, inner.bytes, inner.length);
        out->error = out->error ?: inner.error;
        writer_free(&inner);
        return is_sound;
    }
    if (field->type == PROTOBUF_C_TYPE_BYTES)
        return encode_id(field, json_string_value(value), out);
    if (field->type == PROTOBUF_C_TYPE_STRING) {
        write_field(out, field->id, json_string_value(value), json_string_length(value));
        return json_is_string(value);
    }
    uint64_t number;
    bool is_sound = take_number(value, &number);
    bool is_fixed = field->type == PROTOBUF_C_TYPE_FIXED64;
    write_leb128(out, field->id << 3 |
                          (is_fixed ? PROTOBUF_C_WIRE_TYPE_64BIT : PROTOBUF_C_WIRE_TYPE_VARINT));
    if (is_fixed)
        write_bytes(out, &number, sizeof number);
    else
        write_leb128(out, number);
    return is_sound;
}

static bool encode_message(const ProtobufCMessageDescriptor *type, const json_t *object,
                           struct writer *out)
{
    bool is_sound = json_is_object(object);
    for (size_t i = 0; is_sound && i < type->n_fields; i++) {
        const ProtobufCFieldDescriptor *field = &type->fields[i];
        const json_t *member = member_for(object, field->name);
        if (member)
            is_sound = field->label == PROTOBUF_C_LABEL_REPEATED ? json_is_array(member)
                                                                 : encode_field(field, member, out);
        for (size_t j = 0; is_sound && j < json_array_size(member); j++)
            is_sound = encode_field(field, json_array_get(member, j), out);
    }
    return is_sound;
}

static int read_object(struct import *import, const json_t *object)
{
    struct writer packed = {0};
    bool is_sound = encode_message(&otlp__request__descriptor, object, &packed);
    struct protobuf_file file = {import, OTLP_KIND, {(uint8_t *)packed.bytes}};
    int status = packed.error                ? message_out_of_memory()
                 : is_sound && packed.length ? otlp_read_request(&file, 0, packed.length)
                                             : protobuf_fail_damaged(&file);
    writer_free(&packed);
    return status;
}

static int read_objects(struct import *import, const char *text, size_t length)
{
    int status = STATUS_OK;
    for (size_t at = 0; !status && !import->error && at < length;) {
        json_error_t error;
        json_t *object = json_loadb(text + at, length - at, JSON_DISABLE_EOF_CHECK, &error);
        status = object ? read_object(import, object)
                        : message_error("%s is not valid OTLP JSON: %s", import->name, error.text);
        json_decref(object);
        at += (size_t)error.position;
    }
    return status;
}

static bool claims(const char *text)
{
    return strstr(text, "\"resourceProfiles\":") || strstr(text, "\"resource_profiles\":");
}

static void *open_json(struct import *import)
{
    struct json_reader *reader = calloc(1, sizeof *reader);
    if (reader)
        reader->import = import;
    return reader;
}

/* JSON has no line break within a token, so lines can be joined without one. */
static enum line_result take(void *state, const struct line *line)
{
    struct json_reader *reader = state;
    write_string(&reader->text, line->text);
    if (reader->text.length <= LINES_LONGEST * 4)
        return LINE_TAKEN;
    message_error("%s is over 64 MiB of OTLP JSON; split it, or give it in protobuf",
                  reader->import->name);
    return LINE_FAILED;
}

static int close_json(void *state, bool complete)
{
    struct json_reader *reader = state;
    int status = STATUS_OK;
    if (complete)
        status = reader->text.error
                     ? message_out_of_memory()
                     : read_objects(reader->import, reader->text.bytes, reader->text.length);
    writer_free(&reader->text);
    free(reader);
    return status;
}

const struct line_reader otlp_json_reader = {"OTLP JSON", claims, open_json, take, close_json};
