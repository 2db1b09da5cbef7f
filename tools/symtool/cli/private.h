/* Files that only their owner may read, since samples give away addresses and what others run. The
 * owner is this process's user or, under sudo, the user who called it. */
#ifndef SYMTOOL_CLI_PRIVATE_H
#define SYMTOOL_CLI_PRIVATE_H

#include <sys/types.h>

uid_t private_owner(void);

/* Gives the owner a file or folder that this process has just created, with mode 0600 or 0700
 * whatever the umask. Where the file system has no owners, the file stays as it was created. */
void private_claim(int fd);

/* Creates a private file, relative to `directory` or AT_FDCWD, and opens it for writing. Returns
 * the descriptor, or -1 with errno. Anything of that name, even a dangling link, gives EEXIST. */
int private_create(int directory, const char *path);

#endif
