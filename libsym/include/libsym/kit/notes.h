/* ELF notes. */
#ifndef LIBSYM_KIT_NOTES_H
#define LIBSYM_KIT_NOTES_H

#include <elf.h>
#include <libsym/kit/cursor.h>
#include <libsym/kit/text.h>

/* Writes the build ID among some notes in hexadecimal. False, and empty, if there is none. */
static inline bool sym_notes_build_id(struct sym_cursor notes, char *id, size_t size)
{
    struct sym_text text = sym_text_in(id, size);
    while (sym_cursor_left(&notes) && !text.length) {
        uint64_t name_size = sym_cursor_u32(&notes), length = sym_cursor_u32(&notes);
        uint32_t type = sym_cursor_u32(&notes);
        const uint8_t *name = sym_cursor_take(&notes, (name_size + 3) / 4 * 4);
        const uint8_t *bytes = sym_cursor_take(&notes, (length + 3) / 4 * 4);
        if (name && bytes && type == NT_GNU_BUILD_ID && name_size == 4 && !memcmp(name, "GNU", 4) &&
            length * 2 < size)
            for (size_t i = 0; i < length; i++)
                sym_text_printf(&text, "%02x", bytes[i]);
    }
    return text.length > 0;
}

#endif
