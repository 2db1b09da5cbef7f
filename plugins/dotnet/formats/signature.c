#include "formats/signature.h"

#include <libsym/kit/vector.h>

#define MAX_ARRAY_RANK 32
#define GENERIC_METHOD 0x10
#define VISIBILITY_MASK 7
#define FIRST_NESTED_VISIBILITY 2

enum element {
    ELEMENT_POINTER = 0x0f,
    ELEMENT_REFERENCE,
    ELEMENT_VALUE_TYPE,
    ELEMENT_CLASS,
    ELEMENT_TYPE_PARAMETER,
    ELEMENT_ARRAY,
    ELEMENT_INSTANCE,
    ELEMENT_FUNCTION = 0x1b,
    ELEMENT_VECTOR = 0x1d,
    ELEMENT_METHOD_PARAMETER,
    ELEMENT_REQUIRED_MODIFIER,
    ELEMENT_OPTIONAL_MODIFIER,
};

static const char *const simple_types[] = {
    [0x01] = "void",        [0x02] = "bool",   [0x03] = "char",     [0x04] = "int8",
    [0x05] = "uint8",       [0x06] = "int16",  [0x07] = "uint16",   [0x08] = "int32",
    [0x09] = "uint32",      [0x0a] = "int64",  [0x0b] = "uint64",   [0x0c] = "float32",
    [0x0d] = "float64",     [0x0e] = "string", [0x16] = "typedref", [0x18] = "native int",
    [0x19] = "native uint", [0x1c] = "object",
};

static const char *const conventions[16] = {
    [1] = "unmanaged cdecl ",
    [2] = "unmanaged stdcall ",
    [3] = "unmanaged thiscall ",
    [4] = "unmanaged fastcall ",
    [5] = "vararg ",
    [9] = "unmanaged ",
};

/* The tags of coded rows: in a signature, and in a TypeRef's scope. */
enum { TAG_TYPE_DEF, TAG_TYPE_REF, TAG_TYPE_SPEC };
enum { SCOPE_ASSEMBLY_REF = 2, SCOPE_TYPE_REF };

struct printer {
    struct sym_text *text;
    const struct metadata *metadata;
    bool reflection; /* its notation, rather than IL's */
};

static bool add_string(const struct printer *printer, uint32_t offset)
{
    const char *string = metadata_string(printer->metadata, offset);
    for (const char *c = string; c && *c; c++) {
        if (printer->reflection && strchr(",[]&*+\\", *c))
            sym_text_add_char(printer->text, '\\');
        sym_text_add_char(printer->text, *c);
    }
    return string && *string;
}

static bool add_qualified(const struct printer *printer, const uint32_t *cells)
{
    const char *space = metadata_string(printer->metadata, cells[TYPE_NAMESPACE]);
    if (space && *space && add_string(printer, cells[TYPE_NAMESPACE]))
        sym_text_add_char(printer->text, '.');
    return space && add_string(printer, cells[TYPE_NAME]);
}

static bool add_type_def(const struct printer *printer, uint32_t row, unsigned depth)
{
    uint32_t cells[MAX_COLUMNS];
    if (depth > MAX_TYPE_DEPTH || !metadata_row(printer->metadata, TABLE_TYPE_DEF, row, cells))
        return false;
    if ((cells[0] & VISIBILITY_MASK) >= FIRST_NESTED_VISIBILITY) {
        if (!add_type_def(printer, metadata_enclosing_type(printer->metadata, row), depth + 1))
            return false;
        sym_text_add_char(printer->text, printer->reflection ? '+' : '/');
    }
    return add_qualified(printer, cells);
}

static bool add_type_ref(const struct printer *printer, uint32_t row, unsigned depth)
{
    uint32_t cells[MAX_COLUMNS], scope[MAX_COLUMNS];
    if (depth > MAX_TYPE_DEPTH || !metadata_row(printer->metadata, TABLE_TYPE_REF, row, cells))
        return false;
    uint32_t tag = cells[TYPE_REF_SCOPE] & 3, scope_row = cells[TYPE_REF_SCOPE] >> 2;
    if (tag == SCOPE_TYPE_REF) {
        if (!add_type_ref(printer, scope_row, depth + 1))
            return false;
        sym_text_add_char(printer->text, '/');
    } else if (tag == SCOPE_ASSEMBLY_REF) {
        sym_text_add_char(printer->text, '[');
        if (!metadata_row(printer->metadata, TABLE_ASSEMBLY_REF, scope_row, scope) ||
            !add_string(printer, scope[ASSEMBLY_REF_NAME]))
            return false;
        sym_text_add_char(printer->text, ']');
    }
    return add_qualified(printer, cells);
}

static bool add_type(const struct printer *printer, struct sym_cursor *blob, unsigned depth);

static bool add_token(const struct printer *printer, uint32_t token, unsigned depth)
{
    uint32_t cells[MAX_COLUMNS];
    if ((token & 3) == TAG_TYPE_DEF)
        return add_type_def(printer, token >> 2, depth);
    if ((token & 3) == TAG_TYPE_REF)
        return add_type_ref(printer, token >> 2, depth);
    if ((token & 3) != TAG_TYPE_SPEC ||
        !metadata_row(printer->metadata, TABLE_TYPE_SPEC, token >> 2, cells))
        return false;
    struct sym_cursor blob = metadata_blob(printer->metadata, cells[0]);
    return add_type(printer, &blob, depth + 1);
}

