#include "top/screen.h"

#include <curses.h>
#include <wchar.h>

#define KEY_ESCAPE 27
#define KEY_CONTROL_L 12
#define FAR 1000000

static const struct picture no_picture = {"waiting for the first samples", ""};

/* With only eight colours, a channel is on if it is among the colour's strongest. */
static short basic_color(uint8_t color)
{
    int cube = color - 16, red = cube / 36, green = cube / 6 % 6, blue = cube % 6;
    int strong = SYM_MAX(red, SYM_MAX(green, blue)) - 1;
    return (short)((red >= strong ? COLOR_RED : 0) | (green >= strong ? COLOR_GREEN : 0) |
                   (blue >= strong ? COLOR_BLUE : 0));
}

static short pair_for(const struct screen *screen, uint8_t color)
{
    if (!screen->color || !color)
        return 0;
    short number = (short)(COLORS >= 256 ? color : basic_color(color));
    return (short)(init_pair((short)(number + 1), number, -1) == OK ? number + 1 : 0);
}

/* Fills one row of the screen, and never spills into the next. */
static void draw_line(const struct screen *screen, long row, struct picture_line line, attr_t style)
{
    if (row < 0 || move((int)row, 0) == ERR)
        return;
    attr_set(style, 0, NULL);
    mbstate_t state = {0};
    int column = 0;
    for (size_t at = 0, length = strlen(line.text); at < length;) {
        if (at == line.colored_from && !(style & A_REVERSE))
            attr_set(style, pair_for(screen, line.color), NULL);
        wchar_t character;
        size_t size = mbrtowc(&character, line.text + at, length - at, &state);
        int width = size <= length - at ? wcwidth(character) : -1;
        if (width < 0) {
            character = L'?';
            width = 1;
            state = (mbstate_t){0};
        }
        if (column + width > COLS)
            break;
        addnwstr(&character, 1);
        column += width;
        at += size <= length - at ? size : 1;
    }
    attr_set(style, 0, NULL);
    for (; column < COLS; column++)
        addch(' ');
}

static void draw_text(const struct screen *screen, long row, const char *text, attr_t style)
{
    draw_line(screen, row, (struct picture_line){text}, style);
}

static long clamp(long value, long low, long high)
{
    return SYM_MAX(low, SYM_MIN(value, high));
}

/* `chosen` is a line to keep in view and highlight, or -1. */
static void draw_pane(struct screen *screen, enum pane pane, long row, long height,
                      const struct picture_line *lines, size_t count, long chosen)
{
    long top = screen->panes[pane].top;
    if (chosen >= 0)
        top = clamp(top, chosen - height + 1, chosen);
    top = clamp(top, 0, (long)count - height);
    screen->panes[pane].top = top;
    screen->panes[pane].height = height;
    for (long i = top; i < SYM_MIN(top + height, (long)count); i++)
        draw_line(screen, row + i - top, lines[i], i == chosen ? A_REVERSE : A_NORMAL);
}

/* -1 if the chosen thread has no samples now. */
static long chosen_row(const struct screen *screen, const struct picture *picture)
{
    for (size_t i = 0; i < picture->thread_details.count; i++)
        if (!screen->tid || picture->thread_details.items[i].tid == screen->tid)
            return (long)i;
    return -1;
}

static attr_t heading_style(const struct screen *screen, enum pane pane)
{
    return screen->focus == pane ? A_BOLD | A_UNDERLINE : A_UNDERLINE;
}

static void draw_tables(struct screen *screen, const struct picture *picture)
{
    long room = LINES - 7; /* but for the headings, the keys and two blank rows */
    long threads = clamp((long)picture->threads.count, 1, room * 2 / 5);
    long chosen = SYM_MAX(chosen_row(screen, picture), 0);
    draw_text(screen, 3, picture->threads_heading, heading_style(screen, PANE_THREADS));
    draw_pane(screen, PANE_THREADS, 4, threads, picture->threads.items, picture->threads.count,
              screen->focus == PANE_THREADS ? chosen : -1);
    const picture_lines *functions = screen->by_total ? &picture->by_total : &picture->by_own;
    draw_text(screen, 5 + threads, FUNCTIONS_HEADING, heading_style(screen, PANE_FUNCTIONS));
    draw_pane(screen, PANE_FUNCTIONS, 6 + threads, room - threads, functions->items,
              functions->count, -1);
}

