/* The terminal of `axisfs watch`. Another thread asks the mount, so the keys work even if that hangs. */
#define NCURSES_WIDECHAR 1
#include "fs/cli/view.h"
#include "fs/util/text.h"

#include <curses.h>
#include <locale.h>
#include <poll.h>
#include <signal.h>
#include <wchar.h>

/* In ms. */
enum { LOOK_AGAIN = 500, TICK = 100, OVERDUE = 3000 };

static attr_t styles[STYLES] = {
    [STYLE_TITLE] = A_BOLD, [STYLE_FAINT] = A_DIM, [STYLE_AGENT] = A_BOLD, [STYLE_ALARM] = A_BOLD};
static GAsyncQueue *views;
static volatile sig_atomic_t quitting;

static void *take_views(void *viewer)
{
    for (;; g_usleep(LOOK_AGAIN * 1000UL))
        g_async_queue_push(views, view_take(viewer));
    return NULL;
}

static void start_colors(void)
{
    static const short colors[STYLES] = {
        [STYLE_AGENT] = COLOR_CYAN, [STYLE_INTENT] = COLOR_YELLOW, [STYLE_ALARM] = COLOR_RED};
    if (*(g_getenv("NO_COLOR") ?: "") || !has_colors())
        return;
    start_color();
    use_default_colors();
    for (int style = 0; style < STYLES; style++)
        if (colors[style] && init_pair((short)style, colors[style], -1) == OK)
            styles[style] |= COLOR_PAIR(style);
}

/* As curses counts it. What it does not know is drawn as a question mark. */
static int width_of(const char *start, const char *end)
{
    int width = 0;
    for (; start < end; start = g_utf8_next_char(start))
        width += ABS(wcwidth((wchar_t)g_utf8_get_char(start)));
    return width;
}

static int span_width(const struct span *span)
{
    return width_of(span->text, strchr(span->text, '\0'));
}

/* Draws a span in at most `room` columns, and returns how many it took. */
static int draw_span(const struct span *span, int room)
{
    const char *start = span->text, *end = strchr(start, '\0');
    int width = span_width(span);
    bool cut = width > room;
    while (cut && width > room - 1) {
        const char *dropped = span->is_path ? start : g_utf8_prev_char(end);
        width -= width_of(dropped, g_utf8_next_char(dropped));
        if (span->is_path)
            start = g_utf8_next_char(dropped);
        else
            end = dropped;
    }
    attrset(styles[span->style]);
    addstr(cut && span->is_path ? "…" : "");
    for (; start < end; start = g_utf8_next_char(start)) {
        wchar_t character = (wchar_t)g_utf8_get_char(start);
        addnwstr(wcwidth(character) < 0 ? L"?" : &character, 1);
    }
    addstr(cut && !span->is_path ? "…" : "");
    return cut ? width + 1 : width;
}

static void draw_line(const GArray *line, int row)
{
    int rest = 0;
    for (unsigned i = 0; i < line->len; i++)
        rest += span_width(&g_array_index(line, struct span, i));
    if (move(row, 0) == ERR)
        return;
    /* A character in the last column would move the cursor to the next row. */
    int room = COLS - 1;
    for (unsigned i = 0; i < line->len && room > 0; i++) {
        const struct span *span = &g_array_index(line, struct span, i);
        rest -= span_width(span);
        /* A long path leaves up to a third to what follows it. */
        room -= draw_span(span, span->is_path ? room - MIN(rest, room / 3) : room);
    }
}

static void draw_lines(const GPtrArray *lines, int first, int row, int rows)
{
    for (int i = 0; i < rows && first + i < (int)lines->len; i++)
        draw_line(lines->pdata[first + i], row + i);
}

/* Returns `top`, the first line of the agents to show, as far as it can be. */
static int draw(const struct view *view, int top, bool overdue)
{
    int refusal_rows = LINES < 8 ? 0 : MIN((int)view->refusals->len, LINES / 3);
    int rows = MAX(LINES - 2 - refusal_rows - (refusal_rows > 0), 0);
    int hidden = MAX((int)view->agents->len - rows, 0);
    top = CLAMP(top, 0, hidden);
    erase();
    draw_lines(view->heading, 0, 0, 1);
    draw_lines(view->agents, top, 1, rows);
    draw_lines(view->refusals, 0, LINES - 1 - refusal_rows, refusal_rows);
    g_autofree char *footer =
        overdue  ? g_strdup("q quits. The mount does not answer")
        : hidden ? g_strdup_printf("q quits, arrows scroll: %d above, %d below", top, hidden - top)
                 : g_strdup("q quits");
    if (LINES > 1 && COLS > 1 && move(LINES - 1, 0) == OK)
        draw_span(&(struct span){.style = overdue ? STYLE_ALARM : STYLE_FAINT, .text = footer}, COLS - 1);
    refresh();
    return top;
}

static int scrolled(int top, int key)
{
    const struct {
        int key, top;
    } moves[] = {{KEY_UP, top - 1},
                 {'k', top - 1},
                 {KEY_DOWN, top + 1},
                 {'j', top + 1},
                 {KEY_PPAGE, top - LINES / 2},
                 {KEY_NPAGE, top + LINES / 2},
                 {KEY_HOME, 0},
                 {KEY_END, G_MAXINT / 2}};
    for (size_t i = 0; i < G_N_ELEMENTS(moves); i++)
        if (moves[i].key == key)
            return moves[i].top;
    return top;
}

static void quit(int signal G_GNUC_UNUSED)
{
    quitting = true;
}

static void open_screen(void)
{
    /* Every other command prints UTF-8 too, whatever the locale. */
    setlocale(LC_CTYPE, "C.UTF-8");
    signal(SIGINT, quit);
    signal(SIGTERM, quit);
    if (!newterm(NULL, stdout, stdin)) {
        say("the terminal type \"%s\" is not known here. Try: TERM=xterm axisfs watch",
            g_getenv("TERM") ?: "");
        _exit(STATUS_ERROR);
    }
    cbreak();
    noecho();
    curs_set(0);
    keypad(stdscr, true);
    nodelay(stdscr, true);
    start_colors();
}

static void start_taking(struct viewer *viewer)
{
    sigset_t all, before;
    pthread_t thread;
    views = g_async_queue_new();
    /* The handlers of curses have to run in this thread. */
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    start_thread(take_views, viewer, &thread);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

void screen_run(struct viewer *viewer)
{
    open_screen();
    start_taking(viewer);
    struct view *view = NULL;
    int64_t taken = 0;
    for (int top = 0; !quitting;) {
        struct pollfd terminal = {.fd = STDIN_FILENO, .events = POLLIN};
        if (poll(&terminal, 1, TICK) > 0 && terminal.revents != POLLIN)
            break;
        for (int key; (key = getch()) != ERR; top = scrolled(top, key))
            quitting |= key == 'q' || key == 'Q';
        for (struct view *newer; (newer = g_async_queue_try_pop(views)); view = newer) {
            g_clear_pointer(&view, view_free);
            taken = lockdb_now();
        }
        if (view)
            top = draw(view, top, lockdb_now() > taken + OVERDUE);
    }
    endwin();
    /* The other thread still uses the viewer. */
    _exit(STATUS_DONE);
}
