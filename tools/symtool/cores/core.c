/* A core's headers, notes and memory. */
#include "cores/core.h"

#include "cli/messages.h"

#include <errno.h>
#include <fcntl.h>
#include <gelf.h>
#include <inttypes.h>
#include <libsym/kit/cursor.h>
#include <sys/stat.h>
#include <unistd.h>

#define MAX_NOTES_SIZE (1U << 28)

/* In struct elf_prstatus and struct elf_prpsinfo, on both machines. */
#define STATUS_SIGNAL 12
#define STATUS_TID 32
#define STATUS_REGISTERS 112
#define INFO_PID 24
#define INFO_NAME 40

#define UNUSED 0xff
#define FS_BASE 0xfe

/* x86-64's struct user_regs_struct. arm64's is in the order of the sample's slots. */
static const uint8_t x86_slots[] = {
    SYM_X86_R8 + 7, SYM_X86_R8 + 6, SYM_X86_R8 + 5, SYM_X86_R8 + 4, SYM_X86_RBP,     SYM_X86_RBX,
    SYM_X86_R8 + 3, SYM_X86_R8 + 2, SYM_X86_R8 + 1, SYM_X86_R8,     SYM_X86_RAX,     SYM_X86_RCX,
    SYM_X86_RDX,    SYM_X86_RSI,    SYM_X86_RDI,    UNUSED,         SYM_REGISTER_PC, UNUSED,
    UNUSED,         SYM_X86_RSP,    UNUSED,         FS_BASE,
};

static bool add_thread(struct core *core, struct sym_cursor *note)
{
    struct sym_sample sample = {.size = sizeof sample, .flags = SYM_SAMPLE_STOPPED};
    sym_cursor_seek(note, STATUS_SIGNAL);
    if (!core->threads.count)
        core->signal = sym_cursor_u16(note);
    sym_cursor_seek(note, STATUS_TID);
    sample.tid = (int32_t)sym_cursor_u32(note);
    sym_cursor_seek(note, STATUS_REGISTERS);
    bool x86 = core->arch == SYM_ARCH_X86_64;
    for (size_t i = 0; i < (x86 ? SYM_COUNT(x86_slots) : SYM_REGISTER_COUNT); i++) {
        size_t slot = x86 ? x86_slots[i] : i;
        uint64_t value = sym_cursor_u64(note);
        if (slot == FS_BASE) {
            sample.thread_pointer = value;
        } else if (slot != UNUSED) {
            sample.registers.value[slot] = value;
            sample.registers.known |= UINT64_C(1) << slot;
        }
    }
    return note->failed || sym_vector_push(&core->threads, sample);
}

/* A count and a page size, a (start, end, page) for each mapping, and then their paths. */
static bool add_mappings(struct core *core, struct sym_cursor *note)
{
    uint64_t count = sym_cursor_u64(note), page_size = sym_cursor_u64(note);
    struct sym_cursor paths = *note;
    sym_cursor_take(&paths, SYM_MIN(count, UINT32_MAX) * 24);
    for (const char *path; count-- && (path = sym_cursor_string(&paths));) {
        struct core_mapping mapping = {.fd = SYM_ENOENT};
        mapping.start = sym_cursor_u64(note);
        mapping.end = sym_cursor_u64(note);
        mapping.offset = sym_cursor_u64(note) * page_size;
        mapping.path = sym_arena_string(&core->paths, path);
        if (!mapping.path ||
            (mapping.start < mapping.end && !sym_vector_push(&core->mappings, mapping)))
            return false;
    }
    return true;
}

static void read_auxiliary_vector(struct core *core, struct sym_cursor *note)
{
    while (sym_cursor_left(note) >= 16) {
        uint64_t key = sym_cursor_u64(note), value = sym_cursor_u64(note);
        uint64_t *field = key == AT_ENTRY          ? &core->entry
                          : key == AT_PHDR         ? &core->program_headers
                          : key == AT_EXECFN       ? &core->program_name
                          : key == AT_SYSINFO_EHDR ? &core->vdso
                                                   : NULL;
        if (field)
            *field = value;
    }
}

/* False when memory ran out. A thread's further notes follow its status. */
static bool add_note(struct core *core, uint32_t type, struct sym_cursor note)
{
    struct sym_sample *thread =
        core->threads.count ? &core->threads.items[core->threads.count - 1] : NULL;
    if (type == NT_PRSTATUS)
        return add_thread(core, &note);
    if (type == NT_FILE)
        return add_mappings(core, &note);
    if (type == NT_AUXV)
        read_auxiliary_vector(core, &note);
    if (type == NT_ARM_TLS && thread)
        thread->thread_pointer = sym_cursor_u64(&note);
    if (type == NT_ARM_PAC_MASK && thread && sym_cursor_seek(&note, 8))
        thread->pac_mask = sym_cursor_u64(&note);
    if (type == NT_PRPSINFO && note.length >= INFO_NAME + sizeof core->name - 1) {
        sym_cursor_seek(&note, INFO_PID);
        core->pid = (int32_t)sym_cursor_u32(&note);
        memcpy(core->name, note.bytes + INFO_NAME, sizeof core->name - 1);
    }
    return true;
}

static bool read_notes(struct core *core, Elf *elf, const GElf_Phdr *header, uint64_t file_size)
{
    uint64_t size = file_size - SYM_MIN(file_size, header->p_offset);
    size = SYM_MIN(SYM_MIN(size, header->p_filesz), MAX_NOTES_SIZE);
    Elf_Data *data =
        size ? elf_getdata_rawchunk(elf, (int64_t)header->p_offset, size, ELF_T_NHDR) : NULL;
    GElf_Nhdr note;
    for (size_t at = 0, name, contents;
         data && (at = gelf_getnote(data, at, &note, &name, &contents));) {
        const char *bytes = data->d_buf;
        bool ours = (note.n_namesz == 5 && !memcmp(bytes + name, "CORE", 5)) ||
                    (note.n_namesz == 6 && !memcmp(bytes + name, "LINUX", 6));
        if (ours && !add_note(core, note.n_type, sym_cursor_of(bytes + contents, note.n_descsz)))
            return false;
    }
    return true;
}

