/* The HTTP server: connections, their limits, and the guard's checks. Each connection has a thread.
 */
#ifndef SYMTOOL_SERVE_HTTP_H
#define SYMTOOL_SERVE_HTTP_H

#include "serve/guard.h"
#include "serve/query.h"

struct exchange {
    char **words; /* the parameters as KEY=VALUE, and then NULL */
    int socket;

    /* The route sets these. The body is `text`, or else `file`, which passes to the server. */
    struct outcome outcome;
    struct writer text;
    int file;
};

struct route {
    const char *path;
    void (*handle)(void *user, struct exchange *exchange);
    bool changes;   /* so it takes POST, and not GET */
    bool is_public; /* it shows no data, so it needs no token */
    bool is_heavy;  /* only a few at a time are worked on or sent */
};

struct http;

/* Says what is wrong and returns NULL. It takes the listening socket over, even then. `routes` ends
 * with {0}. */
struct http *http_create(int listener, const struct guard *guard, const struct route *routes,
                         void *user);
/* Says what is wrong and returns an exit status. */
int http_start(struct http *http);
/* Closes the connections, and waits for their threads. */
void http_destroy(struct http *http);

#endif
