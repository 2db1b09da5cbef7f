#include "layout.h"

#include "tables.h"

#define SWEEPER "_ZN14NMethodSweeper11_traversalsE"
#define COLLECTOR "_ZN9CodeCache9_gc_epochE"

static const struct release releases[] = {
    {8, 8, 7, 0, 32, 1, 1U << 3, false, false, SWEEPER},
    {11, 19, 8, 0, 24, 0, 1U << 3, false, false, SWEEPER},
    {20, 20, 8, 1, 24, 0, 1U << 3, false, false, COLLECTOR},
    {21, 22, 8, 1, 24, 0, 1U << 12, true, false, COLLECTOR},
    {23, 27, 8, 1, 24, 0, 1U << 12, true, true, COLLECTOR},
};

#define MAX_NAMES 3

/* The first of the names that the VM knows is taken. */
struct wanted {
    size_t member;
    enum table table;
    uint8_t first, last; /* the versions that must have it */
    size_t instead;      /* a member that serves as well, or 0 */
    const char *names[MAX_NAMES];
};

#define EVER UINT8_MAX
#define AT(member) offsetof(struct layout, member)
#define ROW(member, table, first, last, instead, ...)                                              \
    {                                                                                              \
        AT(member), table, first, last, instead,                                                   \
        {                                                                                          \
            __VA_ARGS__                                                                            \
        }                                                                                          \
    }
#define NEED(member, ...) ROW(member, TABLE_FIELDS, 0, EVER, 0, __VA_ARGS__)
#define SINCE(version, member, ...) ROW(member, TABLE_FIELDS, version, EVER, 0, __VA_ARGS__)
#define EITHER(other, member, ...) ROW(member, TABLE_FIELDS, 0, EVER, AT(other), __VA_ARGS__)
/* For the other of two, and for what only a failed read depends on. */
#define MAYBE(member, ...) ROW(member, TABLE_FIELDS, EVER, 0, 0, __VA_ARGS__)
#define SIZE(member, ...) ROW(member, TABLE_TYPES, 0, EVER, 0, __VA_ARGS__)
#define MAYBE_SIZE(member, ...) ROW(member, TABLE_TYPES, EVER, 0, 0, __VA_ARGS__)
#define WELL_KNOWN(name)                                                                           \
    "vmClasses::_klasses[static_cast<int>(vmClassID::" name "_klass_knum)]",                       \
        "SystemDictionary::_well_known_klasses[SystemDictionary::" name "_klass_knum]"

