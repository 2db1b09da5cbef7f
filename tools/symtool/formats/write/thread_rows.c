#include "formats/write/thread_rows.h"

#include <stdio.h>

struct thread_key thread_key_of(const struct origin *origin)
{
    const char *const *labels = origin->labels;
    return (struct thread_key){labels[LABEL_HOST],
                               labels[LABEL_CONTAINER],
                               labels[LABEL_TASK],
                               origin->pid ? NULL : labels[LABEL_PROCESS],
                               origin->tid ? NULL : labels[LABEL_THREAD],
                               origin->pid,
                               origin->tid};
}

bool thread_names_add(struct thread_names *names, struct intern_table *seen, uint32_t row,
                      const struct origin *origin)
{
    const char *name = origin->labels[LABEL_THREAD];
    const struct origin *last = names->latest;
    if (name || !names->count)
        names->latest = origin;
    if (!name || (last && last->labels[LABEL_THREAD] == name))
        return true;
    uint64_t key[] = {row, (uintptr_t)name};
    size_t known = seen->entries.count;
    uint32_t id = intern(seen, key, sizeof key);
    names->count += id == known;
    return id != NO_ID;
}

const char *thread_names_others(const struct thread_names *names,
                                char buffer[static OTHER_NAMES_SIZE])
{
    if (names->count < 2)
        return "";
    snprintf(buffer, OTHER_NAMES_SIZE, " and %u other name%s", names->count - 1,
             names->count > 2 ? "s" : "");
    return buffer;
}
