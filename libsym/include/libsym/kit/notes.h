/* ELF notes. */
#ifndef LIBSYM_KIT_NOTES_H
#define LIBSYM_KIT_NOTES_H

#include <elf.h>
#include <libsym/kit/cursor.h>
#include <libsym/kit/text.h>

/* The build ID among some notes, which are aligned to 4 or to 8 bytes. NULL if there is none. */
static inline const uint8_t *sym_notes_find_build_id(struct sym_cursor notes, uint64_t alignment,
                                                     size_t *length)
{
    uint64_t mask = alignment == 8 ? 7 : 3;
    while (sym_cursor_left(&notes)) {
        uint32_t name_size = sym_cursor_u32(&notes);
        *length = sym_cursor_u32(&notes);
        uint32_t type = sym_cursor_u32(&notes);
        const uint8_t *name = sym_cursor_take(&notes, name_size);
        sym_cursor_seek(&notes, (notes.position + mask) & ~mask);
        const uint8_t *id = sym_cursor_take(&notes, *length);
        if (name && id && type == NT_GNU_BUILD_ID && name_size == 4 && !memcmp(name, "GNU", 4) &&
            *length >= 2)
            return id;
        sym_cursor_seek(&notes, (notes.position + mask) & ~mask);
    }
    return NULL;
}

/* Writes it in hexadecimal. False, and empty, if there is none that fits. */
static inline bool sym_notes_build_id(struct sym_cursor notes, char *id, size_t size)
{
    struct sym_text text = sym_text_in(id, size);
    size_t length;
    const uint8_t *bytes = sym_notes_find_build_id(notes, 4, &length);
    if (bytes && length * 2 < size)
        sym_text_add_hex(&text, bytes, length);
    return text.length > 0;
}

#endif
