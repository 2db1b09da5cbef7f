#include "resolve/folders.h"

#include <fts.h>
#include <sys/stat.h>
#include <xxhash.h>

/* Enough for a distribution's root, and at most a few seconds. */
#define MOST_ENTRIES 500000

static uint64_t key_of(const char *name)
{
    return XXH3_64bits(name, strlen(name));
}

const struct folder_file *folders_find(const struct folders *folders, const char *name)
{
    return sym_map_get_pointer(&folders->files, key_of(name));
}

static bool add_file(struct folders *folders, const char *top, const FTSENT *entry)
{
    size_t skipped = strlen(top);
    while (skipped && entry->fts_path[skipped] != '/')
        skipped--;
    struct folder_file *file = sym_arena_alloc(&folders->arena, sizeof *file);
    const char *path = sym_arena_string(&folders->arena, entry->fts_path + skipped);
    if (!file || !path)
        return false;
    *file = (struct folder_file){folders_find(folders, entry->fts_name), top, path};
    return sym_map_put_pointer(&folders->files, key_of(entry->fts_name), file);
}

bool folders_add(struct folders *folders, const char *top)
{
    FTS *walk = fts_open((char *[]){(char *)top, NULL},
                         FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR | FTS_XDEV | FTS_NOSTAT, NULL);
    bool good = walk;
    const FTSENT *entry;
    for (size_t seen = 0; good && seen < MOST_ENTRIES && (entry = fts_read(walk)); seen++) {
        int type = entry->fts_info;
        if (entry->fts_level && (type == FTS_F || type == FTS_SL || type == FTS_NSOK))
            good = add_file(folders, top, entry);
    }
    if (walk)
        fts_close(walk);
    return good;
}

void folders_free(struct folders *folders)
{
    sym_map_free(&folders->files);
    sym_arena_free(&folders->arena);
}
