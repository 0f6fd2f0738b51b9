#include "cli/framework/options.h"

#include "base/alloc.h"
#include "base/text.h"

struct parser {
    const struct option_group *groups;
    void *settings;
    char **next;
};

struct match {
    const struct option *option;
    void *field;
    bool negated;
};

static struct match match_of(const struct parser *parser, const struct option_group *group,
                             const struct option *option, bool negated)
{
    return (struct match){.option = option,
                          .field = (char *)parser->settings + group->offset + option->offset,
                          .negated = negated};
}

bool is_help_option(const char *word)
{
    return text_equals(word, "-h") || text_equals(word, "--help");
}

static bool can_be_negated(const struct option *option)
{
    return option->parse == option_flag || option->parse == option_toggle ||
           option->parse == option_ignored || option->has_negation;
}

static struct error *unknown_name(const struct parser *parser, const char *name)
{
    const char *nearest = NULL;
    size_t least = SIZE_MAX;
    for_each_option (group, option, parser->groups) {
        size_t distance =
            option->name && option_is_listed(option) && text_is_slip_for(name, option->name)
                ? text_distance(name, option->name)
                : SIZE_MAX;
        if (distance < least) {
            least = distance;
            nearest = option->name;
        }
    }
    if (nearest)
        return error_usage("the option --%s is not supported; did you mean --%s?", name, nearest);
    return error_usage("the option --%s is not supported", name);
}

/* As in perf, any unambiguous start of a name will do. */
static struct error *find_name(const struct parser *parser, const char *name, struct match *match)
{
    const char *positive = text_starts_with(name, "no-") ? name + 3 : NULL;
    const char *rival = NULL;
    for_each_option (group, option, parser->groups) {
        if (!option->name)
            continue;
        bool negated = positive && can_be_negated(option) && text_equals(option->name, positive);
        if (negated || text_equals(option->name, name)) {
            *match = match_of(parser, group, option, negated);
            return NULL;
        }
        negated = positive && can_be_negated(option) && text_starts_with(option->name, positive);
        if (!*name || !(negated || text_starts_with(option->name, name)))
            continue;
        /* An option of the help goes before those that are only there for perf's sake. */
        int gain = match->option ? option_is_listed(option) - option_is_listed(match->option) : 1;
        if (gain >= 0) {
            rival = gain ? NULL : match->option->name;
            *match = match_of(parser, group, option, negated);
        }
    }
    if (rival)
        return error_usage("--%s could mean --%s or --%s; write it out", name, rival,
                           match->option->name);
    return match->option ? NULL : unknown_name(parser, name);
}

static struct error *apply(struct parser *parser, struct match match, const char *spelling,
                           const char *value)
{
    const struct option *option = match.option;
    if (option->parse == option_unsupported)
        return option->help
                   ? error_usage("perf's option %s is not supported; %s", spelling, option->help)
                   : error_usage("perf's option %s is not supported", spelling);
    if (!option->value && value)
        return error_usage("%s takes no value", spelling);
    if (option->value && !value && !option_value_is_joined(option)) {
        bool is_optional = option->value[0] == '[';
        const char *next = *parser->next;
        if (next && (is_optional ? next[0] != '-' : !is_help_option(next)))
            value = *parser->next++;
        else if (!is_optional)
            return error_usage("%s needs a value: %s", spelling, option->value);
    }
    struct error *error = option->parse(option, match.field, match.negated ? "no" : value);
    bool takes_several = option->value && text_ends_with(option->value, "...");
    while (!error && takes_several && *parser->next && (*parser->next)[0] != '-')
        error = option->parse(option, match.field, *parser->next++);
    if (error)
        error->is_usage = true;
    return error_context(error, "%s", spelling);
}

static struct error *parse_name(struct parser *parser, const char *word)
{
    const char *equals = strchrnul(word, '=');
    SCOPED_FREE char *spelling = xstrndup(word, equals - word);
    struct match match = {0};
    TRY(find_name(parser, spelling + 2, &match));
    return apply(parser, match, spelling, *equals ? equals + 1 : NULL);
}

static struct match find_letter(const struct parser *parser, char letter)
{
    for_each_option (group, option, parser->groups) {
        if (option->letter == letter)
            return match_of(parser, group, option, false);
    }
    return (struct match){0};
}

static struct error *parse_letters(struct parser *parser, const char *letters)
{
    for (; *letters; letters++) {
        char spelling[] = {'-', *letters, 0};
        struct match match = find_letter(parser, *letters);
        if (!match.option)
            return error_usage("the option %s is not supported", spelling);
        if (match.option->value)
            return apply(parser, match, spelling, letters[1] ? letters + 1 : NULL);
        TRY(apply(parser, match, spelling, NULL));
    }
    return NULL;
}

struct error *options_parse(const struct option_group *groups, void *settings, char **words,
                            bool stop_at_operand, string_vec *operands, bool *wants_help)
{
    struct parser parser = {.groups = groups, .settings = settings, .next = words};
    bool options_ended = false;
    struct error *error = NULL;
    while (*parser.next) {
        const char *word = *parser.next++;
        if (options_ended || word[0] != '-' || !word[1]) {
            vec_push(operands, word);
            options_ended |= stop_at_operand;
        } else if (text_equals(word, "--")) {
            options_ended = true;
        } else if (is_help_option(word)) {
            *wants_help = true;
            error_destroy(error);
            return NULL;
        } else if (!error) {
            error = word[1] == '-' ? parse_name(&parser, word) : parse_letters(&parser, word + 1);
        }
    }
    vec_push(operands, NULL);
    operands->count--;
    return error;
}
