#include "output/script/script.h"

#include <linux/perf_event.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/escape.h"
#include "output/script/script_digits.h"

enum {
    COMM_WIDTH = 16,
    ID_WIDTH = 7, /* the kernel's highest id is 4194304 */
    NUMBER_WIDTH = 16,
    PERIOD_WIDTH = 10,
    SECONDS_WIDTH = 5,
    WIDEST_EVENT = 1024,
    PIECE_STEP = 48,
};

/* A piece is text that many lines have. One step copies most, and may read and write past it. */
static void finish_piece(struct buffer *piece)
{
    buffer_reserve(piece, PIECE_STEP);
}

static inline char *put_piece(char *place, const struct buffer *piece)
{
    const char *text = piece->data;
    size_t size = piece->size;
    memcpy(place, text, PIECE_STEP);
    if (UNLIKELY(size > PIECE_STEP))
        memcpy(place, text, size);
    return place + size;
}

void script_deinit(struct script *script)
{
    vec_for_each (layout, &script->layouts)
        buffer_deinit(&layout->event_label);
    vec_for_each (texts, &script->frame_texts) {
        frame_texts_deinit(*texts);
        free(*texts);
    }
    vec_deinit(&script->layouts);
    vec_deinit(&script->frame_texts);
    frame_view_deinit(&script->view);
    code_reader_deinit(&script->code);
    for (size_t i = 0; i < COUNT_OF(script->starts); i++)
        buffer_deinit(&script->starts[i].text);
    buffer_deinit(&script->period_text);
    buffer_deinit(&script->data_source);
}

static struct frame_texts *texts_for(struct script *script, unsigned fields)
{
    vec_for_each (texts, &script->frame_texts)
        if ((*texts)->fields == fields)
            return *texts;
    struct frame_texts *texts = xmalloc(sizeof *texts);
    *texts = (struct frame_texts){.catalog = script->view.catalog,
                                  .fields = fields,
                                  .raw_names = script->policies.raw_names,
                                  .short_names = script->short_names,
                                  .full_paths = script->options->full_paths};
    vec_push(&script->frame_texts, texts);
    return texts;
}

static void add_right_aligned(struct buffer *out, const char *text, size_t width)
{
    size_t own_width = escaped_width(text);
    buffer_add_repeated(out, ' ', width - MIN(width, own_width));
    escape_plain(out, text);
}

static struct error *make_layout(struct script *script, uint32_t event,
                                 struct script_layout *layout)
{
    const struct catalog *catalog = script->view.catalog;
    TRY(field_choice_resolve(&script->options->fields, catalog, event, script->policies.bare_text,
                             &layout->fields));
    layout->is_known = true;
    layout->texts = texts_for(script, layout->fields);
    for (; script->measured_events < catalog->events.count; script->measured_events++) {
        size_t width = escaped_width(catalog_event_name(catalog, script->measured_events));
        script->event_width = MIN(MAX(script->event_width, width), WIDEST_EVENT);
    }
    add_right_aligned(&layout->event_label, catalog_event_name(catalog, event),
                      script->event_width);
    buffer_add_string(&layout->event_label, ": ");
    finish_piece(&layout->event_label);
    return NULL;
}

static inline bool shows_stack(const struct script *script, const struct script_layout *layout,
                               uint32_t event)
{
    const struct catalog *catalog = script->view.catalog;
    uint64_t sample_type = catalog->events.items[event].perf_sample_type;
    return layout->fields & FIELD_IP && !script->options->hide_stacks &&
           (sample_type ? sample_type & PERF_SAMPLE_CALLCHAIN : catalog->content & HAS_STACKS);
}

static void add_id(struct buffer *out, int32_t id)
{
    if (id < 0)
        buffer_printf(out, "%*d", ID_WIDTH, id);
    else
        buffer_add_decimal(out, id, ID_WIDTH);
}

static void add_cpu(struct buffer *out, int32_t cpu)
{
    if (cpu < 0 || cpu > 999) {
        buffer_printf(out, "[%03d] ", cpu);
        return;
    }
    buffer_add_char(out, '[');
    put_three_digits(buffer_reserve(out, 4), cpu);
    out->size += 3;
    buffer_add_string(out, "] ");
}

