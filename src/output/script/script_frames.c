#include "output/script/script_frames.h"

#include "base/escape.h"
#include "base/text.h"
#include "model/names/short_name.h"
#include "profile/own/packages.h"

void frame_texts_deinit(struct frame_texts *texts)
{
    vec_deinit(&texts->by_frame);
    arena_deinit(&texts->arena);
    buffer_deinit(&texts->text);
    buffer_deinit(&texts->name);
}

/* Stripped code with known bounds has a name of corecut's own, which is worth keeping. */
static bool is_nameless(const struct frame_texts *texts, const struct function *function)
{
    return function->unresolved &&
           (texts->raw_names || !strstr(catalog_text(texts->catalog, function->name), "+0x"));
}

void frame_texts_add_symbol(struct frame_texts *texts, struct buffer *out, frame_id frame,
                            const uint64_t *offset_or_null)
{
    const struct function *function = catalog_function_of(texts->catalog, frame);
    if (is_nameless(texts, function)) {
        buffer_add_string(out, "[unknown]");
        return;
    }
    const char *name =
        function_display_name(&texts->name, texts->catalog, function, texts->short_names);
    escape_plain(out, name);
    if (offset_or_null && function->layer != LAYER_PYTHON && function->layer != LAYER_MARKER &&
        !text_equals(name, "[" KERNEL_PACKAGE "]")) {
        buffer_add_string(out, "+0x");
        buffer_add_hex(out, *offset_or_null, 0);
    }
}

void frame_texts_add_library(const struct frame_texts *texts, struct buffer *out, frame_id frame)
{
    const struct catalog *catalog = texts->catalog;
    const struct function *function = catalog_function_of(catalog, frame);
    const struct module *module = &catalog->modules.items[function->module];
    /* As in perf, a kernel module goes by its path only if a build id vouches for that file. */
    bool is_by_name = function->layer == LAYER_KERNEL && !module->build_id &&
                      *catalog_text(catalog, module->name) == '[';
    string_id path = is_by_name || function->layer == LAYER_PYTHON ? module->name : module->path;
    buffer_add_char(out, '(');
    escape_plain(out, path ? catalog_text(catalog, path) : "[unknown]");
    buffer_add_char(out, ')');
}

/* Within the brackets just written. Only user code in a mapping has one. */
static void insert_offset(const struct frame_texts *texts, struct buffer *out, frame_id frame,
                          uint64_t offset)
{
    const struct function *function = catalog_function_of(texts->catalog, frame);
    if (function->layer != LAYER_NATIVE ||
        text_equals(catalog_module_name(texts->catalog, function->module), "[unknown]"))
        return;
    out->size -= strlen(")");
    buffer_add_string(out, "+0x");
    buffer_add_hex(out, offset, 0);
    buffer_add_char(out, ')');
}

static void add_source_line(const struct frame_texts *texts, struct buffer *out, frame_id id)
{
    const struct catalog *catalog = texts->catalog;
    const struct frame *frame = &catalog->frames.items[id];
    const char *library = catalog_module_name(catalog, catalog_function_of(catalog, id)->module);
    if (frame->file && frame->line) {
        buffer_add_string(out, "\n  ");
        bool has_import_path =
            catalog_function_of(catalog, id)->layer == LAYER_PYTHON && *library != '/';
        escape_plain(out, texts->full_paths ? catalog_text(catalog, frame->file)
                          : has_import_path ? library
                                            : text_base_name(catalog_text(catalog, frame->file)));
        buffer_add_char(out, ':');
        buffer_add_decimal(out, frame->line, 0);
    } else if (*library && !text_equals(library, "[unknown]")) {
        buffer_add_string(out, "\n  ");
        escape_plain(out, library);
        buffer_add_char(out, '[');
        buffer_add_hex(out, frame->address, 0);
        buffer_add_char(out, ']');
    }
}

