/* What a file's machine code says of an address. */
#ifndef SYMTOOL_RESOLVE_CODE_H
#define SYMTOOL_RESOLVE_CODE_H

#include "resolve/binaries.h"

enum call_search { CALL_UNREADABLE, CALL_ABSENT, CALL_FOUND };

/* Whether the instruction before an ELF address is a call, on x86 and arm64. */
enum call_search code_follows_call(struct binary *binary, uint64_t address);

/* Whether the code at an ELF address is that to which signal handlers return. */
bool code_returns_from_signal(struct binary *binary, uint64_t address);

#endif
