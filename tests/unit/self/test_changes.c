/* The calling process's handle, while the program loads libraries, forks and closes descriptors. */
#include "inside.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <libsym/kit/text.h>
#include <sys/wait.h>
#include <unistd.h>

#define DESCRIPTORS 64

static struct taken taken;

FRAME int capture(void)
{
    int error = sym_capture_signal(self, NULL, taken.record, sizeof taken.record, &taken.length);
    STAY();
    return error;
}

FRAME int unwind(void)
{
    int error = sym_unwind_here(self, stack);
    STAY();
    return error;
}

struct twin {
    void *library;
    int (*function)(int (*)(void));
};

static struct twin load(const char *name)
{
    char path[sizeof TWIN_PREFIX + 16];
    snprintf(path, sizeof path, TWIN_PREFIX "%s.so", name);
    void *library = dlopen(path, RTLD_NOW);
    assert_non_null(library);
    return (struct twin){library, dlsym(library, name)};
}

/* The loader gives the second the first one's place, or these tests would prove nothing. */
static struct twin swap(struct twin old, const char *name)
{
    dlclose(old.library);
    struct twin new = load(name);
    assert_ptr_equal(new.function, old.function);
    return new;
}

static const char *const pairs[][2] = {{"left", "rite"}, {"east", "west"}};

TEST(unwinding_here_follows_each_swap_at_once)
{
    for (size_t pair = 0; pair < 2; pair++) {
        struct twin twin = load(pairs[pair][0]);
        for (int i = 0; i < 6; i++) {
            assert_int_equal(twin.function(unwind), 1);
            assert_whole_with(names_of_stack(), pairs[pair][i % 2]);
            twin = swap(twin, pairs[pair][(i + 1) % 2]);
        }
        dlclose(twin.library);
    }
}

TEST(a_new_library_is_late_until_it_has_been_seen)
{
    struct twin twin = load("left");
    twin.function(capture);
    assert_non_null(strstr(names_of_record(&taken), "capture;left?;a_new_library"));
    twin.function(capture);
    assert_whole_with(names_of_record(&taken), "capture;left;a_new_library");
    dlclose(twin.library);
}

TEST(a_record_never_gets_the_name_of_another_library)
{
    for (size_t pair = 0; pair < 2; pair++) {
        const char *first = pairs[pair][0], *second = pairs[pair][1];
        struct twin twin = load(first);
        assert_int_equal(sym_process_refresh(self), 0);

        twin.function(capture); /* and the library goes before the record is unwound */
        twin = swap(twin, second);
        assert_whole_with(names_of_record(&taken), first);
        assert_int_equal(sym_process_refresh(self), 0);
        assert_true(sym_ends_with(names_of_record(&taken), "capture;[code-unloaded];"));

        twin = swap(twin, first); /* which comes and goes unseen */
        twin.function(capture);
        twin = swap(twin, second);
        assert_true(sym_ends_with(names_of_record(&taken), "capture;[code-unloaded];"));

        twin = swap(twin, first); /* which only the record brings to light */
        twin.function(capture);
        assert_true(sym_ends_with(names_of_record(&taken), "capture;[code-unloaded];"));
        twin.function(capture);
        assert_whole_with(names_of_record(&taken), first);
        dlclose(twin.library);
    }
}

/* A failed assertion would run the other tests in the child too. */
static void in_child(bool (*succeeds)(void))
{
    pid_t child = fork();
    if (!child)
        _exit(!succeeds());
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
}

static int is_other_thread(void *user, const struct sym_thread *thread)
{
    (void)user;
    return thread->tid != getpid();
}

/* Only the child has this library, so the parent's mappings would not name it. */
static bool names_its_own_library(void)
{
    return !capture() && load("left").function(unwind) == 1 &&
           strstr(names_of_stack(), "unwind;left;names_its_own_library;") &&
           strstr(names_of_record(&taken), "capture;names_its_own_library;") &&
           !sym_process_threads(self, 0, is_other_thread, NULL);
}

static bool has_such_a_child(void)
{
    in_child(names_its_own_library);
    return names_its_own_library();
}

TEST(the_handle_is_the_childs_after_a_fork)
{
    assert_int_equal(unwind(), 0);
    in_child(has_such_a_child);
    assert_int_equal(unwind(), 0);
    assert_whole_with(names_of_stack(), "unwind;the_handle_is_the_childs_after_a_fork;");
}

/* Nothing has been read of the modules yet, so they must be opened again. */
static bool leaves_the_programs_descriptors_alone(void)
{
    struct sym_stats stats = {.size = sizeof stats};
    bool is_well = !sym_context_stats(context, &stats) && stats.open_files > 2;
    for (int fd = 3; fd < DESCRIPTORS; fd++)
        close(fd);
    for (int fd = 3; fd < DESCRIPTORS; fd++)
        is_well &= open("/dev/null", O_WRONLY) == fd;
    is_well &= load("east").function(unwind) == 1 && !strchr(names_of_stack(), '[') &&
               strstr(names_of_stack(), "unwind;east;leaves_the_programs_descriptors_alone;");
    close_self(NULL);
    for (int fd = 3; fd < DESCRIPTORS; fd++)
        is_well &= write(fd, "", 1) == 1;
    return is_well;
}

TEST(descriptors_are_closed_and_their_numbers_used_again)
{
    in_child(leaves_the_programs_descriptors_alone);
}

#define ON_A_NEW_HANDLE(test) cmocka_unit_test_setup_teardown(test, open_self, close_self)

int main(void)
{
    const struct CMUnitTest tests[] = {
        ON_A_NEW_HANDLE(unwinding_here_follows_each_swap_at_once),
        ON_A_NEW_HANDLE(a_new_library_is_late_until_it_has_been_seen),
        ON_A_NEW_HANDLE(a_record_never_gets_the_name_of_another_library),
        ON_A_NEW_HANDLE(the_handle_is_the_childs_after_a_fork),
        ON_A_NEW_HANDLE(descriptors_are_closed_and_their_numbers_used_again),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
