/* One run of a sampler into a profile, for the commands that sample. */
#ifndef SYMTOOL_RECORD_SESSION_H
#define SYMTOOL_RECORD_SESSION_H

#include "record/options.h"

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
    bool *target_exited;   /* is set if only that ended the session; may be NULL */
    struct loop_hook hook; /* which may pause and resume; all zeros for none */
    bool is_shown;         /* as it runs, so samples must not wait long */
    bool endless;          /* so that memory is kept low, whatever the target */
    bool uses_stdout;      /* so that a command's output goes to standard error */
};

/* Samples until the target, the time or a signal ends it, and finishes the profile. Says what is
 * wrong and returns an exit status, which is the command's own if that is not zero. */
int session_run(const struct session_options *options, const struct session_client *client);

/* A sampler holds descriptors for each thread. Call this after starting a child, which would
 * inherit the limit. */
void session_raise_descriptor_limit(void);

#endif
