#include "outputs/names.h"

#include "outputs/frames.h"

bool names_build(struct names *names, const struct tables *tables)
{
    struct intern_table keys = {0};
    bool built = true;
    for (uint32_t id = 0; built && id < tables->frames.entries.count; id++) {
        const struct sym_frame *frame = tables_frame(tables, id);
        char buffer[FRAME_LABEL_SIZE];
        const char *text = frame_label(frame, buffer);
        uint64_t key[] = {intern(&names->labels, text, strlen(text)), (uintptr_t)frame->language};
        uint32_t function = key[0] == NO_ID ? NO_ID : intern(&keys, key, sizeof key);
        built = function != NO_ID && sym_vector_push(&names->frame_functions, function);
        if (built && function == names->functions.count)
            built = sym_vector_push(
                &names->functions,
                (struct named_function){names->labels.entries.items[key[0]].bytes, frame});
    }
    intern_table_free(&keys);
    return built;
}

void names_free(struct names *names)
{
    sym_vector_free(&names->functions);
    sym_vector_free(&names->frame_functions);
    intern_table_free(&names->labels);
}
