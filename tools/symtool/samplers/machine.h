/* The registers of the machine that symtool runs on. REGISTER_MASK is what perf is asked for, and
 * REGISTER_SLOT() gives the slot in a sample of each value that it then records. */
#ifndef SYMTOOL_SAMPLERS_MACHINE_H
#define SYMTOOL_SAMPLERS_MACHINE_H

#include <errno.h>
#include <libsym/sym.h>
#include <sys/syscall.h>

#if defined(__x86_64__)
#define SP_SLOT SYM_X86_RSP
#define FIRST_ARGUMENT_SLOT SYM_X86_RDI
#define SECOND_ARGUMENT_SLOT SYM_X86_RSI
#define REGISTER_MASK 0xff01ffULL
static const uint8_t register_slots[] = {
    SYM_X86_RAX,    SYM_X86_RBX,    SYM_X86_RCX,     SYM_X86_RDX,    SYM_X86_RSI,    SYM_X86_RDI,
    SYM_X86_RBP,    SYM_X86_RSP,    SYM_REGISTER_PC, SYM_X86_R8,     SYM_X86_R8 + 1, SYM_X86_R8 + 2,
    SYM_X86_R8 + 3, SYM_X86_R8 + 4, SYM_X86_R8 + 5,  SYM_X86_R8 + 6, SYM_X86_R8 + 7,
};
#define REGISTER_SLOT(index) register_slots[index]
#define MAY_BE_IN_EXEC(value) ((value)[SYM_X86_RAX] == (uint64_t)-ENOSYS) /* as in any call */
#else
#define SP_SLOT SYM_ARM64_SP
#define FIRST_ARGUMENT_SLOT 0
#define SECOND_ARGUMENT_SLOT 1
#define REGISTER_MASK ((1ULL << SYM_REGISTER_COUNT) - 1)
#define REGISTER_SLOT(index) (index)
#define MAY_BE_IN_EXEC(value) ((value)[8] == SYS_execve || (value)[8] == SYS_execveat)
#endif

#endif
