/* The options of the commands that sample: their targets and their sampler. */
#ifndef SYMTOOL_RECORD_OPTIONS_H
#define SYMTOOL_RECORD_OPTIONS_H

#include "cli/symbols.h"
#include "profile/custom_labels.h"
#include "record/control.h"

#define SESSION_TARGETS "(-p PID | -a | --cgroup DIR | --target PROCESS[:THREAD] | -- COMMAND...)"

enum session_mode { MODE_CPU, MODE_WALL };

/* All zeros is the default. */
struct session_options {
    const char *memory;
    uint64_t memory_budget; /* from `memory`, by session_check() */
    int32_t pid, frequency;
    double seconds;
    int sampler; /* enum sym_sampler_method */
    int mode;    /* enum session_mode */
    bool gil, all, tasks, live;
    const char *event, *every_text;
    uint64_t every; /* from `every_text`, by session_check() */
    const char *cgroup, *pattern;
    const char *service;
    struct option_strings label_pairs;
    /* From those two, by session_check(). */
    const char *labels[LABEL_COUNT];
    struct custom_labels custom;
    char **program;                 /* the operands */
    struct symbol_options symbols;  /* a group of its own, with symbol_option_specs */
    struct control_options control; /* likewise, with control_option_specs */
};

extern const struct option_spec session_option_specs[];

int session_count_targets(const struct session_options *options);

/* Checks the options and fills in their defaults. Says what is wrong and returns an exit status. */
int session_check(const struct command *command, struct session_options *options);

#define SESSION_TITLE_SIZE 200

/* Such as "process 4242". Returns `buffer`. */
const char *session_describe(const struct session_options *options,
                             char buffer[static SESSION_TITLE_SIZE]);

/* Completes "no samples were recorded: ". */
const char *session_why_empty(const struct session_options *options);

/* The process of a PID or a TID. If it can't be read, this says why and returns 0. */
int32_t session_find_process(int32_t id);

#endif
