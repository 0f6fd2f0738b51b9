#include "profile/annotate/annotation.h"

#include "base/alloc.h"
#include "base/containers/map.h"
#include "base/text.h"
#include "model/names/python_file.h"
#include "profile/annotate/annotation_parts.h"
#include "symbols/binary_store.h"
#include "sys/users.h"

/* A frame of the function in the stack of one of the profile's entries. */
struct hit {
    uint32_t entry;
    frame_id frame;
    bool is_self;
};

typedef VEC(struct hit) hit_vec;

struct position {
    const char *file;
    uint32_t line;
    struct annotated_instruction *instruction;
};

void annotator_deinit(struct annotator *annotator)
{
    binary_store_destroy(annotator->store);
}

void annotation_deinit(struct annotation *annotation)
{
    vec_for_each (source, &annotation->sources) {
        source_file_deinit(&source->file);
        vec_deinit(&source->lines);
    }
    vec_deinit(&annotation->sources);
    vec_deinit(&annotation->instructions);
    vec_deinit(&annotation->notes);
    arena_deinit(&annotation->arena);
}

const char *annotation_keep(struct annotation *annotation, const char *text)
{
    return arena_string(&annotation->arena, text, strlen(text));
}

void annotation_note(struct annotation *annotation, const char *format, ...)
{
    SCOPED(buffer_deinit) struct buffer text = {0};
    BUFFER_ADD_VARIADIC(&text, format);
    vec_push(&annotation->notes, annotation_keep(annotation, buffer_string(&text)));
}

uint64_t annotator_recording_date(const struct annotator *annotator)
{
    const struct profile *profile = annotator->selection->profile;
    return profile->catalog.wall_start ? profile->catalog.wall_start + profile->last_time
                                       : annotator->input_modified_ns;
}

static void find_hits(struct annotator *annotator, function_id function, hit_vec *hits)
{
    struct selection *selection = annotator->selection;
    const struct profile *profile = selection->profile;
    const struct catalog *catalog = &profile->catalog;
    /* As in a report, filters by library and symbol choose functions, and not what those call. */
    if (!filter_keeps_function(selection->filter, catalog, &catalog->functions.items[function]))
        return;
    vec_for_each (entry, &profile->entries) {
        if (entry->key.event != annotator->event ||
            !filter_keeps_thread(selection->filter, catalog, &entry->key))
            continue;
        struct viewed_stack shown =
            frame_view_apply(&selection->view, entry->key.stack, entry->key.leaf);
        uint32_t index = entry - profile->entries.items;
        if (catalog->frames.items[shown.leaf].function == function)
            vec_push(hits, (struct hit){.entry = index, .frame = shown.leaf, .is_self = true});
        struct stack stack = stack_at(&catalog->stacks, shown.stack);
        for (size_t at = 0; at < stack.depth; at++)
            if (catalog->frames.items[stack.frames[at]].function == function)
                vec_push(hits, (struct hit){.entry = index, .frame = stack.frames[at]});
    }
}

static void list_instructions(struct annotator *annotator, struct annotation *annotation,
                              const hit_vec *hits)
{
    const struct catalog *catalog = &annotator->selection->profile->catalog;
    SCOPED(map_deinit) struct map seen = {0};
    SCOPED(vec_deinit) u64_vec addresses = {0};
    vec_for_each (hit, hits) {
        uint64_t address = catalog->frames.items[hit->frame].address;
        if (address && !map_insert(&seen, address)->value++)
            vec_push(&addresses, address);
    }
    vec_sort(&addresses, compare_u64);
    if (addresses.count)
        annotation_list_instructions(annotator, annotation, &addresses);
}

static struct position position_of(const struct catalog *catalog, struct annotation *annotation,
                                   frame_id id)
{
    const struct frame *frame = &catalog->frames.items[id];
    const struct function *function = &catalog->functions.items[frame->function];
    size_t after = vec_index_after(&annotation->instructions, address, frame->address);
    struct annotated_instruction *instruction =
        after ? &annotation->instructions.items[after - 1] : NULL;
    if (instruction && *instruction->own_file)
        return (struct position){.file = instruction->own_file,
                                 .line = instruction->own_line,
                                 .instruction = instruction};
    string_id file = frame->file ?: function->file;
    if (!file && function->layer == LAYER_PYTHON)
        file = catalog->modules.items[function->module].path;
    return (struct position){
        .file = catalog_text(catalog, file), .line = frame->line, .instruction = instruction};
}

static struct annotated_source *find_source(struct annotation *annotation, const char *path)
{
    vec_for_each (source, &annotation->sources)
        if (text_equals(source->path, path))
            return source;
    return NULL;
}

static struct annotated_line *line_of(struct annotated_source *source, uint32_t number)
{
    size_t after = vec_index_after(&source->lines, number, number);
    if (after && source->lines.items[after - 1].number == number)
        return &source->lines.items[after - 1];
    struct annotated_line *added = vec_splice(&source->lines, after, 0, 1);
    *added = (struct annotated_line){.number = number};
    return added;
}

static void add_cost(struct annotation_cost *cost, const struct hit *hit,
                     const struct profile_entry *entry)
{
    if (hit->is_self) {
        cost->self.period += entry->period;
        cost->self.samples += entry->samples;
    }
    if (cost->last_entry != hit->entry + 1) {
        cost->children.period += entry->period + entry->inherited;
        cost->children.samples += entry->samples;
        cost->last_entry = hit->entry + 1;
    }
}

