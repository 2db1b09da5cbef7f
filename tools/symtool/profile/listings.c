/* The runtimes and modules that the text view of a snapshot lists. */
#include "profile/state.h"

#include <libsym/kit/text.h>

/* "NAME VERSION (PATH): REMARK", of which any part may be missing. */
static int add_note(struct profile *profile, int32_t pid, const char *topic, const char *name,
                    const char *version, const char *path, const char *remark)
{
    char buffer[4096];
    struct sym_text text = sym_text_in(buffer, sizeof buffer);
    sym_text_add(&text, name ? name : path ? sym_base_name(path) : "?");
    if (version)
        sym_text_printf(&text, " %s", version);
    if (path)
        sym_text_printf(&text, " (%s)", path);
    if (remark)
        sym_text_printf(&text, ": %s", remark);
    profile_settle(profile);
    if (!tables_add_note(&profile->tables, (struct note){topic, buffer, pid}))
        profile->error = SYM_ENOMEM;
    return profile->error;
}

int profile_add_runtime(struct profile *profile, int32_t pid, const struct sym_runtime *runtime)
{
    const char *state = runtime->state == SYM_RUNTIME_STARTING      ? "still starting"
                        : runtime->state == SYM_RUNTIME_UNSUPPORTED ? "not supported"
                                                                    : NULL;
    return add_note(profile, pid, "runtime", runtime->name, runtime->version, runtime->module,
                    runtime->remedy ? runtime->remedy : state);
}

int profile_add_module(struct profile *profile, int32_t pid, const struct sym_module *module)
{
    return add_note(profile, pid, "module", module->name, module->version, module->path,
                    module->reason ? sym_reason_name(module->reason) : NULL);
}