static bool add_list(const struct printer *printer, struct sym_cursor *blob, uint32_t count,
                     const char brackets[2], unsigned depth)
{
    sym_text_add_char(printer->text, brackets[0]);
    for (uint32_t i = 0; i < count; i++) {
        if (i)
            sym_text_add_char(printer->text, ',');
        if (!add_type(printer, blob, depth + 1))
            return false;
    }
    sym_text_add_char(printer->text, brackets[1]);
    return !blob->failed;
}

/* C# declares no sizes, and 0 for every lower bound. */
static bool add_array_shape(const struct printer *printer, struct sym_cursor *blob)
{
    uint32_t rank = blob_unsigned(blob);
    for (uint32_t sizes = blob_unsigned(blob); sizes && !blob->failed; sizes--)
        blob_unsigned(blob);
    uint32_t bounds = blob_unsigned(blob);
    if (rank > MAX_ARRAY_RANK || bounds > rank)
        return false;
    sym_text_add_char(printer->text, '[');
    for (uint32_t i = 0; i < rank; i++) {
        if (i)
            sym_text_add_char(printer->text, ',');
        if (i < bounds)
            sym_text_printf(printer->text, "%d...", blob_signed(blob));
    }
    sym_text_add_char(printer->text, ']');
    return !blob->failed;
}

static bool add_function(const struct printer *printer, struct sym_cursor *blob, unsigned depth)
{
    const char *convention = conventions[sym_cursor_u8(blob) & 15];
    uint32_t count = blob_unsigned(blob);
    sym_text_printf(printer->text, "method %s", convention ? convention : "");
    if (!add_type(printer, blob, depth + 1))
        return false;
    sym_text_add(printer->text, " *");
    return add_list(printer, blob, count, "()", depth);
}

static bool add_modified(const struct printer *printer, struct sym_cursor *blob, const char *word,
                         unsigned depth)
{
    uint32_t token = blob_unsigned(blob);
    if (!add_type(printer, blob, depth + 1))
        return false;
    sym_text_printf(printer->text, " %s(", word);
    if (!add_token(printer, token, depth))
        return false;
    sym_text_add_char(printer->text, ')');
    return true;
}

static bool add_suffixed(const struct printer *printer, struct sym_cursor *blob, const char *suffix,
                         unsigned depth)
{
    bool valid = add_type(printer, blob, depth + 1);
    sym_text_add(printer->text, suffix);
    return valid;
}

/* Every type adds text, so stopping when the text is full bounds the work. */
static bool add_type(const struct printer *printer, struct sym_cursor *blob, unsigned depth)
{
    uint8_t element = sym_cursor_u8(blob);
    if (depth > MAX_TYPE_DEPTH || printer->text->overflowed)
        return false;
    switch (element) {
    case ELEMENT_POINTER:
        return add_suffixed(printer, blob, "*", depth);
    case ELEMENT_REFERENCE:
        return add_suffixed(printer, blob, "&", depth);
    case ELEMENT_VECTOR:
        return add_suffixed(printer, blob, "[]", depth);
    case ELEMENT_VALUE_TYPE:
    case ELEMENT_CLASS:
        sym_text_add(printer->text, element == ELEMENT_CLASS ? "class " : "valuetype ");
        return add_token(printer, blob_unsigned(blob), depth);
    case ELEMENT_TYPE_PARAMETER:
    case ELEMENT_METHOD_PARAMETER:
        sym_text_printf(printer->text, "%s%u", element == ELEMENT_TYPE_PARAMETER ? "!" : "!!",
                        blob_unsigned(blob));
        return !blob->failed;
    case ELEMENT_ARRAY:
        return add_type(printer, blob, depth + 1) && add_array_shape(printer, blob);
    case ELEMENT_INSTANCE:
        return add_type(printer, blob, depth + 1) &&
               add_list(printer, blob, blob_unsigned(blob), "<>", depth);
    case ELEMENT_FUNCTION:
        return add_function(printer, blob, depth);
    case ELEMENT_REQUIRED_MODIFIER:
        return add_modified(printer, blob, "modreq", depth);
    case ELEMENT_OPTIONAL_MODIFIER:
        return add_modified(printer, blob, "modopt", depth);
    default:
        if (element >= SYM_COUNT(simple_types) || !simple_types[element])
            return false;
        sym_text_add(printer->text, simple_types[element]);
        return true;
    }
}

bool signature_add_type_def(struct sym_text *text, const struct metadata *metadata, uint32_t row)
{
    return add_type_def(&(struct printer){text, metadata, true}, row, 0);
}

bool signature_add_parameters(struct sym_text *text, const struct metadata *metadata,
                              struct sym_cursor signature)
{
    struct printer printer = {text, metadata, false};
    if (sym_cursor_u8(&signature) & GENERIC_METHOD)
        blob_unsigned(&signature);
    uint32_t count = blob_unsigned(&signature);
    /* The return type comes first, and printing it is the way past it. */
    size_t length = text->length;
    if (!add_type(&printer, &signature, 0))
        return false;
    text->chars[text->length = length] = '\0';
    return add_list(&printer, &signature, count, "()", 0);
}
