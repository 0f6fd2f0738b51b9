/* Takes the place of ncurses' empty list of the terminals that it knows without a database. */
#define NCURSES_INTERNALS 1
#define NCURSES_WIDECHAR 1
#include <curses.h>
#include <string.h>
#include <term.h>

#include "base/embedded.h"

extern const struct embedded_file xterm_terminfo, screen_terminfo;

const TERMTYPE2 *_nc_fallback2(const char *name)
{
    static TERMTYPE2 terminal;
    const struct embedded_file *entry = NULL;
    if (!strncmp(name, "xterm", 5))
        entry = &xterm_terminfo;
    else if (!strncmp(name, "screen", 6) || !strncmp(name, "tmux", 4))
        entry = &screen_terminfo;
    bool is_read = entry && _nc_read_termtype(&terminal, (char *)entry->data, entry->size) == 1;
    return is_read ? &terminal : NULL;
}
