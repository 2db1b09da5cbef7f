#!/bin/sh
# Usage: seal.sh OUTPUT GLOBAL OBJCOPY CC ARGUMENT...
# Links the arguments into one object whose only global names match GLOBAL, so that none of the
# others can clash with a program's. A plugin's entry point is renamed to GLOBAL.
set -eu
output=$1 global=$2 objcopy=$3
shift 3
"$@" -r -nostdlib -o "$output"
case $global in
sym_plugin_*) "$objcopy" --redefine-sym "sym_plugin_v1=$global" "$output" ;;
esac
"$objcopy" --wildcard --keep-global-symbol="$global" "$output"
