#include "output/report/report.h"
#include "output/amount.h"

#include <unistd.h>

#include "base/clock.h"
#include "base/text.h"
#include "cli/commands/reading.h"
#include "cli/commands/report_branches.h"
#include "cli/framework/command.h"
#include "cli/framework/messages.h"
#include "cli/framework/pager.h"
#include "input/perf/perf_data.h"
#include "output/report/report_heading.h"
#include "profile/function_search.h"
#include "tui/browser.h"
#include "tui/terminal.h"

enum colouring { COLOUR_AUTOMATIC, COLOUR_ALWAYS, COLOUR_NEVER };
enum percentage { PERCENTAGE_ABSOLUTE, PERCENTAGE_RELATIVE };

struct report_settings {
    struct reading_settings reading;
    struct report_style style;
    const char *sort, *fields, *event, *callers, *callees, *symbol_part;
    struct column_list ranks;
    uint64_t max_stack, time_quantum;
    enum toggle children, group, branch_stack;
    struct branch_view *branches;
    enum colouring colouring;
    enum percentage percentage;
    bool stdio, tui, json, header, header_only, stats, full_paths;
};

static const char *function_asked_about(const struct report_settings *settings)
{
    return settings->callers ? settings->callers : settings->callees;
}

static struct error *check_usage(const struct report_settings *settings)
{
    if (settings->json && (settings->tui || settings->header_only || settings->stats))
        return error_usage("--json does not go with --tui, --stats or --header-only; give one");
    if (settings->callers && settings->callees &&
        !text_equals(settings->callers, settings->callees))
        return error_usage(
            "--callers and --callees name different functions; ask about one at a time");
    if (settings->branch_stack == TOGGLE_ON && (function_asked_about(settings) || settings->tui))
        return error_usage("-b does not go with --callers, --callees or --tui; give one of them");
    if (settings->style.is_hierarchy && (settings->fields || settings->json))
        return error_usage(
            "--hierarchy does not go with -F or --json; name its levels with --sort");
    if ((settings->style.is_hierarchy || settings->fields || settings->symbol_part) &&
        (settings->branch_stack == TOGGLE_ON || function_asked_about(settings)))
        return error_usage("-b, --callers and --callees have tables of their own; leave out -F, "
                           "--hierarchy and --symbol-filter");
    if (settings->style.separator &&
        (!*settings->style.separator || *settings->style.separator == '.'))
        return error_usage("-t: the separator cannot be empty or a dot; try -t ,");
    return NULL;
}

static enum chain_order chain_order_of(const struct report_settings *settings)
{
    if (settings->style.graph.order_was_chosen)
        return settings->style.graph.order;
    return settings->children == TOGGLE_OFF ? ORDER_CALLEE : ORDER_CALLER;
}

static bool wants_browser(const struct report_settings *settings)
{
    bool is_text = settings->stdio || settings->json || settings->header ||
                   settings->style.separator || function_asked_about(settings) ||
                   settings->fields || settings->style.is_hierarchy;
    return !is_text && !settings->branches->is_shown && is_capable_terminal(STDOUT_FILENO);
}

/*
 * As in perf, a plain -F replaces the usual columns and the usual order: rows then go by --sort,
 * and after that by the fields. Otherwise they go by their shares, unless --sort names a figure.
 */
static struct error *choose_columns(struct report_settings *settings, struct sort_order *order)
{
    struct report_style *style = &settings->style;
    const char *fields = settings->fields, *sort = settings->sort;
    style->has_only_fields = fields && *fields != '+';
    struct column_list keys = {.items = {SORT_COMM, SORT_DSO, SORT_SYMBOL},
                               .count = (sort ? *sort == '+' : fields && *fields == '+') ? 3 : 0};
    if (fields)
        TRY(column_list_parse(&style->fields, fields + (*fields == '+'), "-F"));
    if (sort)
        TRY(column_list_parse(&keys, sort + (*sort == '+'), "--sort"));
    for (size_t i = 0; i < keys.count; i++)
        if (!style->is_hierarchy)
            column_list_add(&style->fields, keys.items[i]);
    bool names_share =
        column_list_has(&keys, FIGURE_SELF) || column_list_has(&keys, FIGURE_CHILDREN);
    for (size_t i = 0; i < style->fields.count; i++)
        column_list_add(&keys, style->fields.items[i]);
    if (style->has_only_fields || (names_share && keys.items[0] != FIGURE_SELF))
        settings->ranks = keys;
    *order = sort_order_of(&keys);
    if ((fields || sort) && !order->count)
        return error_usage("no key tells the rows apart; add one, such as symbol, to -F or --sort");
    if (settings->symbol_part && order->count && !sort_order_has(order, SORT_SYMBOL))
        return error_usage("--symbol-filter chooses rows by their symbol; add symbol to --sort");
    return NULL;
}

