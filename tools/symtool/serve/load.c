#include "serve/load.h"

#include "inputs/recordings/reader.h"
#include "outputs/frames.h"
#include "outputs/weighing.h"
#include "symrec/chunks.h"

#include <fcntl.h>
#include <unistd.h>

extern const struct binary_reader symrec_reader;

bool load_file(struct loaded *loaded, const char *path)
{
    *loaded = (struct loaded){.sink = {.wants_timeline = true}};
    loaded->profile =
        profile_create(NULL, &(struct profile_options){.kind = PROFILE_RECORDED}, &loaded->sink);
    if (!loaded->profile)
        return false;
    struct import import = {.profile = loaded->profile, .name = path, .progress_at_ns = UINT64_MAX};
    import.source = source_open(path, (struct source_idle){0});
    if (import.source) {
        symrec_reader.read(&import);
        source_close(import.source);
    }
    loaded->tables = profile_tables(loaded->profile);
    return !import.error;
}

void loaded_free(struct loaded *loaded)
{
    profile_discard(loaded->profile);
    *loaded = (struct loaded){0};
}

/* Where its last whole chunk ends, or -1 if it could not be read. */
static off_t find_sound_length(const char *path)
{
    struct chunks chunks = {.source = source_open(path, (struct source_idle){0})};
    if (!chunks.source)
        return -1;
    off_t length = 0;
    int more;
    while ((more = chunks_next(&chunks)) > 0)
        length = (off_t)chunks.offset;
    source_close(chunks.source);
    chunks_free(&chunks);
    return more ? -1 : length;
}

/* Recordings may be joined, and an empty one is only an end. */
bool mend_file(const char *path)
{
    static const struct tables empty;
    off_t length = find_sound_length(path);
    struct writer out = {.fd = length > 0 ? open(path, O_WRONLY | O_APPEND | O_NOFOLLOW | O_CLOEXEC)
                                          : -1};
    if (out.fd < 0)
        return length != 0;
    if (!ftruncate(out.fd, length) && render_tables(&symrec_format, (struct view){&out, &empty}))
        writer_flush(&out);
    writer_free(&out);
    close(out.fd);
    return true;
}

uint64_t entry_cpu_ns(const struct tables *tables, const struct entry *entry)
{
    return origin_is_on_cpu(tables_origin(tables, entry->origin)) ? entry->weight_ns : 0;
}

static uint32_t copy_frame(struct copier *copier, uint32_t id)
{
    uint64_t known = sym_map_get(&copier->frames, id);
    if (known)
        return (uint32_t)(known - 1);
    struct sym_frame frame = *tables_frame(copier->from, id);
    char label[FRAME_LABEL_SIZE];
    if (copier->detail == FRAMES_LABELLED && frame.kind != SYM_KIND_GAP)
        frame.function = frame_label(&frame, label);
    if (copier->detail != FRAMES_WHOLE && frame.function)
        frame.address = 0;
    uint32_t copy = tables_add_frame(copier->to, &frame);
    return copy != NO_ID && sym_map_put(&copier->frames, id, copy + 1) ? copy : NO_ID;
}

uint32_t copier_copy_stack(struct copier *copier, uint32_t id)
{
    uint64_t known = sym_map_get(&copier->stacks, id);
    if (known)
        return (uint32_t)(known - 1);
    struct frame_list frames = tables_stack(copier->from, id);
    copier->stack.count = 0;
    for (size_t i = 0; i < frames.count; i++) {
        uint32_t frame = copy_frame(copier, frames.ids[i]);
        if (frame == NO_ID || !sym_vector_push(&copier->stack, frame))
            return NO_ID;
    }
    uint32_t copy =
        tables_add_stack(copier->to, (struct frame_list){copier->stack.items, frames.count});
    return copy != NO_ID && sym_map_put(&copier->stacks, id, copy + 1) ? copy : NO_ID;
}

void copier_free(struct copier *copier)
{
    sym_map_free(&copier->frames);
    sym_map_free(&copier->stacks);
    sym_vector_free(&copier->stack);
}

bool render_tables(const struct format *format, struct view view)
{
    view.state = calloc(1, format->state_size + 1);
    bool done = view.state && format->finish(&view);
    if (view.state && format->free_state)
        format->free_state(view.state);
    free(view.state);
    return done;
}
