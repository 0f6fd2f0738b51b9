#include "python/asyncio/reader.h"

#include <inttypes.h>

#include "base/text.h"

enum { WORD = 8, MOST_BASES = 16 };

struct named_kind {
    const char *name;
    enum asyncio_kind kind;
};

static const struct named_kind type_kinds[] = {
    {"_GatheringFuture", ASYNCIO_GATHERING},
    {"_asyncio.FutureIter", ASYNCIO_FUTURE_ITERATOR},
    {"coroutine", ASYNCIO_COROUTINE},
    {"async_generator", ASYNCIO_COROUTINE},
    {"generator", ASYNCIO_GENERATOR},
    {"coroutine_wrapper", ASYNCIO_WRAPPER},
    {"async_generator_asend", ASYNCIO_WRAPPER},
    {"async_generator_athrow", ASYNCIO_WRAPPER},
    {"anext_awaitable", ASYNCIO_WRAPPER},
    {"TaskWakeupMethWrapper", ASYNCIO_WAKEUP},
    {"builtin_function_or_method", ASYNCIO_WAKEUP},
    {"function", ASYNCIO_FUNCTION},
    {"method", ASYNCIO_METHOD},
    {"functools.partial", ASYNCIO_PARTIAL},
    {"cell", ASYNCIO_CELL},
    {"set", ASYNCIO_SET},
    {"TaskGroup", ASYNCIO_TASK_GROUP},
};

/* Those of gather, shield, wait and wait_for, and of anyio's task groups. */
static const char *const relays[] = {"_done_callback",       "_inner_done_callback",
                                     "_outer_done_callback", "_on_completion",
                                     "_release_waiter",      "task_done"};

void asyncio_reader_deinit(struct asyncio_reader *reader)
{
    python_remote_destroy(reader->remote);
    free(reader->cache);
    buffer_deinit(&reader->text);
}

void asyncio_refresh(struct asyncio_reader *reader)
{
    memory_cache_reset(reader->cache, reader->process->memory);
}

bool asyncio_open(struct asyncio_reader *reader, struct asyncio_process *process)
{
    if (!reader->cache) {
        reader->cache = memory_cache_create(process->memory);
        reader->remote = python_remote_create(process->memory, &process->target, reader->codes);
    }
    reader->process = process;
    reader->layout = &process->module.layout;
    reader->objects =
        (struct python_objects){.memory = reader->cache, .layout = &process->target.layout};
    asyncio_refresh(reader);
    python_remote_turn_to(reader->remote, process->memory, &process->target);
    /* An exec of the same interpreter, or its shutdown, takes the module away. */
    uint64_t modules = python_modules(&reader->objects, &process->target);
    if (modules != process->modules) {
        process->modules = modules;
        process->modules_seen = 0;
        process->support = ASYNCIO_ABSENT;
    }
    if (process->support == ASYNCIO_FOUND)
        return true;
    uint64_t count = python_dict_entries(&reader->objects, modules).count;
    /* A search can meet a module that is half made, so it is repeated, ever more rarely. */
    process->quiet_turns = count == process->modules_seen ? process->quiet_turns + 1 : 0;
    if (!(process->quiet_turns & (process->quiet_turns - 1)))
        process->support = asyncio_find(&reader->objects, &process->target, &process->module);
    process->modules_seen = count;
    return process->support == ASYNCIO_FOUND;
}

static enum asyncio_kind kind_of_instance(struct asyncio_reader *reader, uint64_t object,
                                          uint64_t type)
{
    for (size_t i = 0; i < COUNT_OF(type_kinds); i++)
        if (python_has_type(&reader->objects, object, type_kinds[i].name))
            return type_kinds[i].kind;
    for (size_t depth = 0; type && depth < MOST_BASES; depth++) {
        if (type == reader->process->module.task_type)
            return ASYNCIO_TASK;
        if (type == reader->process->module.future_type)
            return ASYNCIO_FUTURE;
        type = asyncio_word(reader, type, reader->objects.layout->type_base);
    }
    return ASYNCIO_OTHER;
}

