/* What `symtool serve` is made of, and the routes that show and steer it. */
#ifndef SYMTOOL_SERVE_SERVER_H
#define SYMTOOL_SERVE_SERVER_H

#include "record/session.h"
#include "serve/http.h"
#include "serve/recorder.h"

enum wish { WISH_NONE, WISH_START, WISH_STOP };

enum target_state { TARGET_ALIVE, TARGET_EXITED, TARGET_NONE };

struct server {
    const struct session_options *session;
    struct guard guard;
    struct store store;
    struct recorder recorder;
    struct pusher *pusher; /* or NULL */
    struct http *http;
    atomic_int wish; /* enum wish: what the sampling thread has yet to do */
    int wakeup;      /* an eventfd that has it look */
    atomic_int target_state;
    _Atomic uint64_t exited_ms;     /* when the target did, since 1970 */
    _Atomic uint64_t watched_at_ns; /* when a page last asked for the status, or 0 */
};

/* Their `user` is the server. */
extern const struct route server_routes[];

/* The session's hook, likewise. */
bool server_steer(void *user, bool paused);

#endif