static void draw_stack(struct screen *screen, const struct picture *picture)
{
    long chosen = chosen_row(screen, picture);
    draw_text(screen, 3, picture->threads_heading, A_UNDERLINE);
    if (chosen < 0) {
        draw_text(screen, 4, "  This thread has not run lately.", A_NORMAL);
        return;
    }
    const struct picture_thread *thread = &picture->thread_details.items[chosen];
    draw_line(screen, 4, picture->threads.items[chosen], A_NORMAL);
    draw_text(screen, 6, "  LATEST STACK, INNERMOST FIRST", heading_style(screen, PANE_STACK));
    if (thread->frame_count)
        draw_pane(screen, PANE_STACK, 7, LINES - 8, picture->frames.items + thread->first_frame,
                  thread->frame_count, -1);
}

void screen_draw(struct screen *screen, const struct picture *picture)
{
    picture = picture ? picture : &no_picture;
    erase();
    draw_text(screen, 0, screen->title, A_BOLD);
    draw_text(screen, 1, picture->heading, A_NORMAL);
    if (screen->focus == PANE_STACK)
        draw_stack(screen, picture);
    else
        draw_tables(screen, picture);
    char keys[128];
    snprintf(keys, sizeof keys, " q quit   %s   Space %s",
             screen->focus == PANE_STACK ? "Enter back"
             : screen->by_total          ? "Enter stack   Tab other table   s sort by own"
                                         : "Enter stack   Tab other table   s sort by total",
             screen->paused ? "go on (paused)" : "pause");
    draw_text(screen, LINES - 1, keys, A_REVERSE);
    refresh();
}

static void move_by(struct screen *screen, const struct picture *picture, long rows)
{
    long count = (long)picture->thread_details.count;
    if (screen->focus != PANE_THREADS) {
        screen->panes[screen->focus].top += rows; /* drawing bounds it */
    } else if (count) {
        long row = clamp(SYM_MAX(chosen_row(screen, picture), 0) + rows, 0, count - 1);
        screen->tid = picture->thread_details.items[row].tid;
    }
}

static long rows_for(int key, long page)
{
    const struct {
        int key, letter;
        long rows;
    } moves[] = {{KEY_UP, 'k', -1},      {KEY_DOWN, 'j', 1},    {KEY_PPAGE, 'b', -page},
                 {KEY_NPAGE, 'f', page}, {KEY_HOME, 'g', -FAR}, {KEY_END, 'G', FAR}};
    for (size_t i = 0; i < SYM_COUNT(moves); i++)
        if (key == moves[i].key || key == moves[i].letter)
            return moves[i].rows;
    return 0;
}

bool screen_press(struct screen *screen, const struct picture *picture, int key)
{
    picture = picture ? picture : &no_picture;
    bool enter = key == '\n' || key == '\r' || key == KEY_ENTER;
    long rows = rows_for(key, screen->panes[screen->focus].height);
    if (rows) {
        move_by(screen, picture, rows);
    } else if (key == ' ') {
        screen->paused = !screen->paused;
    } else if (key == KEY_CONTROL_L) {
        clearok(curscr, TRUE);
    } else if (screen->focus == PANE_STACK) {
        if (enter || key == KEY_ESCAPE || key == KEY_LEFT || key == KEY_BACKSPACE)
            screen->focus = PANE_THREADS;
    } else if (key == 's') {
        screen->by_total = !screen->by_total;
        screen->panes[PANE_FUNCTIONS].top = 0;
    } else if (key == '\t') {
        screen->focus = screen->focus == PANE_THREADS ? PANE_FUNCTIONS : PANE_THREADS;
    } else if ((enter || key == KEY_RIGHT) && picture->threads.count) {
        screen->focus = PANE_THREADS;
        move_by(screen, picture, 0);
        screen->focus = PANE_STACK;
        screen->panes[PANE_STACK].top = 0;
    }
    return key != 'q' && key != 'Q';
}