static void format_start(const struct script *script, struct line_start *start, unsigned fields)
{
    const struct occasion *occasion = &start->occasion;
    struct buffer *out = &start->text;
    out->size = 0;
    if (fields & FIELD_COMM) {
        add_right_aligned(out, catalog_text(script->view.catalog, occasion->comm),
                          start->heads_stack ? 0 : COMM_WIDTH);
        buffer_add_char(out, ' ');
    }
    if (fields & FIELD_PID && fields & FIELD_TID) {
        buffer_printf(out, "%*d/%-*d ", ID_WIDTH, occasion->pid, ID_WIDTH, occasion->tid);
    } else if (fields & (FIELD_PID | FIELD_TID)) {
        add_id(out, fields & FIELD_PID ? occasion->pid : occasion->tid);
        buffer_add_char(out, ' ');
    }
    if (fields & FIELD_CPU)
        add_cpu(out, occasion->cpu);
    if (fields & FIELD_TIME) {
        buffer_add_decimal(out, start->seconds, SECONDS_WIDTH);
        buffer_add_char(out, '.');
    }
    finish_piece(out);
}

/* Up to the decimal point, a thread's lines start alike for a second. */
static ALWAYS_INLINE const struct buffer *
start_of_line(struct script *script, struct occasion occasion, unsigned fields, bool heads_stack)
{
    uint32_t slot = (uint32_t)occasion.tid + 7U * occasion.cpu + 29U * occasion.event;
    struct line_start *start = &script->starts[slot % COUNT_OF(script->starts)];
    const struct occasion *known = &start->occasion;
    uint64_t seconds = occasion.time / NS_PER_SECOND;
    /* Not with ==, which gcc joins into a wide load of narrow stores: a stall. */
    uint32_t differences = (known->event ^ occasion.event) | (known->pid ^ occasion.pid) |
                           (known->tid ^ occasion.tid) | (known->cpu ^ occasion.cpu) |
                           (known->comm ^ occasion.comm) | (start->heads_stack ^ heads_stack);
    if (UNLIKELY(differences || start->seconds != seconds || !start->text.data)) {
        start->occasion = occasion;
        start->seconds = seconds;
        start->heads_stack = heads_stack;
        format_start(script, start, fields);
    }
    return &start->text;
}

/* A record that came too late to be put in order counts as simultaneous. */
static uint64_t relative_time(struct script *script, uint64_t time)
{
    uint64_t reference = script->reference_time ?: time;
    script->reference_time = script->options->since_last ? time : reference;
    return time - MIN(time, reference);
}

static inline char *put_fraction(char *place, uint32_t nanoseconds, bool is_fine)
{
    uint32_t microseconds = nanoseconds / 1000;
    place = put_three_digits(place, microseconds / 1000);
    place = put_three_digits(place, microseconds % 1000);
    if (is_fine)
        place = put_three_digits(place, nanoseconds % 1000);
    place[0] = ':';
    place[1] = ' ';
    return place + 2;
}

static inline char *put_period(struct script *script, char *place, uint64_t period)
{
    struct buffer *text = &script->period_text;
    if (period != script->last_period || !text->size) {
        script->last_period = period;
        text->size = 0;
        buffer_add_decimal(text, period, PERIOD_WIDTH);
        buffer_add_char(text, ' ');
        finish_piece(text);
    }
    return put_piece(place, text);
}

void script_write_header(struct script *script)
{
    const struct buffer *header = &script->view.catalog->header;
    if (script->options->header && !script->has_begun)
        buffer_add(&script->file->out, header->data, header->size);
    script->has_begun = true;
}

/* Afterwards the event has its layout. */
static ALWAYS_INLINE struct error *prepare_line(struct script *script, uint32_t event)
{
    if (UNLIKELY(script->file->write_error))
        return error_system(script->file->write_error, "cannot write the listing");
    if (LIKELY(event < script->layouts.count && script->layouts.items[event].is_known))
        return NULL;
    vec_extend_to(&script->layouts, (size_t)event + 1);
    TRY(make_layout(script, event, &script->layouts.items[event]));
    script_write_header(script);
    return NULL;
}

/* Writes up to the time. Returns the place after it, which has room for the period and the event;
 * the caller then sets the size of the output. */
