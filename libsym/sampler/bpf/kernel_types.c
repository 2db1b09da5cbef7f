#include "sampler/bpf/kernel_types.h"

#include <bpf/btf.h>
#include <fcntl.h>
#include <libsym/kit/arena.h>
#include <libsym/kit/cursor.h>
#include <libsym/kit/map.h>
#include <libsym/kit/vector.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define MAX_DEPTH 32
#define FLAVOUR_MARK "___"

struct extraction {
    struct btf *program, *result;
    struct sym_cursor strings;
    SYM_VECTOR(const struct btf_type *) types; /* the kernel's, by ID */
    struct sym_map copies;                     /* their IDs to those in the result */
};

/* The bytes that follow a type, or -1 for a kind that is newer than this code. */
static int64_t tail_size(const struct btf_type *type)
{
    enum { KIND_DECL_TAG = 17, KIND_TYPE_TAG, KIND_ENUM64, KINDS };
    static const struct {
        uint8_t fixed, each;
    } tails[KINDS] = {
        [BTF_KIND_INT] = {4},         [BTF_KIND_ARRAY] = {12},  [BTF_KIND_STRUCT] = {0, 12},
        [BTF_KIND_UNION] = {0, 12},   [BTF_KIND_ENUM] = {0, 8}, [BTF_KIND_FUNC_PROTO] = {0, 8},
        [BTF_KIND_DATASEC] = {0, 12}, [BTF_KIND_VAR] = {4},     [KIND_DECL_TAG] = {4},
        [KIND_ENUM64] = {0, 12},
    };
    unsigned kind = btf_kind(type);
    return kind < KINDS ? tails[kind].fixed + tails[kind].each * btf_vlen(type) : -1;
}

static bool list_types(struct extraction *self, struct sym_cursor file)
{
    const struct btf_header *header = (const void *)sym_cursor_take(&file, sizeof *header);
    if (!header || header->magic != BTF_MAGIC || (header->hdr_len | header->type_off) % 4)
        return false;
    uint64_t start = header->hdr_len;
    struct sym_cursor types = sym_cursor_slice(&file, start + header->type_off, header->type_len);
    self->strings = sym_cursor_slice(&file, start + header->str_off, header->str_len);
    if (!sym_cursor_left(&self->strings) || self->strings.bytes[self->strings.length - 1] ||
        !sym_vector_push(&self->types, NULL))
        return false;
    while (sym_cursor_left(&types)) {
        const struct btf_type *type = (const void *)sym_cursor_take(&types, sizeof *type);
        if (!type || !sym_cursor_take(&types, (uint64_t)tail_size(type)) ||
            !sym_vector_push(&self->types, type))
            return false;
    }
    return true;
}

static const char *name_at(const struct extraction *self, uint32_t offset)
{
    return offset < self->strings.length ? (const char *)self->strings.bytes + offset : "";
}

static int copy_type(struct extraction *self, uint32_t id, int depth);

/* A field's type must be added before the struct is begun, hence the two passes. */
static int copy_struct(struct extraction *self, const struct btf_type *type, int depth)
{
    const char *name = name_at(self, type->name_off);
    int copy = 0;
    for (int pass = 0; pass < 2; pass++) {
        if (pass)
            copy = (btf_is_union(type) ? btf__add_union : btf__add_struct)(self->result, name,
                                                                           type->size);
        for (uint32_t i = 0; copy >= 0 && i < btf_vlen(type); i++) {
            const struct btf_member *member = &btf_members(type)[i];
            const char *field = name_at(self, member->name_off);
            if (field[0] && btf__find_str(self->program, field) < 0)
                continue;
            int field_type = copy_type(self, member->type, depth + 1);
            if (field_type < 0 || (pass && btf__add_field(self->result, field, field_type,
                                                          btf_member_bit_offset(type, i),
                                                          btf_member_bitfield_size(type, i))))
                return -1;
        }
    }
    return copy;
}

static int copy_enum(struct extraction *self, const struct btf_type *type)
{
    int copy = btf__add_enum(self->result, name_at(self, type->name_off), type->size);
    for (uint32_t i = 0; copy >= 0 && i < btf_vlen(type); i++)
        if (btf__add_enum_value(self->result, name_at(self, btf_enum(type)[i].name_off),
                                btf_enum(type)[i].val))
            return -1;
    return copy;
}

