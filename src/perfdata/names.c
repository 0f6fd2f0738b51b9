#include "perfdata/names.h"

#include "base/alloc.h"
#include "base/codec/cursor.h"

static const char names_magic[8] = "corecut";

enum entry_kind {
    ENTRY_BINARY = 1,
    ENTRY_FUNCTION,
    ENTRY_PYTHON_FUNCTION,
    ENTRY_FEATURE,
    ENTRY_RUN,
    ENTRY_CPU_TIME,
    ENTRY_THREAD,
    ENTRY_MEMORY,
    ENTRY_STALL,
    ENTRY_JIT_CODE,
};

enum { EXCLUDES_KERNEL = 1, EXCLUDES_USER = 2, HAS_IN_STEP = 4 };

enum {
    /* So that an entry with two strings fits into one record. */
    LONGEST_STRING = 30000,
    LONGEST_BODY = 65000,
    MOST_GROUPS = 1024, /* which a binary's entry lists */
    LARGEST_FEATURE = 64 << 20,
};

void names_decoder_deinit(struct names_decoder *decoder)
{
    buffer_deinit(&decoder->feature);
    vec_deinit(&decoder->numbers);
}

bool names_record_is_ours(const void *body, size_t size)
{
    return size > sizeof names_magic && memcmp(body, names_magic, sizeof names_magic) == 0;
}

static bool decode_binary(struct names_decoder *decoder, struct cursor *entry)
{
    struct embedded_binary binary = {.number = cursor_uleb128(entry)};
    binary.pid = (int32_t)cursor_uleb128(entry);
    binary.in_kernel = cursor_uleb128(entry) & 1;
    binary.major = cursor_uleb128(entry);
    binary.minor = cursor_uleb128(entry);
    binary.inode = cursor_uleb128(entry);
    binary.build_id_size = cursor_u8(entry);
    const void *build_id = cursor_bytes(entry, binary.build_id_size);
    binary.path = cursor_string(entry);
    uint32_t groups[MOST_GROUPS];
    if (cursor_left(entry)) {
        binary.uid = cursor_uleb128(entry);
        binary.gid = cursor_uleb128(entry);
        binary.groups = groups;
        uint64_t count = cursor_uleb128(entry);
        while (binary.group_count < MIN(count, (uint64_t)MOST_GROUPS))
            groups[binary.group_count++] = cursor_uleb128(entry);
    }
    if (entry->failed || binary.build_id_size > sizeof binary.build_id ||
        binary.number != decoder->binary_count)
        return false;
    memcpy(binary.build_id, build_id, binary.build_id_size);
    decoder->binary_count++;
    if (decoder->visitor.binary)
        decoder->visitor.binary(decoder->visitor.context, &binary);
    return true;
}

static bool decode_function(struct names_decoder *decoder, struct cursor *entry)
{
    struct embedded_function function = {.binary = cursor_uleb128(entry)};
    function.offset = cursor_uleb128(entry);
    function.size = cursor_uleb128(entry);
    function.address = function.offset + cursor_uleb128(entry);
    function.size_is_assumed = cursor_uleb128(entry) & 1;
    function.name = cursor_string(entry);
    function.unit = cursor_left(entry) ? cursor_string(entry) : "";
    if (entry->failed || function.binary >= decoder->binary_count)
        return false;
    decoder->visitor.function(decoder->visitor.context, &function);
    return true;
}

static bool decode_python_function(struct names_decoder *decoder, struct cursor *entry)
{
    struct embedded_python_function function = {.number = cursor_uleb128(entry)};
    function.first_line = cursor_uleb128(entry);
    function.name = cursor_string(entry);
    function.file = cursor_string(entry);
    function.import_name = cursor_left(entry) ? cursor_string(entry) : "";
    if (entry->failed || function.number != decoder->python_function_count + 1)
        return false;
    decoder->python_function_count++;
    decoder->visitor.python_function(decoder->visitor.context, &function);
    return true;
}

static bool decode_run(struct names_decoder *decoder, struct cursor *entry)
{
    struct embedded_run run = {.number = cursor_uleb128(entry)};
    run.count = cursor_u8(entry);
    if (run.number != decoder->run_count || run.number >= MOST_RUNS || run.count > LONGEST_RUN)
        return false;
    for (uint32_t i = 0; i < run.count; i++)
        run.addresses[i] = cursor_uleb128(entry);
    if (entry->failed)
        return false;
    decoder->run_count++;
    decoder->visitor.run(decoder->visitor.context, &run);
    return true;
}

