#!/bin/sh
# Usage: list_calls.sh COMPILER... Prints a row of a C table for each system call in its headers.
set -eu
macros=$("$@" -dM -E -include asm/unistd.h -x c /dev/null)
echo "$macros" | sed -n 's/^#define __NR_\([a-z0-9_]*\) .*/{"\1", __NR_\1},/p' | LC_ALL=C sort