static struct error *load(struct report_settings *settings, struct sort_order *order,
                          struct profile *profile)
{
    bool counts_samples =
        settings->branch_stack == TOGGLE_UNSET &&
        (function_asked_about(settings) || settings->fields || settings->style.is_hierarchy ||
         settings->symbol_part || (settings->json && settings->reading.input.policies.raw_rows));
    TRY(branch_view_prepare(settings->branches,
                            counts_samples ? TOGGLE_OFF : settings->branch_stack, settings->sort,
                            &settings->reading, profile));
    if (!settings->branches->is_shown)
        TRY(choose_columns(settings, order));
    profile->time_quantum = settings->time_quantum;
    sort_order_prepare(order, profile);
    profile->wants |= settings->branches->is_shown ? 0 : WANT_STACKS;
    if (settings->style.graph.node_key != NODE_FUNCTION)
        profile->wants |= WANT_SOURCE_LINES;
    if (settings->reading.input.policies.raw_rows && !settings->sort)
        profile->wants |= WANT_TRACE_TEXT;
    /* Text and JSON have a table for every event, unless one is asked for. */
    profile->keep_hybrid_parts =
        settings->event ? names_hybrid_part(settings->event) : !wants_browser(settings);
    if (wants_browser(settings) && !settings->reading.input.policies.raw_rows)
        profile->wants |= WANT_OWN_SOURCES;
    /* A source line that is unknown goes by its address. */
    if (!(profile->wants & (WANT_SOURCE_LINES | WANT_BRANCHES)) && !wants_browser(settings))
        profile->wants |= WANT_NO_ADDRESSES;
    settings->reading.input.keeps_roots = chain_order_of(settings) == ORDER_CALLER;
    settings->reading.input.max_stack = settings->max_stack;
    TRY(reading_load(&settings->reading, reading_path(&settings->reading), profile));
    TRY(branch_view_finish(settings->branches, profile));
    return sort_order_check(order, &profile->catalog);
}

static struct error *check_content(const struct report_settings *settings,
                                   const struct catalog *catalog)
{
    const struct report_style *style = &settings->style;
    if (style->graph.was_requested && style->graph.kind != GRAPH_NONE)
        TRY(need_content(catalog, HAS_STACKS, "-g"));
    if (function_asked_about(settings))
        TRY(need_content(catalog, HAS_STACKS, settings->callers ? "--callers" : "--callees"));
    bool shows_samples = style->show_samples || column_list_has(&style->fields, FIGURE_SAMPLES);
    if (shows_samples || style->graph.value == VALUE_COUNT)
        TRY(need_content(catalog, HAS_SAMPLE_COUNTS, shows_samples ? "-n" : "-g count"));
    vec_for_each (event, &catalog->events)
        if ((style->show_period || column_list_has(&style->fields, FIGURE_PERIOD)) &&
            event->only_shares)
            return error_new(
                "--show-total-period needs the event count, which this input (%s) lacks; "
                "use the recording itself",
                catalog->format);
    if (settings->children == TOGGLE_ON && catalog->frames.count &&
        !(catalog->content & (HAS_STACKS | HAS_CHILDREN)))
        say("--children needs call stacks, which this input (%s) lacks; showing Self alone",
            catalog->format);
    if (settings->header && !catalog->header.size)
        say("this input (%s) has no header to show", catalog->format);
    return NULL;
}