static bool decode_feature(struct names_decoder *decoder, struct cursor *entry)
{
    uint64_t feature = cursor_uleb128(entry);
    uint64_t size_to_come = cursor_uleb128(entry);
    size_t size = cursor_left(entry);
    if (entry->failed || feature >= PERFDATA_FEATURE_LIMIT ||
        decoder->feature.size + size > LARGEST_FEATURE)
        return false;
    buffer_add(&decoder->feature, cursor_bytes(entry, size), size);
    if (size_to_come)
        return true;
    decoder->visitor.feature(decoder->visitor.context, feature, decoder->feature.data,
                             decoder->feature.size);
    decoder->feature.size = 0;
    return true;
}

static bool decode_cpu_time(struct names_decoder *decoder, struct cursor *entry)
{
    uint64_t event = cursor_uleb128(entry);
    struct cpu_time time = {.counted = cursor_uleb128(entry)};
    time.sampled = cursor_uleb128(entry);
    time.period = cursor_uleb128(entry);
    uint64_t flags = cursor_uleb128(entry);
    time.excludes_kernel = flags & EXCLUDES_KERNEL;
    time.excludes_user = flags & EXCLUDES_USER;
    time.in_step = flags & HAS_IN_STEP ? cursor_uleb128(entry) : 0;
    if (entry->failed)
        return false;
    decoder->visitor.cpu_time(decoder->visitor.context, event, &time);
    return true;
}

static bool decode_thread(struct names_decoder *decoder, struct cursor *entry)
{
    int32_t tid = (int32_t)cursor_uleb128(entry);
    const char *name = cursor_string(entry);
    if (!entry->failed)
        decoder->visitor.thread(decoder->visitor.context, tid, name);
    return !entry->failed;
}

static bool decode_memory(struct names_decoder *decoder, struct cursor *entry)
{
    struct memory_entry memory = {.kind = cursor_u8(entry)};
    decoder->numbers.count = 0;
    if (memory.kind == MEMORY_GAP)
        memory.text = cursor_string(entry);
    while (memory.kind < MEMORY_GAP && !entry->failed && cursor_left(entry))
        vec_push(&decoder->numbers, cursor_uleb128(entry));
    memory.numbers = decoder->numbers.items;
    memory.count = decoder->numbers.count;
    return !entry->failed &&
           (!decoder->visitor.memory || decoder->visitor.memory(decoder->visitor.context, &memory));
}

static bool decode_stall(struct names_decoder *decoder, struct cursor *entry)
{
    struct embedded_place frames[LONGEST_STALL_STACK];
    struct embedded_stall stall = {.pid = (int32_t)cursor_uleb128(entry), .frames = frames};
    stall.tid = (int32_t)cursor_uleb128(entry);
    stall.times.start = cursor_uleb128(entry);
    stall.times.duration = cursor_uleb128(entry);
    stall.times.computed = cursor_uleb128(entry);
    stall.times.blocked = cursor_uleb128(entry);
    stall.times.for_gil = cursor_uleb128(entry);
    uint64_t depth = cursor_uleb128(entry);
    if (!depth || depth > LONGEST_STALL_STACK)
        return false;
    for (; stall.depth < depth; stall.depth++) {
        uint64_t binary_plus_one = cursor_uleb128(entry);
        uint64_t offset = cursor_uleb128(entry);
        if (entry->failed || binary_plus_one > decoder->binary_count ||
            (!binary_plus_one && offset >= SYNTHETIC_SIZE))
            return false;
        frames[stall.depth] =
            (struct embedded_place){.binary_plus_one = binary_plus_one,
                                    .offset = offset + (binary_plus_one ? 0 : SYNTHETIC_BASE)};
    }
    decoder->visitor.stall(decoder->visitor.context, &stall);
    return true;
}

static bool decode_jit_code(struct names_decoder *decoder, struct cursor *entry)
{
    uint64_t binary = cursor_uleb128(entry);
    struct jit_code code = {.start = cursor_uleb128(entry)};
    code.size = cursor_uleb128(entry);
    code.since = cursor_uleb128(entry);
    code.name = cursor_string(entry);
    uint64_t count = cursor_uleb128(entry);
    SCOPED(vec_deinit) VEC(struct jit_line) lines = {0};
    for (struct jit_line line = {.file = ""}; !entry->failed && lines.count < count;) {
        line.offset += cursor_uleb128(entry);
        line.line = cursor_uleb128(entry);
        const char *file = cursor_string(entry);
        line.file = *file ? file : line.file;
        vec_push(&lines, line);
    }
    if (entry->failed || binary >= decoder->binary_count)
        return false;
    code.lines = lines.items;
    code.line_count = lines.count;
    decoder->visitor.jit_code(decoder->visitor.context, binary, &code);
    return true;
}

