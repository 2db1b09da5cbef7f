#include "captured.h"

#include "heap.h"

#define NEAR 8 /* windows: about those of two frames */
#define SHORT_SEARCH 256

/* A walk asks for notes in about the order of their windows. The host's `read` would lose that
 * place with each read of the stack. */
static bool find_note(struct walker *walker, uint64_t number, uint64_t *value)
{
    const struct sym_sample *sample = walker->sample;
    size_t *hint = &walker->runtime->note_hint, index = *hint > NEAR ? *hint - NEAR : 0;
    size_t left = sample->window_count;
    /* Past the last note of a plan that was cut short, thousands of frames may each search. */
    if (sample->flags & SYM_SAMPLE_PLAN_TRUNCATED && *hint + NEAR >= left)
        left = SYM_MIN(left, SHORT_SEARCH);
    for (; left; left--, index++) {
        if (index >= sample->window_count)
            index = 0;
        const struct sym_window *window = &sample->windows[index];
        if (window->address == SYM_PLAN_NOTE_ADDRESS(number) && window->length == sizeof *value) {
            memcpy(value, window->bytes, sizeof *value);
            *hint = index;
            return true;
        }
    }
    return false;
}

static struct sym_reader volatile_reader(const struct walker *walker)
{
    return sym_reader_of(walker->runtime->host, walker->runtime->process, SYM_READ_VOLATILE);
}

/* Saved words are notes and not windows, which the host would mix into reads of the live heap. */
static int read_saved(sym_process *walker, uint64_t address, void *buffer, size_t length, int mode)
{
    (void)mode;
    for (size_t done = 0; done < length;) {
        uint64_t at = address + done, word;
        if (at >> 56 || !find_note((struct walker *)walker, NOTE_WORD + at / 8 * 8, &word))
            return SYM_EFAULT;
        size_t part = SYM_MIN(length - done, 8 - at % 8);
        memcpy((char *)buffer + done, (const char *)&word + at % 8, part);
        done += part;
    }
    return 0;
}

static void describe_saved(sym_process *walker, struct sym_process_info *info)
{
    const struct runtime *runtime = ((const struct walker *)walker)->runtime;
    runtime->host->process_info(runtime->process, info);
    info->flags &= ~(uint32_t)SYM_PROCESS_OFFLINE; /* no file stands in for a missing word */
}

struct sym_reader saved_reader(struct walker *walker)
{
    static const struct sym_host host = {.read = read_saved, .process_info = describe_saved};
    return sym_reader_of(&host, (sym_process *)walker, SYM_READ_CAPTURED);
}

struct sym_reader captured_reader(struct walker *walker)
{
    return walker->sample->flags & SYM_SAMPLE_PLAN_RAN
               ? saved_reader(walker)
               : sym_reader_of(walker->runtime->host, walker->runtime->process, SYM_READ_CAPTURED);
}

uint64_t saved_shared(struct walker *walker, const struct identity *identity)
{
    uint64_t shared;
    return identity->slot && find_note(walker, NOTE_SHARED + identity->slot, &shared) ? shared : 0;
}

uint64_t identity_read(struct sym_reader *reader, const struct layout *layout, uint64_t shared,
                       struct identity *identity)
{
    *identity = (struct identity){.shared = shared};
    sym_reader_require(reader, object_type(reader, shared) == layout->type_shared);
    uint64_t script = sym_read_u64(reader, field_address(shared, layout->shared_script));
    if (object_type(reader, script) == layout->type_debug_info)
        script = sym_read_u64(reader, field_address(script, DEBUG_INFO_SCRIPT));
    if (object_type(reader, script) != layout->type_script)
        return 0;
    identity->ids = sym_read_u64(reader, field_address(script, SCRIPT_ID)) +
                    sym_read_u32(reader, field_address(shared, layout->shared_literal_id));
    uint64_t source = sym_read_u64(reader, field_address(script, SCRIPT_SOURCE));
    identity->source_length = sym_read_u32(reader, field_address(source, STRING_LENGTH));
    return script;
}

bool captured_function(struct walker *walker, const struct sym_step *step, uint64_t slot,
                       struct identity *identity)
{
    *identity = (struct identity){.slot = slot};
    if (walker->sample->flags & SYM_SAMPLE_PLAN_RAN &&
        find_note(walker, NOTE_IDS + slot, &identity->ids))
        return !identity->ids ||
               find_note(walker, NOTE_SOURCE_LENGTH + slot, &identity->source_length);
    const struct layout *layout = &walker->runtime->layout;
    struct sym_reader reader = volatile_reader(walker);
    uint64_t function = slot == SLOT_OF_CALLEE ? step->registers.value[layout->machine.callee]
                                               : sym_read_u64(&reader, slot);
    sym_reader_require(&reader, is_object(function));
    identity_read(&reader, layout,
                  sym_read_u64(&reader, field_address(function, layout->function_shared)),
                  identity);
    return !reader.failed;
}

uint64_t fingerprint_of(const uint8_t *bytes)
{
    __u64 words[2];
    memcpy(words, bytes, sizeof words);
    return sym_plan_digest(0, words, sizeof words, UINT64_MAX);
}

bool captured_fingerprint(struct walker *walker, uint64_t pc, uint64_t *fingerprint)
{
    if (walker->sample->flags & SYM_SAMPLE_PLAN_RAN &&
        find_note(walker, NOTE_FINGERPRINT + pc, fingerprint))
        return true;
    struct sym_reader reader = volatile_reader(walker);
    uint8_t bytes[2 * FINGERPRINT_REACH];
    sym_read_bytes(&reader, pc - FINGERPRINT_REACH, bytes, sizeof bytes);
    *fingerprint = fingerprint_of(bytes);
    return !reader.failed;
}