static struct sort_order default_order(const struct report_settings *settings,
                                       const struct profile *profile)
{
    if (settings->json)
        return (struct sort_order){.keys = {SORT_COMM, SORT_DSO, SORT_SYMBOL}, .count = 3};
    bool only_traces = !settings->symbol_part && settings->reading.input.policies.raw_rows &&
                       profile->entries.count && profile->entries.items->key.trace;
    vec_for_each (event, &profile->catalog.events)
        only_traces &= event->is_tracepoint || event->is_hidden;
    return only_traces ? (struct sort_order){.keys = {SORT_TRACE}, .count = 1}
                       : sort_order_default(&profile->catalog);
}

static struct table_options table_options_of(const struct report_settings *settings,
                                             const struct profile *profile,
                                             const struct sort_order *order)
{
    const struct graph_style *graph = &settings->style.graph;
    unsigned content = profile->catalog.content;
    bool children = settings->children != TOGGLE_OFF && !settings->style.is_hierarchy &&
                    content & (HAS_STACKS | HAS_CHILDREN);
    return (struct table_options){
        .order = order->count ? *order : default_order(settings, profile),
        .ranks = settings->ranks,
        .full_paths = settings->full_paths,
        .symbol_part = settings->symbol_part,
        /* For perf's own stacks, the reader has seen to it. */
        .max_stack = settings->reading.input.policies.raw_stacks ? 0 : settings->max_stack,
        .children = children,
        .chains = content & HAS_STACKS && graph->kind != GRAPH_NONE,
        .chain_order = chain_order_of(settings),
        .node_key = graph->node_key,
        .relative = settings->percentage == PERCENTAGE_RELATIVE,
        .raw_rows = settings->reading.input.policies.raw_rows,
    };
}

static struct report_style style_of(const struct report_settings *settings)
{
    struct report_style style = settings->style;
    style.policies = settings->reading.input.policies;
    style.colour = settings->colouring == COLOUR_AUTOMATIC ? colour_allowed(STDOUT_FILENO)
                                                           : settings->colouring == COLOUR_ALWAYS;
    style.short_names = settings->json ? settings->reading.names == NAMES_SHORT
                                       : reading_shortens_names(&settings->reading, STDOUT_FILENO);
    style.symbol_leads = settings->sort && text_starts_with(settings->sort, "sym");
    style.extra = branch_view_ipc_column(settings->branches);
    return style;
}

static void mention_emptiness(const struct report_settings *settings, const struct profile *profile)
{
    const struct catalog *catalog = &profile->catalog;
    bool is_narrowed = settings->event || profile->had_window;
    SCOPED(buffer_deinit) struct buffer rest = {0};
    buffer_add_string(&rest, is_narrowed ? " of those asked for" : "");
    for (uint32_t event = 0; !is_narrowed && event < catalog->events.count; event++) {
        const struct cpu_time *time = &catalog->events.items[event].cpu_time;
        if (!cpu_time_is_undersampled(time))
            continue;
        buffer_add_string(&rest, ", though its targets used ");
        add_amount(&rest, catalog, event, time->counted);
        buffer_add_string(&rest, " of CPU time");
    }
    say("%s holds no samples%s", reading_path(&settings->reading), buffer_string(&rest));
}

static struct error *choose_sections(const struct report_settings *settings,
                                     const struct profile *profile, section_vec *sections)
{
    uint32_t only = NO_ID;
    if (settings->event)
        TRY(profile_find_event(profile, settings->event, &only));
    enum event_grouping grouping = settings->json || settings->group == TOGGLE_OFF ? GROUP_NEVER
                                   : settings->group == TOGGLE_ON                  ? GROUP_FORCED
                                                                  : GROUP_AS_RECORDED;
    sections_init(sections, profile, grouping, only);
    if (!settings->json)
        sections_drop_empty(sections, profile);
    if (!sections->count && !settings->json)
        mention_emptiness(settings, profile);
    return NULL;
}

static void write_header(struct buffer *out, const struct report_settings *settings,
                         const struct catalog *catalog)
{
    if (settings->header)
        buffer_add(out, catalog->header.data, catalog->header.size);
    else if (!settings->style.quiet && !function_asked_about(settings))
        buffer_add_string(out, "# To display the perf.data header info, please use "
                               "--header/--header-only options.\n#\n");
}

