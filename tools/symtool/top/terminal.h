/* The thread that has the terminal, so that keys and resizing never wait for a sample's names. */
#ifndef SYMTOOL_TOP_TERMINAL_H
#define SYMTOOL_TOP_TERMINAL_H

#include "top/picture.h"

struct terminal;

/* Whether standard output is a terminal that can be drawn on. */
bool terminal_is_usable(void);

/* Holds back what would be printed there from now on. Call it before starting a command or a
 * thread. Says what is wrong and returns NULL. */
struct terminal *terminal_create(const char *title);
void terminal_destroy(struct terminal *terminal);

/* Takes over the screen. Quitting sends this process SIGTERM. Says what is wrong and returns an
 * exit status. */
int terminal_start(struct terminal *terminal);
/* Takes the picture over. Any thread may call it. */
void terminal_show(struct terminal *terminal, struct picture *picture);
/* Leaves the terminal as it was, and prints what was held back. True if a key asked for this. */
bool terminal_stop(struct terminal *terminal);

#endif
