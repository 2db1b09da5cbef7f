/* The recordings in a server's directory. A finished one's name says what it holds, so that there
 * is no index to fall out of step, and a week of them is known from one listing. */
#ifndef SYMTOOL_STORE_FILES_H
#define SYMTOOL_STORE_FILES_H

#include <libsym/kit/vector.h>

#define CURRENT_FILE "current.symrec" /* the one being written */
#define FILE_NAME_SIZE 112
#define DESCRIPTOR_PATH_SIZE 32

struct stored_file {
    uint64_t start_ms, length_ms; /* from 1970; every sample lies within them */
    uint64_t samples;             /* records, whatever their counts */
    uint64_t cpu_ms;
    /* These two are not in the name. */
    uint64_t bytes;
    bool unsent;
};

typedef SYM_VECTOR(struct stored_file) file_list;

static inline uint64_t file_end_ms(const struct stored_file *file)
{
    return file->start_ms + file->length_ms;
}

/* Whether the two have one name. */
static inline bool file_equals(const struct stored_file *a, const struct stored_file *b)
{
    return a->start_ms == b->start_ms && a->length_ms == b->length_ms && a->samples == b->samples &&
           a->cpu_ms == b->cpu_ms;
}

/* How many of its milliseconds lie in that range. */
uint64_t file_overlap_ms(const struct stored_file *file, uint64_t from_ms, uint64_t to_ms);

/* "20261225T031500.250Z_60000ms_11880samples_119400cpu.symrec" */
const char *file_name(const struct stored_file *file, char name[static FILE_NAME_SIZE]);

/* A path that opens the same file as the descriptor, whatever has become of its name. */
const char *descriptor_path(int fd, char path[static DESCRIPTOR_PATH_SIZE]);

/* Adds the finished recordings, oldest first. Other files are not ours. Returns 0 or an errno. */
int files_list(int directory, file_list *files);

#endif