static bool (*const decoders[])(struct names_decoder *decoder, struct cursor *entry) = {
    [ENTRY_BINARY] = decode_binary,
    [ENTRY_FUNCTION] = decode_function,
    [ENTRY_PYTHON_FUNCTION] = decode_python_function,
    [ENTRY_FEATURE] = decode_feature,
    [ENTRY_RUN] = decode_run,
    [ENTRY_CPU_TIME] = decode_cpu_time,
    [ENTRY_THREAD] = decode_thread,
    [ENTRY_MEMORY] = decode_memory,
    [ENTRY_STALL] = decode_stall,
    [ENTRY_JIT_CODE] = decode_jit_code,
};

struct error *names_decode(struct names_decoder *decoder, const void *body, size_t size)
{
    struct cursor record = cursor_over(body, size, false);
    cursor_skip(&record, sizeof names_magic);
    unsigned version = cursor_u8(&record);
    if (version > NAMES_VERSION)
        return error_new("the recording's names are in format %u, and this corecut knows up to %u; "
                         "upgrade corecut",
                         version, NAMES_VERSION);
    for (uint8_t kind; (kind = cursor_u8(&record));) {
        struct cursor entry = cursor_slice(&record, cursor_uleb128(&record));
        bool is_wanted = decoder->visitor.binary ? kind < COUNT_OF(decoders)
                                                 : kind == ENTRY_BINARY || kind == ENTRY_JIT_CODE;
        if (is_wanted ? !decoders[kind](decoder, &entry) : entry.failed)
            return error_new("a record of names is damaged");
    }
    return NULL;
}

void names_encoder_deinit(struct names_encoder *encoder)
{
    buffer_deinit(&encoder->body);
    buffer_deinit(&encoder->entry);
}

void names_flush(struct names_encoder *encoder)
{
    struct buffer *body = &encoder->body;
    if (!body->size)
        return;
    buffer_add_repeated(body, 0, -body->size % 8);
    struct perf_event_header header = {.type = NAMES_RECORD_TYPE,
                                       .size = sizeof header + body->size};
    buffer_add(encoder->out, &header, sizeof header);
    buffer_add(encoder->out, body->data, body->size);
    body->size = 0;
}

static void end_entry(struct names_encoder *encoder, enum entry_kind kind)
{
    struct buffer *body = &encoder->body;
    if (body->size + encoder->entry.size > LONGEST_BODY)
        names_flush(encoder);
    if (!body->size) {
        buffer_add(body, names_magic, sizeof names_magic);
        buffer_add_char(body, NAMES_VERSION);
    }
    buffer_add_char(body, kind);
    buffer_add_uleb128(body, encoder->entry.size);
    buffer_add(body, encoder->entry.data, encoder->entry.size);
    encoder->entry.size = 0;
}

static void add_string(struct buffer *entry, const char *text)
{
    size_t length = strnlen(text, LONGEST_STRING);
    buffer_add(entry, text, length);
    if (text[length])
        buffer_add_string(entry, "...");
    buffer_add_char(entry, 0);
}

/* It is left out if it is empty, or too long for the entry to fit in a record. */
static void add_last_string(struct buffer *entry, const char *text)
{
    if (text && *text && entry->size + strlen(text) < LONGEST_STRING)
        add_string(entry, text);
}

void names_add_binary(struct names_encoder *encoder, const struct embedded_binary *binary)
{
    struct buffer *entry = &encoder->entry;
    buffer_add_uleb128(entry, binary->number);
    buffer_add_uleb128(entry, (uint32_t)binary->pid);
    buffer_add_uleb128(entry, binary->in_kernel);
    buffer_add_uleb128(entry, binary->major);
    buffer_add_uleb128(entry, binary->minor);
    buffer_add_uleb128(entry, binary->inode);
    buffer_add_char(entry, binary->build_id_size);
    buffer_add(entry, binary->build_id, binary->build_id_size);
    add_string(entry, binary->path);
    if (binary->uid) {
        buffer_add_uleb128(entry, binary->uid);
        buffer_add_uleb128(entry, binary->gid);
        uint32_t count = MIN(binary->group_count, (uint32_t)MOST_GROUPS);
        buffer_add_uleb128(entry, count);
        for (uint32_t i = 0; i < count; i++)
            buffer_add_uleb128(entry, binary->groups[i]);
    }
    end_entry(encoder, ENTRY_BINARY);
}

void names_add_function(struct names_encoder *encoder, const struct embedded_function *function)
{
    struct buffer *entry = &encoder->entry;
    buffer_add_uleb128(entry, function->binary);
    buffer_add_uleb128(entry, function->offset);
    buffer_add_uleb128(entry, function->size);
    buffer_add_uleb128(entry, function->address - function->offset);
    buffer_add_uleb128(entry, function->size_is_assumed);
    add_string(entry, function->name);
    add_last_string(entry, function->unit);
    end_entry(encoder, ENTRY_FUNCTION);
}

