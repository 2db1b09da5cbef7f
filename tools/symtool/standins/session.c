#include "standins/session.h"

#include "cli/demangle.h" /* libiberty, for expandargv() */
#include "cli/messages.h"
#include "formats/text/lines.h"

#include <unistd.h>

int standin_open(struct standin *standin, const struct symbol_options *options)
{
    *standin = (struct standin){.out.fd = STDOUT_FILENO};
    struct symbol_options own = *options;
    own.files_only = own.no_cache = true;
    return symbols_open(&standin->symbols, &own);
}

int standin_close(struct standin *standin, int status)
{
    if (standin->error)
        status = message_out_of_memory();
    else if (!writer_flush(&standin->out))
        status = message_error("cannot write the answers: %s", strerror(standin->out.error));
    writer_free(&standin->out);
    intern_table_free(&standin->binary_names);
    sym_vector_free(&standin->binaries);
    sym_vector_free(&standin->sources);
    spellings_free(&standin->spellings);
    symbols_close(&standin->symbols);
    return status;
}

static bool succeeded(struct standin *standin, int error)
{
    if (error == SYM_ENOMEM)
        standin->error = error;
    return !error;
}

struct standin_binary standin_binary(struct standin *standin, const char *path,
                                     const char *build_id, bool *is_new)
{
    /* A path's key has its NUL, so that a file may be named like a build ID. */
    uint32_t id = path ? intern(&standin->binary_names, path, strlen(path) + 1)
                       : intern(&standin->binary_names, build_id, strlen(build_id));
    *is_new = id >= standin->binaries.count;
    if (!*is_new)
        return standin->binaries.items[id];
    struct sym_object_options options = {sizeof options, path, .build_id = path ? NULL : build_id};
    struct standin_binary binary = {0};
    binary.error = sym_object_open(standin->symbols.context, &options, &binary.object);
    if (id == NO_ID || !sym_vector_push(&standin->binaries, binary))
        binary.error = SYM_ENOMEM;
    succeeded(standin, binary.error);
    return binary;
}

const char *standin_problem(int error)
{
    return error == SYM_ENOENT    ? strerror(ENOENT)
           : error == SYM_EFORMAT ? "not an ELF file"
                                  : sym_strerror(error);
}

static int keep_source(void *user, const struct sym_source *source)
{
    return sym_vector_push(&((struct standin *)user)->sources, *source) ? 0 : SYM_ENOMEM;
}

void standin_find_sources(struct standin *standin, uint32_t object, uint64_t address)
{
    standin->sources.count = 0;
    succeeded(standin,
              sym_object_sources(standin->symbols.context, object, address, keep_source, standin));
}

bool standin_find_symbol(struct standin *standin, uint32_t object, uint64_t address,
                         struct sym_object_symbol *symbol)
{
    *symbol = (struct sym_object_symbol){sizeof *symbol};
    return succeeded(standin,
                     sym_object_symbol_at(standin->symbols.context, object, address, symbol));
}

bool standin_find_name(struct standin *standin, uint32_t object, const char *text,
                       uint64_t *address)
{
    size_t length = strcspn(text, "+ \t");
    /* perf sends "," after each address, and a search for a name reads the whole table. */
    if (!length || *text == ',')
        return false;
    const char *rest = text + length + strspn(text + length, " \t");
    char *name = strndup(text, length);
    struct sym_address wanted = {sizeof wanted, *rest == '+' ? strtoull(rest + 1, NULL, 0) : 0,
                                 .symbol = name, .space = SYM_SPACE_ELF, .object = object};
    sym_stack *stack = NULL;
    int error = name ? sym_stack_create(&stack) : SYM_ENOMEM;
    bool found =
        succeeded(standin, error ?: sym_locate(standin->symbols.context, NULL, &wanted, stack));
    size_t count;
    if (found)
        *address = sym_stack_locations(stack, &count)->value;
    sym_stack_destroy(stack);
    free(name);
    return found;
}

static void send_answers(void *out)
{
    writer_flush(out);
}

static bool goes_on(struct standin *standin)
{
    return !standin->error && writer_flush_if_full(&standin->out);
}

int standin_serve(struct standin *standin, char **requests,
                  void (*answer)(void *user, const char *request), void *user)
{
    if (*requests) {
        while (*requests && goes_on(standin))
            answer(user, *requests++);
        return STATUS_OK;
    }
    struct lines *lines = lines_open("-", (struct source_idle){send_answers, &standin->out});
    struct line line;
    int more = lines ? 1 : -1;
    while (more > 0 && goes_on(standin) && (more = lines_next(lines, &line)) > 0)
        answer(user, line.text);
    lines_close(lines);
    return more < 0 ? STATUS_FAILED : STATUS_OK;
}

void standin_expand_arguments(int *argc, char ***argv)
{
    static char **volatile expanded; /* so that a leak checker can reach it */
    expandargv(argc, argv);
    expanded = *argv;
    (void)expanded;
}
