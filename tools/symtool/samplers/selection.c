#include "samplers/selection.h"

#include "cli/messages.h"

#include <libsym/kit/text.h>
#include <unistd.h>

#define COMMAND_LINE_SIZE 16384

int selection_of_cgroup(struct selection *selection, const char *folder)
{
    selection->kind = SELECT_CGROUP;
    return cgroup_find(&selection->cgroup, folder);
}

/* The last colon that is neither escaped nor inside brackets, as in "[[:digit:]]"; or NULL. */
static const char *find_separator(const char *pattern)
{
    const char *separator = NULL;
    int depth = 0;
    for (const char *at = pattern; *at; at++) {
        if (*at == '\\' && at[1])
            at++;
        else if (*at == '[')
            depth++;
        else if (*at == ']' && depth)
            depth--;
        else if (*at == ':' && !depth)
            separator = at;
    }
    return separator;
}

static int compile(regex_t *expression, const char *text)
{
    int error = regcomp(expression, text, REG_EXTENDED | REG_NOSUB);
    if (!error)
        return STATUS_OK;
    char cause[128];
    regerror(error, expression, cause, sizeof cause);
    message_error("--target: '%s' is not a regular expression: %s; put \\ before a special "
                  "character",
                  text, cause);
    return STATUS_USAGE;
}

int selection_of_pattern(struct selection *selection, const char *pattern)
{
    const char *separator = find_separator(pattern), *thread = separator ? separator + 1 : "";
    char *process = strndup(pattern, separator ? (size_t)(separator - pattern) : strlen(pattern));
    int status = process ? compile(&selection->process, process) : message_out_of_memory();
    free(process);
    if (status)
        return status;
    selection->kind = SELECT_PATTERN;
    selection->pattern = pattern;
    selection->excluded_pid = getpid();
    selection->main_only = !strcmp(thread, "main");
    if (selection->main_only || !*thread)
        return STATUS_OK;
    status = compile(&selection->thread, thread);
    selection->has_thread = !status;
    return status;
}

void selection_free(struct selection *selection)
{
    if (selection->kind == SELECT_PATTERN)
        regfree(&selection->process);
    if (selection->has_thread)
        regfree(&selection->thread);
}

static bool matches(const regex_t *expression, const char *text)
{
    return text && *text && regexec(expression, text, 0, NULL, 0) == 0;
}

static bool kernel_name_matches(const regex_t *expression, int32_t pid)
{
    char name[THREAD_NAME_SIZE];
    procfs_read(pid, pid, "comm", name, sizeof name);
    name[strcspn(name, "\n")] = '\0';
    return matches(expression, name);
}

/* The sudo or the shell that started us has the pattern in its command line. */
static bool passes_the_pattern(const struct selection *selection, const char *command_line)
{
    const char *option = strstr(command_line, "--target");
    return option && sym_starts_with(option + strlen("--target") +
                                         strspn(option + strlen("--target"), "= '\""),
                                     selection->pattern);
}

static bool pattern_wants(const struct selection *selection, int32_t pid, const char *name)
{
    if (name ? matches(&selection->process, name) : kernel_name_matches(&selection->process, pid))
        return true;
    char command_line[COMMAND_LINE_SIZE];
    procfs_command_line(pid, command_line, sizeof command_line);
    return matches(&selection->process, command_line) &&
           !passes_the_pattern(selection, command_line);
}

bool selection_wants(const struct selection *selection, int32_t pid, const char *name)
{
    if (pid <= 0 || pid == selection->excluded_pid)
        return false;
    if (selection->kind == SELECT_CGROUP)
        return cgroup_holds(&selection->cgroup, pid);
    if (selection->kind == SELECT_PATTERN)
        return pattern_wants(selection, pid, name);
    return selection->kind == SELECT_ALL;
}

bool selection_wants_thread(const struct selection *selection, int32_t pid, int32_t tid,
                            const char *name, const char *kernel_name)
{
    if (selection->main_only)
        return tid == pid;
    return !selection->has_thread || matches(&selection->thread, name) ||
           matches(&selection->thread, kernel_name);
}

void selection_list(const struct selection *selection, id_list *pids)
{
    size_t kept = pids->count;
    bool members = selection->kind == SELECT_CGROUP;
    if (members)
        cgroup_processes(&selection->cgroup, pids);
    else
        procfs_processes(pids);
    for (size_t i = kept; i < pids->count; i++) {
        int32_t pid = pids->items[i];
        if (members ? pid != selection->excluded_pid : selection_wants(selection, pid, NULL))
            pids->items[kept++] = pid;
    }
    pids->count = kept;
}
