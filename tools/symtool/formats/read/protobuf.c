#include "formats/read/protobuf.h"

#include "cli/messages.h"

#define LARGEST_FILE (256U << 20) /* bytes, without gzip */
/* Two bytes can stand for a message that takes a hundred. */
#define LARGEST_UNPACKED (2U << 30)
#define READ_SIZE (64U << 10)

struct budget {
    size_t used;
    bool out_of_memory;
};

static void *allocate(void *user, size_t size)
{
    struct budget *budget = user;
    if ((budget->used += size) > LARGEST_UNPACKED)
        return NULL;
    void *block = malloc(size);
    budget->out_of_memory |= !block;
    return block;
}

static void release(void *user, void *block)
{
    (void)user;
    free(block);
}

static void fail_too_large(const struct protobuf_file *file)
{
    message_error("%s is too large %s: the limit is 256 MiB without gzip, and 2 GiB in memory; "
                  "split it",
                  file->import->name, file->kind);
}

int protobuf_fail_damaged(const struct protobuf_file *file)
{
    return message_error(
        "%s is %s that is cut short or damaged, and its names come last; get a whole copy",
        file->import->name, file->kind);
}

bool protobuf_read(struct protobuf_file *file)
{
    struct source *source = file->import->source;
    ssize_t length = 1;
    while (length > 0 && file->bytes.count < LARGEST_FILE &&
           sym_vector_reserve(&file->bytes, READ_SIZE)) {
        length = source_read(source, file->bytes.items + file->bytes.count, READ_SIZE);
        file->bytes.count += (size_t)SYM_MAX(length, 0);
    }
    if (length > 0 && file->bytes.count >= LARGEST_FILE)
        fail_too_large(file);
    else if (length > 0)
        message_out_of_memory();
    else if (!length && source_was_cut(source))
        protobuf_fail_damaged(file);
    else
        return !length;
    return false;
}

void *protobuf_unpack(const struct protobuf_file *file, const ProtobufCMessageDescriptor *type,
                      size_t offset, size_t length)
{
    struct budget budget = {0};
    ProtobufCMessage *message =
        protobuf_c_message_unpack(type, &(ProtobufCAllocator){allocate, release, &budget}, length,
                                  file->bytes.items + offset);
    if (budget.used > LARGEST_UNPACKED)
        fail_too_large(file);
    else if (budget.out_of_memory)
        message_out_of_memory();
    else if (!message)
        protobuf_fail_damaged(file);
    return message;
}