/* Texts lie back to back, and a step's worth of bytes after any of them may be read. */
static const char *keep_text(struct frame_texts *texts, const struct buffer *text)
{
    enum { BLOCK_SIZE = 1 << 17 };
    if (text->size + FRAME_COPY_STEP > texts->room_size) {
        texts->room_size = text->size + BLOCK_SIZE;
        texts->room = arena_alloc(&texts->arena, texts->room_size);
    }
    const char *kept = memcpy(texts->room, text->data, text->size);
    texts->room += text->size;
    texts->room_size -= text->size;
    return kept;
}

const struct frame_text *frame_texts_make(struct frame_texts *texts, frame_id frame,
                                          struct frame_position position)
{
    struct buffer *out = &texts->text;
    out->size = 0;
    bool is_inlined = catalog_function_of(texts->catalog, frame)->inlined;
    buffer_add_char(out, '\t');
    buffer_add_hex(out, position.address, FRAME_ADDRESS_WIDTH);
    if (texts->fields & FIELD_SYM) {
        buffer_add_char(out, ' ');
        frame_texts_add_symbol(texts, out, frame,
                               texts->fields & FIELD_SYMOFF ? &position.symbol_offset : NULL);
    }
    if (texts->fields & FIELD_DSO && !is_inlined) {
        buffer_add_char(out, ' ');
        frame_texts_add_library(texts, out, frame);
        if (texts->fields & FIELD_DSOFF)
            insert_offset(texts, out, frame, position.address);
    }
    if (texts->fields & FIELD_SRCLINE)
        add_source_line(texts, out, frame);
    if (is_inlined)
        buffer_add_string(out, " (inlined)");
    buffer_add_char(out, '\n');
    vec_extend_to(&texts->by_frame, (size_t)frame + 1);
    texts->by_frame.items[frame] =
        (struct frame_text){.text = keep_text(texts, out), .size = out->size};
    return &texts->by_frame.items[frame];
}

/* Most of a listing's bytes pass through here. */
size_t frame_texts_copy(const struct frame_texts *texts, struct buffer *out, struct stack stack,
                        size_t first)
{
    const struct frame_text *known = texts->by_frame.items;
    size_t known_count = texts->by_frame.count;
    size_t end = first;
    size_t size = 0;
    for (; end < stack.depth && stack.frames[end] < known_count && known[stack.frames[end]].text;
         end++)
        size += known[stack.frames[end]].size;
    char *place = buffer_reserve(out, size + FRAME_COPY_STEP);
    out->size += size;
    for (size_t at = first; at < end; at++) {
        struct frame_text line = known[stack.frames[at]];
        frame_text_put(place, line);
        place += line.size;
    }
    return end;
}

static inline void prefetch_text(const char *text)
{
    __builtin_prefetch(text);
    __builtin_prefetch(text + FRAME_COPY_STEP / 2);
    __builtin_prefetch(text + FRAME_COPY_STEP);
}

/* The loads of the entries do not wait for each other, so they need no step of their own. */
void frame_texts_prefetch_leaves(const struct frame_texts *texts, const frame_id *leaves,
                                 size_t count)
{
    for (size_t i = 0; i < count; i++) {
        const struct frame_text *entry = frame_texts_find(texts, leaves[i]);
        if (entry)
            prefetch_text(entry->text);
    }
}

void frame_texts_prefetch_stacks(const struct frame_texts *texts, const struct stack *stacks,
                                 const stack_id *ids, size_t count)
{
    /* Frames nearer to the root are shared by many stacks, and so in the cache already. */
    enum { LEAFWARD_FRAMES = 4, BATCH = 64 };
    const struct frame_text *entries[BATCH * LEAFWARD_FRAMES];
    size_t found = 0;
    for (size_t i = 0; i < MIN(count, BATCH); i++) {
        struct stack stack = stacks[ids[i]];
        for (size_t at = 0; at < MIN(stack.depth, LEAFWARD_FRAMES); at++)
            if (stack.frames[at] < texts->by_frame.count)
                __builtin_prefetch(entries[found++] = &texts->by_frame.items[stack.frames[at]]);
    }
    for (size_t i = 0; i < found; i++)
        if (entries[i]->text)
            prefetch_text(entries[i]->text);
}
