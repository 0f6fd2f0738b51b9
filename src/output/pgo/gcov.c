/*
 * GCC's AutoFDO file, as its auto-profile.cc reads it: tagged sections of 32-bit words and 64-bit
 * counters. Each GCC takes one version only.
 */
#include <endian.h>

#include "output/pgo/compiler_profiles.h"

#define MAGIC 0x67636461U /* "gcda" */
#define TAG_SUMMARY 0xa8000000U
#define TAG_NAMES 0xaa000000U
#define TAG_FUNCTIONS 0xac000000U
#define TAG_MODULES 0xae000000U
#define UNKNOWN_FILE UINT32_MAX

enum { INDIRECT_CALL_HISTOGRAM = 7 };

static void add_word(struct buffer *out, uint32_t value)
{
    buffer_add(out, &(uint32_t){htole32(value)}, sizeof value);
}

static void add_counter(struct buffer *out, uint64_t value)
{
    buffer_add(out, &(uint64_t){htole64(value)}, sizeof value);
}

/* A length follows the tag, and no GCC reads it. */
static void begin_section(struct buffer *out, uint32_t tag)
{
    add_word(out, tag);
    add_word(out, 0);
}

static void add_summary(struct buffer *out, const struct source_profile *profile)
{
    struct count_summary summary = source_profile_summarize(profile);
    add_word(out, TAG_SUMMARY);
    add_counter(out, summary.total);
    add_counter(out, summary.highest);
    add_counter(out, summary.highest_head);
    add_counter(out, summary.lines);
    add_counter(out, profile->top.count);
    add_counter(out, COUNT_OF(summary.cutoffs));
    for (size_t i = 0; i < COUNT_OF(summary.cutoffs); i++) {
        add_word(out, summary.cutoffs[i].millionths);
        add_counter(out, summary.cutoffs[i].least);
        add_counter(out, summary.cutoffs[i].lines);
    }
}

static void add_name(struct buffer *out, const char *name, unsigned version)
{
    size_t length = strlen(name);
    size_t size = version == 1 ? ROUND_UP(length + 1, sizeof(uint32_t)) : length + 1;
    add_word(out, version == 1 ? size / sizeof(uint32_t) : size);
    buffer_add(out, name, length);
    buffer_add_repeated(out, '\0', size - length);
    if (version == 3)
        add_word(out, UNKNOWN_FILE);
}

/* The first name is "", so an index into this table is a string's id. */
static void add_names(struct buffer *out, const struct string_table *names, unsigned version)
{
    begin_section(out, TAG_NAMES);
    if (version == 3)
        add_word(out, 0); /* the number of source files */
    add_word(out, names->strings.count + 1);
    add_name(out, "", version);
    vec_for_each (name, &names->strings)
        add_name(out, name->text, version);
}

static void add_site(struct buffer *out, struct source_site site)
{
    add_word(out, site.line << 16 | site.discriminator);
}

static void add_body(struct buffer *out, const struct source_profile *profile,
                     const struct sampled_function *function)
{
    add_word(out, function->name);
    add_word(out, function->lines.count);
    add_word(out, function->inlined.count);
    for (uint32_t i = 0; i < function->lines.count; i++) {
        const struct sampled_line *line = source_profile_line(profile, function->lines, i);
        add_site(out, line->site);
        add_word(out, line->calls.count);
        add_counter(out, line->count);
        for (uint32_t k = 0; k < line->calls.count; k++) {
            const struct sampled_call *call = &profile->calls.items[line->calls.first + k];
            add_word(out, INDIRECT_CALL_HISTOGRAM);
            add_counter(out, call->callee);
            add_counter(out, call->count);
        }
    }
    for (uint32_t i = 0; i < function->inlined.count; i++) {
        const struct sampled_function *inner =
            source_profile_function(profile, function->inlined, i);
        add_site(out, inner->site);
        add_body(out, profile, inner);
    }
}

void gcov_write(struct buffer *out, const struct source_profile *profile)
{
    unsigned gcc = profile->gcc_version;
    unsigned version = gcc >= GCC_SUMMARY ? 3 : gcc >= GCC_BYTE_LENGTHS ? 2 : 1;
    add_word(out, MAGIC);
    add_word(out, version);
    add_word(out, 0);
    if (version == 3)
        add_summary(out, profile);
    add_names(out, &profile->names, version);
    begin_section(out, TAG_FUNCTIONS);
    add_word(out, profile->top.count);
    for (uint32_t i = 0; i < profile->top.count; i++) {
        const struct sampled_function *function = source_profile_function(profile, profile->top, i);
        add_counter(out, function->head);
        if (version == 3)
            add_counter(out, 0); /* when it first ran, which is not known */
        add_body(out, profile, function);
    }
    begin_section(out, TAG_MODULES);
    add_word(out, 0);
}
