/* Who may talk to the server: the address that it listens on, and the checks of each request. */
#ifndef SYMTOOL_SERVE_GUARD_H
#define SYMTOOL_SERVE_GUARD_H

#include "cli/options.h"
#include "cli/secret.h"

#include <netinet/in.h>

struct guard_options {
    const char *listen, *token_file;
    struct option_strings hosts;
};

extern const struct option_spec guard_option_specs[];

struct guard {
    const struct guard_options *options;
    union {
        struct sockaddr any;
        struct sockaddr_in v4;
        struct sockaddr_in6 v6;
    } address;
    bool is_loopback;
    char token[SECRET_SIZE]; /* without --token-file, the caller fills it in */
    char url[80];            /* once it listens */
};

/* Says what is wrong and returns an exit status. */
int guard_init(struct guard *guard, const struct command *command,
               const struct guard_options *options);
/* Returns the socket, or says what is wrong and returns -1. */
int guard_listen(struct guard *guard);

/* Each takes the values of headers, which may be NULL. */
bool guard_knows_host(const struct guard *guard, const char *host);
bool guard_accepts_origin(const struct guard *guard, const char *origin, const char *host);
bool guard_accepts_authorization(const struct guard *guard, const char *authorization);

#endif
