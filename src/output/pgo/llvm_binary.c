/* A magic number, a version and a table of sections. Within sections, all numbers are ULEB128. */
#include <endian.h>

#include "base/alloc.h"
#include "output/pgo/compiler_profiles.h"

#define MAGIC UINT64_C(0x5350524f46343204) /* "SPROF42", then 4 for the extensible form */
#define FLOW_SENSITIVE_FLAG (UINT64_C(4) << 32)
#define PROBES_FLAG (UINT64_C(1) << 32)
#define UNIQUE_NAMES_FLAG (UINT64_C(4) << 32)

enum { VERSION = 103 };
enum { SUMMARY, NAMES, OFFSETS, FUNCTIONS, CHECKSUMS, SECTION_COUNT };

struct section {
    uint64_t type, flags;
    struct buffer content;
};

static void add_numbers(struct buffer *out, const uint64_t *numbers, size_t count)
{
    for (size_t i = 0; i < count; i++)
        buffer_add_uleb128(out, numbers[i]);
}

#define ADD_NUMBERS(out, ...)                                                                      \
    add_numbers(out, (uint64_t[]){__VA_ARGS__}, COUNT_OF(((uint64_t[]){__VA_ARGS__})))

/* The table of names has no "", so an index into it is one less than a string's id. */
static void add_body(struct buffer *out, const struct source_profile *profile,
                     const struct sampled_function *function)
{
    ADD_NUMBERS(out, function->name - 1, function->total, function->lines.count);
    for (uint32_t i = 0; i < function->lines.count; i++) {
        const struct sampled_line *line = source_profile_line(profile, function->lines, i);
        ADD_NUMBERS(out, line->site.line, line->site.discriminator, line->count, line->calls.count);
        for (uint32_t k = 0; k < line->calls.count; k++) {
            const struct sampled_call *call = &profile->calls.items[line->calls.first + k];
            ADD_NUMBERS(out, call->callee - 1, call->count);
        }
    }
    ADD_NUMBERS(out, function->inlined.count);
    for (uint32_t i = 0; i < function->inlined.count; i++) {
        const struct sampled_function *inner =
            source_profile_function(profile, function->inlined, i);
        ADD_NUMBERS(out, inner->site.line, inner->site.discriminator);
        add_body(out, profile, inner);
    }
}

static void add_checksums(struct buffer *out, const struct source_profile *profile,
                          const struct sampled_function *function)
{
    ADD_NUMBERS(out, function->name - 1, function->checksum, function->inlined.count);
    for (uint32_t i = 0; i < function->inlined.count; i++) {
        const struct sampled_function *inner =
            source_profile_function(profile, function->inlined, i);
        ADD_NUMBERS(out, inner->site.line, inner->site.discriminator);
        add_checksums(out, profile, inner);
    }
}

static void add_summary(struct buffer *out, const struct source_profile *profile)
{
    struct count_summary summary = source_profile_summarize(profile);
    ADD_NUMBERS(out, summary.total, summary.highest, summary.highest_head, summary.lines,
                profile->top.count, COUNT_OF(summary.cutoffs));
    for (size_t i = 0; i < COUNT_OF(summary.cutoffs); i++)
        ADD_NUMBERS(out, summary.cutoffs[i].millionths, summary.cutoffs[i].least,
                    summary.cutoffs[i].lines);
}

static void add_names(struct section *section, const struct string_table *names)
{
    ADD_NUMBERS(&section->content, names->strings.count);
    vec_for_each (name, &names->strings) {
        buffer_add(&section->content, name->text, name->length + 1);
        if (strstr(name->text, ".__uniq."))
            section->flags = UNIQUE_NAMES_FLAG;
    }
}

static void add_fixed(struct buffer *out, uint64_t value)
{
    buffer_add(out, &(uint64_t){htole64(value)}, sizeof value);
}

void llvm_binary_write(struct buffer *out, const struct source_profile *profile)
{
    struct section sections[SECTION_COUNT] = {
        [SUMMARY] = {.type = 1, .flags = profile->is_flow_sensitive ? FLOW_SENSITIVE_FLAG : 0},
        [NAMES] = {.type = 2},
        [OFFSETS] = {.type = 4},
        [FUNCTIONS] = {.type = 32},
        [CHECKSUMS] = {.type = 5, .flags = profile->has_probes ? PROBES_FLAG : 0},
    };
    struct buffer *functions = &sections[FUNCTIONS].content;
    ADD_NUMBERS(&sections[OFFSETS].content, profile->top.count);
    for (uint32_t i = 0; i < profile->top.count; i++) {
        const struct sampled_function *function = source_profile_function(profile, profile->top, i);
        ADD_NUMBERS(&sections[OFFSETS].content, function->name - 1, functions->size);
        ADD_NUMBERS(functions, function->head);
        add_body(functions, profile, function);
        if (profile->has_probes)
            add_checksums(&sections[CHECKSUMS].content, profile, function);
    }
    add_summary(&sections[SUMMARY].content, profile);
    add_names(&sections[NAMES], &profile->names);

    SCOPED(buffer_deinit) struct buffer header = {0};
    ADD_NUMBERS(&header, MAGIC, VERSION);
    add_fixed(&header, SECTION_COUNT);
    uint64_t offset = header.size + SECTION_COUNT * 4 * sizeof(uint64_t);
    for (const struct section *section = sections; section < sections + SECTION_COUNT; section++) {
        add_fixed(&header, section->type);
        add_fixed(&header, section->flags);
        add_fixed(&header, offset);
        add_fixed(&header, section->content.size);
        offset += section->content.size;
    }
    buffer_add(out, header.data, header.size);
    for (struct section *section = sections; section < sections + SECTION_COUNT; section++) {
        buffer_add(out, section->content.data, section->content.size);
        buffer_deinit(&section->content);
    }
}
