#include "perfdata/tracepoints.h"

#include <errno.h>
#include <event-parse.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/text.h"
#include "perfdata/features.h"
#include "perfdata/guarded_call.h"

enum {
    /* A field may point at 16 bits of offset and 16 of length, which libtraceevent does not check.
     */
    PADDED_SIZE = 4 << 16,
    LIMIT_FORMAT_SIZE = 1 << 18,
    LIMIT_PRINTED_SIZE = 1 << 18,
    LIMIT_BAD_FORMATS = 16, /* each may have taken a second */
};

struct format {
    const char *system, *name, *text;
    bool was_parsed;
    bool has_variable_width;
    struct tep_event *parsed; /* NULL once it has been given up */
};

struct tracepoints {
    struct map formats; /* by id */
    struct arena arena;
    struct tep_handle *handle;
    struct trace_seq printed;
    uint8_t *padded; /* a page that cannot be read follows, to end a run past it */
    unsigned bad_formats;
    kernel_function_namer *namer;
    void *context;
};

/* A format starts with the lines "name: NAME" and "ID: NUMBER". */
static void add_format(struct tracepoints *tracepoints, const char *system, struct cursor content)
{
    if (cursor_left(&content) > LIMIT_FORMAT_SIZE)
        return;
    struct arena *arena = &tracepoints->arena;
    const char *text = arena_string(arena, (const char *)content.next, cursor_left(&content));
    const char *id_line = strstr(text, "\nID: ");
    if (!text_starts_with(text, "name: ") || !id_line)
        return;
    const char *name = text + strlen("name: ");
    struct format format = {
        .system = system, .name = arena_string(arena, name, strcspn(name, "\n")), .text = text};
    map_insert(&tracepoints->formats, strtoull(id_line + strlen("\nID: "), NULL, 10))->pointer =
        arena_copy(arena, &format, sizeof format);
}

static void add_formats(struct tracepoints *tracepoints, const char *system, struct cursor *data)
{
    for (uint32_t left = cursor_u32(data); left && !data->failed; left--)
        add_format(tracepoints, system, cursor_slice(data, cursor_u64(data)));
}

/* The kernel's constant strings, to which fields may point. */
static void add_strings(struct tracepoints *tracepoints, struct cursor content)
{
    SCOPED_FREE char *text = xstrndup((const char *)content.next, cursor_left(&content));
    for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
        char *string = strstr(line, " : \"");
        /* The library looks two characters back from the closing quote. */
        if (string && strlen(string) >= strlen(" : \"..\"") && text_ends_with(string, "\""))
            tep_register_print_string(tracepoints->handle, string + strlen(" : "),
                                      strtoull(line, NULL, 16));
    }
}

static bool parse(struct tracepoints *tracepoints, struct cursor data)
{
    static const char magic[] = "\027\010\104tracing";
    const void *start = cursor_bytes(&data, strlen(magic));
    if (!start || memcmp(start, magic, strlen(magic)) != 0)
        return false;
    cursor_string(&data);
    bool is_big_endian = cursor_u8(&data);
    data.swap = is_big_endian != (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__);
    tep_set_file_bigendian(tracepoints->handle, is_big_endian ? TEP_BIG_ENDIAN : TEP_LITTLE_ENDIAN);
    tep_set_long_size(tracepoints->handle, cursor_u8(&data) == 4 ? 4 : 8);
    cursor_u32(&data);
    for (int ring_buffer_layout = 0; ring_buffer_layout < 2; ring_buffer_layout++) {
        cursor_string(&data);
        cursor_skip(&data, cursor_u64(&data));
    }
    add_formats(tracepoints, "ftrace", &data);
    for (uint32_t left = cursor_u32(&data); left && !data.failed; left--)
        add_formats(tracepoints, cursor_string(&data), &data);
    bool has_formats = !data.failed;
    cursor_skip(&data, cursor_u32(&data));
    add_strings(tracepoints, cursor_slice(&data, cursor_u32(&data)));
    return has_formats;
}

static char *name_function(void *context, unsigned long long *address, char **module)
{
    struct tracepoints *tracepoints = context;
    uint64_t start = *address;
    const char *name = tracepoints->namer(tracepoints->context, &start);
    *address = start;
    *module = NULL;
    return (char *)name;
}