/* A relocation doesn't look behind a pointer. */
static int copy_new_type(struct extraction *self, const struct btf_type *type, int depth)
{
    if (btf_is_mod(type) || btf_is_typedef(type))
        return copy_type(self, type->type, depth + 1);
    if (btf_is_composite(type))
        return copy_struct(self, type, depth);
    if (btf_is_ptr(type))
        return btf__add_ptr(self->result, 0);
    if (btf_is_enum(type))
        return copy_enum(self, type);
    if (btf_is_int(type))
        return btf__add_int(self->result, name_at(self, type->name_off), type->size,
                            btf_int_encoding(type));
    if (!btf_is_array(type))
        return -1;
    const struct btf_array *array = btf_array(type);
    return btf__add_array(self->result, copy_type(self, array->index_type, depth + 1),
                          copy_type(self, array->type, depth + 1), array->nelems);
}

/* Its ID in the result, or a negative number. */
static int copy_type(struct extraction *self, uint32_t id, int depth)
{
    int copy = (int)sym_map_get(&self->copies, id);
    if (copy)
        return copy;
    if (!id || id >= self->types.count || depth > MAX_DEPTH)
        return -1;
    copy = copy_new_type(self, self->types.items[id], depth);
    return copy > 0 && sym_map_put(&self->copies, id, (uint64_t)copy) ? copy : -1;
}

static bool is_named_in_relocations(const struct btf_type *type)
{
    return btf_is_struct(type) || btf_is_enum(type);
}

static bool copy_wanted(struct extraction *self)
{
    SYM_VECTOR(char *) wanted = {0};
    struct sym_arena names = {0};
    bool fine = true;
    for (uint32_t id = 1; fine && id < btf__type_cnt(self->program); id++) {
        const struct btf_type *type = btf__type_by_id(self->program, id);
        const char *name = btf__name_by_offset(self->program, type->name_off);
        const char *mark = is_named_in_relocations(type) ? strstr(name, FLAVOUR_MARK) : NULL;
        char *plain = mark ? sym_arena_copy(&names, name, (size_t)(mark - name)) : NULL;
        fine = !mark || (plain && sym_vector_push(&wanted, plain));
    }
    for (uint32_t id = 1; fine && id < self->types.count; id++) {
        const struct btf_type *type = self->types.items[id];
        const char *name = is_named_in_relocations(type) ? name_at(self, type->name_off) : "";
        for (size_t i = 0; fine && name[0] && i < wanted.count; i++)
            if (name[0] == wanted.items[i][0] && !strcmp(name, wanted.items[i]))
                fine = copy_type(self, id, 0) > 0;
    }
    sym_vector_free(&wanted);
    sym_arena_free(&names);
    return fine;
}

/* Before Linux 6.16 the kernel's file can't be mapped, and gives a page at a time. */
static void *map_or_read(int fd, size_t size)
{
    char *bytes = mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0);
    if (bytes != MAP_FAILED)
        return bytes;
    bytes =
        mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
    ssize_t got = 1;
    for (size_t done = 0; bytes != MAP_FAILED && done < size && got > 0; done += (size_t)got)
        got = read(fd, bytes + done, size - done);
    if (got > 0)
        return bytes;
    munmap(bytes, size);
    return MAP_FAILED;
}

bool kernel_types_extract(const char *path, struct btf *program, int fd)
{
    int source = open(path, O_RDONLY | O_CLOEXEC);
    if (source < 0)
        return false;
    struct stat status;
    void *bytes = fstat(source, &status) ? MAP_FAILED : map_or_read(source, (size_t)status.st_size);
    close(source);
    if (bytes == MAP_FAILED)
        return false;
    struct extraction self = {program, btf__new_empty()};
    uint32_t size = 0;
    bool fine = self.result && list_types(&self, sym_cursor_of(bytes, (size_t)status.st_size)) &&
                copy_wanted(&self);
    const void *raw = fine ? btf__raw_data(self.result, &size) : NULL;
    fine = raw && write(fd, raw, size) == size;
    btf__free(self.result);
    sym_map_free(&self.copies);
    sym_vector_free(&self.types);
    munmap(bytes, (size_t)status.st_size);
    return fine;
}
