/* A program with an event loop, signals and a child of its own, which links the sampler. It fails
 * with the number of the line whose check did not hold. Usage: guest METHOD PID */
#include <dirent.h>
#include <libsym/sampler.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#define CHECK(condition)                                                                           \
    ((condition) ? (void)0 : (fprintf(stderr, "line %d: %s\n", __LINE__, #condition), exit(1)))

struct surroundings {
    sighandler_t handlers[NSIG];
    int blocked[NSIG];
    struct rlimit files;
    int priority, descriptors;
};

static uint64_t samples;

static int entries_of(const char *path)
{
    DIR *folder = opendir(path);
    int count = -2;
    while (folder && readdir(folder))
        count++;
    CHECK(folder && !closedir(folder));
    return count;
}

static int is_same(const struct surroundings *left, const struct surroundings *right)
{
    return !memcmp(left->handlers, right->handlers, sizeof left->handlers) &&
           !memcmp(left->blocked, right->blocked, sizeof left->blocked) &&
           left->files.rlim_cur == right->files.rlim_cur && left->priority == right->priority &&
           left->descriptors == right->descriptors;
}

static void look_around(struct surroundings *found)
{
    sigset_t mask;
    memset(found, 0, sizeof *found);
    sigprocmask(SIG_BLOCK, NULL, &mask);
    for (int signal = 1; signal < NSIG; signal++) {
        struct sigaction action = {0};
        sigaction(signal, NULL, &action);
        found->handlers[signal] = action.sa_handler;
        found->blocked[signal] = sigismember(&mask, signal);
    }
    getrlimit(RLIMIT_NOFILE, &found->files);
    found->priority = getpriority(PRIO_PROCESS, 0);
}

static int count(void *user, const struct sym_stack_trace *trace)
{
    CHECK(gettid() == getpid() && trace->pid == *(int32_t *)user);
    CHECK(trace->location_count && trace->weight_ns && trace->process && trace->thread);
    samples += trace->count;
    return 0;
}

static void turn(int loop, sym_sampler *sampler, int timeout_ms)
{
    epoll_wait(loop, &(struct epoll_event){0}, 1, timeout_ms);
    CHECK(!sym_sampler_poll(sampler, 0));
}

static void sample_some(int loop, sym_sampler *sampler)
{
    for (uint64_t enough = samples + 20; samples < enough;)
        turn(loop, sampler, -1);
}

static void check_errors(sym_context *context, struct sym_sampler_options options)
{
    struct sym_problem problem;
    sym_sampler *sampler;
    options.pid = INT32_MAX;
    CHECK(sym_sampler_open(context, &options, &sampler, &problem) == SYM_ESRCH && !sampler);
    CHECK(strstr(problem.text, "no such process") && strchr(problem.text, ';'));
    options.pattern = "a";
    CHECK(sym_sampler_open(context, &options, &sampler, &problem) == SYM_EINVAL);
    CHECK(strstr(problem.text, "one target"));
}

int main(int argc, char **argv)
{
    CHECK(argc == 3);
    int32_t target = (int32_t)strtol(argv[2], NULL, 10);
    struct sym_sampler_options options = {.size = sizeof options,
                                          .pid = target,
                                          .frequency = 499,
                                          .user = &target,
                                          .on_stack = count};
    while (strcmp(sym_sampler_method_name(options.method), argv[1]) != 0)
        CHECK(++options.method <= SYM_SAMPLER_PTRACE);
    pid_t child = fork();
    if (!child)
        return 7;
    struct surroundings before, during;
    int loop = epoll_create1(0), descriptors = entries_of("/proc/self/fd"), status;
    look_around(&before);

    sym_context *context;
    sym_sampler *sampler;
    CHECK(!sym_context_create(NULL, &context));
    check_errors(context, options);
    CHECK(!sym_sampler_open(context, &options, &sampler, NULL));
    CHECK(!epoll_ctl(loop, EPOLL_CTL_ADD, sym_sampler_fd(sampler), &(struct epoll_event){EPOLLIN}));
    sample_some(loop, sampler);
    look_around(&during);
    CHECK(is_same(&before, &during));
    CHECK(options.method == SYM_SAMPLER_PTRACE || entries_of("/proc/self/task") == 1);

    CHECK(!sym_sampler_pause(sampler));
    struct sym_sampler_stats stats = {.size = sizeof stats};
    CHECK(!sym_sampler_stats(sampler, &stats) && stats.method == options.method);
    for (int i = 0; i < 5; i++)
        turn(loop, sampler, 20);
    CHECK(samples == stats.samples);
    CHECK(!sym_sampler_resume(sampler));
    sample_some(loop, sampler);

    sym_sampler_close(sampler);
    sym_context_destroy(context);
    CHECK(entries_of("/proc/self/fd") == descriptors);
    CHECK(waitpid(child, &status, 0) == child && WEXITSTATUS(status) == 7);
    return 0;
}
