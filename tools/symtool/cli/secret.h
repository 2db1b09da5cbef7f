/* Secrets come from files, since anyone can read a command line. */
#ifndef SYMTOOL_CLI_SECRET_H
#define SYMTOOL_CLI_SECRET_H

#include <stdbool.h>

#define SECRET_SIZE 8192

/* The file's one line, without white space at its end or a byte order mark. Returns NULL, or what
 * is wrong with the file. */
const char *secret_read(const char *path, char secret[static SECRET_SIZE]);

/* Whether it is all visible ASCII, and so may stand in an HTTP header. */
bool is_visible_ascii(const char *text);

#endif
