/* Containers from cgroup paths, and a live profile whose sink has it forget. */
#include "profile/profile.h"
#include "profile/sink.h"
#include "samplers/containers.h"
#include "unit.h"

#include <semaphore.h>
#include <unistd.h>

#define ID "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"
#define OUTER "ffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffff"
#define UID "0f1e2d3c-4b5a-6978-8796-a5b4c3d2e1f0"
#define SLICE_UID "0f1e2d3c_4b5a_6978_8796_a5b4c3d2e1f0"
#define HASH "00112233445566778899aabbccddeeff"

TEST(every_runtimes_spelling_gives_its_container_and_pod)
{
    static const char *const cases[][3] = {
        {"0::/system.slice/docker-" ID ".scope\n", ID, ""},
        {"12:rdma:/\n11:cpu,cpuacct:/docker/" ID "\n0::/\n", ID, ""},
        {"4:memory:/kubepods/burstable/pod" UID "/" ID "\n", ID, UID},
        {"0::/kubepods/pod" HASH "/crio-" ID "\n", ID, HASH},
        {"0::/kubepods.slice/kubepods-pod" SLICE_UID ".slice/cri-containerd-" ID ".scope", ID, UID},
        {"0::/kubepods.slice/kubepods-pod" SLICE_UID ".slice/crio-" ID ".scope/container", ID, UID},
        {"1:cpu:/system.slice/kubepods-pod" SLICE_UID ".slice:cri-containerd:" ID "\n", ID, UID},
        {"0::/../../pod" UID "/" ID "\n", ID, UID},
        {"0::/machine.slice/machine-libpod_pod_" OUTER ".slice/libpod-" ID ".scope\n", ID, ""},
        {"0::/libpod_parent/libpod-" ID "\n", ID, ""},
        {"0::/docker/" OUTER "/kubepods/pod" UID "/" ID "\n", ID, UID},
        {"0::/kubepods-pod" SLICE_UID ".slice/crio-conmon-" ID ".scope\n", "", UID},
        {"0::/machine-libpod_pod_" OUTER ".slice/libpod-conmon-" ID ".scope\n", "", ""},
        {"0::/system.slice/podman.service/" ID "0\n", "", ""},
        {"0::/\n", "", ""},
        {"", "", ""},
    };
    for (size_t i = 0; i < SYM_COUNT(cases); i++) {
        struct container container = container_of_cgroups(cases[i][0]);
        assert_string_equal(container.id, cases[i][1]);
        assert_string_equal(container.pod, cases[i][2]);
    }
}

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
        cmocka_unit_test(every_runtimes_spelling_gives_its_container_and_pod),
        cmocka_unit_test(a_profile_that_forgets_stays_small_and_goes_on_measuring),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
