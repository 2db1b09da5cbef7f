/* Cython puts a comment that begins with "FILE":LINE before the C of each statement. The C file may
 * have been written anew since the module was built. PyInit follows all of the programmer's
 * functions, so the file is used only if PyInit is on the line that the DWARF gives. */
#include "module/cython.h"

#include <sys/stat.h>
#include <unistd.h>

#define MAX_C_FILE (128 << 20)
#define INIT_LINES 3 /* from PyInit's name to its first statement */

__attribute__((format(printf, 3, 4))) static int
open_c_file(struct module *module, char path[PATH_MAX], const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    int fd = open_formatted(module->store, module->root, path, format, arguments);
    va_end(arguments);
    return fd;
}

static size_t stem_length(const char *path)
{
    const char *dot = strrchr(sym_base_name(path), '.');
    return dot ? (size_t)(dot - path) : 0;
}

/* Names are relative to where Cython ran. The C file's own shows where that was. */
static bool keep_file(struct cython_lines *lines, const char *c_path, const char *name,
                      const char **kept)
{
    size_t stem = stem_length(name), c_stem = stem_length(c_path);
    *kept = NULL;
    if (!stem || !sym_starts_with(name + stem, ".p")) /* .pyx, .pxd, .pxi or .py */
        return true;
    bool is_beside = c_stem > stem && c_path[c_stem - stem - 1] == '/' &&
                     !memcmp(c_path + c_stem - stem, name, stem);
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%.*s%s", is_beside ? (int)(c_stem - stem) : 0, c_path, name);
    return (*kept = sym_arena_string(&lines->names, path)) != NULL;
}

static bool defines(const char *line, const char *function)
{
    const char *at = strstr(line, function);
    return at && !strcmp(at + strlen(function), "(void)");
}

/* SYM_EMISMATCH if the module was built from another text. */
static int parse(char *text, const char *c_path, const struct sym_frame *init,
                 struct cython_lines *lines)
{
    const char *name = "", *file = NULL;
    bool matches = false;
    char *line;
    for (uint32_t number = 1; (line = strsep(&text, "\n")); number++) {
        line[strcspn(line, "\r")] = '\0';
        matches |= init->line - number <= INIT_LINES && defines(line, init->function);
        line += strspn(line, " ");
        char *end = sym_starts_with(line, "/* \"") ? strstr(line + 4, "\":") : NULL;
        if (!end)
            continue;
        *end = '\0';
        if (strcmp(name, line + 4) != 0 && !keep_file(lines, c_path, name = line + 4, &file))
            return SYM_ENOMEM;
        struct cython_row row = {number, file, (uint32_t)strtoul(end + 2, NULL, 10)};
        if (!sym_vector_push(&lines->rows, row))
            return SYM_ENOMEM;
    }
    return matches ? 0 : SYM_EMISMATCH;
}

static int read_from(struct guard *guard, int fd, const char *c_path, const struct sym_frame *init,
                     struct cython_lines *lines)
{
    struct stat status;
    if (fd < 0)
        return fd;
    size_t size =
        file_status(fd, &status) || status.st_size > MAX_C_FILE ? 0 : (size_t)status.st_size;
    char *text = calloc(size + 1, 1);
    lines->rows.count = 0;
    uint64_t remote = guard_device(guard, fd);
    int error = text ? guard_read(guard, remote, fd, 0, text, size) : SYM_ENOMEM;
    guard_close(guard, remote, fd);
    error = error ?: parse(text, c_path, init, lines);
    free(text);
    return error;
}

int cython_lines_read(struct module *module, const struct sym_frame *init,
                      struct cython_lines *lines)
{
    if (!init->function || !init->file || !init->line)
        return 0;
    char path[PATH_MAX];
    struct guard *guard = module_store_guard(module->store);
    int error = read_from(guard, open_c_file(module, path, "%s", init->file), path, init, lines);
    if (error && error != SYM_ENOMEM) { /* a wheel may have it beside the module */
        const char *own = module->info.path;
        int fd = open_c_file(module, path, "%.*s%s", (int)(sym_base_name(own) - own), own,
                             sym_base_name(init->file));
        error = read_from(guard, fd, path, init, lines);
    }
    if (!error && !(lines->c_file = sym_arena_string(&lines->names, init->file)))
        return SYM_ENOMEM;
    return only_fatal(error);
}
