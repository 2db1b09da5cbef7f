/* A tape holds what a plugin was asked while one thread was unwound, and what the host answered it.
 * record.c makes one from a live process, and replay.h plays it with neither process nor library.
 *
 * It is a series of entries: a struct tape_entry, its name, and its data, without padding.
 */
#ifndef REPLAY_TAPE_H
#define REPLAY_TAPE_H

#include <libsym/plugin.h>

/* A step's registers give the rest of it. */
#define TAPE_STEP_SIZE offsetof(struct sym_step, frame)

enum tape_kind {
    /* Hooks, which are called again in this order. */
    TAPE_ATTACH,  /* as TAPE_MODULE_AT */
    TAPE_SAMPLE,  /* the TID as `object`, and the thread pointer as `key`, of the hooks after it */
    TAPE_STEP,    /* a struct sym_step */
    TAPE_WALK,    /* the struct sym_native_frame array */
    TAPE_THREADS, /* the flags as `key` */

    /* The host's answers, found by `object` and `key`. One that failed is left out. */
    TAPE_MEMORY,       /* the bytes at an address */
    TAPE_MODULE_BYTES, /* likewise, in a module's file */
    TAPE_EXPORT,       /* these three by name instead: a struct tape_extent */
    TAPE_SYMBOL,
    TAPE_SECTION,
    TAPE_SYMBOL_AT,    /* the symbol's name, and a struct tape_extent */
    TAPE_PROCESS,      /* a struct sym_process_info, up to its start time */
    TAPE_MODULE_AT,    /* the file's base name, and a struct sym_mapped_module */
    TAPE_MAPPING_AT,   /* the file's base name, and a struct sym_mapping */
    TAPE_FOLLOWS_CALL, /* no data */
    TAPE_CODE_RULE,    /* a struct sym_code_rule, by the pc */
    TAPE_FUNCTION_AT,  /* as TAPE_SYMBOL_AT, but perhaps without a name */
    TAPE_REGISTERS,    /* a struct sym_registers, by the native frame's index */
    TAPE_RECOVERED,    /* a struct sym_registers, by the stack pointer of a step */
};

struct tape_entry {
    uint16_t kind;
    uint16_t name_length; /* with its NUL; 0 for none */
    uint32_t object;
    uint64_t key;
    uint64_t length;
};

struct tape_extent {
    uint64_t address, length;
};

#endif
