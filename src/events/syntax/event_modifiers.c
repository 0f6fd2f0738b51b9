#include "events/syntax/events.h"

#include "base/alloc.h"

enum { MOST_PRECISION = 3 };

static const char known_letters[] = "ukhpPGHIDSWe";

bool event_modifiers_are_valid(const char *letters)
{
    return *letters && !letters[strspn(letters, known_letters)];
}

static void apply_modes(struct event_spec *event, const char *letters)
{
    struct perf_event_attr *attr = &event->attr;
    if (!strpbrk(letters, "ukh"))
        return;
    if (!event->has_modes)
        attr->exclude_user = attr->exclude_kernel = attr->exclude_hv = true;
    event->has_modes = true;
    attr->exclude_user &= !strchr(letters, 'u');
    attr->exclude_kernel &= !strchr(letters, 'k');
    attr->exclude_hv &= !strchr(letters, 'h');
}

/* As in perf, modifiers let guests in, unless they ask for user mode or precision. */
static void apply_guest_rule(struct perf_event_attr *attr, const char *letters)
{
    bool guest = strchr(letters, 'G');
    bool host = strchr(letters, 'H');
    if (guest || host) {
        attr->exclude_guest = !guest;
        attr->exclude_host = !host;
    } else if (!attr->exclude_host) {
        attr->exclude_guest = strpbrk(letters, "up") || attr->precise_ip;
    }
}

struct error *event_apply_modifiers(struct event_spec *event, const char *letters)
{
    if (!event_modifiers_are_valid(letters))
        return error_usage("'%s' are not modifiers; use u, k, h, p, P, G, H, I, D, S, W or e",
                           letters);
    struct perf_event_attr *attr = &event->attr;
    unsigned precision = event->most_precise ? 0 : attr->precise_ip;
    for (const char *letter = letters; *letter; letter++)
        precision += *letter == 'p';
    if (precision > MOST_PRECISION)
        return error_usage("the most precision is ppp; use fewer p, or P for the most there is");
    apply_modes(event, letters);
    apply_guest_rule(attr, letters);
    event->most_precise |= strchr(letters, 'P') != NULL;
    attr->precise_ip = event->most_precise ? MOST_PRECISION : precision;
    attr->exclude_idle |= strchr(letters, 'I') != NULL;
    attr->pinned |= strchr(letters, 'D') != NULL;
    attr->exclusive |= strchr(letters, 'e') != NULL;
    event->leader_samples |= strchr(letters, 'S') != NULL;
    event->weak_group |= strchr(letters, 'W') != NULL;
    return NULL;
}

void event_list_limit_modes(struct event_list *list, bool to_user)
{
    vec_for_each (event, &list->events) {
        event->has_modes = false;
        apply_modes(event, to_user ? "u" : "k");
    }
}

void event_name_add_modifiers(struct event_spec *event, const char *letters)
{
    const char *colon = strrchr(event->name, ':');
    bool follows_directly =
        colon ? event_modifiers_are_valid(colon + 1) : !!strchr(event->name, '/');
    char *name = xasprintf("%s%s%s", event->name, follows_directly ? "" : ":", letters);
    free(event->name);
    event->name = name;
}
