/* ECMA-335 metadata (partition II, chapters 22 and 24): the tables and heaps of an assembly or of a
 * portable PDB. Rows count from 1. Strings and cursors point into the span that was parsed. */
#ifndef DOTNET_FORMATS_METADATA_H
#define DOTNET_FORMATS_METADATA_H

#include "formats/span.h"

#define GUID_SIZE 16
#define MAX_COLUMNS 9
#define MAX_TYPE_DEPTH 32 /* of types nested in types, or in type arguments */

enum table {
    TABLE_MODULE,
    TABLE_TYPE_REF,
    TABLE_TYPE_DEF,
    TABLE_FIELD_POINTER,
    TABLE_FIELD,
    TABLE_METHOD_POINTER,
    TABLE_METHOD_DEF,
    TABLE_PARAM_POINTER,
    TABLE_PARAM,
    TABLE_INTERFACE_IMPL,
    TABLE_MEMBER_REF,
    TABLE_CONSTANT,
    TABLE_CUSTOM_ATTRIBUTE,
    TABLE_FIELD_MARSHAL,
    TABLE_DECL_SECURITY,
    TABLE_CLASS_LAYOUT,
    TABLE_FIELD_LAYOUT,
    TABLE_STAND_ALONE_SIG,
    TABLE_EVENT_MAP,
    TABLE_EVENT_POINTER,
    TABLE_EVENT,
    TABLE_PROPERTY_MAP,
    TABLE_PROPERTY_POINTER,
    TABLE_PROPERTY,
    TABLE_METHOD_SEMANTICS,
    TABLE_METHOD_IMPL,
    TABLE_MODULE_REF,
    TABLE_TYPE_SPEC,
    TABLE_IMPL_MAP,
    TABLE_FIELD_RVA,
    TABLE_EDIT_LOG,
    TABLE_EDIT_MAP,
    TABLE_ASSEMBLY,
    TABLE_ASSEMBLY_PROCESSOR,
    TABLE_ASSEMBLY_OS,
    TABLE_ASSEMBLY_REF,
    TABLE_ASSEMBLY_REF_PROCESSOR,
    TABLE_ASSEMBLY_REF_OS,
    TABLE_FILE,
    TABLE_EXPORTED_TYPE,
    TABLE_MANIFEST_RESOURCE,
    TABLE_NESTED_CLASS,
    TABLE_GENERIC_PARAM,
    TABLE_METHOD_SPEC,
    TABLE_GENERIC_PARAM_CONSTRAINT,
    TABLE_DOCUMENT = 0x30,
    TABLE_METHOD_DEBUG_INFORMATION,
    TABLE_COUNT /* a PDB's later tables are not read */
};

/* The columns that are used. */
enum { MODULE_MVID = 2 };
enum { TYPE_REF_SCOPE = 0, TYPE_NAME, TYPE_NAMESPACE, TYPE_DEF_METHODS = 5 };
enum { METHOD_NAME = 3, METHOD_SIGNATURE };
enum { ASSEMBLY_VERSION = 1, ASSEMBLY_NAME = 7, ASSEMBLY_REF_NAME = 6 };

struct metadata_table {
    struct span rows;
    uint32_t count, row_size;
    uint8_t widths[MAX_COLUMNS];
};

struct metadata {
    struct span strings, blobs, guids, pdb;
    uint64_t sorted; /* a bit for each table */
    struct metadata_table tables[TABLE_COUNT];
};

bool metadata_parse(struct metadata *metadata, struct span bytes);

bool metadata_row(const struct metadata *metadata, enum table table, uint32_t row,
                  uint32_t cells[MAX_COLUMNS]);
/* NULL unless the heap has a string there that could be a name. */
const char *metadata_string(const struct metadata *metadata, uint32_t offset);
struct sym_cursor metadata_blob(const struct metadata *metadata, uint32_t offset);
/* The GUID that tells this build of the module from every other, or NULL. */
const uint8_t *metadata_module_id(const struct metadata *metadata);

/* The compressed integers of blobs. */
uint32_t blob_unsigned(struct sym_cursor *blob);
int32_t blob_signed(struct sym_cursor *blob);

/* The TypeDef row that encloses this one, or 0. */
uint32_t metadata_enclosing_type(const struct metadata *metadata, uint32_t type);
/* The name of a generic parameter of a TypeDef or MethodDef row, or NULL. */
const char *metadata_generic_parameter(const struct metadata *metadata, enum table table,
                                       uint32_t row, uint32_t number);
bool metadata_type_has_method(const struct metadata *metadata, uint32_t type, uint32_t method);
/* The row of the type's first method of that name, or 0. */
uint32_t metadata_find_method(const struct metadata *metadata, uint32_t type, const char *name);

#endif
