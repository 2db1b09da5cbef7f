#include "sampler/sampler.h"

#include <errno.h>
#include <sys/epoll.h>

void sampler_push(struct sampler *sampler, struct sym_event event)
{
    event.size = sizeof event;
    sampler_note(sampler, sym_tracker_event(sampler->tracker, &event, SYM_FEED_NOW));
}

void sampler_attach(struct sampler *sampler, int32_t pid)
{
    if (sym_tracker_attach(sampler->tracker, pid) == SYM_ENOMEM)
        sampler_note(sampler, SYM_ENOMEM);
}

int sampler_emit(void *user, const struct sym_stack_trace *trace)
{
    struct sampler *sampler = user;
    sampler_note(sampler, sampler->emit(sampler->driver, trace));
    return 0;
}

bool sampler_watch(const struct sampler *sampler, int fd)
{
    return fd < 0 ||
           !epoll_ctl(sampler->watched, EPOLL_CTL_ADD, fd, &(struct epoll_event){EPOLLIN});
}

void sampler_unwatch(const struct sampler *sampler, int fd)
{
    epoll_ctl(sampler->watched, EPOLL_CTL_DEL, fd, NULL);
}

bool sampler_describe_shortage(int error, struct sym_text *problem)
{
    if (error == EMFILE || error == ENFILE)
        sym_text_add(problem, "too many open files; raise `ulimit -Hn`");
    else if (error == EAGAIN)
        sym_text_add(problem, "can't start a thread; raise `ulimit -u`");
    else
        sym_text_add(problem, "memory ran out");
    return false;
}

void sampler_log(const struct sampler *sampler, int level, const char *format, ...)
{
    if (!sampler->options.log)
        return;
    char message[2 * sizeof(struct sym_problem)];
    va_list values;
    va_start(values, format);
    vsnprintf(message, sizeof message, format, values);
    va_end(values);
    sampler->options.log(sampler->options.user, level, message);
}
