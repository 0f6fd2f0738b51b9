#include "symbols/kallsyms.h"

#include <ctype.h>
#include <elf.h>
#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/background.h"
#include "base/codec/hex.h"
#include "base/fs/file.h"
#include "base/limits.h"
#include "base/text.h"
#include "symbols/binary_store.h"

enum { SIZE_LIMIT = 256 << 20, STEP = 32 << 10 };

/* ADDRESS TYPE NAME, and for a module's symbol a tab and [MODULE]. */
struct line {
    uint64_t address;
    char type;
    const char *name, *name_end, *end;
};

/* Eight digits in lower case, all at once. False for any other text. */
static inline bool read_eight_digits(const char *text, uint64_t *number)
{
    const uint64_t ones = 0x0101010101010101U;
    uint64_t word;
    memcpy(&word, text, sizeof word);
    word = be64toh(word);
    uint64_t digits = ((word & 15 * ones) + 9 * (word >> 6 & ones)) & 15 * ones;
    uint64_t letters = (digits + 6 * ones) >> 4 & ones;
    if (digits + '0' * ones + letters * ('a' - '0' - 10) != word)
        return false;
    digits = (digits | digits >> 4) & 0x00ff00ff00ff00ffU;
    digits = (digits | digits >> 8) & 0x0000ffff0000ffffU;
    *number = *number << 32 | (uint32_t)(digits | digits >> 16);
    return true;
}

/* The text must end in NUL. `type` is 0 if the line is malformed. */
static ALWAYS_INLINE struct line parse_line(const char *text)
{
    struct line line = {.end = strchrnul(text, '\n')};
    while (line.end - text > 8 && *text != ' ' && read_eight_digits(text, &line.address))
        text += 8;
    for (int digit; (digit = hex_digit(*text)) >= 0; text++)
        line.address = line.address << 4 | digit;
    if (line.end - text < 4 || text[0] != ' ' || text[2] != ' ')
        return line;
    line.type = text[1];
    line.name = text + 3;
    line.name_end = memchr(line.name, '\t', line.end - line.name) ?: line.end;
    return line;
}

static bool spells(const char *start, const char *end, const char *wanted)
{
    return strlen(wanted) == (size_t)(end - start) && memcmp(start, wanted, end - start) == 0;
}

static void add_symbol(struct symbol_table *table, const struct line *line, uint64_t base)
{
    char type = toupper((unsigned char)line->type);
    bool is_code = type == 'T' || type == 'W';
    if ((!is_code && type != 'D' && type != 'B') || *line->name == '$')
        return;
    uint8_t binding = line->type == 'W' ? STB_WEAK : line->type == type ? STB_GLOBAL : STB_LOCAL;
    const char *name = arena_string(&table->names, line->name, line->name_end - line->name);
    vec_push(&table->symbols, (struct symbol){.start = line->address - base,
                                              .name = name,
                                              .binding = binding,
                                              .is_code = is_code});
}

void kallsyms_deinit(struct kallsyms *kallsyms)
{
    symbol_table_deinit(&kallsyms->kernel);
    buffer_deinit(&kallsyms->module_lines);
    *kallsyms = (struct kallsyms){0};
}

static void add_line(struct kallsyms *kallsyms, const char *start, const struct line *line,
                     const char *reference_name)
{
    if (!line->type || !line->address)
        return;
    if (line->name_end < line->end) {
        buffer_add(&kallsyms->module_lines, start, line->end - start);
        buffer_add_char(&kallsyms->module_lines, '\n');
        return;
    }
    if (!kallsyms->reference && spells(line->name, line->name_end, reference_name))
        kallsyms->reference = line->address;
    add_symbol(&kallsyms->kernel, line, 0);
}

static void add_lines(struct kallsyms *kallsyms, int fd, const char *reference_name)
{
    SCOPED(buffer_deinit) struct buffer text = {0};
    for (size_t total = 0; total < SIZE_LIMIT && text.size < LIMIT_NAME_LENGTH;) {
        ssize_t got = TEMP_FAILURE_RETRY(read(fd, buffer_reserve(&text, STEP), STEP));
        if (got > 0)
            text.size += got;
        else
            buffer_add_char(&text, '\n');
        const char *next = buffer_string(&text);
        for (struct line line; *(line = parse_line(next)).end; next = line.end + 1)
            add_line(kallsyms, next, &line, reference_name);
        if (got <= 0)
            return;
        total += got;
        text.size -= next - text.data;
        memmove(text.data, next, text.size);
    }
}

struct relay {
    int from, to;
};

/* Closes `to` at the end. */
static void *run_relay(void *context)
{
    const struct relay *relay = context;
    SCOPED_FREE char *block = xmalloc(STEP);
    for (ssize_t got = 1; got > 0;) {
        size_t size = 0;
        while (size < STEP && (got = read(relay->from, block + size, STEP - size)) > 0)
            size += got;
        if (write_all(relay->to, block, size) != 0)
            break;
    }
    close(relay->to);
    return NULL;
}

struct error *kallsyms_read(struct kallsyms *kallsyms, const char *path, const char *reference_name)
{
    SCOPED_FD int fd = open_regular_file(path);
    if (fd < 0)
        return error_system(errno, "cannot read %s", path);
    /* The kernel takes long to print its symbols, so a thread reads while this one parses. */
    int ends[2] = {-1, -1};
    bool has_pipe = text_equals(path, RUNNING_KALLSYMS) && pipe2(ends, O_CLOEXEC) == 0;
    struct relay relay = {.from = fd, .to = ends[1]};
    struct background reader = {0};
    if (has_pipe && !background_start(&reader, run_relay, &relay))
        close(ends[1]);
    add_lines(kallsyms, reader.is_running ? ends[0] : fd, reference_name);
    scoped_close(&ends[0]);
    background_wait(&reader);
    buffer_add_char(&kallsyms->module_lines, '\0');
    symbol_table_finish(&kallsyms->kernel);
    return NULL;
}

void kallsyms_add_module(const struct kallsyms *kallsyms, const char *module, uint64_t start,
                         uint64_t size, struct symbol_table *table)
{
    struct line line;
    for (const char *next = kallsyms->module_lines.data ?: ""; *next; next = line.end + 1) {
        line = parse_line(next);
        if (line.address - start < size && spells(line.name_end + 1, line.end, module))
            add_symbol(table, &line, start);
    }
}

/* Stops at the symbol, since the kernel takes long to print them all. */
uint64_t running_kernel_symbol(const char *name)
{
    FILE *file = fopen(RUNNING_KALLSYMS, "re");
    if (!file)
        return 0;
    SCOPED_FREE char *text = NULL;
    struct line line = {0};
    bool found = false;
    for (size_t capacity = 0; !found && getline(&text, &capacity, file) > 0;) {
        line = parse_line(text);
        found = line.type && spells(line.name, line.name_end, name);
    }
    fclose(file);
    return found ? line.address : 0;
}