struct error *tracepoints_create(const struct perfdata_file *file, kernel_function_namer *namer,
                                 void *context, struct tracepoints **result)
{
    uint8_t *padded =
        mmap(NULL, PADDED_SIZE + getpagesize(), PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (padded == MAP_FAILED)
        return error_system(errno, "cannot read its tracepoints");
    struct tep_handle *handle =
        mprotect(padded, PADDED_SIZE, PROT_READ | PROT_WRITE) == 0 ? tep_alloc() : NULL;
    if (!handle) {
        munmap(padded, PADDED_SIZE + getpagesize());
        return error_system(ENOMEM, "cannot read its tracepoints");
    }
    struct tracepoints *tracepoints = *result = xmalloc(sizeof *tracepoints);
    *tracepoints = (struct tracepoints){
        .handle = handle, .padded = padded, .namer = namer, .context = context};
    trace_seq_init(&tracepoints->printed);
    tep_set_loglevel(TEP_LOG_NONE);
    tep_set_function_resolver(handle, name_function, tracepoints);
    if (parse(tracepoints, perfdata_feature(file, FEATURE_TRACING_DATA)))
        return NULL;
    return perfdata_damage(file->features[FEATURE_TRACING_DATA].offset,
                           "the tracepoint formats cannot be read");
}

void tracepoints_destroy(struct tracepoints *tracepoints)
{
    if (!tracepoints)
        return;
    tep_free(tracepoints->handle);
    trace_seq_destroy(&tracepoints->printed);
    map_deinit(&tracepoints->formats);
    arena_deinit(&tracepoints->arena);
    munmap(tracepoints->padded, PADDED_SIZE + getpagesize());
    free(tracepoints);
}

bool tracepoints_write_name(const struct tracepoints *tracepoints, uint64_t id, struct buffer *out)
{
    const struct format *format = map_find_pointer(&tracepoints->formats, id);
    if (format)
        buffer_printf(out, "%s:%s", format->system, format->name);
    return format;
}

static bool fields_fit(const struct tep_format_field *field)
{
    for (; field; field = field->next)
        if ((unsigned)field->offset > UINT16_MAX || (unsigned)field->size > UINT16_MAX)
            return false;
    return true;
}

/* This helper is from Linux 6.13. Older versions of the library know only what it stands for. */
static void expand_dynamic_arrays(const char *text, struct buffer *out)
{
    for (const char *call; (call = strstr(text, "__print_dynamic_array("));) {
        char field[64];
        char size = 0;
        int length = 0;
        if (sscanf(call, "__print_dynamic_array(%63[^,], %c)%n", field, &size, &length) < 2 ||
            !length)
            break;
        buffer_add(out, text, call - text);
        buffer_printf(
            out, "__print_array(__get_dynamic_array(%s), __get_dynamic_array_len(%s) / %c, %c)",
            field, field, size, size);
        text = call + length;
    }
    buffer_add(out, text, strlen(text));
}

static struct tep_event *parse_format(struct tracepoints *tracepoints, const struct format *format)
{
    struct tep_event *event = NULL;
    SCOPED(buffer_deinit) struct buffer text = {0};
    expand_dynamic_arrays(format->text, &text);
    tep_parse_format(tracepoints->handle, &event, (const char *)text.data, text.size,
                     format->system);
    return event && fields_fit(event->format.common_fields) && fields_fit(event->format.fields)
               ? event
               : NULL;
}

struct printing {
    struct tracepoints *tracepoints;
    struct format *format;
    struct perfdata_array raw;
    bool is_printed; /* the text is in the `printed` of `tracepoints` */
};

/* False if the format is at fault. */
static bool print_fields(void *context)
{
    struct printing *printing = context;
    struct tracepoints *tracepoints = printing->tracepoints;
    memcpy(tracepoints->padded, printing->raw.data, printing->raw.count);
    struct tep_record record = {.data = tracepoints->padded, .size = (int)printing->raw.count};
    trace_seq_reset(&tracepoints->printed);
    /* The library picks the format by the data's own first field. */
    printing->is_printed =
        tep_data_type(tracepoints->handle, &record) == printing->format->parsed->id;
    if (printing->is_printed)
        tep_print_event(tracepoints->handle, &tracepoints->printed, &record, "%s", TEP_PRINT_INFO);
    return tracepoints->printed.len <= LIMIT_PRINTED_SIZE;
}

static const char *name_nothing(void *context UNUSED, uint64_t *address)
{
    *address = 0;
    return NULL;
}

static bool parse_and_print(void *context)
{
    struct printing *printing = context;
    struct format *format = printing->format;
    printing->tracepoints->namer = name_nothing;
    if (!format->parsed)
        format->parsed = parse_format(printing->tracepoints, format);
    return !format->parsed || print_fields(printing);
}

/* With "%*d" and its like, a sample can ask for a width that takes the library hours to fill. */
static bool has_variable_width(const char *text)
{
    while (text && (text = strchr(text, '%'))) {
        size_t length = strspn(++text, "-+ #.*0123456789hlLzZjt");
        bool is_bounded = text[length] == 'p' || text_starts_with(text, ".*s");
        if (!is_bounded && memchr(text, '*', length))
            return true;
    }
    return false;
}

static bool give_up(struct tracepoints *tracepoints, struct format *format)
{
    format->parsed = NULL;
    tracepoints->bad_formats++;
    return false;
}

/*
 * libtraceevent trusts formats and samples, and crashes or hangs on some damaged ones. So a child
 * tries each format first, and each sample that could cause a hang.
 */
static bool passes_trial(struct printing *printing)
{
    struct tracepoints *tracepoints = printing->tracepoints;
    struct format *format = printing->format;
    bool is_new = !format->was_parsed;
    format->was_parsed = true;
    if (!is_new && !(format->parsed && format->has_variable_width))
        return format->parsed;
    if (tracepoints->bad_formats >= LIMIT_BAD_FORMATS ||
        !guarded_call_apart(parse_and_print, printing))
        return give_up(tracepoints, format);
    if (is_new && (format->parsed = parse_format(tracepoints, format))) {
        format->has_variable_width = has_variable_width(format->parsed->print_fmt.format);
        guarded_call_prepare();
    }
    return format->parsed;
}

bool tracepoints_write_fields(struct tracepoints *tracepoints, uint64_t id,
                              struct perfdata_array raw, struct buffer *out)
{
    struct printing printing = {.tracepoints = tracepoints,
                                .format = map_find_pointer(&tracepoints->formats, id),
                                .raw = raw};
    if (!printing.format || !raw.count || !passes_trial(&printing))
        return false;
    bool is_sound = guarded_call(print_fields, &printing);
    memset(tracepoints->padded, 0, raw.count);
    if (!is_sound)
        return give_up(tracepoints, printing.format);
    if (printing.is_printed)
        buffer_add(out, tracepoints->printed.buffer, tracepoints->printed.len);
    return printing.is_printed;
}
