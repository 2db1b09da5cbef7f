#include "serve/worker.h"

#include "serve/answer.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <libsym/kit/clock.h>
#include <linux/capability.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define PATIENCE_SECONDS 600
#define MOST_ANSWER_BYTES (256U << 20)
#define NICENESS 10

/* A worker writes its answer to standard output, and then its outcome to standard input's place. */
#define OUTCOME_FD STDIN_FILENO

static int spawn(pid_t *pid, struct store *store, int answer, int report, bool compares,
                 char **words)
{
    char program[] = "symtool", command[] = "serve", option[] = WORKER_ARGUMENT;
    char profile[] = "profile", diff[] = "diff", foreign[] = "foreign", own[] = "own";
    struct stored_file current = store_current_file(store);
    char start[24], length[24];
    snprintf(start, sizeof start, "%" PRIu64, current.start_ms);
    snprintf(length, sizeof length, "%" PRIu64, current.length_ms);
    char *arguments[MOST_PARAMETERS + 8] = {program,
                                            command,
                                            option,
                                            compares ? diff : profile,
                                            store->has_foreign_files ? foreign : own,
                                            start,
                                            length};
    for (size_t i = 0; i < MOST_PARAMETERS && words[i]; i++)
        arguments[7 + i] = words[i];
    posix_spawn_file_actions_t actions;
    int error = posix_spawn_file_actions_init(&actions);
    if (error)
        return error;
    if (posix_spawn_file_actions_addfchdir_np(&actions, store->directory.fd) ||
        posix_spawn_file_actions_adddup2(&actions, report, OUTCOME_FD) ||
        posix_spawn_file_actions_adddup2(&actions, answer, STDOUT_FILENO))
        error = ENOMEM;
    else /* This is the running program even after an upgrade has replaced its file. */
        error = posix_spawn(pid, "/proc/self/exe", &actions, NULL, arguments, environ);
    posix_spawn_file_actions_destroy(&actions);
    return error;
}

static void await_outcome(int report, int client, struct outcome *outcome)
{
    struct pollfd watched[] = {{report, POLLIN}, {client, POLLRDHUP}};
    int ready;
    do
        ready = poll(watched, SYM_COUNT(watched), PATIENCE_SECONDS * 1000);
    while (ready < 0 && errno == EINTR);
    if (!ready)
        outcome_fail(outcome, HTTP_TOO_MUCH, "That took over %d s. Pick a shorter time range.",
                     PATIENCE_SECONDS);
    else if (!watched[0].revents)
        outcome_fail(outcome, HTTP_BAD_REQUEST, "The connection was closed.");
    else if (read(report, outcome, sizeof *outcome) != sizeof *outcome)
        outcome_fail(outcome, HTTP_BROKEN,
                     "The query was killed, perhaps for memory. Pick a shorter time range.");
}

int worker_ask(struct store *store, bool compares, char **words, int client,
               struct outcome *outcome)
{
    int answer = memfd_create("answer", MFD_CLOEXEC), report[2] = {-1, -1};
    int error = answer < 0 || pipe2(report, O_CLOEXEC) ? errno : 0;
    pid_t pid = 0;
    if (!error) {
        error = spawn(&pid, store, answer, report[1], compares, words);
        close(report[1]);
    }
    if (error) {
        outcome_fail(outcome, HTTP_BROKEN, "Cannot start the query: %s.", strerror(error));
    } else {
        await_outcome(report[0], client, outcome);
        if (outcome->status != HTTP_OK)
            kill(pid, SIGKILL);
        while (waitpid(pid, NULL, 0) < 0 && errno == EINTR)
            continue;
    }
    if (report[0] >= 0)
        close(report[0]);
    if (outcome->status == HTTP_OK)
        return answer;
    if (answer >= 0)
        close(answer);
    return -1;
}

/* Root can read another user's private files only with a capability. */
static void drop_capabilities(bool reads_foreign_files)
{
    struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct had[_LINUX_CAPABILITY_U32S_3],
        kept[_LINUX_CAPABILITY_U32S_3] = {0};
    if (reads_foreign_files && !syscall(SYS_capget, &header, had))
        kept[0].effective = kept[0].permitted = had[0].permitted & CAP_TO_MASK(CAP_DAC_READ_SEARCH);
    syscall(SYS_capset, &header, kept);
}

/* A worker gives up its privileges, yields the CPU, and is the first to go when memory is short. */
static void confine(bool reads_foreign_files)
{
    prctl(PR_SET_NAME, "symtool-query");
    setpriority(PRIO_PROCESS, 0, NICENESS);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){MOST_ANSWER_BYTES, MOST_ANSWER_BYTES});
    struct writer score = {.fd = open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC)};
    if (score.fd >= 0) {
        write_string(&score, "1000");
        writer_flush(&score);
        writer_free(&score);
        close(score.fd);
    }
    drop_capabilities(reads_foreign_files);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
}

int worker_main(char **arguments)
{
    if (!arguments[0] || !arguments[1] || !arguments[2] || !arguments[3])
        return STATUS_USAGE;
    confine(!strcmp(arguments[1], "foreign"));
    struct outcome outcome = {.status = HTTP_OK, .thinning = 1};
    struct query query;
    struct writer out = {.fd = STDOUT_FILENO};
    if (query_parse(&query, !strcmp(arguments[0], "diff"), arguments + 4, &outcome)) {
        query.current = (struct stored_file){strtoull(arguments[2], NULL, 10),
                                             strtoull(arguments[3], NULL, 10)};
        answer_query(&query, &out, &outcome);
    }
    writer_free(&out);
    return write(OUTCOME_FD, &outcome, sizeof outcome) == sizeof outcome ? STATUS_OK
                                                                         : STATUS_FAILED;
}