static void mention_idleness(const struct report_request *request)
{
    SCOPED(buffer_deinit) struct buffer hint = {0};
    vec_for_each (section, request->sections)
        if (!hint.size && describe_idleness(&hint, request->selection, section->events.items[0]))
            say("%s", buffer_string(&hint));
    vec_for_each (section, request->sections)
        reading_mention_wall_notes(
            NULL, wall_clock_changes(request->selection->profile, section->events.items[0]));
}

static struct error *print(const struct report_settings *settings,
                           const struct report_request *request)
{
    if (settings->json && !settings->reading.input.policies.bare_text)
        mention_idleness(request);
    SCOPED(pager_deinit) struct pager pager;
    pager_open(&pager, !settings->json);
    struct buffer *out = &pager.file.out;
    if (!settings->json)
        write_header(out, settings, &request->selection->profile->catalog);
    if (settings->branches->is_shown)
        branch_view_write(settings->branches, out, request, settings->json);
    else if (settings->json)
        report_write_json(out, request);
    else
        (request->functions ? report_write_neighbours : report_write_text)(out, request);
    return pager_finish(&pager);
}

static void browse(const struct report_settings *settings, const struct report_request *request)
{
    struct table_options table = request->table;
    if (!table.raw_rows)
        table.ranking = browser_ranking(settings->children, &table);
    struct browser *browser = browser_create(
        request->selection->profile, &(struct browser_options){
                                         .title = text_base_name(reading_path(&settings->reading)),
                                         .filter = settings->reading.filter,
                                         .frames = settings->reading.frames,
                                         .table = table,
                                         .keeps_order = settings->sort || table.raw_rows,
                                         .input = &settings->reading.input,
                                         .event = request->sections->items->events.items[0],
                                         .percent_limit = request->style.percent_limit,
                                         .short_names = request->style.short_names,
                                         .show_samples = request->style.show_samples,
                                         .show_period = request->style.show_period,
                                     });
    browser_run(browser);
    browser_destroy(browser);
}

/* Where the browser cannot open, text is the next best. */
static struct error *show(const struct report_settings *settings,
                          const struct report_request *request)
{
    if (!request->sections->count || !wants_browser(settings))
        return print(settings, request);
    progress_clear();
    struct error *error = terminal_open(request->style.colour);
    if (error) {
        say("%s", error->message);
        error_destroy(error);
        return print(settings, request);
    }
    browse(settings, request);
    terminal_close();
    return NULL;
}

/* --header-only and --stats, which need no profile. */
static struct error *describe_recording(struct report_settings *settings)
{
    struct reading_settings *reading = &settings->reading;
    SCOPED(source_deinit) struct source source = {0};
    SCOPED(window_deinit) struct window window = {0};
    TRY(reading_open(reading, reading_path(reading), &source, &window));
    SCOPED(output_file_deinit) struct output_file file = {0};
    TRY(output_file_open(&file, NULL));
    TRY(settings->header_only
            ? perf_data_write_header(&source, &reading->input, &file.out)
            : perf_data_write_stats(&source, &reading->input, settings->header, &file.out));
    return output_file_commit(&file);
}

static struct error *run_report(void *context, struct invocation *invocation UNUSED)
{
    struct report_settings *settings = context;
    TRY(check_usage(settings));
    if (settings->header_only || settings->stats)
        return describe_recording(settings);
    SCOPED(profile_deinit) struct profile profile = {0};
    SCOPED(branch_view_deinit) struct branch_view branches = {0};
    settings->branches = &branches;
    struct sort_order order = {0};
    TRY(load(settings, &order, &profile));
    TRY(check_content(settings, &profile.catalog));
    reading_mention_unknown_symbols(&settings->reading, &profile.catalog);
    SCOPED(vec_deinit) u32_vec functions = {0};
    if (function_asked_about(settings)) {
        add_folded_functions(&profile.catalog);
        TRY(find_functions(&profile.catalog, function_asked_about(settings), &functions));
    }
    SCOPED(sections_deinit) section_vec sections = {0};
    TRY(choose_sections(settings, &profile, &sections));
    SCOPED(selection_deinit)
    struct selection selection =
        selection_of(&profile, &settings->reading.filter, settings->reading.frames);
    struct report_request request = {
        .selection = &selection,
        .sections = &sections,
        .table = table_options_of(settings, &profile, &order),
        .style = style_of(settings),
        .functions = functions.count ? &functions : NULL,
        .callers = settings->callers,
        .callees = settings->callees,
    };
    return show(settings, &request);
}

