/* ELF files that are packed in other files. These return a file in memory with a copy, or -1. */
#ifndef SYMTOOL_RESOLVE_UNPACKING_H
#define SYMTOOL_RESOLVE_UNPACKING_H

#include <stdint.h>

/* The one that begins at `offset`, as a library does in an APK. */
int unpack_member(int fd, uint64_t offset);

/* A kernel module that is compressed with xz, zstd or gzip. */
int unpack_module(int fd);

#endif
