#include "store/load.h"

#include "formats/read/reader.h"
#include "formats/symrec/chunks.h"
#include "formats/write/frames.h"
#include "formats/write/weighing.h"

#include <fcntl.h>
#include <libsym/kit/clock.h>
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

struct extent {
    off_t length;     /* where the last whole chunk ends, or -1 if the file could not be read */
    uint64_t samples; /* up to there, with those of damaged chunks */
};

static struct extent measure(const char *path)
{
    struct chunks chunks = {.source = source_open(path, (struct source_idle){0})};
    if (!chunks.source)
        return (struct extent){-1};
    struct extent extent = {0};
    uint64_t segment = 0, of_earlier_segments = 0;
    int more;
    while ((more = chunks_next(&chunks)) > 0) {
        const struct chunk_header *header = &chunks.header;
        if (header->segment != segment)
            of_earlier_segments = extent.samples;
        segment = header->segment;
        extent = (struct extent){(off_t)chunks.offset,
                                 of_earlier_segments + header->samples_before + header->samples};
    }
    source_close(chunks.source);
    chunks_free(&chunks);
    return more ? (struct extent){-1} : extent;
}

static struct stored_file survey(const struct tables *tables)
{
    uint64_t end_ns = 0, cpu_ns = 0;
    for (size_t i = 0; i < tables->timeline.count; i++) {
        struct sample sample = tables_sample(tables, &tables->timeline.items[i]);
        end_ns = SYM_MAX(end_ns, sample.time_ns + sample_length(&sample));
        cpu_ns += entry_cpu_ns(tables, &tables->timeline.items[i]);
    }
    uint64_t start_ms = (tables->epoch_ns + tables->first_ns) / SYM_MILLISECOND_NS;
    uint64_t end_ms = (tables->epoch_ns + end_ns) / SYM_MILLISECOND_NS + 1;
    return (struct stored_file){start_ms, end_ms - start_ms, tables->timeline.count,
                                cpu_ns / SYM_MILLISECOND_NS};
}

/* The file may grow meanwhile, so the chunks are counted first. */
bool load_unnamed_file(struct loaded *loaded, const char *path, struct stored_file *file)
{
    uint64_t written = measure(path).samples;
    if (!load_file(loaded, path))
        return false;
    *file = survey(loaded->tables);
    file->samples += written - SYM_MIN(written, loaded->tables->samples);
    return true;
}

/* Recordings may be joined, and an empty one is only an end. */
bool mend_file(int directory, const char *name)
{
    static const struct tables empty;
    struct writer out = {.fd =
                             openat(directory, name, O_WRONLY | O_APPEND | O_NOFOLLOW | O_CLOEXEC)};
    if (out.fd < 0)
        return true;
    char path[DESCRIPTOR_PATH_SIZE];
    off_t length = measure(descriptor_path(out.fd, path)).length;
    if (length > 0 && !ftruncate(out.fd, length) &&
        render_tables(&symrec_format, (struct view){&out, &empty}))
        writer_flush(&out);
    writer_free(&out);
    close(out.fd);
    return length != 0;
}

uint64_t entry_cpu_ns(const struct tables *tables, const struct entry *entry)
{
    const struct origin *origin = tables_origin(tables, entry->origin);
    return origin_is_on_cpu(origin) && !origin->labels[LABEL_UNIT] ? entry->weight_ns : 0;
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
    if (copier->names && frame.kind != SYM_KIND_GAP)
        frame.function = names_label(copier->names, id);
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
