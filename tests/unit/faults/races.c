/* For tests/live/faults, under ThreadSanitizer: races locked|unlocked CACHE_DIR FILE [PID...]
 * Several threads make the same calls on one new context, and each must get what one gets alone.
 * "unlocked" makes libsym's locks do nothing, to show that the sanitizer would notice. */
#include "calls.h"

#include <libsym/kit/vector.h>

#include <err.h>
#include <pthread.h>

#define THREADS 4

struct runner {
    pthread_t thread;
    struct world world;
    const struct call *calls;
    char transcript[MAX_TRANSCRIPT];
};

static bool unlocked;
static pthread_barrier_t start;

#define WRAP(name)                                                                                 \
    int __real_##name(pthread_mutex_t *lock);                                                      \
    int __wrap_##name(pthread_mutex_t *lock);                                                      \
    int __wrap_##name(pthread_mutex_t *lock)                                                       \
    {                                                                                              \
        return unlocked ? 0 : __real_##name(lock);                                                 \
    }
WRAP(pthread_mutex_lock)
WRAP(pthread_mutex_unlock)

static void *run(void *argument)
{
    struct runner *runner = argument;
    struct sym_text transcript = sym_text_in(runner->transcript, sizeof runner->transcript);
    for (const struct call *call = runner->calls; call->name; call++) {
        pthread_barrier_wait(&start);
        int error = call->make(&runner->world, &transcript);
        if (error)
            errx(1, "%s: %s", call->name, sym_strerror(error));
    }
    world_clear(&runner->world);
    return NULL;
}

static void run_together(struct runner *runners, unsigned count, const struct world *shared)
{
    pthread_barrier_init(&start, NULL, count);
    for (unsigned i = 0; i < count; i++) {
        runners[i].world = *shared;
        runners[i].calls = shared->subject->pid ? shared_process_calls : shared_file_calls;
        if (pthread_create(&runners[i].thread, NULL, run, &runners[i]))
            errx(2, "can't start a thread");
    }
    for (unsigned i = 0; i < count; i++)
        pthread_join(runners[i].thread, NULL);
    pthread_barrier_destroy(&start);
}

/* In the second round, tables are built again or come from the cache. */
static void race(const struct subject *subject)
{
    static struct runner rounds[2][THREADS], alone;
    struct world shared = {subject};
    if (world_open(&shared, NULL))
        errx(2, "can't make a context");
    for (size_t round = 0; round < SYM_COUNT(rounds); round++) {
        run_together(rounds[round], THREADS, &shared);
        sym_context_trim(shared.context, 0);
    }
    run_together(&alone, 1, &shared);
    sym_context_destroy(shared.context);
    for (size_t round = 0; round < SYM_COUNT(rounds); round++)
        for (size_t i = 0; i < THREADS; i++)
            if (strcmp(rounds[round][i].transcript, alone.transcript) != 0)
                errx(1, "a thread got\n%s\nand not\n%s", rounds[round][i].transcript,
                     alone.transcript);
    fputs(alone.transcript, stdout);
}

int main(int argc, char **argv)
{
    static struct subject subject;
    if (argc < 4)
        return 2;
    unlocked = !strcmp(argv[1], "unlocked");
    /* With so few descriptors, threads close each other's files. */
    subject.options = (struct sym_context_options){.cache_dir = argv[2], .max_open_files = 2};
    subject_of_file(&subject, argv[3]);
    race(&subject);
    subject.options.flags = SYM_CONTEXT_NO_DEBUG_INFO;
    for (int i = 4; i < argc; i++) {
        subject_of_process(&subject, (int32_t)strtol(argv[i], NULL, 10));
        race(&subject);
        subject.module_flags = SYM_LIST_MANAGED_ONLY; /* the rest is slow, and is the same */
    }
    return 0;
}