static const struct wanted wanted[] = {
    NEED(vm.major, "Abstract_VM_Version::_vm_major_version"),
    MAYBE(vm.security, "Abstract_VM_Version::_vm_security_version"),
    NEED(vm.name, "Abstract_VM_Version::_s_vm_release"),
    NEED(vm.flags, "JVMFlag::flags", "Flag::flags"),
    NEED(vm.flag_count, "JVMFlag::numFlags", "Flag::numFlags"),
    NEED(vm.flag_name, "JVMFlag::_name", "Flag::_name"),
    NEED(vm.flag_address, "JVMFlag::_addr", "Flag::_addr"),
    SIZE(vm.flag_size, "JVMFlag", "Flag"),
    NEED(vm.collected_heap, "Universe::_collectedHeap"),
    NEED(vm.collections, "CollectedHeap::_total_collections"),
    MAYBE(vm.counters, "PerfMemory::_prologue"),
    NEED(vm.call_stub_return, "StubRoutines::_call_stub_return_address"),
    NEED(vm.array_length, "GrowableArrayBase::_len", "GenericGrowableArray::_len"),
    NEED(vm.array_items, "GrowableArray<int>::_data"),
    NEED(vm.pointers_data, "Array<Klass*>::_data"),
    NEED(vm.shorts_data, "Array<u2>::_data"),
    NEED(vm.bytes_data, "Array<u1>::_data"),

    MAYBE(counters.first_entry, "PerfDataPrologue::entry_offset"),
    MAYBE(counters.entry_count, "PerfDataPrologue::num_entries"),
    MAYBE(counters.entry_length, "PerfDataEntry::entry_length"),
    MAYBE(counters.name, "PerfDataEntry::name_offset"),
    MAYBE(counters.data, "PerfDataEntry::data_offset"),

    MAYBE(code_heap.only, "CodeCache::_heap"),
    EITHER(code_heap.only, code_heap.all, "CodeCache::_heaps"),
    NEED(code_heap.memory, "CodeHeap::_memory"),
    NEED(code_heap.segment_map, "CodeHeap::_segmap"),
    NEED(code_heap.segment_shift, "CodeHeap::_log2_segment_size"),
    NEED(code_heap.low, "VirtualSpace::_low"),
    NEED(code_heap.high_boundary, "VirtualSpace::_high_boundary"),
    NEED(code_heap.used, "HeapBlock::Header::_used"),
    SIZE(code_heap.block_size, "HeapBlock"),

    NEED(blob.name, "CodeBlob::_name"),
    NEED(blob.size, "CodeBlob::_size"),
    NEED(blob.frame_size, "CodeBlob::_frame_size"),
    NEED(blob.frame_complete, "CodeBlob::_frame_complete_offset"),
    MAYBE(blob.code_begin, "CodeBlob::_code_begin"),
    EITHER(blob.code_begin, blob.code_offset, "CodeBlob::_code_offset"),
    NEED(blob.data_offset, "CodeBlob::_data_offset"),
    SINCE(25, blob.mutable_data, "CodeBlob::_mutable_data"),
    SINCE(25, blob.relocation_size, "CodeBlob::_relocation_size"),

    NEED(nmethod.method, "nmethod::_method", "CompiledMethod::_method"),
    NEED(nmethod.compile_id, "nmethod::_compile_id"),
    MAYBE(nmethod.entry, "nmethod::_verified_entry_point"),
    EITHER(nmethod.entry, nmethod.entry_offset, "nmethod::_verified_entry_offset"),
    NEED(nmethod.osr_entry, "nmethod::_osr_entry_point"),
    NEED(nmethod.stubs, "nmethod::_stub_offset"),
    NEED(nmethod.original_pc, "nmethod::_orig_pc_offset"),
    MAYBE(nmethod.deopt[0], "CompiledMethod::_deopt_handler_begin"),
    MAYBE(nmethod.deopt[1], "CompiledMethod::_deopt_mh_handler_begin"),
    EITHER(nmethod.deopt[0], nmethod.deopt_offset[0], "nmethod::_deopt_handler_entry_offset",
           "nmethod::_deopt_handler_offset", "nmethod::_deoptimize_offset"),
    ROW(nmethod.deopt_offset[1], TABLE_FIELDS, 8, 25, AT(nmethod.deopt[1]),
        "nmethod::_deopt_mh_handler_offset", "nmethod::_deoptimize_mh_offset"),
    SINCE(23, nmethod.immutable_data, "nmethod::_immutable_data"),
    NEED(nmethod.pcs, "nmethod::_scopes_pcs_offset"),
    NEED(nmethod.pcs_end, "nmethod::_dependencies_offset", "nmethod::_scopes_data_offset"),
    MAYBE(nmethod.scopes, "CompiledMethod::_scopes_data_begin"),
    EITHER(nmethod.scopes, nmethod.scopes_offset, "nmethod::_scopes_data_offset"),
    EITHER(blob.mutable_data, nmethod.metadata, "nmethod::_metadata_offset"),
    NEED(nmethod.pc_offset, "PcDesc::_pc_offset"),
    NEED(nmethod.pc_scope, "PcDesc::_scope_decode_offset"),
    SIZE(nmethod.pc_size, "PcDesc"),

    NEED(interpreter.queue, "AbstractInterpreter::_code"),
    NEED(interpreter.buffer, "StubQueue::_stub_buffer"),
    NEED(interpreter.limit, "StubQueue::_buffer_limit"),
    NEED(interpreter.end, "StubQueue::_queue_end"),
    NEED(interpreter.codelet_size, "InterpreterCodelet::_size"),
    NEED(interpreter.description, "InterpreterCodelet::_description"),

    NEED(method.constant, "Method::_constMethod"),
    NEED(method.access, "Method::_access_flags"),
    NEED(method.hidden_near, "ConstMethod::_flags._flags", "Method::_flags",
         "Method::_intrinsic_id"),
    NEED(method.pool, "ConstMethod::_constants"),
    NEED(method.flags, "ConstMethod::_flags._flags", "ConstMethod::_flags"),
    NEED(method.code_size, "ConstMethod::_code_size"),
    NEED(method.name_index, "ConstMethod::_name_index"),
    SIZE(method.constant_size, "ConstMethod"),
    ROW(method.has_lines, TABLE_CONSTANTS, 0, EVER, 0,
        "ConstMethodFlags::_misc_has_linenumber_table", "ConstMethod::_has_linenumber_table"),

    NEED(pool.holder, "ConstantPool::_pool_holder"),
    NEED(pool.length, "ConstantPool::_length"),
    NEED(pool.cache, "ConstantPool::_cache"),
    NEED(pool.cache_pool, "ConstantPoolCache::_constant_pool"),
    EITHER(klass.source_index, pool.source_index, "ConstantPool::_source_file_name_index"),
    SINCE(11, pool.classes, "ConstantPool::_resolved_klasses"),
    SIZE(pool.size, "ConstantPool"),

    NEED(klass.name, "Klass::_name"),
    NEED(klass.pool, "InstanceKlass::_constants"),
    MAYBE(klass.source_index, "InstanceKlass::_source_file_name_index"),
    MAYBE(klass.fields, "InstanceKlass::_fields"),
    EITHER(klass.fields, klass.field_stream, "InstanceKlass::_fieldinfo_stream"),
    NEED(klass.debug_extension, "InstanceKlass::_source_debug_extension"),
    NEED(klass.symbol_length, "Symbol::_length"),
    NEED(klass.symbol_body, "Symbol::_body"),
    NEED(klass.super, "Klass::_super"),
    MAYBE(klass.next, "Klass::_next_link"),
    MAYBE(klass.mirror, "Klass::_java_mirror"),
    MAYBE(klass.layout_helper, "Klass::_layout_helper"),

    MAYBE(loader.first, "ClassLoaderDataGraph::_head"),
    MAYBE(loader.next, "ClassLoaderData::_next"),
    MAYBE(loader.classes, "ClassLoaderData::_klasses"),

    NEED(thread.count, "Threads::_number_of_threads"),
    MAYBE(thread.first, "Threads::_thread_list"),
    EITHER(thread.list, thread.next, "JavaThread::_next"),
    EITHER(thread.first, thread.list, "ThreadsSMRSupport::_java_thread_list"),
    EITHER(thread.first, thread.list_length, "ThreadsList::_length"),
    EITHER(thread.first, thread.list_items, "ThreadsList::_threads"),
    NEED(thread.object, "JavaThread::_threadObj"),
    SINCE(17, thread.handle, "OopHandle::_obj"),
    NEED(thread.os_thread, "JavaThread::_osthread", "Thread::_osthread"),
    NEED(thread.id, "OSThread::_thread_id"),
    SINCE(21, thread.mounted, "JavaThread::_vthread"),
    NEED(thread.entering, "JavaThread::_current_pending_monitor",
         "Thread::_current_pending_monitor"),
    NEED(thread.waiting, "JavaThread::_current_waiting_monitor",
         "Thread::_current_waiting_monitor"),
    NEED(thread.stack_base, "JavaThread::_stack_base", "Thread::_stack_base"),
    NEED(thread.stack_size, "JavaThread::_stack_size", "Thread::_stack_size"),
    SINCE(21, thread.lock_stack, "JavaThread::_lock_stack"),
    SINCE(21, thread.locks_top, "LockStack::_top"),
    SINCE(21, thread.locks_base, "LockStack::_base[0]"),

    NEED(monitor.object, "ObjectMonitor::_object"),
    NEED(monitor.owner, "ObjectMonitor::_owner"),
    MAYBE(monitor.stack_locker, "ObjectMonitor::_stack_locker"),

    NEED(heap.oop_base, "CompressedOops::_base", "CompressedOops::_narrow_oop._base",
         "Universe::_narrow_oop._base"),
    NEED(heap.oop_shift, "CompressedOops::_shift", "CompressedOops::_narrow_oop._shift",
         "Universe::_narrow_oop._shift"),
    NEED(heap.klass_base, "CompressedKlassPointers::_base",
         "CompressedKlassPointers::_narrow_klass._base", "Universe::_narrow_klass._base"),
    NEED(heap.klass_shift, "CompressedKlassPointers::_shift",
         "CompressedKlassPointers::_narrow_klass._shift", "Universe::_narrow_klass._shift"),
    NEED(heap.thread_class, WELL_KNOWN("Thread")),
    NEED(heap.string_class, WELL_KNOWN("String")),

    MAYBE(zgc.globals, "ZGlobalsForVMStructs::_instance_p"),
    MAYBE(zgc.offset_mask, "ZGlobalsForVMStructs::_ZAddressOffsetMask"),
    MAYBE(zgc.load_good_mask, "ZGlobalsForVMStructs::_ZPointerLoadGoodMask"),
    MAYBE(zgc.heap, "ZCollectedHeap::_heap"),
    MAYBE(zgc.page_allocator, "ZHeap::_page_allocator"),
    MAYBE(zgc.page_table, "ZHeap::_page_table"),
    MAYBE(zgc.granules, "ZGranuleMapForForwarding::_map"),
    MAYBE(zgc.range, "ZForwarding::_virtual"),
    MAYBE(zgc.range_start, "ZVirtualMemory::_start"),
    MAYBE(zgc.alignment_shift, "ZForwarding::_object_alignment_shift"),
    MAYBE(zgc.entry_count, "ZForwarding::_entries"),
    MAYBE_SIZE(zgc.heap_size, "ZHeap"),
    MAYBE_SIZE(zgc.forwarding_size, "ZForwarding"),

    MAYBE(legacy_zgc.globals, "XGlobalsForVMStructs::_instance_p",
          "ZGlobalsForVMStructs::_instance_p"),
    MAYBE(legacy_zgc.offset_mask, "XGlobalsForVMStructs::_XAddressOffsetMask",
          "ZGlobalsForVMStructs::_ZAddressOffsetMask"),
    MAYBE(legacy_zgc.good_mask, "XGlobalsForVMStructs::_XAddressGoodMask",
          "ZGlobalsForVMStructs::_ZAddressGoodMask"),
    MAYBE(legacy_zgc.weak_bad_mask, "XGlobalsForVMStructs::_XAddressWeakBadMask",
          "ZGlobalsForVMStructs::_ZAddressWeakBadMask"),
    MAYBE(legacy_zgc.heap, "XCollectedHeap::_heap", "ZCollectedHeap::_heap"),
    MAYBE(legacy_zgc.forwarding_table, "XHeap::_forwarding_table", "ZHeap::_forwarding_table"),
    MAYBE(legacy_zgc.granules, "XGranuleMapForForwarding::_map", "ZGranuleMapForForwarding::_map"),
    MAYBE(legacy_zgc.range, "XForwarding::_virtual", "ZForwarding::_virtual"),
    MAYBE(legacy_zgc.range_start, "XVirtualMemory::_start", "ZVirtualMemory::_start"),
    MAYBE(legacy_zgc.alignment_shift, "XForwarding::_object_alignment_shift",
          "ZForwarding::_object_alignment_shift"),
    MAYBE(legacy_zgc.entry_count, "XForwarding::_entries", "ZForwarding::_entries"),
    MAYBE_SIZE(legacy_zgc.forwarding_size, "XForwarding", "ZForwarding"),
};