static ALWAYS_INLINE char *put_occasion(struct script *script, const struct script_layout *layout,
                                        struct occasion occasion, bool heads_stack)
{
    const struct script_options *options = script->options;
    unsigned fields = layout->fields;
    if (UNLIKELY(options->since_first || options->since_last) && fields & FIELD_TIME)
        occasion.time = relative_time(script, occasion.time);
    const struct buffer *start = start_of_line(script, occasion, fields, heads_stack);
    size_t room = start->size + sizeof "123456789: 18446744073709551615 " +
                  layout->event_label.size + PIECE_STEP;
    char *place = put_piece(buffer_reserve(&script->file->out, room), start);
    return fields & FIELD_TIME
               ? put_fraction(place, occasion.time % NS_PER_SECOND, options->nanoseconds)
               : place;
}

struct error *script_begin_line(struct script *script, const struct occasion *occasion)
{
    struct buffer *out = &script->file->out;
    TRY(prepare_line(script, occasion->event));
    const struct script_layout *layout = &script->layouts.items[occasion->event];
    char *end =
        put_occasion(script, layout, *occasion, shows_stack(script, layout, occasion->event));
    out->size = end - out->data;
    return NULL;
}

/* A view may add frames, such as markers and imports, of which the reader knows nothing. */
static struct frame_position position_of(const struct script *script, const struct sample *sample,
                                         frame_id frame)
{
    const struct sample_detail *detail = sample->detail;
    if (!detail)
        return (struct frame_position){.address =
                                           script->view.catalog->frames.items[frame].address};
    return frame < detail->position_count ? detail->positions[frame] : (struct frame_position){0};
}

static inline const struct frame_text *text_of_frame(const struct script *script,
                                                     const struct script_layout *layout,
                                                     const struct sample *sample, frame_id frame)
{
    return frame_texts_find(layout->texts, frame)
               ?: frame_texts_make(layout->texts, frame, position_of(script, sample, frame));
}

static void add_frames(struct script *script, const struct script_layout *layout,
                       const struct sample *sample, struct stack stack, size_t first)
{
    while ((first = frame_texts_copy(layout->texts, &script->file->out, stack, first)) <
           stack.depth)
        text_of_frame(script, layout, sample, stack.frames[first]);
}

/* Takes off `stack` the root that it shares with the last one, and gives the size of its text. */
static size_t cut_shared_root(const struct listed_stack *last, struct stack *stack)
{
    size_t own = last->stack.depth;
    for (; own && stack->depth && last->stack.frames[own - 1] == stack->frames[stack->depth - 1];
         own--)
        stack->depth--;
    size_t size = own < last->stack.depth ? last->size : 0;
    for (size_t at = 0; size && at < own; at++)
        size -= last->texts->by_frame.items[last->stack.frames[at]].size;
    return size;
}

static void add_stack(struct script *script, const struct script_layout *layout,
                      const struct sample *sample, stack_id viewed)
{
    struct buffer *out = &script->file->out;
    const struct catalog *catalog = script->view.catalog;
    struct stack stack = stack_at(&catalog->stacks, viewed);
    buffer_add_char(out, '\n');
    if (sample->detail && !sample->detail->is_from_chain)
        return;
    if (script->options->max_stack)
        stack.depth = catalog_depth_within(catalog, stack, script->options->max_stack);
    struct listed_stack *last = &script->last_stack;
    struct stack leafward = stack;
    size_t root_size = last->texts == layout->texts ? cut_shared_root(last, &leafward) : 0;
    uint64_t start = buffer_written(out);
    add_frames(script, layout, sample, leafward, 0);
    /* The root's text is copied in one piece, unless it has left the buffer. */
    char *place = buffer_reserve(out, root_size);
    if (root_size && last->end - root_size >= out->drained) {
        memcpy(place, out->data + (last->end - root_size - out->drained), root_size);
        out->size += root_size;
    } else if (root_size) {
        add_frames(script, layout, sample, stack, leafward.depth);
    }
    last->texts = layout->texts;
    last->stack = stack;
    last->end = buffer_written(out);
    last->size = last->end - start;
}

/* As buffer_add_hex at the width of an address, without a step for each digit. */
static inline void put_address(struct script *script, char *place, uint64_t address)
{
    unsigned zeros = __builtin_clzll(address | 1) / 4;
    unsigned high_zeros = MIN(zeros, FRAME_ADDRESS_WIDTH / 2U);
    /* A whole program mostly shares the high half. */
    if (UNLIKELY(address >> 32 != script->last_high_half || !*script->high_digits)) {
        script->last_high_half = address >> 32;
        put_hex_digits(script->high_digits, address >> 32, high_zeros);
    }
    memcpy(place, script->high_digits, sizeof script->high_digits);
    put_hex_digits(place + FRAME_ADDRESS_WIDTH / 2, address, zeros - high_zeros);
}

