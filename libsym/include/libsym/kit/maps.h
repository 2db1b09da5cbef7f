/* The text of /proc/<pid>/maps. */
#ifndef LIBSYM_KIT_MAPS_H
#define LIBSYM_KIT_MAPS_H

#include <ctype.h>
#include <errno.h>
#include <libsym/sym.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sysmacros.h>

/* A number, and then one of the characters of `ends` or the end of the line. */
static inline bool sym_maps_number(const char **at, int base, const char *ends, uint64_t *value)
{
    *at += strspn(*at, " \t");
    if (!isxdigit((unsigned char)**at))
        return false;
    errno = 0;
    char *end;
    *value = strtoull(*at, &end, base);
    *at = end;
    if (errno || !strchr(ends, **at))
        return false;
    *at += **at != '\0';
    return true;
}

/* Such as "r-xp", as enum sym_mapping_flags. */
static inline bool sym_maps_permissions(const char **at, uint32_t *flags)
{
    if (strspn(*at, "rwxps-") != 4)
        return false;
    *flags = ((*at)[1] == 'w' ? SYM_MAPPING_WRITABLE : 0) |
             ((*at)[2] == 'x' ? SYM_MAPPING_EXECUTABLE : 0);
    *at += 4;
    return true;
}

/* Parses one line, without its line break. The path points into the line. */
static inline bool sym_parse_mapping(const char *line, struct sym_mapping *mapping)
{
    memset(mapping, 0, sizeof *mapping);
    mapping->size = sizeof *mapping;
    const char *at = line;
    if (!sym_maps_number(&at, 16, "-", &mapping->start) ||
        !sym_maps_number(&at, 16, " \t", &mapping->end))
        return false;
    at += strspn(at, " \t");
    if (!sym_maps_permissions(&at, &mapping->flags))
        return false;
    uint64_t major, minor;
    if (!sym_maps_number(&at, 16, " \t", &mapping->offset) ||
        !sym_maps_number(&at, 16, ":", &major) || !sym_maps_number(&at, 16, " \t", &minor) ||
        !sym_maps_number(&at, 10, " \t", &mapping->inode))
        return false;
    mapping->device = makedev(major, minor);
    at += strspn(at, " \t");
    mapping->path = *at ? at : NULL;
    return mapping->start < mapping->end;
}

#endif
