/* A comparison for a terminal or a pipe. */
#include "base/alloc.h"
#include "base/escape.h"
#include "output/colours.h"
#include "output/diff/wording.h"

enum { GAP = 2, LEAST_NAME_WIDTH = 16, LEAST_LIBRARY_WIDTH = 10 };

struct page {
    struct buffer *out;
    const struct comparison *comparison;
    const struct diff_style *style;
    struct row_list list;
    size_t widths[MOST_FIGURES];
    size_t library_width, name_width; /* 0 for no library column, and for no limit */
    struct buffer text, name;
};

static void page_deinit(struct page *page)
{
    row_list_deinit(&page->list);
    buffer_deinit(&page->text);
    buffer_deinit(&page->name);
}

static void add_at_most(struct buffer *out, const char *text, size_t width)
{
    if (width && escaped_width(text) > width)
        escape_to_width(out, text, width);
    else
        escape_plain(out, text);
}

/* Writes out `page->text`, broken between words. */
static void end_paragraph(struct page *page)
{
    size_t columns = page->style->columns;
    size_t room = columns ? MAX(columns, LEAST_NAME_WIDTH) : 0;
    buffer_string(&page->text);
    for (char *line = page->text.data; page->text.size && *line;) {
        char *end = line + strlen(line);
        char *space = room && (size_t)(end - line) > room ? memrchr(line, ' ', room + 1) : NULL;
        if (space)
            *space = 0;
        add_at_most(page->out, line, room);
        buffer_add_char(page->out, '\n');
        line = space ? space + 1 : end;
    }
    page->text.size = 0;
}

static const char *name_of(struct page *page, const struct group *group)
{
    return diff_group_name(&page->name, page->comparison, group, page->style->short_names);
}

static const char *library_of(const struct page *page, const struct group *group)
{
    return catalog_text(page->comparison->code, group_library(group));
}

static void write_step(struct page *page, const struct group *group)
{
    size_t columns = page->style->columns;
    if (!group)
        buffer_add_string(&page->text, "...");
    else if (group_library(group) &&
             !strstr(name_of(page, group), "+0x")) /* it names its library */
        buffer_printf(&page->text, "%s (%s)", name_of(page, group), library_of(page, group));
    else
        buffer_add_string(&page->text, name_of(page, group));
    buffer_add_string(page->out, "    ");
    add_at_most(page->out, buffer_string(&page->text),
                columns ? MAX(columns, LEAST_NAME_WIDTH) - 4 : 0);
    buffer_add_char(page->out, '\n');
    page->text.size = 0;
}

static void write_summary(struct page *page)
{
    const struct comparison *comparison = page->comparison;
    diff_say_headline(&page->text, comparison, page->style->short_names);
    end_paragraph(page);
    diff_say_elapsed(&page->text, comparison);
    end_paragraph(page);
    SCOPED(vec_deinit) step_vec steps = {0};
    diff_choose_steps(comparison, &steps);
    if (steps.count) {
        diff_say_path(&page->text, comparison);
        end_paragraph(page);
    }
    vec_for_each (step, &steps)
        write_step(page, *step);
    diff_name_culprit(&page->text, comparison, page->style->short_names);
    end_paragraph(page);
    diff_say_method(&page->text, comparison);
    end_paragraph(page);
}

static void widen(struct page *page, const struct figures *figures, const char *library,
                  const char *name)
{
    for (size_t i = 0; i < figures->count; i++)
        page->widths[i] = MAX(page->widths[i], strlen(figures->cells[i].text));
    page->library_width = MAX(page->library_width, escaped_width(library));
    page->name_width = MAX(page->name_width, escaped_width(name));
}

static void widen_for_row(struct page *page, const struct comparison_row *row)
{
    struct figures figures = diff_figures(page->comparison, row);
    widen(page, &figures, library_of(page, &row->group), name_of(page, &row->group));
}

/* Names get the room first; libraries keep what is left, or a little. */
static void lay_out(struct page *page, const struct figures *headings)
{
    widen(page, headings, "Library", diff_name_heading(page->comparison));
    vec_for_each (row, &page->list.changed)
        widen_for_row(page, *row);
    vec_for_each (row, &page->list.steady)
        widen_for_row(page, *row);
    size_t used = 0;
    for (size_t i = 0; i < headings->count; i++)
        used += page->widths[i] + GAP;
    size_t room = MAX(page->style->columns, used + LEAST_NAME_WIDTH) - used;
    if (!diff_shows_libraries(page->comparison) ||
        (page->style->columns && room < LEAST_NAME_WIDTH + GAP + LEAST_LIBRARY_WIDTH))
        page->library_width = 0;
    if (!page->style->columns) {
        page->name_width = 0;
        return;
    }
    size_t spare = room - MIN(room, page->name_width + GAP);
    page->library_width = MIN(page->library_width, MAX(spare, MAX(room / 4, LEAST_LIBRARY_WIDTH)));
    page->name_width = room - (page->library_width ? page->library_width + GAP : 0);
}

static void write_line(struct page *page, const struct figures *figures, const char *library,
                       const char *name)
{
    for (size_t i = 0; i < figures->count; i++) {
        const struct figure *figure = &figures->cells[i];
        bool coloured = page->style->colour && figure->trend;
        buffer_add_string(page->out, !coloured ? "" : figure->trend > 0 ? STYLE_RED : STYLE_GREEN);
        buffer_printf(page->out, "%*s%s", (int)page->widths[i], figure->text,
                      coloured ? STYLE_END : "");
        buffer_add_repeated(page->out, ' ', GAP);
    }
    if (page->library_width) {
        escape_to_width(page->out, library, page->library_width);
        buffer_add_repeated(page->out, ' ', GAP);
    }
    add_at_most(page->out, name, page->name_width);
    buffer_add_char(page->out, '\n');
}

static void write_row(struct page *page, const struct comparison_row *row)
{
    struct figures figures = diff_figures(page->comparison, row);
    write_line(page, &figures, library_of(page, &row->group), name_of(page, &row->group));
}

void diff_write_text(struct buffer *out, const struct comparison *comparison,
                     const struct diff_style *style)
{
    SCOPED(page_deinit) struct page page = {.out = out, .comparison = comparison, .style = style};
    struct figures headings = diff_headings(comparison);
    row_list_init(&page.list, comparison, style);
    write_summary(&page);
    lay_out(&page, &headings);
    buffer_add_char(out, '\n');
    if (page.list.changed.count)
        write_line(&page, &headings, "Library", diff_name_heading(comparison));
    else
        buffer_printf(out, "%s\n", diff_no_change(comparison));
    vec_for_each (row, &page.list.changed)
        write_row(&page, *row);
    if (page.list.steady.count)
        buffer_printf(out, "\n%s\n", diff_steady_heading(comparison));
    if (page.list.steady.count && !page.list.changed.count)
        write_line(&page, &headings, "Library", diff_name_heading(comparison));
    vec_for_each (row, &page.list.steady)
        write_row(&page, *row);
    diff_say_omitted(&page.text, &page.list);
    buffer_add_string(out, page.text.size ? "\n" : "");
    end_paragraph(&page);
}
