#include <inttypes.h>

#include "base/escape.h"
#include "output/pgo/compiler_profiles.h"

static void add_site(struct buffer *out, unsigned depth, struct source_site site)
{
    buffer_add_repeated(out, ' ', depth);
    buffer_add_decimal(out, site.line, 0);
    if (site.discriminator)
        buffer_printf(out, ".%u", site.discriminator);
    buffer_add_string(out, ": ");
}

static void add_name_and_count(struct buffer *out, const struct source_profile *profile,
                               string_id name, uint64_t count)
{
    escape_plain(out, string_text(&profile->names, name));
    buffer_add_char(out, ':');
    buffer_add_decimal(out, count, 0);
}

static void add_function(struct buffer *out, const struct source_profile *profile,
                         const struct sampled_function *function, unsigned depth)
{
    add_name_and_count(out, profile, function->name, function->total);
    if (!depth)
        buffer_printf(out, ":%" PRIu64, function->head);
    buffer_add_char(out, '\n');
    for (uint32_t i = 0; i < function->lines.count; i++) {
        const struct sampled_line *line = source_profile_line(profile, function->lines, i);
        add_site(out, depth + 1, line->site);
        buffer_add_decimal(out, line->count, 0);
        for (uint32_t k = 0; k < line->calls.count; k++) {
            const struct sampled_call *call = &profile->calls.items[line->calls.first + k];
            buffer_add_char(out, ' ');
            add_name_and_count(out, profile, call->callee, call->count);
        }
        buffer_add_char(out, '\n');
    }
    for (uint32_t i = 0; i < function->inlined.count; i++) {
        const struct sampled_function *inner =
            source_profile_function(profile, function->inlined, i);
        add_site(out, depth + 1, inner->site);
        add_function(out, profile, inner, depth + 1);
    }
    if (profile->has_probes) {
        buffer_add_repeated(out, ' ', depth + 1);
        buffer_printf(out, "!CFGChecksum: %" PRIu64 "\n", function->checksum);
    }
}

void llvm_text_write(struct buffer *out, const struct source_profile *profile)
{
    for (uint32_t i = 0; i < profile->top.count; i++)
        add_function(out, profile, source_profile_function(profile, profile->top, i), 0);
}
