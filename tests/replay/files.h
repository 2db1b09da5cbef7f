/* The files of a replay test: a gzipped tape, and the lines that it should give. Include unit.h
 * first, and link zlib. */
#ifndef REPLAY_FILES_H
#define REPLAY_FILES_H

#include <stdio.h>
#include <string.h>
#include <zlib.h>

/* Returns the tape's length. */
static inline size_t replay_unzip(const char *path, void *tape, size_t capacity)
{
    gzFile file = gzopen(path, "rb");
    assert_non_null(file);
    int length = gzread(file, tape, (unsigned)capacity);
    gzclose(file);
    assert_in_range(length, 1, capacity - 1);
    return (size_t)length;
}

/* The output has the file's lines, in their order. Returns how many there are. */
static inline size_t assert_has_lines(const char *output, const char *path)
{
    FILE *file = fopen(path, "r");
    assert_non_null(file);
    char line[512];
    const char *rest = output;
    size_t count = 0;
    for (; rest && fgets(line, sizeof line, file); count++)
        rest = strstr(rest, line);
    fclose(file);
    if (!rest)
        fail_msg("%s lacks %s", output, line);
    return count;
}

#endif
