#include "top/terminal.h"

#include "cli/messages.h"
#include "cli/stall.h"
#include "formats/write/destination.h"
#include "top/capture.h"
#include "top/screen.h"

#include <curses.h>
#include <errno.h>
#include <fcntl.h>
#include <locale.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/signalfd.h>
#include <term.h>
#include <unistd.h>

#define ESCAPE_DELAY_MS 50

enum { WATCHED_KEYS, WATCHED_SIGNALS, WATCHED_WAKE, WATCHED_CAPTURE, WATCHED_COUNT };

struct terminal {
    struct capture capture;
    struct writer title;
    FILE *input, *output;
    int signals, wake;
    pthread_t thread;
    bool running;
    _Atomic(struct picture *) next;
    atomic_bool stopping;

    /* The thread's own, while it runs. */
    SCREEN *curses;
    struct screen screen;
    struct picture *picture;
    bool quit;
};

bool terminal_is_usable(void)
{
    int error;
    if (!isatty(STDOUT_FILENO) || setupterm(NULL, STDOUT_FILENO, &error) != OK)
        return false;
    bool can_move = cursor_address != NULL;
    del_curterm(cur_term);
    return can_move;
}

struct terminal *terminal_create(const char *title)
{
    struct terminal *terminal = calloc(1, sizeof *terminal);
    if (!terminal) {
        message_out_of_memory();
        return NULL;
    }
    /* All of symtool's output is UTF-8, and a container often sets no locale. */
    if (!setlocale(LC_CTYPE, "C.UTF-8"))
        setlocale(LC_CTYPE, "");
    write_string(&terminal->title, "symtool top: ");
    write_escaped(&terminal->title, title, ESCAPE_TERMINAL);
    write_char(&terminal->title, '\0');
    terminal->screen.title = terminal->title.error ? "" : terminal->title.bytes;
    terminal->screen.color =
        destination_wants_color(&(struct destination){.out.fd = STDOUT_FILENO});
    terminal->signals = -1;
    terminal->wake = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    terminal->output = fdopen(fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1), "w");
    /* With input from elsewhere, the keys still come from the terminal that is drawn on. */
    int keys = isatty(STDIN_FILENO) ? STDIN_FILENO : STDOUT_FILENO;
    terminal->input = fdopen(fcntl(keys, F_DUPFD_CLOEXEC, STDERR_FILENO + 1), "r");
    if (!terminal->input)
        terminal->input = fopen("/dev/tty", "re");
    if (capture_begin(&terminal->capture) && terminal->wake >= 0 && terminal->output &&
        terminal->input)
        return terminal;
    int error = errno;
    terminal_destroy(terminal);
    message_error("can't take over the terminal: %s; pipe the output to `cat` for plain text",
                  strerror(error));
    return NULL;
}

static void quit(struct terminal *terminal)
{
    if (!terminal->quit)
        kill(getpid(), SIGTERM);
    terminal->quit = true;
}

static void take_signal(struct terminal *terminal)
{
    struct signalfd_siginfo signal;
    if (read(terminal->signals, &signal, sizeof signal) != sizeof signal)
        return;
    if (signal.ssi_signo == SIGQUIT)
        quit(terminal);
    if (signal.ssi_signo == SIGTSTP) {
        endwin(); /* the next drawing takes the screen again */
        raise(SIGSTOP);
    }
    struct winsize size;
    if (!ioctl(fileno(terminal->output), TIOCGWINSZ, &size) && size.ws_row && size.ws_col)
        resizeterm(size.ws_row, size.ws_col);
    clearok(curscr, TRUE);
}

static void take_picture(struct terminal *terminal)
{
    struct picture *next = terminal->screen.paused ? NULL : atomic_exchange(&terminal->next, NULL);
    if (next) {
        picture_destroy(terminal->picture);
        terminal->picture = next;
    }
}