static int read_headers(struct core *core, Elf *elf, uint64_t file_size)
{
    GElf_Ehdr file;
    size_t count = 0;
    if (!gelf_getehdr(elf, &file) || file.e_type != ET_CORE)
        return message_error("%s is not a core file; give an uncompressed one, such as "
                             "`coredumpctl dump -o FILE` or gcore writes",
                             core->path);
    if (file.e_ident[EI_CLASS] != ELFCLASS64 || file.e_ident[EI_DATA] != ELFDATA2LSB ||
        (file.e_machine != EM_X86_64 && file.e_machine != EM_AARCH64))
        return message_error("%s is from another kind of machine; only cores of x86-64 and arm64 "
                             "can be read",
                             core->path);
    core->arch = file.e_machine == EM_X86_64 ? SYM_ARCH_X86_64 : SYM_ARCH_ARM64;
    elf_getphdrnum(elf, &count);
    uint64_t whole_size = 0;
    GElf_Phdr header;
    for (size_t i = 0; i < count && gelf_getphdr(elf, (int)i, &header); i++) {
        struct core_segment segment = {header.p_vaddr, header.p_vaddr + header.p_memsz,
                                       header.p_offset, SYM_MIN(header.p_filesz, header.p_memsz),
                                       (header.p_flags & PF_X ? SYM_MAPPING_EXECUTABLE : 0U) |
                                           (header.p_flags & PF_W ? SYM_MAPPING_WRITABLE : 0U)};
        if (header.p_filesz)
            whole_size = SYM_MAX(whole_size, header.p_offset + header.p_filesz);
        if ((header.p_type == PT_NOTE && !read_notes(core, elf, &header, file_size)) ||
            (header.p_type == PT_LOAD && segment.start < segment.end &&
             !sym_vector_push(&core->segments, segment)))
            return message_out_of_memory();
    }
    if (!core->threads.count)
        return message_error("%s holds no threads, so it is truncated or damaged; dump it again "
                             "with `ulimit -c unlimited` and room on the disk",
                             core->path);
    if (whole_size > file_size)
        message_warning("%s is truncated, at %" PRIu64 " of %" PRIu64 " bytes; stacks end where "
                        "their memory is missing",
                        core->path, file_size, whole_size);
    sym_vector_sort(&core->segments, sym_compare_keys);
    sym_vector_sort(&core->mappings, sym_compare_keys);
    return STATUS_OK;
}

int core_open(struct core *core, const char *path)
{
    *core = (struct core){.path = path, .fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC)};
    struct stat status;
    if (core->fd < 0 || fstat(core->fd, &status))
        return message_error("can't read %s: %s; check the path and its permissions", path,
                             strerror(errno));
    if (!S_ISREG(status.st_mode))
        return message_error("%s is not a regular file; save the core to one first", path);
    elf_version(EV_CURRENT);
    Elf *elf = elf_begin(core->fd, ELF_C_READ, NULL);
    int result = read_headers(core, elf, (uint64_t)status.st_size);
    elf_end(elf);
    return result;
}

void core_close(struct core *core)
{
    sym_process_destroy(core->process);
    if (core->fd >= 0)
        close(core->fd);
    for (size_t i = 0; i < core->descriptors.count; i++)
        close(core->descriptors.items[i]);
    free(core->descriptors.items);
    free(core->segments.items);
    free(core->mappings.items);
    free(core->threads.items);
    sym_arena_free(&core->paths);
}

const struct core_segment *core_segment_at(const struct core *core, uint64_t address)
{
    const struct core_segment *all = core->segments.items;
    size_t below = sym_count_up_to(all, core->segments.count, sizeof *all, address);
    return below && address < all[below - 1].end ? &all[below - 1] : NULL;
}

/* Memory that a truncated core lost is not taken from a file: it was stored because it differs. */
static ssize_t read_piece(const struct core *core, uint64_t address, void *buffer, size_t length,
                          bool from_files)
{
    const struct core_segment *segment = core_segment_at(core, address);
    if (segment && address - segment->start < segment->stored) {
        uint64_t skipped = address - segment->start;
        return pread(core->fd, buffer, SYM_MIN(length, segment->stored - skipped),
                     (off_t)(segment->offset + skipped));
    }
    const struct core_mapping *all = core->mappings.items;
    size_t below = sym_count_up_to(all, core->mappings.count, sizeof *all, address);
    if (!from_files || !below || address >= all[below - 1].end || all[below - 1].fd < 0)
        return 0;
    const struct core_mapping *mapping = &all[below - 1];
    return pread(mapping->fd, buffer, SYM_MIN(length, mapping->end - address),
                 (off_t)(mapping->offset + address - mapping->start));
}

static size_t read_all(const struct core *core, uint64_t address, char *buffer, size_t length,
                       bool from_files)
{
    size_t done = 0;
    for (ssize_t got; done < length && (got = read_piece(core, address + done, buffer + done,
                                                         length - done, from_files)) > 0;)
        done += (size_t)got;
    return done;
}

size_t core_read_stored(void *core, uint64_t address, void *buffer, size_t length)
{
    return read_all(core, address, buffer, length, false);
}

size_t core_read(void *core, uint64_t address, void *buffer, size_t length)
{
    return read_all(core, address, buffer, length, true);
}
