#include "input/text/report/report_row.h"

#include "base/macros.h"
#include "model/names/jit.h"

static bool take_number(struct span *line, bool is_share, double *value)
{
    struct span rest = *line;
    struct span word = span_take_word(&rest);
    *value = 0;
    if (!span_equals(word, "N/A")) {
        if (!span_take_real(&word, value))
            return false;
        if (is_share && span_is_empty(word))
            word = span_take_word(&rest); /* "12,5 %" */
        if (!span_equals(word, is_share ? "%" : "") || (is_share && *value > 1000))
            return false;
    }
    *line = rest;
    return true;
}

bool report_take_share(struct span *line, double *percent)
{
    return take_number(line, true, percent);
}

const char *report_find_level(struct span text)
{
    for (const char *at = text.start; at + 3 < text.end; at++)
        if (at[0] == '[' && at[2] == ']' && is_blank(at[3]) && at[1] && strchr(".kpguH", at[1]) &&
            (at == text.start || is_blank(at[-1])))
            return at;
    return NULL;
}

/* With -v, an address and a letter for the kind of symbol table come before the level. */
static const char *find_symbol(struct span text)
{
    const char *level = report_find_level(text);
    if (!level)
        return NULL;
    text.end = level;
    bool has_letter = span_length(span_take_last_word(&text)) == 1;
    struct span word = span_take_last_word(&text);
    uint64_t address;
    return has_letter && (span_starts_with(word, "0x") || span_equals(word, "0")) &&
                   span_to_hex(word, &address)
               ? word.start
               : level;
}

/* "- -", "1.25 [ 40.0%]" or "1.25 [100.0%]". */
static struct span take_ipc(struct span *text)
{
    struct span cell = span_take_word(text);
    if (span_equals(span_take_word(text), "["))
        span_take_word(text);
    return (struct span){cell.start, text->start};
}

static bool is_ipc(struct span cell)
{
    return (span_starts_with(cell, "- ") && span_ends_with(cell, " -")) ||
           span_ends_with(cell, "%]");
}

bool report_layout_of_untitled(struct report_layout *layout, struct span row)
{
    double number;
    size_t shares = 0;
    while (shares < 2 && report_take_share(&row, &number))
        shares++;
    const char *symbol = shares ? find_symbol(row) : NULL;
    if (!symbol)
        return false;
    *layout = (struct report_layout){.members = 1, .is_untitled = true};
    if (shares == 2)
        layout->columns[layout->count++] = COLUMN_CHILDREN;
    layout->columns[layout->count++] = COLUMN_SELF;
    bool has_ipc = span_ends_with(row, " -") || span_ends_with(row, "%]");
    row.end = symbol;
    /* Only a title could tell a count of samples from a period, a CPU or a time. */
    while (layout->count < MOST_COLUMNS / 2 && take_number(&row, false, &number))
        layout->columns[layout->count++] = COLUMN_OTHER_NUMBER;
    bool has_dso = !span_is_empty(span_take_last_word(&row));
    if (!span_is_empty(span_trim(row)))
        layout->columns[layout->count++] = COLUMN_COMM;
    if (has_dso)
        layout->columns[layout->count++] = COLUMN_DSO;
    layout->columns[layout->count++] = COLUMN_SYMBOL;
    if (has_ipc)
        layout->columns[layout->count++] = COLUMN_IPC;
    return true;
}

static struct span take_cell(struct span *text, const struct report_layout *layout, size_t index)
{
    enum report_column column = layout->columns[index];
    if (column >= COLUMN_COMM)
        return column == COLUMN_IPC ? take_ipc(text) : span_take_word(text);
    const char *start = text->start;
    double number;
    for (size_t member = 0; member < layout->members; member++)
        take_number(text, column < COLUMN_SAMPLES, &number);
    return (struct span){start, text->start};
}

static struct span take_last_cell(struct span *text, const struct report_layout *layout,
                                  size_t index)
{
    enum report_column column = layout->columns[index];
    struct span cell = span_take_last_word(text);
    size_t more = column < COLUMN_COMM ? layout->members - 1 : 0;
    if (column == COLUMN_IPC)
        more = 1 + (span_ends_with(cell, "]") && !span_starts_with(cell, "["));
    if (column == COLUMN_DSO)
        more = span_ends_with(span_trim(*text), JIT_MODULE_PREFIX) ? 2
                                                                   : span_equals(cell, "(deleted)");
    while (more--)
        cell.start = span_take_last_word(text).start;
    return cell;
}

/* Each of these finds one cell for each column, or fails. */
typedef bool splitter(struct span *cells, const struct report_layout *layout, struct span text);

static bool split_at_separators(struct span *cells, const struct report_layout *layout,
                                struct span text)
{
    for (size_t i = 0; *layout->separator && i < layout->count; i++) {
        const char *end = span_find(text, layout->separator);
        cells[i] = (struct span){text.start, end ?: text.end};
        if (!end && (i + 1 == layout->count || *layout->separator != '\t'))
            return i + 1 == layout->count;
        /* A line has lost the tabs at its end, before empty cells. */
        text.start = end ? end + strlen(layout->separator) : text.end;
    }
    return false;
}