static enum asyncio_kind kind_of_code(struct asyncio_reader *reader, uint64_t code)
{
    const struct python_objects *objects = &reader->objects;
    const char *name =
        python_str(objects, asyncio_word(reader, code, objects->layout->code_name), &reader->text);
    const char *dot = strrchr(name, '.');
    for (size_t i = 0; i < COUNT_OF(relays); i++) {
        if (!text_equals(dot ? dot + 1 : name, relays[i]))
            continue;
        uint64_t file = asyncio_word(reader, code, objects->layout->code_file);
        return strstr(python_str(objects, file, &reader->text), "asyncio") ? ASYNCIO_RELAY
                                                                           : ASYNCIO_FUNCTION;
    }
    return ASYNCIO_FUNCTION;
}

enum asyncio_kind asyncio_kind_of(struct asyncio_reader *reader, uint64_t object)
{
    const struct python_layout *python = reader->objects.layout;
    struct map *kinds = &reader->process->kinds;
    uint64_t type = asyncio_word(reader, object, python->object_type);
    struct map_entry *known = map_insert(kinds, type);
    known->value = known->value ?: kind_of_instance(reader, object, type);
    if (known->value != ASYNCIO_FUNCTION)
        return known->value;
    uint64_t code = asyncio_word(reader, object, python->function_code);
    known = map_insert(kinds, ~code);
    known->value = known->value ?: kind_of_code(reader, code);
    return known->value;
}

static int8_t byte_at(struct asyncio_reader *reader, uint64_t address)
{
    return (int8_t)memory_number(reader->cache, address, 1);
}

static enum asyncio_state state_of(struct asyncio_reader *reader, uint64_t generator,
                                   uint64_t *frame)
{
    const struct python_layout *python = reader->objects.layout;
    *frame = python->minor >= 11 ? generator + python->generator_frame
                                 : asyncio_word(reader, generator, python->generator_frame);
    if (!*frame)
        return ASYNCIO_ENDED;
    int8_t state = byte_at(reader, python->minor >= 11 ? generator + python->generator_state
                                                       : *frame + python->frame_state);
    if (python->minor < 10) {
        if (state || !asyncio_word(reader, *frame, python->frame_values_top))
            return ASYNCIO_RUNNING;
        int32_t instruction = (int32_t)asyncio_word(reader, *frame, python->frame_instruction);
        return instruction < 0 ? ASYNCIO_NEW : ASYNCIO_SUSPENDED;
    }
    if (state >= (int8_t)python->generator_running)
        return state == (int8_t)python->generator_running ? ASYNCIO_RUNNING : ASYNCIO_ENDED;
    return state == (int8_t)python->generator_created ? ASYNCIO_NEW : ASYNCIO_SUSPENDED;
}

/* After a plain `yield`, the top of a generator's values is anything at all. */
static bool is_in_yield_from(struct asyncio_reader *reader, uint64_t generator, uint64_t frame)
{
    enum { AFTER_YIELD_FROM = 2 }; /* the least such argument of the RESUME that comes next */
    const struct python_layout *python = reader->objects.layout;
    if (python->minor >= 13)
        return byte_at(reader, generator + python->generator_state) >
               (int8_t)python->generator_created + 1;
    return python->minor < 11 ||
           byte_at(reader, asyncio_word(reader, frame, python->frame_instruction) + 3) >=
               AFTER_YIELD_FROM;
}

/* The end of a suspended frame's values, or 0 if it has none. */
static uint64_t values_top(struct asyncio_reader *reader, uint64_t frame)
{
    const struct python_layout *python = reader->objects.layout;
    uint64_t values = python->minor >= 11 ? frame + python->frame_values
                                          : asyncio_word(reader, frame, python->frame_values);
    uint64_t top = asyncio_word(reader, frame, python->frame_values_top);
    if (python->minor >= 10 && python->minor <= 13)
        top = values + (uint64_t)(uint32_t)top * WORD;
    return top > values ? top : 0;
}

static uint64_t value_at(struct asyncio_reader *reader, uint64_t address)
{
    return asyncio_word(reader, address, 0) & ~(uint64_t)PYTHON_POINTER_TAGS;
}

static uint64_t awaited_by_frame(struct asyncio_reader *reader, uint64_t frame)
{
    uint64_t top = values_top(reader, frame);
    return top ? value_at(reader, top - reader->layout->awaited_depth) : 0;
}

