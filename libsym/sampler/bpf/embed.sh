#!/bin/sh
# Usage: embed.sh OBJECT OUTPUT. Writes C that defines the object's bytes, for loader.c.
set -eu
{
    echo '#include <stddef.h>'
    echo '_Alignas(8) const unsigned char program_bytes[] = {'
    od -An -v -tu1 "$1" | sed 's/[0-9][0-9]*/&,/g'
    echo '};'
    echo 'const size_t program_size = sizeof program_bytes;'
} > "$2"
