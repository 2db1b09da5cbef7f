#include "record/child.h"

#include "cli/messages.h"
#include "process/procfs.h"

#include <errno.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum { STATUS_NOT_EXECUTABLE = 126, STATUS_NOT_FOUND = 127 };

static _Noreturn void run_when_released(int channel, char **argv, bool output_to_stderr)
{
    char word;
    if (recv(channel, &word, 1, 0) != 1)
        _exit(STATUS_FAILED);
    if (output_to_stderr)
        dup2(STDERR_FILENO, STDOUT_FILENO);
    execvp(argv[0], argv);
    int error = errno;
    send(channel, &error, sizeof error, MSG_NOSIGNAL);
    _exit(STATUS_NOT_FOUND);
}

int child_start(struct child *child, char **argv, bool output_to_stderr)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends))
        return message_error("can't start %s: %s; raise `ulimit -n`", argv[0], strerror(errno));
    pid_t pid = fork();
    if (pid == 0) {
        close(ends[0]);
        run_when_released(ends[1], argv, output_to_stderr);
    }
    int error = errno;
    close(ends[1]);
    if (pid < 0) {
        close(ends[0]);
        return message_error("can't start %s: %s; raise `ulimit -u`", argv[0], strerror(error));
    }
    *child = (struct child){.program = argv[0], .pid = pid, .channel = ends[0]};
    return STATUS_OK;
}

void child_release(struct child *child)
{
    child->started = true;
    send(child->channel, "", 1, MSG_NOSIGNAL);
}

void child_close(struct child *child)
{
    close(child->channel);
}

bool child_has_ended(struct child *child)
{
    if (!child->reaped && waitid(P_PID, child->pid, &child->end, WEXITED | WNOHANG) == 0)
        child->reaped = child->end.si_pid;
    return child->reaped;
}

int child_report_exec_failure(struct child *child)
{
    int error;
    if (recv(child->channel, &error, sizeof error, MSG_DONTWAIT) != sizeof error)
        return 0;
    child->started = false;
    message_error("can't run %s: %s; check %s", child->program, strerror(error),
                  error == ENOENT ? "its name and PATH" : "that it is an executable program");
    return error == ENOENT ? STATUS_NOT_FOUND : STATUS_NOT_EXECUTABLE;
}

void child_signal(const struct child *child, int signal)
{
    /* The tree is listed first, since a parent's end hides its children. */
    id_list descendants = {0};
    procfs_descendants(child->pid, &descendants);
    kill(child->pid, signal);
    for (size_t i = 0; i < descendants.count; i++)
        kill(descendants.items[i], signal);
    sym_vector_free(&descendants);
}

int child_status(const struct child *child)
{
    return child->end.si_status + (child->end.si_code == CLD_EXITED ? 0 : STATUS_SIGNALLED);
}
