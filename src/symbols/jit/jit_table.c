#include "symbols/jit/jit_table.h"

#include "base/alloc.h"
#include "base/text.h"

void jit_table_deinit(struct jit_table *table)
{
    vec_for_each (slot, &table->slots)
        free(slot->function);
    vec_for_each (function, &table->queued)
        free(*function);
    vec_deinit(&table->slots);
    vec_deinit(&table->queued);
}

static bool starts_file(const struct jit_code *code, size_t index)
{
    return !index || code->lines[index].file != code->lines[index - 1].file;
}

/* One block holds the function, its lines and their texts. */
static struct jit_function *copy_of(struct jit_table *table, const struct jit_code *code)
{
    size_t text_size = strlen(code->name) + 1;
    for (size_t i = 0; i < code->line_count; i++)
        text_size += starts_file(code, i) ? strlen(code->lines[i].file) + 1 : 0;
    struct jit_function *copy =
        xmalloc(sizeof *copy + code->line_count * sizeof *code->lines + text_size);
    struct jit_line *lines = (struct jit_line *)(copy + 1);
    char *text = (char *)(lines + code->line_count);
    *copy = (struct jit_function){.code = *code, .serial = ++table->last_serial};
    copy->code.lines = lines;
    copy->code.name = text;
    text = stpcpy(text, code->name) + 1;
    for (size_t i = 0; i < code->line_count; i++) {
        lines[i] = code->lines[i];
        lines[i].file = starts_file(code, i) ? text : lines[i - 1].file;
        if (starts_file(code, i))
            text = stpcpy(text, code->lines[i].file) + 1;
    }
    return copy;
}

static bool is_sound(const struct jit_code *code)
{
    return code->start + code->size > code->start;
}

/* Slots from `first` up to `last`. */
struct overlap {
    size_t first, last;
};

static struct overlap overlap_of(const struct jit_table *table, const struct jit_code *code)
{
    return (struct overlap){
        .first = vec_index_after(&table->slots, end, code->start),
        .last = vec_index_after(&table->slots, start, code->start + code->size - 1)};
}

static struct jit_slot *make_room(struct jit_table *table, struct overlap overlap, size_t count,
                                  uint64_t time)
{
    for (size_t at = overlap.first; at < overlap.last; at++) {
        struct jit_function *old = table->slots.items[at].function;
        if (table->listener.removed)
            table->listener.removed(table->listener.context, old, time);
        table->last_removal = MAX(table->last_removal, time);
        free(old);
    }
    return vec_splice(&table->slots, overlap.first, overlap.last - overlap.first, count);
}

/* The code that a move brings to its new place. Its name is empty if its old place had none. */
static struct jit_code after_move(const struct jit_table *table, const struct jit_code *move)
{
    const struct jit_function *old = jit_table_find(table, move->moved_from);
    struct jit_code code =
        old && old->code.start == move->moved_from ? old->code : (struct jit_code){.name = ""};
    code.start = move->start;
    code.size = move->size;
    code.since = move->since;
    return code;
}

/* Takes over `function`. */
static void place(struct jit_table *table, struct jit_function *function)
{
    if (function->code.moved_from) {
        struct jit_code moved = after_move(table, &function->code);
        struct jit_code left = {.start = function->code.moved_from, .size = 1};
        free(function);
        function = copy_of(table, &moved);
        if (*moved.name)
            make_room(table, overlap_of(table, &left), 0, moved.since);
    }
    const struct jit_code *code = &function->code;
    *make_room(table, overlap_of(table, code), 1, code->since) = (struct jit_slot){
        .start = code->start, .end = code->start + code->size, .function = function};
    if (table->listener.added && *code->name)
        table->listener.added(table->listener.context, function);
}

void jit_table_put(struct jit_table *table, const struct jit_code *code)
{
    if (is_sound(code))
        place(table, copy_of(table, code));
}

static bool holds_already(const struct jit_table *table, const struct jit_code *code)
{
    const struct jit_function *old = jit_table_find(table, code->start);
    return old && old->code.start == code->start && old->code.size == code->size &&
           text_equals(old->code.name, code->name);
}

void jit_table_put_between(struct jit_table *table, const struct jit_code *code, uint64_t earliest,
                           uint64_t latest)
{
    if (!is_sound(code) || holds_already(table, code))
        return;
    struct overlap overlap = overlap_of(table, code);
    struct jit_code dated = *code;
    /* Its memory may have been that of code which is gone by now. */
    dated.since = overlap.first < overlap.last ? latest : MIN(table->last_removal, earliest);
    jit_table_put(table, &dated);
}

bool jit_table_put_undated(struct jit_table *table, const struct jit_code *code)
{
    struct jit_code added = code->moved_from ? after_move(table, code) : *code;
    if (!is_sound(&added) || holds_already(table, &added))
        return true;
    struct overlap overlap = overlap_of(table, &added);
    bool is_alone = overlap.first == overlap.last;
    if (!is_alone) {
        uint64_t start = MIN(added.start, table->slots.items[overlap.first].start);
        uint64_t end = MAX(added.start + added.size, table->slots.items[overlap.last - 1].end);
        added = (struct jit_code){.start = start, .size = end - start, .name = ""};
    }
    jit_table_put(table, &added);
    return is_alone;
}

void jit_table_queue(struct jit_table *table, const struct jit_code *code)
{
    if (!is_sound(code))
        return;
    vec_push(&table->queued, copy_of(table, code));
    table->needs_sorting = true;
}

static int compare_latest_first(const void *left_item, const void *right_item)
{
    const struct jit_function *left = *(struct jit_function *const *)left_item;
    const struct jit_function *right = *(struct jit_function *const *)right_item;
    return COMPARE(right->code.since, left->code.since) ?: COMPARE(right->serial, left->serial);
}

uint64_t jit_table_advance(struct jit_table *table, uint64_t time)
{
    if (table->needs_sorting)
        vec_sort(&table->queued, compare_latest_first);
    table->needs_sorting = false;
    while (table->queued.count && (*vec_last(&table->queued))->code.since <= time)
        place(table, table->queued.items[--table->queued.count]);
    return table->queued.count ? (*vec_last(&table->queued))->code.since : NEVER;
}

struct jit_function *jit_table_find(const struct jit_table *table, uint64_t address)
{
    size_t at = vec_index_after(&table->slots, end, address);
    if (at == table->slots.count || address < table->slots.items[at].start)
        return NULL;
    struct jit_function *function = table->slots.items[at].function;
    return *function->code.name ? function : NULL;
}

const struct jit_line *jit_code_line_at(const struct jit_code *code, uint64_t address)
{
    VEC(const struct jit_line) lines = {.items = code->lines, .count = code->line_count};
    size_t after = vec_index_after(&lines, offset, address - code->start);
    return after && code->lines[after - 1].line ? &code->lines[after - 1] : NULL;
}
