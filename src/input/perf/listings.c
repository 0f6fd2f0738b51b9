#include "input/perf/listings.h"

#include <inttypes.h>

#include "base/alloc.h"
#include "base/escape.h"
#include "base/text.h"
#include "object/build_id.h"
#include "perfdata/attr.h"
#include "perfdata/features.h"

/* The header's "name = value" is "name: value" here. */
static void write_attributes(struct buffer *out, const struct perf_event_attr *attr)
{
    SCOPED(buffer_deinit) struct buffer fields = {0};
    attr_write_fields(&fields, attr);
    const char *rest = buffer_string(&fields) + (fields.size ? strlen(",") : 0);
    buffer_add_char(out, ':');
    for (const char *equals; (equals = strstr(rest, " =")); rest = equals + strlen(" ="))
        buffer_printf(out, "%.*s:", (int)(equals - rest), rest);
    buffer_add_string(out, rest);
}

static void write_groups(struct buffer *out, const struct catalog *catalog)
{
    const struct event *events = catalog->events.items;
    for (uint32_t i = 0; i < catalog->events.count; i++) {
        bool leads = events[i].leader == i;
        bool has_next = i + 1 < catalog->events.count && events[i + 1].leader == events[i].leader;
        const char *group = catalog_text(catalog, events[i].group_name);
        if (leads && has_next) {
            escape_plain(out, text_equals(group, "{anon_group}") ? "" : group);
            buffer_add_char(out, '{');
        }
        escape_plain(out, catalog_event_name(catalog, i));
        buffer_add_string(out, has_next ? "," : leads ? "\n" : "}\n");
    }
}

void write_event_list(struct buffer *out, const struct perfdata_file *file,
                      const struct catalog *catalog, struct evlist_style listing)
{
    if (listing.groups) {
        write_groups(out, catalog);
        return;
    }
    for (uint32_t i = 0; i < MIN(file->events.count, catalog->events.count); i++) {
        const struct perf_event_attr *attr = &file->events.items[i].attr;
        escape_plain(out, catalog_event_name(catalog, i));
        if (listing.verbose)
            write_attributes(out, attr);
        else if (listing.rates)
            buffer_printf(out, ": sample_%s=%" PRIu64, attr->freq ? "freq" : "period",
                          (uint64_t)attr->sample_period);
        buffer_add_char(out, '\n');
    }
}

static void write_build_id(struct buffer *out, const char *hex, const char *path)
{
    buffer_printf(out, "%-*s ", 2 * BUILD_ID_MAX, hex);
    escape_plain(out, path);
    buffer_add_char(out, '\n');
}

bool write_listed_build_ids(struct buffer *out, const struct perfdata_file *file)
{
    bool has_any = false;
    struct cursor list = perfdata_feature(file, FEATURE_BUILD_ID);
    for (struct perfdata_build_id_entry entry; build_ids_next(&list, &entry); has_any = true) {
        struct build_id id = build_id_of(entry.id, entry.size);
        write_build_id(out, build_id_text(&id).hex, entry.path);
    }
    return has_any;
}

void write_sampled_build_ids(struct buffer *out, const struct catalog *catalog)
{
    vec_for_each (module, &catalog->modules)
        if (module->build_id)
            write_build_id(out, catalog_text(catalog, module->build_id),
                           catalog_text(catalog, module->path));
}