static bool fill(const struct tables *tables, const struct wanted *row, struct layout *layout)
{
    for (size_t i = 0; i < MAX_NAMES && row->names[i]; i++) {
        const struct table_entry *entry = tables_find(tables, row->table, row->names[i]);
        if (!entry)
            continue;
        char *member = (char *)layout + row->member;
        if (row->table == TABLE_FIELDS)
            *(struct sym_field *)member = tables_field(tables, row->names[i]);
        else
            *(uint64_t *)member = entry->value;
        return true;
    }
    return false;
}

int layout_read(const struct target *target, struct layout *layout, const char **missing)
{
    struct tables tables;
    int error = tables_read(target, &tables);
    *layout = (struct layout){0};
    *missing = "gHotSpotVMStructs";
    for (size_t i = 0; !error && i < SYM_COUNT(wanted); i++) {
        if (!fill(&tables, &wanted[i], layout) && !wanted[i].first && !wanted[i].instead) {
            *missing = wanted[i].names[0];
            error = SYM_EFORMAT;
        }
    }
    tables_free(&tables);
    return error;
}

static bool has_field(const struct layout *layout, size_t member)
{
    return member && ((const struct sym_field *)((const char *)layout + member))->width;
}

static const char *find_missing(const struct layout *layout)
{
    for (const struct wanted *row = wanted; row < wanted + SYM_COUNT(wanted); row++)
        if (row->table == TABLE_FIELDS && row->first <= layout->version &&
            layout->version <= row->last && !has_field(layout, row->member) &&
            !has_field(layout, row->instead))
            return row->names[0];
    return NULL;
}

int layout_choose_release(const struct target *target, struct layout *layout, const char **missing)
{
    struct sym_reader reader = target_reader(target);
    uint64_t version = sym_read_field(&reader, 0, layout->vm.major);
    if (!version)
        return SYM_EAGAIN;
    /* Before JDK 9, which added the security number, HotSpot had numbers of its own. */
    if (!layout->vm.security.width)
        version = version == 25 ? 8 : 0;
    for (size_t i = 0; i < SYM_COUNT(releases); i++)
        if (releases[i].first <= version && version <= releases[i].last)
            layout->release = &releases[i];
    if (!layout->release)
        return SYM_EUNSUPPORTED;
    layout->version = (uint32_t)version;
    return (*missing = find_missing(layout)) ? SYM_EFORMAT : 0;
}
