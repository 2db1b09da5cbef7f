/* What the commands that sample share: the choice of targets and sampler, and one run of it. */
#ifndef SYMTOOL_SAMPLERS_SESSION_H
#define SYMTOOL_SAMPLERS_SESSION_H

#include "cli/symbols.h"
#include "profile/profile.h"
#include "samplers/recording.h"
#include "spans/control.h"

#include <libsym/kit/text.h>

#define SESSION_TARGETS "(-p PID | -a | --cgroup DIR | --target PROCESS[:THREAD] | -- COMMAND...)"

enum session_mode { MODE_CPU, MODE_WALL };

/* All zeros is the default. */
struct session_options {
    int32_t pid, frequency;
    double seconds;
    int sampler; /* 0 for auto, else one more than its index in sampler_types */
    int mode;    /* enum session_mode */
    bool gil, all;
    const char *cgroup, *pattern;
    const char *service;
    char **program;                 /* the operands */
    struct symbol_options symbols;  /* a group of its own, with symbol_option_specs */
    struct control_options control; /* likewise, with control_option_specs */
};

extern const struct option_spec session_option_specs[];

/* Checks the options and fills in their defaults. Says what is wrong and returns an exit status. */
int session_check(const struct command *command, struct session_options *options);

#define SESSION_TITLE_SIZE 200

/* Such as "process 4242". Returns `buffer`. */
const char *session_describe(const struct session_options *options,
                             char buffer[static SESSION_TITLE_SIZE]);

/* The command's part in a session. Its functions say what is wrong and return an exit status. */
struct session_client {
    /* Calls profile_create() with a sink of its own, or output_create_profile(). */
    int (*create_profile)(void *user, const struct profile_options *options, sym_context *context,
                          struct profile **profile);
    /* Called just before sampling, when threads may be started. May be NULL. A thread ends the
     * session, and its command, by sending the process SIGTERM. A sink that fails ends just the
     * sampling. */
    int (*begin)(void *user);
    /* Passes on the output that it captures of a command that outlives the profile. May be NULL. */
    void (*relay)(void *user);
    void *user;
    struct recording_hook hook; /* which may pause and resume; all zeros for none */
    bool paused;                /* at first */
    bool is_shown;              /* as it runs, so samples must not wait long */
    bool endless;               /* so that memory is kept low, whatever the target */
    bool uses_stdout;           /* so that a command's output goes to standard error */
};

/* Samples until the target, the time or a signal ends it, and finishes the profile. Says what is
 * wrong and returns an exit status, which is the command's own if that is not zero. */
int session_run(const struct session_options *options, const struct session_client *client);

#endif
