#include "scratch.h"

#include "base/files.h"

#include <errno.h>
#include <fcntl.h>
#include <libsym/sym.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>

static char top[] = "/tmp/libsym-files-XXXXXX";

static void write_file(const char *path, const char *text)
{
    int fd = open(path, O_WRONLY | O_CREAT, 0600);
    append_text(fd, text);
    close(fd);
}

static int make_tree(void **state __attribute__((unused)))
{
    char outside[64];
    if (!mkdtemp(top) || chdir(top) || mkdir("jail", 0700) || mkdir("jail/lib", 0700))
        return -1;
    snprintf(outside, sizeof outside, "%s/name", top);
    write_file("name", "host");
    write_file("jail/name", "jail");
    return symlink("../../../name", "jail/lib/up") || symlink("/name", "jail/lib/absolute") ||
           symlink(outside, "jail/out") || symlink("loop", "jail/loop") ||
           symlink("/lib", "jail/folder") || mkfifo("jail/fifo", 0600);
}

static int remove_tree(void **state __attribute__((unused)))
{
    return remove_folder(top);
}

static void check_jail(void)
{
    struct root *root;
    assert_int_equal(root_open("jail", &root), 0);
    const char *inside[] = {"/name",         "name",         "/../name",        "/lib/up",
                            "/lib/absolute", "/folder/./up", "//folder/../name"};
    for (size_t i = 0; i < sizeof inside / sizeof *inside; i++) {
        char text[5] = "";
        int fd = root_open_file(root, inside[i]);
        assert_true(fd >= 0);
        assert_int_equal(file_read_at(fd, 0, text, 4), 0);
        assert_string_equal(text, "jail");
        assert_int_equal(file_read_at(fd, 1, text, 4), SYM_ETRUNCATED);
        close(fd);
    }
    assert_int_equal(root_open_file(root, "/out"), SYM_ENOENT);
    assert_int_equal(root_open_file(root, "/loop"), SYM_ENOENT);
    assert_int_equal(root_open_file(root, "/fifo"), SYM_EFORMAT);
    assert_int_equal(root_open_file(root, "/lib"), SYM_EFORMAT);
    root_unref(root);
}

TEST(paths_stay_inside_their_root)
{
    check_jail();
    assert_int_equal(root_open_file(NULL, "jail/fifo"), SYM_EFORMAT);
    assert_int_equal(root_open_file(NULL, "/dev/zero"), SYM_EFORMAT);
}

/* The filter lasts, so this test comes last. */
TEST(and_on_a_kernel_without_openat2)
{
    struct sock_filter filter[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_openat2, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | ENOSYS),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog program = {4, filter};
    assert_int_equal(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), 0);
    assert_int_equal(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program), 0);
    check_jail();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(paths_stay_inside_their_root),
        cmocka_unit_test(and_on_a_kernel_without_openat2),
    };
    return cmocka_run_group_tests(tests, make_tree, remove_tree);
}
