/* The token that every request for data must carry: that of --token-file, or else one that the
 * server makes and keeps in its directory. */
#ifndef SYMTOOL_SERVE_TOKEN_H
#define SYMTOOL_SERVE_TOKEN_H

#include "cli/secret.h"
#include "store/store.h"

#define TOKEN_FILE "token" /* in the store's directory */

/* These two say what is wrong and return an exit status. */
int token_read(const char *path, char token[static SECRET_SIZE]);
/* Makes a new token unless the store holds one that no other user can have read or chosen. */
int token_load_or_create(struct store *store, char token[static SECRET_SIZE]);

#endif
