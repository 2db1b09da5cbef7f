#include "calls.h"

#include <libsym/kit/vector.h>

#include <dirent.h>
#include <err.h>
#include <fcntl.h>
#include <gelf.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

void subject_of_file(struct subject *subject, const char *path)
{
    subject->path = path;
    subject->start = subject->end = 0;
    int fd = open(path, O_RDONLY);
    elf_version(EV_CURRENT);
    Elf *elf = elf_begin(fd, ELF_C_READ, NULL);
    GElf_Phdr segment;
    for (int i = 0; gelf_getphdr(elf, i, &segment); i++)
        if (segment.p_type == PT_LOAD && (segment.p_flags & PF_X)) {
            subject->start = segment.p_vaddr;
            subject->end = segment.p_vaddr + segment.p_memsz;
        }
    if (!subject->end)
        errx(2, "%s has no code", path);
    elf_end(elf);
    close(fd);
}

static void stop_threads(struct subject *subject)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/task", subject->pid);
    DIR *tasks = opendir(path);
    for (const struct dirent *task; tasks && (task = readdir(tasks));) {
        int32_t tid = (int32_t)strtol(task->d_name, NULL, 10);
        if (tid && subject->thread_count < MAX_THREADS && !ptrace(PTRACE_SEIZE, tid, 0, 0) &&
            !ptrace(PTRACE_INTERRUPT, tid, 0, 0) && waitpid(tid, NULL, __WALL) == tid)
            subject->samples[subject->thread_count++].tid = tid;
    }
    if (!tasks || !subject->thread_count)
        err(2, "can't stop process %d", subject->pid);
    closedir(tasks);
}

static void read_maps(struct subject *subject)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/maps", subject->pid);
    FILE *file = fopen(path, "r");
    if (!file)
        err(2, "%s", path);
    subject->maps[fread(subject->maps, 1, sizeof subject->maps - 1, file)] = '\0';
    fclose(file);
}

void subject_of_process(struct subject *subject, int32_t pid)
{
    subject->pid = pid;
    subject->thread_count = 0;
    stop_threads(subject);
    read_maps(subject);

    struct sym_context_options bare = {.size = sizeof bare, .flags = SYM_CONTEXT_NO_PLUGINS};
    struct sym_process_options options = {.size = sizeof options, .pid = pid};
    sym_context *context;
    sym_process *process;
    if (sym_context_create(&bare, &context) || sym_process_create(context, &options, &process))
        errx(2, "can't read process %d", pid);
    for (size_t i = 0; i < subject->thread_count; i++) {
        struct sym_sample *sample = &subject->samples[i];
        sample->size = sizeof *sample;
        if (sym_capture(process, sample->tid, sample))
            errx(2, "can't capture thread %d", sample->tid);
        sample->flags = SYM_SAMPLE_STOPPED;
        sample->time_ns = sample->window_count = 0;
        sample->windows = NULL;
    }
    sym_process_destroy(process);
    sym_context_destroy(context);
}
