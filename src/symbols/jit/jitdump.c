#include "symbols/jit/jitdump.h"

#include <fnmatch.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/codec/cursor.h"
#include "base/containers/vec.h"
#include "base/limits.h"
#include "base/text.h"
#include "model/names/jit.h"

#define MAGIC 0x4A695444U
#define V8_PADDING 0xDEADBEEFU
#define MOST_AT_ONCE (UINT64_C(4) << 30)

enum { HEADER_SIZE = 40, RECORD_HEADER_SIZE = 16, LINE_HEADER_SIZE = 16 };
enum { RECORD_LOAD, RECORD_MOVE, RECORD_LINES };
enum { LARGEST_RECORD = 64 << 20, STEP = 64 << 10, LONGEST_PATH = 4096 };
/* V8 and LLVM shift their lines by the size of the ELF header that perf inject once added. */
enum { LINE_SHIFT = 64 };

typedef VEC(struct jit_line) jit_line_vec;

bool names_jitdump(const char *path)
{
    const char *base = text_base_name(path);
    return text_starts_with(base, "jit-") && fnmatch("jit-[0-9]*.dump", base, 0) == 0;
}

void jitdump_deinit(struct jitdump *dump)
{
    buffer_deinit(&dump->rest);
}

static bool is_path(const char *text, size_t length)
{
    for (const char *at = text; at < text + length;) {
        uint32_t character = utf8_next(&at, text + length);
        if (character < ' ' || character == INVALID_CHARACTER)
            return false;
    }
    return length && length < LONGEST_PATH;
}

/* With a `stand_in`, each path is as long as that, and is replaced by it if it is nonsense. */
static const char *take_path(struct cursor *entries, const char *stand_in)
{
    size_t length = stand_in ? strlen(stand_in) : 0;
    const char *path = stand_in ? cursor_bytes(entries, length + 1) : cursor_string(entries);
    if (!stand_in)
        return text_equals(path, "\xff") ? NULL : path; /* that is short for the one before */
    return path && !path[length] && is_path(path, length) ? path : stand_in;
}

/* False if they are damaged, or belong to other code. */
static bool read_lines(const struct jitdump *dump, struct cursor entries,
                       const struct jit_code *code, const char *stand_in, jit_line_vec *lines)
{
    uint64_t start = cursor_u64(&entries);
    uint64_t count = cursor_u64(&entries);
    if (start != code->start || count > cursor_left(&entries) / LINE_HEADER_SIZE)
        return false;
    lines->count = 0;
    /* LLVM's first line is at the very start. Java's, whose names have a semicolon, need not be. */
    struct cursor first = entries;
    if (dump->is_from_v8 || (cursor_u64(&first) == start + LINE_SHIFT && !strchr(code->name, ';')))
        start += LINE_SHIFT;
    for (struct jit_line last = {.file = ""}; count--;) {
        uint64_t offset = cursor_u64(&entries) - start;
        uint32_t line = cursor_u32(&entries);
        cursor_skip(&entries, sizeof(uint32_t)); /* a column */
        const char *file = take_path(&entries, stand_in) ?: last.file;
        bool is_same_file = *file && text_equals(file, last.file);
        if (entries.failed || offset > MIN(code->size, UINT32_MAX) || offset < last.offset ||
            (!is_same_file && !is_path(file, strlen(file))))
            return false;
        if (is_same_file && line == last.line)
            continue;
        last = (struct jit_line){
            .offset = offset, .line = line, .file = is_same_file ? last.file : file};
        vec_push(lines, last);
    }
    return !stand_in || cursor_left(&entries) < sizeof(uint64_t); /* only padding is left */
}

static void take_load(struct jitdump *dump, struct cursor body, struct cursor line_entries,
                      uint64_t time)
{
    cursor_skip(&body, 2 * sizeof(uint32_t) + sizeof(uint64_t)); /* pid, tid and vma */
    struct jit_code code = {.start = cursor_u64(&body), .since = time};
    code.size = cursor_u64(&body);
    cursor_skip(&body, sizeof(uint64_t)); /* an index */
    code.name = cursor_string(&body);
    /* A copy of the code follows. A size beyond that could hide other functions. */
    if (body.failed || code.size > cursor_left(&body) || strlen(code.name) > LIMIT_NAME_LENGTH)
        return;
    SCOPED(vec_deinit) jit_line_vec lines = {0};
    SCOPED_FREE char *own_path = dump->is_from_v8 ? javascript_path_in(code.name) : NULL;
    /* Where it has inlined a call, Node 20 writes freed memory in place of the path. */
    if (read_lines(dump, line_entries, &code, NULL, &lines) ||
        (own_path && read_lines(dump, line_entries, &code, own_path, &lines))) {
        code.lines = lines.items;
        code.line_count = lines.count;
    }
    dump->sink(dump->context, &code);
}

