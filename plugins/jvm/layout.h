/* Where one VM keeps what the plugin reads: what its own tables say, and a row for what they don't.
 */
#ifndef JVM_LAYOUT_H
#define JVM_LAYOUT_H

#include "target.h"

struct release {
    uint32_t first, last;      /* the JDK versions that the row holds for */
    uint8_t bytecode_slot;     /* words below an interpreted frame's frame pointer, on x86-64 */
    uint8_t lowest_byte;       /* of UNSIGNED5 */
    uint8_t stub_range_offset; /* of the begin and end of a StubCodeDesc */
    uint8_t hidden_offset;     /* of the @Hidden bit's word, from `method.hidden_near` */
    uint32_t hidden_bit;       /* see `hidden_in_const_method` */
    bool hidden_in_const_method;
    bool packed_arrays;        /* bytes follow an array's length with no padding */
    const char *sweep_counter; /* the symbol of a count that rises twice before code is reused */
};

struct zgc_layout {
    struct sym_field globals, offset_mask, good_mask, weak_bad_mask, load_good_mask;
    struct sym_field heap, page_allocator, page_table, forwarding_table, granules;
    struct sym_field range, range_start, alignment_shift, entry_count;
    uint64_t heap_size, forwarding_size;
};

struct layout {
    const struct release *release; /* NULL until the VM has started */
    uint32_t version;              /* the JDK's, likewise */
    unsigned bytecode_slot;        /* the release's, on this machine; the locals' comes before it */
    struct {
        struct sym_field major, security, name, flags, flag_count, flag_name, flag_address;
        struct sym_field collected_heap, collections, counters, call_stub_return;
        struct sym_field array_length, array_items, pointers_data, shorts_data, bytes_data;
        uint64_t flag_size;
    } vm;
    struct {
        struct sym_field first_entry, entry_count, entry_length, name, data;
    } counters;
    struct {
        struct sym_field only, all, memory, segment_map, segment_shift, low, high_boundary, used;
        uint64_t block_size;
    } code_heap;
    struct {
        struct sym_field name, size, frame_size, frame_complete, code_begin, code_offset,
            data_offset;
        struct sym_field mutable_data, relocation_size;
    } blob;
    struct {
        struct sym_field method, compile_id, entry, entry_offset, osr_entry, original_pc, stubs;
        struct sym_field deopt[2], deopt_offset[2];
        struct sym_field immutable_data, pcs, pcs_end, scopes, scopes_offset, metadata;
        struct sym_field pc_offset, pc_scope;
        uint64_t pc_size;
    } nmethod;
    struct {
        struct sym_field queue, buffer, limit, end, codelet_size, description;
    } interpreter;
    struct {
        struct sym_field constant, access, hidden_near;
        struct sym_field pool, flags, code_size, name_index;
        uint64_t constant_size, has_lines;
    } method;
    struct {
        struct sym_field holder, length, cache, cache_pool, source_index, classes;
        uint64_t size;
    } pool;
    struct {
        struct sym_field name, pool, source_index, fields, field_stream, debug_extension;
        struct sym_field symbol_length, symbol_body;
        struct sym_field super, next, mirror, layout_helper;
    } klass;
    struct {
        struct sym_field first, next, classes;
    } loader;
    struct {
        struct sym_field count, first, next, list, list_length, list_items;
        struct sym_field object, handle, os_thread, id;
        struct sym_field mounted, entering, waiting, stack_base, stack_size;
        struct sym_field lock_stack, locks_top, locks_base;
    } thread;
    struct {
        struct sym_field object, owner, stack_locker;
    } monitor;
    struct {
        struct sym_field oop_base, oop_shift, klass_base, klass_shift, thread_class, string_class;
    } heap;
    struct zgc_layout zgc, legacy_zgc; /* JDK 21 has both kinds */
};

/* SYM_EFORMAT names the first thing that is `missing`. */
int layout_read(const struct target *target, struct layout *layout, const char **missing);
/* Sets `release`. SYM_EAGAIN until the VM knows its version; SYM_EUNSUPPORTED if no row does.
 * SYM_EFORMAT names what is `missing` that this version should have. */
int layout_choose_release(const struct target *target, struct layout *layout, const char **missing);

#endif