static void spread_costs(const struct profile *profile, struct annotation *annotation,
                         const hit_vec *hits)
{
    vec_for_each (hit, hits) {
        const struct profile_entry *entry = &profile->entries.items[hit->entry];
        struct position position = position_of(&profile->catalog, annotation, hit->frame);
        add_cost(&annotation->cost, hit, entry);
        if (position.instruction)
            add_cost(&position.instruction->cost, hit, entry);
        if (!find_source(annotation, position.file))
            vec_push(&annotation->sources, (struct annotated_source){.path = position.file});
        add_cost(&line_of(find_source(annotation, position.file), position.line)->cost, hit, entry);
    }
}

static void cover_line(struct annotated_source *source, uint32_t line)
{
    if (!line)
        return;
    source->first_line = MIN(source->first_line ?: line, line);
    source->last_line = MAX(source->last_line, line);
}

/* Whoever made the recording chose the path, and gets no more from root than their own rights. */
static bool read_as_owner(const struct annotator *annotator, struct annotated_source *source)
{
    SCOPED(user_deinit) struct user owner = {0};
    source->is_restricted = stranger_find(annotator->input->owner, &owner);
    SCOPED_USER_LOAN(&owner, LOAN_FILES);
    return source_file_read(&source->file, source->path, annotator->source_folder,
                            annotator->input->symfs);
}

static enum source_state read_source(const struct annotator *annotator,
                                     const struct annotation *annotation,
                                     struct annotated_source *source)
{
    const struct catalog *catalog = &annotator->selection->profile->catalog;
    const struct function *function = &catalog->functions.items[annotation->function];
    struct source_file *file = &source->file;
    if (!read_as_owner(annotator, source))
        return SOURCE_MISSING;
    if (source->last_line > file->lines.count)
        return SOURCE_CHANGED;
    if (function->layer == LAYER_PYTHON && !function->cython_symbol) {
        if (!source_file_defines_python(file, function->first_line,
                                        catalog_text(catalog, function_bare_name(function))))
            return SOURCE_CHANGED;
        cover_line(source, source_file_python_end(file, function->first_line));
    }
    uint64_t date = annotator_recording_date(annotator);
    bool is_newer = (date && file->modified_ns > date) ||
                    (annotation->built_ns && file->modified_ns > annotation->built_ns);
    return is_newer ? SOURCE_NEWER : SOURCE_FOUND;
}

static void complete_source(const struct annotator *annotator, struct annotation *annotation,
                            struct annotated_source *source)
{
    const struct catalog *catalog = &annotator->selection->profile->catalog;
    const struct function *function = &catalog->functions.items[annotation->function];
    vec_for_each (line, &source->lines)
        cover_line(source, line->number);
    vec_for_each (instruction, &annotation->instructions)
        if (text_equals(instruction->own_file, source->path))
            cover_line(source, instruction->own_line);
    source->state = SOURCE_MISSING;
    if (!source->last_line)
        return;
    /* A native function is declared in the file of its first instruction. */
    const struct annotated_instruction *first = annotation->instructions.items;
    if (first && text_equals(first->own_file, source->path))
        cover_line(source, first->declaration_line);
    else if (text_equals(catalog_text(catalog, function->file), source->path))
        cover_line(source, function->first_line);
    source->state = read_source(annotator, annotation, source);
    uint32_t hash;
    if (source->state == SOURCE_MISSING && python_is_notebook_cell(source->path, &hash))
        annotation_note(annotation, "no notebook here has this cell as it ran; save the notebook, "
                                    "and name its folder with --source-dir DIR");
    else if (source->state == SOURCE_MISSING && *source->path == '<')
        annotation_note(annotation, "the source is missing: %s is no file", source->path);
    else if (source->state == SOURCE_MISSING && source->is_restricted)
        annotation_note(annotation,
                        "the source %s is missing, or closed to the recording's owner; "
                        "--source-dir DIR finds it elsewhere",
                        source->path);
    else if (source->state == SOURCE_MISSING)
        annotation_note(annotation, "the source %s is missing; --source-dir DIR finds it elsewhere",
                        source->path);
    else if (source->state == SOURCE_CHANGED)
        annotation_note(annotation,
                        "the source %s has changed and no longer fits, so its text is not shown; "
                        "--source-dir DIR finds the old one",
                        source->path);
    else if (source->state == SOURCE_NEWER)
        annotation_note(annotation,
                        "the source %s has changed since the %s, so lines may have moved",
                        source->path, annotation->built_ns ? "build" : "recording");
    for (uint32_t number = source->first_line;
         number <= source->last_line && annotated_line_text(source, number); number++)
        line_of(source, number);
}

void annotate(struct annotator *annotator, function_id function, struct annotation *annotation)
{
    const struct profile *profile = annotator->selection->profile;
    annotation->function = function;
    SCOPED(vec_deinit) hit_vec hits = {0};
    find_hits(annotator, function, &hits);
    list_instructions(annotator, annotation, &hits);
    spread_costs(profile, annotation, &hits);
    bool has_lines = false;
    vec_for_each (source, &annotation->sources) {
        complete_source(annotator, annotation, source);
        has_lines |= source->last_line > 0;
    }
    if (has_lines)
        return;
    vec_for_each (source, &annotation->sources)
        vec_deinit(&source->lines);
    annotation->sources.count = 0;
    if (hits.count && !annotation->instructions.count)
        annotation_note(annotation,
                        "this input (%s) has neither lines nor addresses for it; use the recording "
                        "itself",
                        profile->catalog.format);
}

const char *annotated_line_text(const struct annotated_source *source, uint32_t number)
{
    bool is_shown = source->state == SOURCE_FOUND || source->state == SOURCE_NEWER;
    return is_shown && number - 1 < source->file.lines.count ? source->file.lines.items[number - 1]
                                                             : NULL;
}