/* Returns whether the screen may have changed. */
static bool wait_for_news(struct terminal *terminal, struct pollfd *watched)
{
    eventfd_t count;
    poll(watched, WATCHED_COUNT, -1);
    if (watched[WATCHED_CAPTURE].revents)
        capture_collect(&terminal->capture);
    if (watched[WATCHED_WAKE].revents)
        eventfd_read(terminal->wake, &count);
    if (watched[WATCHED_SIGNALS].revents)
        take_signal(terminal);
    if (watched[WATCHED_KEYS].revents & (POLLHUP | POLLERR)) {
        watched[WATCHED_KEYS].fd = -1;
        quit(terminal);
    }
    for (int key; watched[WATCHED_KEYS].revents && (key = getch()) != ERR;)
        if (!screen_press(&terminal->screen, terminal->picture, key))
            quit(terminal);
    return watched[WATCHED_KEYS].revents || watched[WATCHED_SIGNALS].revents ||
           watched[WATCHED_WAKE].revents;
}

static void *work(void *argument)
{
    struct terminal *terminal = argument;
    struct pollfd watched[WATCHED_COUNT] = {
        [WATCHED_KEYS] = {fileno(terminal->input), POLLIN},
        [WATCHED_SIGNALS] = {terminal->signals, POLLIN},
        [WATCHED_WAKE] = {terminal->wake, POLLIN},
        [WATCHED_CAPTURE] = {terminal->capture.pipe, POLLIN},
    };
    for (bool changed = true; !terminal->stopping; changed = wait_for_news(terminal, watched)) {
        if (changed) {
            take_picture(terminal);
            screen_draw(&terminal->screen, terminal->picture);
        }
    }
    return NULL;
}

/* Blocked, these never reach the handlers of ncurses, which would run on the sampler's thread. */
static int take_over_signals(void)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGWINCH);
    sigaddset(&signals, SIGTSTP);
    sigaddset(&signals, SIGQUIT);
    pthread_sigmask(SIG_BLOCK, &signals, NULL);
    return signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK);
}

int terminal_start(struct terminal *terminal)
{
    terminal->signals = take_over_signals();
    if (terminal->signals >= 0)
        terminal->curses = newterm(NULL, terminal->output, terminal->input);
    if (terminal->curses) {
        cbreak();
        noecho();
        curs_set(0);
        keypad(stdscr, TRUE);
        nodelay(stdscr, TRUE);
        set_escdelay(ESCAPE_DELAY_MS);
        terminal->screen.color &= has_colors() && start_color() == OK && use_default_colors() == OK;
        terminal->running = !pthread_create(&terminal->thread, NULL, work, terminal);
    }
    return terminal->running
               ? STATUS_OK
               : message_error(
                     "can't draw on the terminal; pipe the output to `cat` for plain text");
}

void terminal_show(struct terminal *terminal, struct picture *picture)
{
    picture_destroy(atomic_exchange(&terminal->next, picture));
    eventfd_write(terminal->wake, 1);
}

bool terminal_stop(struct terminal *terminal)
{
    struct stall_timer timer; /* ncurses would wait for a stalled terminal for ever */
    stall_timer_start_fatal(&timer);
    if (terminal->running) {
        terminal->stopping = true;
        eventfd_write(terminal->wake, 1);
        pthread_join(terminal->thread, NULL);
    }
    if (terminal->curses) {
        endwin();
        delscreen(terminal->curses);
    }
    stall_timer_stop(&timer);
    terminal->running = false;
    terminal->curses = NULL;
    capture_release(&terminal->capture);
    return terminal->quit;
}

void terminal_destroy(struct terminal *terminal)
{
    if (!terminal)
        return;
    terminal_stop(terminal);
    capture_end(&terminal->capture);
    if (terminal->input)
        fclose(terminal->input);
    if (terminal->output)
        fclose(terminal->output);
    if (terminal->signals >= 0)
        close(terminal->signals);
    if (terminal->wake >= 0)
        close(terminal->wake);
    picture_destroy(terminal->picture);
    picture_destroy(terminal->next);
    writer_free(&terminal->title);
    free(terminal);
}
