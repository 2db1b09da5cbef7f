/* libbacktrace reads only the modules that dl_iterate_phdr() reports, so the linker wraps that call
 * and it reports the debug file. */
#include "lookup.h"

#include <link.h>

#include BACKTRACE_HEADER

typedef int module_visitor(struct dl_phdr_info *info, size_t size, void *data);

struct symbolizer {
    struct backtrace_state *state;
    const char *debug_file;
};

struct visit {
    frame_visitor *visitor;
    void *user;
};

static struct symbolizer the_symbolizer;

int __wrap_dl_iterate_phdr(module_visitor *visit, void *data);

int __wrap_dl_iterate_phdr(module_visitor *visit, void *data)
{
    struct dl_phdr_info info = {.dlpi_name = the_symbolizer.debug_file};
    return visit(&info, sizeof info, data);
}

static void ignore_error(void *data, const char *message, int number)
{
    (void)data, (void)message, (void)number;
}

struct symbolizer *symbolizer_open(const char *binary, const char *debug_dir,
                                   const char *debug_file)
{
    (void)binary, (void)debug_dir;
    the_symbolizer.debug_file = debug_file;
    /* As the executable it gets this position-independent program, which it then leaves unread. */
    the_symbolizer.state = backtrace_create_state(NULL, 0, ignore_error, NULL);
    return the_symbolizer.state ? &the_symbolizer : NULL;
}

static int pass_frame(void *data, uintptr_t address, const char *file, int line,
                      const char *function)
{
    const struct visit *visit = data;
    visit->visitor(visit->user, address, function, file, (unsigned)line);
    return 0;
}

bool symbolizer_look_up(struct symbolizer *symbolizer, const uint64_t *addresses, size_t count,
                        frame_visitor *visit, void *user)
{
    struct visit data = {visit, user};
    for (size_t i = 0; i < count; i++)
        backtrace_pcinfo(symbolizer->state, addresses[i], pass_frame, ignore_error, &data);
    return true;
}
