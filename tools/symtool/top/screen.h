/* Draws a picture with ncurses, and follows the keys that move about in it. */
#ifndef SYMTOOL_TOP_SCREEN_H
#define SYMTOOL_TOP_SCREEN_H

#include "top/picture.h"

enum pane { PANE_THREADS, PANE_FUNCTIONS, PANE_STACK, PANE_COUNT };

/* Set `title` and `color`, and zero the rest. */
struct screen {
    const char *title; /* already escaped */
    bool color, by_total, paused;
    enum pane focus;
    int32_t tid; /* the chosen thread, wherever its row goes; 0 for the first */
    struct {
        long top, height; /* the rows in view */
    } panes[PANE_COUNT];
};

/* `picture` may be NULL before the first. */
void screen_draw(struct screen *screen, const struct picture *picture);
/* False if the key asks to quit. */
bool screen_press(struct screen *screen, const struct picture *picture, int key);

#endif