/* perf puts two spaces between columns, which tells them apart even if their names hold one. */
static bool split_at_gaps(struct span *cells, const struct report_layout *layout, struct span text)
{
    for (size_t i = 0; i < layout->count; i++) {
        text = span_trim(text);
        enum report_column column = layout->columns[i];
        if (column < COLUMN_COMM || column == COLUMN_IPC) {
            cells[i] = take_cell(&text, layout, i);
            continue;
        }
        if (span_is_empty(text))
            return false;
        if (column == COLUMN_SYMBOL && find_symbol(text) == text.start)
            text.start = report_find_level(text);
        cells[i] = (struct span){text.start, span_find(text, "  ") ?: text.end};
        text.start = cells[i].end;
    }
    return span_is_empty(text);
}

/* Only the position tells an empty cell. */
static bool split_under_titles(struct span *cells, const struct report_layout *layout,
                               struct span text)
{
    const char *end = text.end;
    for (size_t i = layout->count; layout->has_starts && i--;) {
        const char *start = text.start + (i ? MIN(layout->starts[i], span_length(text)) : 0);
        if (i && start < text.end && !is_blank(start[-1]))
            return false;
        cells[i] = (struct span){start, end};
        end = start;
    }
    return layout->has_starts;
}

/* Once spaces have collapsed, each column is one word, except the one most apt to hold more. */
static bool split_range_at_words(struct span *cells, const struct report_layout *layout,
                                 size_t first, size_t end, struct span text)
{
    static const int aptness[COLUMN_KINDS] = {
        [COLUMN_SYMBOL] = 4, [COLUMN_TRACE] = 3,       [COLUMN_COMM] = 2,  [COLUMN_THREAD] = 2,
        [COLUMN_DSO] = 1,    [COLUMN_SOURCE_LINE] = 1, [COLUMN_OTHER] = 1, [COLUMN_LABEL] = 1,
    };
    if (first == end)
        return span_is_empty(span_trim(text));
    size_t wide = first;
    for (size_t i = first; i < end; i++)
        if (aptness[layout->columns[i]] >= aptness[layout->columns[wide]])
            wide = i;
    for (size_t i = first; i < wide; i++)
        cells[i] = take_cell(&text, layout, i);
    for (size_t i = end - 1; i > wide; i--)
        cells[i] = take_last_cell(&text, layout, i);
    cells[wide] = span_trim(text);
    /* A gap in a name is more likely the edge of a column that the titles did not foretell. */
    return !span_is_empty(cells[wide]) &&
           (layout->columns[wide] < COLUMN_COMM || layout->columns[wide] == COLUMN_TRACE ||
            !span_find(cells[wide], "  "));
}

static bool split_at_words(struct span *cells, const struct report_layout *layout, struct span text)
{
    size_t symbol = 0;
    while (symbol < layout->count && layout->columns[symbol] != COLUMN_SYMBOL)
        symbol++;
    const char *start = symbol < layout->count ? find_symbol(text) : NULL;
    if (!start)
        return split_range_at_words(cells, layout, 0, layout->count, text);
    return split_range_at_words(cells, layout, 0, symbol, (struct span){text.start, start}) &&
           split_range_at_words(cells, layout, symbol, layout->count,
                                (struct span){report_find_level(text), text.end});
}

static bool read_cell(struct report_row *row, enum report_column column, size_t members,
                      struct span cell)
{
    if (column < COLUMN_COMM) {
        for (size_t member = 0; member < members; member++)
            if (!take_number(&cell, column < COLUMN_SAMPLES, &row->numbers[column][member]))
                return false;
        return span_is_empty(cell);
    }
    if (column == COLUMN_SYMBOL) {
        if (find_symbol(cell) != cell.start)
            return false;
        const char *level = report_find_level(cell);
        row->level = level[1];
        cell = span_trim((struct span){level + 3, cell.end});
    }
    row->texts[column] = cell;
    if (column == COLUMN_IPC)
        return is_ipc(cell);
    return column > COLUMN_SYMBOL || !span_is_empty(cell);
}

bool report_row_parse(struct report_row *row, const struct report_layout *layout, struct span line)
{
    static splitter *const splitters[] = {split_at_separators, split_at_gaps, split_under_titles,
                                          split_at_words};
    size_t ways = *layout->separator && *layout->separator != '\t' ? 1 : COUNT_OF(splitters);
    for (size_t way = 0; way < ways; way++) {
        struct span cells[MOST_COLUMNS];
        for (size_t column = 0; column < COLUMN_KINDS; column++)
            row->texts[column] = span_of("");
        row->level = 0;
        bool fits = splitters[way](cells, layout, line);
        for (size_t i = 0; fits && i < layout->count; i++)
            fits = read_cell(row, layout->columns[i], layout->members, span_trim(cells[i]));
        if (fits)
            return true;
    }
    return false;
}