static struct error *parse_graph(const struct option *option UNUSED, void *field, const char *value)
{
    return graph_style_parse(field, value);
}

static struct error *parse_inverted(const struct option *option UNUSED, void *field,
                                    const char *value UNUSED)
{
    return graph_style_parse(field, "caller");
}

/* As in perf, it is also the threshold of the graphs, until a later -g sets that. */
static struct error *parse_percent_limit(const struct option *option, void *field,
                                         const char *value)
{
    struct report_style *style = field;
    TRY(option_real(option, &style->percent_limit, value));
    style->graph.threshold = style->percent_limit;
    return NULL;
}

static struct error *parse_quantum(const struct option *option, void *field, const char *value)
{
    char *unit;
    uint64_t number = strtoull(value, &unit, 10);
    if (!number || number > UINT32_MAX ||
        !(!*unit || text_equals(unit, "ns") || text_equals(unit, "us")))
        return option_duration(option, field, value);
    *(uint64_t *)field = number * (*unit == 'u' ? NS_PER_US : 1);
    return NULL;
}

#define AT(member) offsetof(struct report_settings, member)

static const struct option output_options[] = {
    FLAG(0, "stdio", "Print text, also on a terminal", AT(stdio)),
    FLAG(0, "tui", "Open the browser (the default on a terminal)", AT(tui)),
    FLAG(0, "json", "Print every row as JSON", AT(json)),
    FLAG(0, "header", "Start with the recording's header", AT(header)),
    FLAG(0, "header-only", "Print only the header", AT(header_only)),
    FLAG(0, "stats", "Print only how many records of each type there are", AT(stats)),
    FLAG('q', "quiet", "Print rows without headings", AT(style.quiet)),
    OPTION('t', "field-separator", "TEXT", "Put this between columns", option_text,
           AT(style.separator)),
    OPTION(0, "stdio-color", "auto|always|never", "When to colour the text", option_choice,
           AT(colouring)),
    {0},
};

static const struct option table_options[] = {
    OPTION('s', "sort", "KEYS",
           "What tells rows apart, from comm, pid, tid, cpu, dso, package, symbol, srcline, "
           "srcfile, trace and time (default: comm,dso,symbol)",
           option_text, AT(sort)),
    OPTION('F', "fields", "LIST",
           "The columns, in order: those keys, overhead, overhead_children, sample and period. "
           "+LIST adds to the usual ones",
           option_text, AT(fields)),
    FLAG('H', "hierarchy", "Show the keys as levels of a tree, each with its sum",
         AT(style.is_hierarchy)),
    OPTION(0, "time-quantum", "TIME",
           "The stretch of --sort time, as in 10ms or 1s (default: 100ms)", parse_quantum,
           AT(time_quantum)),
    FLAG(0, "full-source-path", "Give srcline and srcfile whole paths", AT(full_paths)),
    FLAG(0, "ns", "Give those times in nanoseconds", AT(style.nanoseconds)),
    OPTION(0, "symbol-filter", "TEXT", "Only the rows whose symbol holds this", option_text,
           AT(symbol_part)),
    OPTION(0, "children", NULL, "Count a function's callees for it too (default: with stacks)",
           option_toggle, AT(children)),
    FLAG('n', "show-nr-samples", "Add a column of sample counts", AT(style.show_samples)),
    FLAG(0, "show-total-period", "Add a column of periods", AT(style.show_period)),
    OPTION(0, "percent-limit", "PERCENT", "Leave out rows and branches below this",
           parse_percent_limit, AT(style)),
    OPTION(0, "percentage", "absolute|relative",
           "Give shares of the whole event, or of what the filters leave", option_choice,
           AT(percentage)),
    OPTION('e', "event", "NAME", "Only this event", option_text, AT(event)),
    OPTION(0, "group", NULL, "Show events side by side (default: those recorded as a group)",
           option_toggle, AT(group)),
    OPTION('b', "branch-stack", NULL,
           "Count branches in place of samples, and list the hottest ranges and loops. --sort then "
           "also "
           "takes mispredict, cycles, and dso, symbol, addr or srcline with _from or _to",
           option_toggle, AT(branch_stack)),
    {0},
};

