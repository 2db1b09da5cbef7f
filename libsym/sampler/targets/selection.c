#include "sampler/targets/selection.h"

#include <unistd.h>

#define COMMAND_LINE_SIZE 16384

int selection_of_cgroup(struct selection *selection, const char *folder, struct sym_text *problem)
{
    selection->kind = SELECT_CGROUP;
    return cgroup_find(&selection->cgroup, folder, problem);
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

static int compile(regex_t *expression, const char *text, struct sym_text *problem)
{
    int error = regcomp(expression, text, REG_EXTENDED | REG_NOSUB);
    if (!error)
        return 0;
    char cause[128];
    regerror(error, expression, cause, sizeof cause);
    sym_text_printf(problem,
                    "'%s' is not a regular expression: %s; put \\ before a special character", text,
                    cause);
    return SYM_EINVAL;
}

int selection_of_pattern(struct selection *selection, const char *pattern, const char *option,
                         struct sym_text *problem)
{
    const char *separator = find_separator(pattern), *thread = separator ? separator + 1 : "";
    char *process = strndup(pattern, separator ? (size_t)(separator - pattern) : strlen(pattern));
    int error = SYM_ENOMEM;
    if (process && (selection->pattern = strdup(pattern)) &&
        (!option || (selection->pattern_option = strdup(option))))
        error = compile(&selection->process, process, problem);
    else
        sym_text_add(problem, sym_strerror(error));
    free(process);
    if (error)
        return error;
    selection->kind = SELECT_PATTERN;
    selection->excluded_pid = getpid();
    selection->main_only = !strcmp(thread, "main");
    if (selection->main_only || !*thread)
        return 0;
    error = compile(&selection->thread, thread, problem);
    selection->has_thread = !error;
    return error;
}

void selection_free(struct selection *selection)
{
    if (selection->kind == SELECT_PATTERN)
        regfree(&selection->process);
    if (selection->has_thread)
        regfree(&selection->thread);
    free(selection->pattern);
    free(selection->pattern_option);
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
    const char *option = selection->pattern_option;
    const char *at = option ? strstr(command_line, option) : NULL;
    if (at)
        at += strlen(option);
    return at && sym_starts_with(at + strspn(at, "= '\""), selection->pattern);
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

bool selection_wants_thread(const struct selection *selection, const struct sym_stack_trace *trace)
{
    if (selection && selection->main_only)
        return trace->tid == trace->pid;
    return !selection || !selection->has_thread || matches(&selection->thread, trace->thread) ||
           matches(&selection->thread, trace->kernel_name);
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
