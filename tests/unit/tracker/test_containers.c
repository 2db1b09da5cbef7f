/* Containers from cgroup paths. */
#include "tracker/containers.h"
#include "unit.h"

#include <libsym/kit/vector.h>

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

TEST(the_innermost_service_or_scope_is_the_unit)
{
    static const char *const cases[][2] = {
        {"0::/system.slice/nginx.service\n", "nginx.service"},
        {"0::/system.slice/_cpu.service/workers\n", "cpu.service"},
        {"0::/user.slice/user-7.slice/user@7.service/app.slice/sync.service\n", "sync.service"},
        {"3:cpu:/user.slice/user@7.service\n1:name=systemd:/session-2.scope\n0::/\n",
         "session-2.scope"},
        {"0::/system.slice/web.service/libpod-payload-" ID "\n", "web.service"},
        {"0::/system.slice/docker-" ID ".scope\n", ""},
        {"0::/system.slice/containerd.service/kubepods-pod" SLICE_UID ".slice:cri-containerd:" ID,
         ""},
        {"0::/system.slice\n", ""},
    };
    for (size_t i = 0; i < SYM_COUNT(cases); i++)
        assert_string_equal(container_of_cgroups(cases[i][0]).unit, cases[i][1]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_runtimes_spelling_gives_its_container_and_pod),
        cmocka_unit_test(the_innermost_service_or_scope_is_the_unit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
