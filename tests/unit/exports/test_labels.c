/* A live profile whose sink has it forget. */
#include "profile/profile.h"
#include "profile/sink.h"
#include "unit.h"

#include <semaphore.h>
#include <unistd.h>

struct forgetful {
    struct sink sink;
    uint64_t samples, lost;
    size_t most_frames;
    bool measured_here;
    sem_t took, measured;
};

static bool forgets(struct sink *sink, const struct tables *tables)
{
    struct forgetful *forgetful = (struct forgetful *)sink;
    forgetful->samples += tables->samples;
    forgetful->lost += tables->lost.samples;
    forgetful->most_frames = SYM_MAX(forgetful->most_frames, tables->frames.entries.count);
    if (tables->samples)
        sem_post(&forgetful->took);
    if (tables->measurements.count) {
        const struct origin *origin = tables_origin(tables, tables->measurements.items[0].origin);
        forgetful->measured_here =
            origin->pid == getpid() && !strcmp(origin->labels[LABEL_HOST], "here");
        sem_post(&forgetful->measured);
    }
    return true;
}

static int finish(struct sink *sink, const struct tables *tables)
{
    (void)sink;
    return (int)tables->samples;
}

TEST(a_profile_that_forgets_stays_small_and_goes_on_measuring)
{
    struct forgetful forgetful = {
        .sink = {.wants_timeline = true, .forgets = forgets, .finish = finish}};
    sem_init(&forgetful.took, 0, 0);
    sem_init(&forgetful.measured, 0, 0);
    sym_context *context;
    struct sym_context_options options = {.size = sizeof options, .flags = SYM_CONTEXT_NO_PLUGINS};
    assert_int_equal(sym_context_create(&options, &context), 0);
    struct profile *profile = profile_create(
        context, &(struct profile_options){.kind = PROFILE_LIVE, .labels[LABEL_HOST] = "here"},
        &forgetful.sink);
    profile_start(profile);
    for (uint64_t address = 1; address <= 3; address++) {
        profile_add_lost(profile, 2);
        assert_int_equal(profile_add(profile, &(struct sample){.origin.pid = getpid()},
                                     &(struct sym_location){address}, 1),
                         0);
        sem_wait(&forgetful.took);
    }
    sem_wait(&forgetful.measured);
    assert_int_equal(profile_finish(profile), 0);
    assert_int_equal(forgetful.samples, 3);
    assert_int_equal(forgetful.lost, 6);
    assert_int_equal(forgetful.most_frames, 1);
    assert_true(forgetful.measured_here);
    sym_context_destroy(context);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_profile_that_forgets_stays_small_and_goes_on_measuring),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
