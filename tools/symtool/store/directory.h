/* Who owns a server's directory and what is in it. Under sudo that is the user who called it, and
 * root then writes where that user may write too. So files are made relative to the open directory,
 * and never through a link. */
#ifndef SYMTOOL_STORE_DIRECTORY_H
#define SYMTOOL_STORE_DIRECTORY_H

#include <stdbool.h>
#include <sys/types.h>

/* It stays root's under sudo too, since the systemd unit and other administrators share it. */
#define SYSTEM_DIRECTORY "/var/lib/symtool"

struct directory {
    int fd;
    uid_t owner; /* of what is made in it */
};

/* Makes the directory if need be, and locks it. Says what is wrong and returns an exit status.
 * directory_close() follows in either case. */
int directory_open(struct directory *directory, const char *path);
void directory_close(struct directory *directory);

/* Whether a file of that user's can only have come from the server or its owner. */
bool directory_trusts(const struct directory *directory, uid_t user);

/* These two make something private in `parent`, which is the directory or a folder of it, and
 * return its descriptor or -errno. The folder may exist, but the file must not. */
int directory_make_folder(const struct directory *directory, int parent, const char *name);
int directory_make_file(const struct directory *directory, int parent, const char *name);

#endif
