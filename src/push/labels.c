#include "push/labels.h"

#include "base/alloc.h"
#include "base/text.h"
#include "push/limits.h"

enum {
    /* Five are ours, and the server may add one before it counts. */
    MOST_OWN_LABELS = SERVER_MOST_LABELS - 6,
    /* Escaping may make each byte four. */
    LONGEST_FOUND_VALUE = SERVER_LONGEST_LABEL_VALUE / 4,
};

void label_set_deinit(label_set *labels)
{
    vec_for_each (label, labels) {
        free(label->name);
        free(label->value);
    }
    vec_deinit(labels);
}

bool label_set_has(const label_set *labels, const char *name)
{
    vec_for_each (label, labels)
        if (text_equals(label->name, name))
            return true;
    return false;
}

static struct error *check_value(const char *value)
{
    const char *end = value + strlen(value);
    if (!*value || end - value > SERVER_LONGEST_LABEL_VALUE)
        return error_usage("the value is %s; give 1 to %d bytes", *value ? "too long" : "empty",
                           SERVER_LONGEST_LABEL_VALUE);
    while (value < end)
        if (utf8_next(&value, end) == INVALID_CHARACTER)
            return error_usage("the value is not valid text; write it in UTF-8");
    return NULL;
}

static struct error *check_name(const label_set *labels, const char *name)
{
    size_t length = strspn(name, LABEL_NAME_CHARACTERS);
    if (!length || name[length] || (*name >= '0' && *name <= '9'))
        return error_usage("this is no label name; use letters, digits and _, and no digit first");
    if (length > SERVER_LONGEST_LABEL_NAME)
        return error_usage("the name is too long; use at most %d bytes", SERVER_LONGEST_LABEL_NAME);
    if (text_starts_with(name, "__"))
        return error_usage("names that start with __ are the server's; choose another");
    if (text_equals(name, "service_name"))
        return error_usage("this is the service's label; use --service");
    return label_set_has(labels, name) ? error_usage("it is given twice; keep one") : NULL;
}

static struct error *add_pair(label_set *labels, const char *pair)
{
    const char *equals = strchr(pair, '=');
    if (!equals)
        return error_usage("the = is missing; write KEY=VALUE");
    SCOPED_FREE char *name = xstrndup(pair, equals - pair);
    TRY(check_name(labels, name));
    TRY(check_value(equals + 1));
    vec_push(labels, (struct series_label){.name = xstrdup(name), .value = xstrdup(equals + 1)});
    return NULL;
}

struct error *label_set_init(label_set *labels, const char *service, const string_vec *pairs)
{
    *labels = (label_set){0};
    TRY(error_context(check_value(service), "--service"));
    vec_push(labels,
             (struct series_label){.name = xstrdup("service_name"), .value = xstrdup(service)});
    if (pairs->count > MOST_OWN_LABELS)
        return error_usage("%zu labels are more than the server takes; give at most %d",
                           pairs->count, MOST_OWN_LABELS);
    vec_for_each (pair, pairs)
        TRY(error_context(add_pair(labels, *pair), "--label '%.60s'", *pair));
    return NULL;
}

char *label_value_of(const char *name)
{
    return xstrndup(name, strnlen(name, LONGEST_FOUND_VALUE));
}

static void write_label(struct json_writer *json, const char *name, const char *value)
{
    json_begin_object(json, NULL);
    json_string(json, "name", name);
    json_string(json, "value", value);
    json_end_object(json);
}

void labels_write(struct json_writer *json, const label_set *labels, struct found_labels found)
{
    const char *const pairs[][2] = {
        {"__name__", found.profile_name}, {"__delta__", found.delta}, {"host", found.host}};
    json_begin_array(json, "labels");
    for (size_t i = 0; i < COUNT_OF(pairs); i++) {
        SCOPED_FREE char *value = label_value_of(pairs[i][1]);
        if (*value && !label_set_has(labels, pairs[i][0]))
            write_label(json, pairs[i][0], value);
    }
    bool has_room = labels->count <= MOST_OWN_LABELS;
    if (found.slot > 1 && has_room && !label_set_has(labels, "push_slot")) {
        SCOPED_FREE char *slot = xasprintf("%u", found.slot);
        write_label(json, "push_slot", slot);
    }
    vec_for_each (label, labels)
        write_label(json, label->name, label->value);
    json_end_array(json);
}
