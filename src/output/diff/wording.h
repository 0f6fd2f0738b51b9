/* What a comparison says to people, whatever the format. Nothing here is escaped. */
#pragma once

#include "output/diff/diff.h"

enum { MOST_FIGURES = 8 };

struct figure {
    char text[40];
    int trend; /* 1 for a significant rise, -1 for a significant fall */
};

struct figures {
    struct figure cells[MOST_FIGURES];
    size_t count;
};

typedef VEC(const struct comparison_row *) row_vec;

struct row_list {
    row_vec changed;
    row_vec steady;   /* the largest costs that show no change */
    size_t left_out;  /* changes beyond `top` */
    size_t passing;   /* callers that only pass a change on */
    size_t folded;    /* within noise */
    bool lacks_error; /* nothing is known to be noise, so `steady` has the largest changes */
};

void row_list_init(struct row_list *list, const struct comparison *comparison,
                   const struct diff_style *style);
void row_list_deinit(struct row_list *list);

struct figures diff_headings(const struct comparison *comparison);
struct figures diff_figures(const struct comparison *comparison, const struct comparison_row *row);
const char *diff_name_heading(const struct comparison *comparison);
/* False if every row's library is unknown, or is the row's name. */
bool diff_shows_libraries(const struct comparison *comparison);
/* May live in `scratch`. */
const char *diff_group_name(struct buffer *scratch, const struct comparison *comparison,
                            const struct group *group, bool shorten);

/* Each adds sentences without names in them, or nothing. */
void diff_say_total(struct buffer *out, const struct comparison *comparison);
/* Only for a large change, where the total is not the elapsed time. */
void diff_say_elapsed(struct buffer *out, const struct comparison *comparison);
void diff_say_method(struct buffer *out, const struct comparison *comparison);
void diff_say_omitted(struct buffer *out, const struct row_list *list);
/* These lead up to the explanation's path and culprit, which follow. */
void diff_say_path(struct buffer *out, const struct comparison *comparison);
void diff_say_culprit(struct buffer *out, const struct comparison *comparison);
/* NULL stands for steps that are left out. */
typedef VEC(const struct group *) step_vec;
/*
 * A path is shown without its start-up; a long one by its last steps and last Python functions.
 * One that ends in the start-up says nothing, and gets no steps.
 */
void diff_choose_steps(const struct comparison *comparison, step_vec *steps);

/* The first line of the text and of the page: the total, and for call times the function too. */
void diff_say_headline(struct buffer *out, const struct comparison *comparison, bool short_names);
/* The sentence that names the culprit, unless the headline has it. */
void diff_name_culprit(struct buffer *out, const struct comparison *comparison, bool short_names);
/* What stands in for the changed rows if there are none, and what heads the `steady` ones. */
const char *diff_no_change(const struct comparison *comparison);
const char *diff_steady_heading(const struct comparison *comparison);