void names_add_python_function(struct names_encoder *encoder,
                               const struct embedded_python_function *function)
{
    struct buffer *entry = &encoder->entry;
    buffer_add_uleb128(entry, function->number);
    buffer_add_uleb128(entry, function->first_line);
    add_string(entry, function->name);
    add_string(entry, function->file);
    add_last_string(entry, function->import_name);
    end_entry(encoder, ENTRY_PYTHON_FUNCTION);
}

void names_add_run(struct names_encoder *encoder, const struct embedded_run *run)
{
    buffer_add_uleb128(&encoder->entry, run->number);
    buffer_add_char(&encoder->entry, run->count);
    for (uint32_t i = 0; i < run->count; i++)
        buffer_add_uleb128(&encoder->entry, run->addresses[i]);
    end_entry(encoder, ENTRY_RUN);
}

void names_add_cpu_time(struct names_encoder *encoder, uint32_t event, const struct cpu_time *time)
{
    struct buffer *entry = &encoder->entry;
    buffer_add_uleb128(entry, event);
    buffer_add_uleb128(entry, time->counted);
    buffer_add_uleb128(entry, time->sampled);
    buffer_add_uleb128(entry, time->period);
    buffer_add_uleb128(entry, (time->excludes_kernel ? EXCLUDES_KERNEL : 0) |
                                  (time->excludes_user ? EXCLUDES_USER : 0) |
                                  (time->in_step ? HAS_IN_STEP : 0));
    if (time->in_step)
        buffer_add_uleb128(entry, time->in_step);
    end_entry(encoder, ENTRY_CPU_TIME);
}

void names_add_thread(struct names_encoder *encoder, int32_t tid, const char *name)
{
    buffer_add_uleb128(&encoder->entry, (uint32_t)tid);
    add_string(&encoder->entry, name);
    end_entry(encoder, ENTRY_THREAD);
}

void names_add_memory(struct names_encoder *encoder, const struct memory_entry *memory)
{
    buffer_add_char(&encoder->entry, memory->kind);
    for (size_t i = 0; i < memory->count; i++)
        buffer_add_uleb128(&encoder->entry, memory->numbers[i]);
    if (memory->text)
        add_string(&encoder->entry, memory->text);
    end_entry(encoder, ENTRY_MEMORY);
}

void names_add_stall(struct names_encoder *encoder, const struct embedded_stall *stall)
{
    struct buffer *entry = &encoder->entry;
    buffer_add_uleb128(entry, (uint32_t)stall->pid);
    buffer_add_uleb128(entry, (uint32_t)stall->tid);
    buffer_add_uleb128(entry, time_in_file(encoder, stall->times.start));
    buffer_add_uleb128(entry, stall->times.duration);
    buffer_add_uleb128(entry, stall->times.computed);
    buffer_add_uleb128(entry, stall->times.blocked);
    buffer_add_uleb128(entry, stall->times.for_gil);
    buffer_add_uleb128(entry, stall->depth);
    for (const struct embedded_place *at = stall->frames; at < stall->frames + stall->depth; at++) {
        buffer_add_uleb128(entry, at->binary_plus_one);
        buffer_add_uleb128(entry, at->offset - (at->binary_plus_one ? 0 : SYNTHETIC_BASE));
    }
    end_entry(encoder, ENTRY_STALL);
}

void names_add_jit_code(struct names_encoder *encoder, uint32_t binary, const struct jit_code *code)
{
    struct buffer *entry = &encoder->entry;
    buffer_add_uleb128(entry, binary);
    buffer_add_uleb128(entry, code->start);
    buffer_add_uleb128(entry, code->size);
    buffer_add_uleb128(entry, time_in_file(encoder, code->since));
    add_string(entry, code->name);
    SCOPED(buffer_deinit) struct buffer lines = {0};
    size_t count = 0;
    struct jit_line last = {.file = ""};
    for (bool has_room = true; has_room && count < code->line_count; last = code->lines[count++]) {
        const struct jit_line *line = &code->lines[count];
        const char *file = line->file == last.file ? "" : line->file;
        has_room = lines.size + strlen(file) < LONGEST_STRING;
        buffer_add_uleb128(&lines, line->offset - last.offset);
        buffer_add_uleb128(&lines, has_room ? line->line : 0);
        add_string(&lines, has_room ? file : "");
    }
    buffer_add_uleb128(entry, count);
    buffer_add(entry, lines.data, lines.size);
    end_entry(encoder, ENTRY_JIT_CODE);
}

void names_add_feature(struct names_encoder *encoder, unsigned feature, const void *data,
                       size_t size)
{
    const char *next = data;
    do {
        size_t part = MIN(size, LONGEST_STRING);
        size -= part;
        buffer_add_uleb128(&encoder->entry, feature);
        buffer_add_uleb128(&encoder->entry, size);
        buffer_add(&encoder->entry, next, part);
        end_entry(encoder, ENTRY_FEATURE);
        next = size ? next + part : NULL;
    } while (next);
}