static const struct option graph_options[] = {
    OPTION(
        'g', "call-graph", "[STYLE]",
        "Any of: graph|fractal|flat|folded|none, a threshold in percent, a limit on branches, "
        "caller|callee, function|srcline|address, percent|period|count (default: graph,0.5,caller)",
        parse_graph, AT(style.graph)),
    OPTION('G', "inverted", NULL, "The same as -g caller", parse_inverted, AT(style.graph)),
    OPTION(0, "max-stack", "N", "Count only the innermost N calls of each stack", option_number,
           AT(max_stack)),
    OPTION(0, "callers", "FUNCTION", "List only what calls this function", option_text,
           AT(callers)),
    OPTION(0, "callees", "FUNCTION", "List only what this function calls", option_text,
           AT(callees)),
    {0},
};

static const struct option unsupported_options[] = {
    UNSUPPORTED('D', "dump-raw-trace", "use corecut script or --stats"),
    UNSUPPORTED('p', "parent", "use --callers"),
    UNSUPPORTED('T', "threads", "use --sort tid"),
    UNSUPPORTED('w', "column-widths", "use -t or --json"),
    UNSUPPORTED('U', "hide-unresolved", "leave it out, as the trust line gives their share"),
    UNSUPPORTED('v', "verbose", "script lists addresses, and buildid-list the binaries"),
    UNSUPPORTED('x', "exclude-other", "use --focus"),
    UNSUPPORTED(0, "branch-history", "use -b"),
    UNSUPPORTED('M', "disassembler-style", "pass it to corecut annotate"),
    UNSUPPORTED(0, "gtk", "export -o NAME.html gives a page"),
    UNSUPPORTED(0, "ignore-callees", "use --focus"),
    UNSUPPORTED(0, "mem-mode", "use corecut script -F +addr,+data_src,+weight"),
    UNSUPPORTED(0, "show-cpu-utilization", "use --sort dso, where the kernel has its own row"),
    UNSUPPORTED(0, "total-cycles", "use -b"),
    UNSUPPORTED('I', "show-info", "--header has all that corecut reads of the machine"),
    IGNORED('m', "modules", NULL, NULL),
    IGNORED(0, "skip-empty", NULL, NULL),
    UNSUPPORTED(0, "mmaps", "use corecut script --show-mmap-events"),
    UNSUPPORTED(0, "source", "use corecut annotate"),
    UNSUPPORTED(0, "tasks", "use corecut script --show-task-events"),
    {0},
};

const struct command report_command = {
    .name = "report",
    .summary = "Show where the cost went, as tables and call graphs",
    .usage = "[-i FILE] [--stdio | --json] [OPTIONS]",
    .description = "Ranks the functions of a profile. Self is the share of samples in a function "
                   "itself, and Children adds all that it calls. On a terminal it opens a browser, "
                   "in which ? lists the keys. Elsewhere it prints text in perf's layout.",
    .examples = "corecut report\n"
                "corecut report --stdio --no-children -g none --percent-limit 1\n"
                "corecut report --stdio --frames python --sort srcline\n"
                "corecut report --callers parse_rows --callees parse_rows\n"
                "corecut report -b --sort symbol_from,symbol_to\n"
                "corecut report -i attached.txt --json",
    .groups = GROUPS(GROUP("Output", output_options, 0), GROUP("Table", table_options, 0),
                     GROUP("Call graphs", graph_options, 0), GROUP(NULL, unsupported_options, 0),
                     READING_GROUPS(AT(reading))),
    .settings_size = sizeof(struct report_settings),
    .defaults = &(struct report_settings){.style.graph.threshold = DEFAULT_GRAPH_THRESHOLD},
    .run = run_report,
};