/* A lone frame shares the sample's line, and shows the address as it was sampled. */
static void add_leaf(struct script *script, const struct script_layout *layout,
                     const struct sample *sample, frame_id leaf)
{
    struct buffer *out = &script->file->out;
    struct frame_text line = *text_of_frame(script, layout, sample, leaf);
    char *place = buffer_reserve(out, line.size + FRAME_COPY_STEP);
    out->size += line.size - strlen("\n");
    frame_text_put(place, line);
    *place = ' '; /* over the tab */
    if (sample->detail || sample->ip)
        put_address(script, place + 1, sample->ip);
}

static void add_data_address(const struct script_layout *layout, struct buffer *out,
                             const struct sample *sample)
{
    const struct sample_detail *detail = sample->detail;
    buffer_add_hex(out, sample->data_address, NUMBER_WIDTH);
    if (detail->data_frame == NO_ID)
        return;
    if (layout->fields & FIELD_SYM) {
        buffer_add_char(out, ' ');
        frame_texts_add_symbol(layout->texts, out, detail->data_frame,
                               layout->fields & FIELD_SYMOFF
                                   ? &detail->positions[detail->data_frame].symbol_offset
                                   : NULL);
    }
    if (layout->fields & FIELD_DSO) {
        buffer_add_char(out, ' ');
        frame_texts_add_library(layout->texts, out, detail->data_frame);
    }
}

#define DETAIL_FIELDS (FIELD_TRACE | FIELD_ADDR | FIELD_DATA_SRC | FIELD_WEIGHT | FIELD_INS_LAT)

static void add_details(struct script *script, const struct script_layout *layout,
                        const struct sample *sample)
{
    struct buffer *out = &script->file->out;
    const struct sample_detail *detail = sample->detail;
    if (layout->fields & FIELD_TRACE)
        escape_plain(out, detail->trace);
    if (layout->fields & FIELD_ADDR)
        add_data_address(layout, out, sample);
    if (layout->fields & FIELD_DATA_SRC) {
        struct buffer *text = &script->data_source;
        text->size = 0;
        script_add_data_source(text, detail->data_source);
        script->data_source_width = MAX(script->data_source_width, text->size);
        buffer_add(out, text->data, text->size);
        buffer_add_repeated(out, ' ', script->data_source_width - text->size);
    }
    if (layout->fields & FIELD_WEIGHT)
        buffer_add_decimal(out, detail->weight, NUMBER_WIDTH);
    if (layout->fields & FIELD_INS_LAT)
        buffer_add_decimal(out, detail->latency, NUMBER_WIDTH);
}

static void end_with_code(struct script *script, const struct script_layout *layout,
                          const struct sample *sample, struct viewed_stack viewed)
{
    struct buffer *out = &script->file->out;
    const struct catalog *catalog = script->view.catalog;
    if (layout->fields & BRANCH_FIELDS)
        script_add_branches(layout->texts, out, sample);
    if (layout->fields & (FIELD_INSN | FIELD_INSNLEN))
        code_reader_add_instruction(&script->code, out, catalog, sample, layout->fields);
    buffer_add_char(out, '\n');
    if (!(layout->fields & FIELD_SRCCODE))
        return;
    frame_id innermost = stack_at(&catalog->stacks, viewed.stack).frames[0];
    code_reader_add_source(
        &script->code, out, catalog,
        catalog_function_of(catalog, innermost)->inlined ? innermost : viewed.leaf, sample->tid);
}

static bool passes_filters(const struct script *script, const struct sample *sample, frame_id leaf)
{
    const struct catalog *catalog = script->view.catalog;
    struct profile_key key = profile_key_of(sample);
    return window_admits(script->window, sample) &&
           filter_keeps_thread(script->filter, catalog, &key) &&
           filter_keeps_function(script->filter, catalog, catalog_function_of(catalog, leaf));
}