/* In a variable, or as a `with` block holds its manager. */
static bool frame_holds(struct asyncio_reader *reader, uint64_t frame, uint64_t object)
{
    enum { MOST_VALUES = 256 };
    const struct python_layout *python = reader->objects.layout;
    uint64_t first = frame + python->frame_locals;
    uint64_t top = values_top(reader, frame);
    for (uint64_t at = first; at < top && at < first + (uint64_t)MOST_VALUES * WORD; at += WORD) {
        uint64_t value = value_at(reader, at);
        if (value == object || (asyncio_word(reader, value, python->method_self) == object &&
                                asyncio_kind_of(reader, value) == ASYNCIO_METHOD))
            return true;
    }
    return false;
}

static enum asyncio_kind unwrap(struct asyncio_reader *reader, uint64_t *object)
{
    enum { MOST_WRAPPERS = 4 };
    enum asyncio_kind kind = asyncio_kind_of(reader, *object);
    for (size_t i = 0; kind == ASYNCIO_WRAPPER && i < MOST_WRAPPERS; i++) {
        *object = asyncio_word(reader, *object, reader->layout->wrapped);
        kind = asyncio_kind_of(reader, *object);
    }
    return kind;
}

static bool has_frame(enum asyncio_kind kind)
{
    return kind == ASYNCIO_COROUTINE || kind == ASYNCIO_GENERATOR;
}

enum asyncio_state asyncio_task_state(struct asyncio_reader *reader, uint64_t task, uint64_t *frame)
{
    uint64_t coroutine = asyncio_word(reader, task, reader->layout->task_coroutine);
    *frame = 0;
    if (has_frame(unwrap(reader, &coroutine)))
        return state_of(reader, coroutine, frame);
    /* One that is compiled, as by Cython, tells nothing. */
    return coroutine && asyncio_word(reader, task, reader->layout->task_waiter) ? ASYNCIO_SUSPENDED
                                                                                : ASYNCIO_ENDED;
}

enum asyncio_state asyncio_task_frames(struct asyncio_reader *reader, uint64_t task, uint64_t group,
                                       asyncio_frame_vec *frames, uint64_t *innermost)
{
    enum asyncio_state outermost = asyncio_task_state(reader, task, innermost);
    if (outermost == ASYNCIO_ENDED)
        return outermost;
    uint64_t object = asyncio_word(reader, task, reader->layout->task_coroutine);
    enum asyncio_kind kind = unwrap(reader, &object);
    for (size_t depth = 0; has_frame(kind); depth++) {
        struct python_raw_frame frame;
        if (depth == PYTHON_MOST_FRAMES || state_of(reader, object, innermost) != outermost ||
            !python_remote_read_frame(reader->remote, reader->cache, *innermost, &frame))
            return ASYNCIO_TORN;
        vec_push(frames, frame);
        if (reader->frame_addresses)
            vec_push(reader->frame_addresses, *innermost);
        if (outermost != ASYNCIO_SUSPENDED || (group && frame_holds(reader, *innermost, group)) ||
            (kind == ASYNCIO_GENERATOR && !is_in_yield_from(reader, object, *innermost)))
            return outermost;
        object = awaited_by_frame(reader, *innermost);
        kind = unwrap(reader, &object);
    }
    if (group)
        return ASYNCIO_ENDED;
    uint64_t waiter = asyncio_word(reader, task, reader->layout->task_waiter);
    bool awaits_another = kind == ASYNCIO_FUTURE_ITERATOR && waiter &&
                          asyncio_word(reader, object, reader->layout->wrapped) != waiter;
    return awaits_another ? ASYNCIO_TORN : outermost;
}

const char *asyncio_task_name(struct asyncio_reader *reader, uint64_t task)
{
    uint64_t name = asyncio_word(reader, task, reader->layout->task_name);
    uint64_t number = python_int(&reader->objects, name);
    python_str(&reader->objects, name, &reader->text);
    if (number)
        buffer_printf(&reader->text, "Task-%" PRIu64, number);
    return buffer_string(&reader->text);
}

bool asyncio_is_foreign_task(struct asyncio_reader *reader, uint64_t object)
{
    return asyncio_kind_of(reader, object) == ASYNCIO_OTHER &&
           (python_has_type(&reader->objects, object, "Task") ||
            python_attribute(&reader->objects, object, "_coro"));
}
