/* symtool record: samples its targets, and writes the profile. */
#include "formats/write/output.h"
#include "record/session.h"

static const struct option_spec pause_option_specs[] = {
    {0, "paused", NULL, OPTION_FLAG, offsetof(struct control_options, paused),
     "sample nothing until the FIFO says 'resume'"},
    {0},
};

static const struct option_spec live_option_specs[] = {
    {0, "live", NULL, OPTION_FLAG, offsetof(struct session_options, live),
     "with --event alloc, keep only the native memory that is not freed by the end"},
    {0},
};

static int create_profile(void *output, const struct profile_options *options, sym_context *context,
                          struct profile **profile)
{
    return output_create_profile(output, options, context, profile);
}

static int run(const struct command *command, int argc, char **argv)
{
    struct session_options options = {0};
    struct output_options output = {.default_path = "profile.symrec"};
    options.program =
        options_parse(command, argc, argv,
                      (struct option_group[]){{session_option_specs, &options},
                                              {live_option_specs, &options},
                                              {control_option_specs, &options.control},
                                              {pause_option_specs, &options.control},
                                              {output_option_specs, &output},
                                              {view_option_specs, &output},
                                              {symbol_option_specs, &options.symbols},
                                              {0}});
    int status = session_check(command, &options);
    if (status)
        return status;
    char title[SESSION_TITLE_SIZE];
    output.title = session_describe(&options, title);
    struct session_client client = {.create_profile = create_profile,
                                    .user = &output,
                                    .uses_stdout = output_is_stdout(&output)};
    return session_run(&options, &client);
}

const struct command record_command = {
    .name = "record",
    .summary = "Sample a process or a command, and write its profile",
    .usage = "[OPTION...] " SESSION_TARGETS,
    .details =
        "Threads and children that start later are followed. The recording ends with the target,\n"
        "after -d, or at Ctrl-C or SIGTERM; a command that still runs is then asked to end.\n"
        "Without -o or -f, the profile goes to profile.symrec.\n"
        "\n"
        "  symtool record -- python3 app.py\n"
        "  symtool record -p 4242 -d 30 -o app.folded\n"
        "  symtool record --event syscall:fsync -p 4242 -d 30 -f text",
    .runs_program = true,
    .run = run,
};