static struct error *take_sample(void *context, const struct sample *sample)
{
    struct script *script = context;
    struct buffer *out = &script->file->out;
    struct viewed_stack viewed = frame_view_apply(&script->view, sample->stack, sample->leaf);
    if (script->is_filtered && !passes_filters(script, sample, viewed.leaf))
        return NULL;
    struct occasion occasion = {.event = sample->event,
                                .pid = sample->pid,
                                .tid = sample->tid,
                                .cpu = sample->cpu,
                                .time = sample->time,
                                .comm = sample->comm};
    TRY(prepare_line(script, sample->event));
    const struct script_layout *layout = &script->layouts.items[sample->event];
    unsigned fields = layout->fields;
    bool has_stack = shows_stack(script, layout, sample->event);
    char *place = put_occasion(script, layout, occasion, has_stack);
    if (fields & FIELD_PERIOD)
        place = put_period(script, place, sample->period);
    if (fields & FIELD_EVENT)
        place = put_piece(place, &layout->event_label);
    out->size = place - out->data;
    if (fields & DETAIL_FIELDS && sample->detail)
        add_details(script, layout, sample);
    else if (fields & FIELD_TRACE)
        escape_plain(out, catalog_text(script->view.catalog, sample->trace));
    if (has_stack)
        add_stack(script, layout, sample, viewed.stack);
    else if (fields & FIELD_IP)
        add_leaf(script, layout, sample, viewed.leaf);
    if (UNLIKELY(fields & (BRANCH_FIELDS | CODE_FIELDS)))
        end_with_code(script, layout, sample, viewed);
    else if (fields)
        buffer_add_char(out, '\n');
    return NULL;
}

/* Each step needs what the step before has fetched, so each runs over all the stacks in turn. */
static void prefetch(void *context, const frame_id *leaves, const stack_id *ids, size_t count)
{
    const struct script *script = context;
    const struct stack *stacks = script->view.catalog->stacks.stacks.items;
    if (!script->frame_texts.count)
        return;
    const struct frame_texts *texts = *script->frame_texts.items;
    for (size_t i = 0; i < count; i++)
        if (ids[i] < script->view.stack_plus_one.count)
            __builtin_prefetch(&script->view.stack_plus_one.items[ids[i]]);
    if (script->options->hide_stacks || !(script->view.catalog->content & HAS_STACKS)) {
        frame_texts_prefetch_leaves(texts, leaves, count);
        return;
    }
    for (size_t i = 0; i < count; i++)
        __builtin_prefetch(&stacks[ids[i]]);
    for (size_t i = 0; i < count; i++)
        __builtin_prefetch(stacks[ids[i]].frames);
    frame_texts_prefetch_stacks(texts, stacks, ids, count);
}

static void forget_stacks(void *context)
{
    struct script *script = context;
    vec_deinit(&script->view.stack_plus_one);
    script->last_stack = (struct listed_stack){0};
}

static unsigned wants_of(const struct script *script)
{
    unsigned fields = field_choice_all(&script->options->fields);
    bool has_stacks =
        (fields & FIELD_IP && !script->options->hide_stacks) || script->filter->no_idle;
    bool names_branches =
        fields & FIELD_BRSTACKSYM || (fields & FIELD_BRSTACK && fields & FIELD_DSO);
    return WANT_DETAIL | (has_stacks ? WANT_STACKS : 0) |
           (script->view.kind == FRAMES_OWN ? WANT_OWN_SOURCES : 0) |
           (has_stacks && script->inlines ? WANT_INLINES : 0) |
           (fields & (FIELD_SRCLINE | FIELD_SRCCODE) ? WANT_SOURCE_LINES : 0) |
           (fields & BRANCH_FIELDS ? WANT_BRANCHES : 0) | (names_branches ? WANT_BRANCH_FRAMES : 0);
}

struct sample_sink script_sink(struct script *script)
{
    const struct script_options *options = script->options;
    const struct filter *filter = script->filter;
    script->is_filtered = filter_has_lists(filter) || filter->no_idle ||
                          script->window->times.count || script->window->cpus.count;
    return (struct sample_sink){
        .wants = wants_of(script),
        .sample = take_sample,
        .mapping = options->mappings ? script_take_mapping : NULL,
        .task = options->tasks ? script_take_task : NULL,
        .notice = options->switches || options->losses ? script_take_notice : NULL,
        .expect = prefetch,
        /* The own view learns from all the stacks so far. */
        .forget_stacks = script->view.kind == FRAMES_OWN ? NULL : forget_stacks,
        .context = script,
    };
}