static void take_move(struct jitdump *dump, struct cursor body, uint64_t time)
{
    cursor_skip(&body, 2 * sizeof(uint32_t) + sizeof(uint64_t));
    struct jit_code code = {.moved_from = cursor_u64(&body), .since = time, .name = ""};
    code.start = cursor_u64(&body);
    code.size = cursor_u64(&body);
    if (!body.failed && code.size <= LARGEST_RECORD)
        dump->sink(dump->context, &code);
}

/* False if it is damaged or not whole yet. */
static bool take_header(struct jitdump *dump, struct cursor *bytes)
{
    if (cursor_left(bytes) < HEADER_SIZE)
        return false;
    uint32_t magic = cursor_u32(bytes);
    dump->swap = bytes->swap ^= magic == __builtin_bswap32(MAGIC);
    cursor_skip(bytes, sizeof(uint32_t)); /* a version */
    uint32_t size = cursor_u32(bytes);
    cursor_skip(bytes, sizeof(uint32_t)); /* the machine */
    dump->is_from_v8 = cursor_u32(bytes) == V8_PADDING;
    cursor_skip(bytes, sizeof(uint32_t) + sizeof(uint64_t)); /* pid and time */
    dump->counts_cycles = cursor_u64(bytes) & 1;
    dump->is_damaged = (magic != MAGIC && magic != __builtin_bswap32(MAGIC)) || size < HEADER_SIZE;
    cursor_seek(bytes, size);
    return !dump->is_damaged && !bytes->failed;
}

/* Takes the whole records from `rest`. False if it has come to one that is later than `until`. */
static bool take_records(struct jitdump *dump, uint64_t until)
{
    struct cursor bytes = cursor_over(dump->rest.data, dump->rest.size, dump->swap);
    if (!dump->bytes_read && !take_header(dump, &bytes))
        return true;
    struct cursor lines = cursor_over(NULL, 0, false);
    size_t taken = cursor_offset(&bytes);
    bool is_due = true;
    while (cursor_left(&bytes) >= RECORD_HEADER_SIZE) {
        uint32_t type = cursor_u32(&bytes);
        uint32_t size = cursor_u32(&bytes);
        uint64_t time = cursor_u64(&bytes);
        dump->is_damaged = size < RECORD_HEADER_SIZE || size > LARGEST_RECORD;
        struct cursor body = cursor_slice(&bytes, size - RECORD_HEADER_SIZE);
        is_due = time <= until || dump->counts_cycles || type > RECORD_MOVE;
        if (dump->is_damaged || body.failed || !is_due)
            break;
        if (type == RECORD_LOAD)
            take_load(dump, body, lines, time);
        else if (type == RECORD_MOVE)
            take_move(dump, body, time);
        /* Lines come before their code, and stay in `rest` until that is whole. */
        if (type == RECORD_LINES || type == RECORD_LOAD)
            lines = type == RECORD_LINES ? body : cursor_over(NULL, 0, false);
        if (!cursor_left(&lines) || type == RECORD_MOVE)
            taken = cursor_offset(&bytes);
    }
    dump->bytes_read += taken;
    dump->rest.size -= taken;
    memmove(dump->rest.data, dump->rest.data + taken, dump->rest.size);
    return is_due;
}

void jitdump_read(struct jitdump *dump, int fd, uint64_t until)
{
    struct buffer *rest = &dump->rest;
    uint64_t start = dump->bytes_read;
    dump->is_cut = false;
    while (!dump->is_damaged && (!rest->size || take_records(dump, until))) {
        size_t wanted = MAX(rest->size, STEP);
        ssize_t got =
            pread(fd, buffer_reserve(rest, wanted), wanted, dump->bytes_read + rest->size);
        dump->is_damaged |=
            rest->size > 2UL * LARGEST_RECORD || dump->bytes_read - start > MOST_AT_ONCE;
        if (got <= 0) {
            dump->is_cut = rest->size;
            return;
        }
        rest->size += got;
    }
}

void jitdump_read_unwritten(struct jitdump *dump, uint64_t offset, const char *bytes, size_t size,
                            uint64_t until)
{
    uint64_t known = dump->bytes_read + dump->rest.size - offset;
    if (dump->is_damaged || known >= size)
        return;
    buffer_add(&dump->rest, bytes + known, size - known);
    take_records(dump, until);
    /* The file will have the last word on whatever was not a whole record. */
    dump->rest.size = offset - MIN(offset, dump->bytes_read);
    dump->is_damaged = dump->is_cut = false;
}
