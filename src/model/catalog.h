/*
 * All that samples refer to by number: names, events, code and stacks. A reader fills it as it
 * goes, and views look things up in it. A zeroed catalog is empty. Pointers into it last until the
 * next addition; strings and stacks stay in place.
 */
#pragma once

#include "base/buffer.h"
#include "base/containers/map.h"
#include "model/code.h"
#include "model/event.h"
#include "model/heap.h"
#include "model/stacks.h"
#include "model/stall.h"

/* What the input holds, so that a view can say what it lacks. */
enum content {
    HAS_TIME = 1 << 0,
    HAS_THREADS = 1 << 1, /* pids and tids */
    HAS_CPU = 1 << 2,
    HAS_STACKS = 1 << 3,
    HAS_ADDRESSES = 1 << 4,
    HAS_BRANCHES = 1 << 5,
    HAS_SAMPLE_COUNTS = 1 << 6, /* sample.count is exact */
    HAS_COMM = 1 << 7,
    HAS_MODULES = 1 << 8,
    HAS_CHILDREN = 1 << 9, /* a Children column in place of stacks: see sample.inherited */
};

struct catalog {
    struct string_table strings;
    VEC(struct event) events;
    VEC(struct module) modules;
    VEC(struct function) functions;
    VEC(struct frame) frames;
    struct stack_table stacks;
    struct hash_index module_index, function_index, frame_index;
    struct map python_files; /* a module's id plus one, by its path */
    struct map names_in_use; /* how many functions, or Python files, came with each name */
    struct map short_names;  /* of the names that tell namesakes apart */
    struct map thread_names; /* the last name in Python, by tid; 0 for none */
    VEC(struct stall) stalls;

    struct heap heap; /* whole only once the input has been read */

    bool has_python;  /* among the functions */
    bool is_streamed; /* names are printed before all are known: see catalog_settle_names */

    const char *format;    /* the input's, in words: "perf.data", "folded stacks" */
    unsigned content;      /* enum content */
    uint64_t lost_samples; /* over all events */
    uint64_t wall_start;   /* the Unix time in ns of sample time 0, or 0 if unknown */
    string_id host;
    struct buffer header; /* the lines of --header */
};

void catalog_deinit(struct catalog *catalog);

/* The index of await-time, or NO_ID. */
uint32_t catalog_await_event(const struct catalog *catalog);
/* Adds an event, with the `unit` and `is_off_cpu` that its name implies. Returns its index. */
uint32_t catalog_add_event(struct catalog *catalog, const char *name);
/* For when the samples of `from` count under `into`: moves its totals too, and hides it. */
void catalog_merge_event(struct catalog *catalog, uint32_t from, uint32_t into);

/* These return the equal item where there is one. */
module_id catalog_add_module(struct catalog *catalog, struct module module);
function_id catalog_add_function(struct catalog *catalog, struct function function);
frame_id catalog_add_frame(struct catalog *catalog, struct frame frame);
/* A module without a build id, named after the last part of its path. */
module_id catalog_add_module_path(struct catalog *catalog, const char *path);
/* `import_name` is 0, or empty, where the input has only the path. */
module_id catalog_add_python_file(struct catalog *catalog, string_id path, string_id import_name);
function_id catalog_add_python_function(struct catalog *catalog, const char *name, const char *path,
                                        const char *import_name, uint32_t first_line);
/*
 * Gives Python files, and functions of one name, the shortest names that tell them apart. Call it
 * once all are known. Until then the later of two files has its whole path, and if `is_streamed`
 * the later of two functions has its longest name, so that none read alike.
 */
void catalog_settle_names(struct catalog *catalog);

#define MARKER_TRUNCATED "[truncated]" /* the root of a stack that was cut */
#define MARKER_GAP "[gap]"             /* native frames are missing here */
#define MARKER_NO_CPU "[no free CPU]"  /* the leaf of a thread that was ready to run */
#define MARKER_NO_PYTHON "[no Python]" /* in the Python view, a stack without Python frames */
#define MARKER_GREENLET "[greenlet]"   /* the root of a greenlet's stack, which is whole */
/* The garbage collector. It is a Python frame, so that every view of Python code has it. */
#define MARK_GC "[GC]"

frame_id catalog_add_marker(struct catalog *catalog, const char *marker);

static inline const char *catalog_text(const struct catalog *catalog, string_id id)
{
    return string_text(&catalog->strings, id);
}

static inline const struct function *catalog_function_of(const struct catalog *catalog,
                                                         frame_id frame)
{
    return &catalog->functions.items[catalog->frames.items[frame].function];
}

static inline const char *catalog_module_name(const struct catalog *catalog, module_id module)
{
    return catalog_text(catalog, catalog->modules.items[module].name);
}

/* A thread's name in Python, or else its `comm`. */
static inline string_id catalog_thread_name(const struct catalog *catalog, int32_t tid,
                                            string_id comm)
{
    const struct map_entry *name = map_find(&catalog->thread_names, (uint32_t)tid);
    return name && name->value ? name->value : comm;
}

static inline const char *catalog_event_name(const struct catalog *catalog, uint32_t event)
{
    return catalog_text(catalog, catalog->events.items[event].name);
}

static inline const char *catalog_event_unit(const struct catalog *catalog, uint32_t event)
{
    return unit_name(catalog->events.items[event].unit);
}

/* NO_ID if memory was not recorded. */
static inline uint32_t catalog_memory_event(const struct catalog *catalog, enum memory_event kind)
{
    for (uint32_t event = 0; event < catalog->events.count; event++)
        if (catalog->events.items[event].memory == kind)
            return event;
    return NO_ID;
}

/* The frames of the innermost `limit` calls. Inlined frames do not count towards that. */
static inline uint32_t catalog_depth_within(const struct catalog *catalog, struct stack stack,
                                            uint64_t limit)
{
    uint32_t depth = 0;
    while (depth < stack.depth && limit)
        limit -= !catalog_function_of(catalog, stack.frames[depth++])->inlined;
    return depth;
}
