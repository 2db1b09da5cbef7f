/* Where each CPython version keeps things. */
#ifndef PYTHON_LAYOUT_H
#define PYTHON_LAYOUT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define PUBLISHED_SIZE 1024 /* no _Py_DebugOffsets is longer */
#define STRUCT_MAX 256      /* of a thread state, frame, code object or string, as far as is read */

/* How a thread's frames relate to the eval loop's calls on the C stack. */
enum frame_style {
    FRAMES_OBJECTS, /* each frame is an object, and has a call of its own */
    FRAMES_CFRAMES, /* a call runs several frames, and keeps the innermost in a _PyCFrame */
    FRAMES_ENTRIES, /* a call runs several frames, and puts an entry frame under them */
};

enum line_format { LINES_LNOTAB, LINES_RANGES, LINES_LOCATIONS };

/* Where an instance keeps its attributes while it has no dictionary. */
enum values_style { VALUES_NONE, VALUES_POINTER, VALUES_TAGGED, VALUES_INLINE };

/* Members are offsets in bytes, unless they say otherwise. One that the version lacks is 0. */
struct layout {
    int32_t minor, free_threaded;
    int32_t frame_style, line_format, values_style; /* the enums above */

    int32_t runtime_interpreters, runtime_main_thread, runtime_gil;
    int32_t gil_holder, gil_locked;
    int32_t interp_next, interp_threads, interp_modules, interp_sysdict, interp_gil;

    int32_t state_next, state_interp, state_thread_id, state_native_id;
    int32_t state_frame, state_cframe, state_base_frame;
    int32_t state_root_cframe, state_stack_top; /* datastack_limit follows the latter */
    int32_t cframe_previous, cframe_frame;

    int32_t frame_previous, frame_code, frame_globals, frame_locals;
    int32_t frame_instruction; /* a pointer, or with `lasti_unit` an int */
    int32_t lasti_unit;        /* how many bytes of bytecode that int counts as one */
    int32_t frame_owner, frame_is_entry, frame_bytecode_index;
    int32_t frame_stack_depth, frame_stack_pointer, frame_value_stack;
    int32_t frame_object_frame;           /* from 3.11 a frame object points to its frame */
    int32_t owner_generator, owner_entry; /* values */

    int32_t code_name; /* the qualified one, where there is one */
    int32_t code_file, code_lines, code_first_line, code_flags, code_argument_count;
    int32_t code_version, code_first_traceable, code_bytecode, code_bytecodes;
    int32_t bytecodes_entries;

    int32_t object_type, object_head; /* the latter is the size of a bare object */
    int32_t object_size;
    int32_t managed_dict, managed_values; /* negative */
    int32_t type_name, type_flags, type_basic_size, type_dict_offset, type_dict, type_mro;
    int32_t type_base, type_cached_keys;
    int32_t flag_managed_dict, flag_inline_values; /* masks */

    int32_t string_length, string_state, string_ascii_data, string_compact_data;
    int32_t string_ascii, string_compact, string_narrow; /* masks; wider kinds take the next bits */
    int32_t bytes_data, tuple_items, list_items;
    int32_t long_tag, long_digits;
    int32_t dict_used, dict_keys, dict_values;
    int32_t keys_size, keys_index_bytes, keys_kind, keys_count, keys_indices;
    int32_t values_items, values_valid;
    int32_t set_mask, set_table;
    int32_t module_dict, module_definition;
    int32_t function_code, function_qualname, function_closure;
    int32_t method_self, cell_value, weakref_object;
    int32_t generator_frame, generator_state;       /* before 3.11 the former is a pointer */
    int32_t generator_created, generator_executing; /* values; suspended ones lie between */
    int32_t awaited_slot; /* counted from the top of the value stack, from 1 */
};

/* The layout of a version, as in PY_VERSION_HEX. False if it is not a known one. From 3.13 on,
 * `published` is the first PUBLISHED_SIZE bytes of the target's _PyRuntime. */
bool layout_find(uint32_t version, const uint8_t *published, struct layout *layout);

/* The version that a _PyRuntime publishes, or 0. */
uint32_t layout_published_version(const uint8_t *published);

/* How many bytes of each structure hold all that a walk reads. At most STRUCT_MAX. */
uint32_t layout_state_span(const struct layout *layout);
uint32_t layout_frame_span(const struct layout *layout);
uint32_t layout_code_span(const struct layout *layout);
uint32_t layout_string_span(const struct layout *layout);

/* The words of a code object that never change and that tell it from others, as a bit each. */
uint64_t layout_code_identity(const struct layout *layout);

#endif
