/* An exiting process closes its files, and nothing interrupts its wait for a FUSE server to hear of
 * that. The files are closed by the last process that shares their table, so one is left behind to
 * do the waiting. */
#include "record/exit.h"

#include "process/procfs.h"

#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

void exit_despite_stalled_files(void)
{
    /* By now, any other thread is one that the library left waiting for a server. */
    if (procfs_status(getpid(), getpid(), "Threads") <= 1)
        return;
    int self = (int)syscall(SYS_pidfd_open, getpid(), 0);
    if (self < 0 || syscall(SYS_clone, CLONE_FILES | SIGCHLD, 0, 0, 0, 0))
        return;
    while (poll(&(struct pollfd){self, POLLIN}, 1, -1) < 0)
        continue;
    /* Whoever reads symtool's output must see its end now. */
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        close(fd);
    _exit(0);
}
