#!/bin/sh
# Usage: seal.sh ARCHIVE OUTPUT OBJCOPY CC...
# Links the core and what it takes from libiberty into one object that exports only sym_ names.
set -eu
archive=$1 output=$2 objcopy=$3
shift 3
"$@" -r -nostdlib -o "$output" -Wl,--whole-archive "$archive" -Wl,--no-whole-archive -liberty
"$objcopy" --wildcard --keep-global-symbol='sym_*' "$output"
