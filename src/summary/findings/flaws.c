/* Findings on what the figures leave out, and on how far to trust them. */
#include "base/alloc.h"
#include "base/clock.h"
#include "base/text.h"
#include "model/names/jit.h"
#include "profile/filter.h"
#include "summary/findings/rules.h"

/* The percentages from which something is worth saying. */
enum { FLAW_PERCENT = 10, LOST_PERCENT = 1 };
enum { FEW_SAMPLES = 100, NEXT_TO_NO_SAMPLES = 20, SHORTEST_WAITING_RUN_MS = 200 };

/* Waits, tracepoints and large blocks are counted one by one, so few of them are still exact. */
static bool has_fewer_samples(const struct summary *summary, uint64_t limit)
{
    return summary->totals.samples && summary->totals.samples < limit &&
           summary_catalog(summary)->content & HAS_SAMPLE_COUNTS &&
           !summary_event(summary)->is_tracepoint && !summary_event(summary)->memory &&
           !summary_counts_waits(summary);
}

bool has_next_to_no_samples(const struct summary *summary)
{
    return has_fewer_samples(summary, NEXT_TO_NO_SAMPLES);
}

void find_few_samples(struct draft *draft)
{
    const struct summary *summary = draft->summary;
    enum memory_event counted = summary_event(summary)->memory;
    double tolerated = (double)summary->kept * FLAW_PERCENT / 100;
    if (counted && summary->memory && summary->memory->variances[counted] > tolerated * tolerated)
        draft_add_text(draft, "With so few sampled blocks the amounts are rough. Record with a "
                              "lower --memory-rate, such as 16K.");
    if (has_fewer_samples(draft->summary, FEW_SAMPLES))
        draft_add_text(draft, "With so few samples the shares are rough. Record for longer, or "
                              "with a higher -F.");
}

static bool has_waits(const struct catalog *catalog)
{
    vec_for_each (event, &catalog->events)
        if (event->is_off_cpu)
            return true;
    return false;
}

/* Samples tell all of the CPU time only if they have periods, none is lost, and no mode is left
 * out. */
static bool knows_cpu_time(const struct draft *draft)
{
    const struct event *event = summary_event(draft->summary);
    const struct quality *quality = &draft->summary->quality;
    const char *name = catalog_text(draft->catalog, event->name);
    if (!text_starts_with(name, "cpu-clock") && !text_starts_with(name, "task-clock"))
        return false;
    return quality->cpu_time.counted || (event->unit == UNIT_NS && !event->counts_samples &&
                                         !quality->lost && !strpbrk(strchrnul(name, ':'), "uk"));
}

/* It goes by the clock, since the waits of idle threads add up even while the program is busy. */
void find_waiting(struct draft *draft)
{
    const struct summary *summary = draft->summary;
    const struct profile *profile = summary->own.profile;
    uint64_t ran = MAX(profile->totals.items[summary->options.event].period,
                       summary->quality.cpu_time.counted);
    double percent = percent_of(ran, summary->elapsed);
    if (!knows_cpu_time(draft) || profile->had_window ||
        summary->elapsed < SHORTEST_WAITING_RUN_MS * NS_PER_MS || percent >= MOSTLY_PERCENT)
        return;
    draft_add_text(draft, "Mostly waiting, or the machine was busy: it ran %.0f%% of the time.",
                   percent);
    draft->event_name = draft->event_name ? WALL_CLOCK_EVENT_NAME : NULL;
    if (has_waits(draft->catalog))
        draft_suggest(draft, "summary", "--wall", NULL);
    else
        draft_add_text(draft, " Record with --off-cpu.");
}

void find_idle(struct draft *draft)
{
    const struct selection *selection = &draft->summary->mixed;
    double percent =
        draft_percent(draft, idle_totals(selection->profile, draft->summary->options.event).period);
    if (selection->filter->no_idle || percent < MOSTLY_PERCENT)
        return;
    draft_add_text(draft, "Mostly idle: %.0f%% is the kernel's idle loop.", percent);
    draft_suggest(draft, "summary", "--no-idle", NULL);
}

void find_unsampled_time(struct draft *draft)
{
    const struct cpu_time *time = &draft->summary->quality.cpu_time;
    if (cpu_time_is_undersampled(time))
        draft_add_text(draft, "%.0f%% of the CPU time has no samples, so the shares may mislead.",
                       percent_of(cpu_time_not_sampled(time), time->counted));
    else if (cpu_time_is_in_step(time))
        draft_add_text(draft,
                       "The program works in step with the sampler, so the shares may mislead.");
    else
        return;
    draft_add_text(draft, " Recording as root sees the most.");
}

void find_no_stacks(struct draft *draft)
{
    if (!(draft->catalog->content & HAS_STACKS))
        draft_add_text(draft,
                       "This input has no call stacks, so Cost leaves out the libraries that "
                       "a function calls. A recording by corecut record has them.");
}

void find_missing_symbols(struct draft *draft)
{
    SCOPED(vec_deinit) share_vec shares = {0};
    vec_for_each (stack, &draft->summing->stacks) {
        frame_id frame = summary_unnamed_frame(draft->summing, stack);
        if (frame != NO_ID &&
            !module_is_jit(draft->catalog, catalog_function_of(draft->catalog, frame)->module))
            share_add(&shares, package_of_frame(draft->summing->packages, frame), stack->period);
    }
    shares_sort(draft->catalog, &shares);
    if (!shares.count || draft_percent(draft, shares.items->period) < FLAW_PERCENT)
        return;
    struct share worst = shares.items[0];
    draft_add_text(draft, "Missing symbols: %.0f%% goes to unnamed functions of ",
                   draft_percent(draft, worst.period));
    if (worst.package.kind == CODE_KERNEL)
        draft_add_text(draft, "the ");
    draft_add_name(draft, catalog_text(draft->catalog, worst.package.name));
    if (!summary_is_of_recording(draft->summary))
        draft_add_text(draft, ". Only the recording itself can be given more names.");
    else if (worst.package.kind == CODE_KERNEL)
        draft_add_text(draft, ". Read it as root, or give --kallsyms a copy of that machine's "
                              "/proc/kallsyms.");
    else if (worst.package.kind == CODE_OWN)
        draft_add_text(draft, ". Build it without stripping, or point --symfs to the binary.");
    else
        draft_add_text(draft, ". Install its debug package, or set DEBUGINFOD_URLS.");
    draft_suggest(draft, "report",
                  draft->catalog->content & HAS_MODULES ? "--no-children --sort dso,symbol"
                                                        : "--no-children",
                  NULL);
}

void find_missing_lines(struct draft *draft)
{
    const struct summary *summary = draft->summary;
    if (!summary->functions.count || !summary_is_of_recording(summary))
        return;
    const struct own_function *own = summary->functions.items;
    const struct function *function = &draft->catalog->functions.items[own->function];
    const char *binary = catalog_module_name(draft->catalog, function->module);
    if (function->layer != LAYER_NATIVE || function->unresolved ||
        module_is_jit(draft->catalog, function->module) ||
        draft->catalog->frames.items[own->hot_line].line ||
        draft_percent(draft, own->cost) < FLAW_PERCENT)
        return;
    draft_add_text(draft, "No debug information was found for ");
    draft_add_name(draft, binary);
    draft_add_text(draft, ", so lines are unknown and an inlined function counts as its caller. "
                          "Build with -g, or with Cargo's debug = true.");
}

void find_lost_samples(struct draft *draft)
{
    const struct quality *quality = &draft->summary->quality;
    double percent = percent_of(quality->lost, quality->lost + quality->samples);
    if (percent >= LOST_PERCENT)
        draft_add_text(draft,
                       "%.0f%% of the samples were lost, so the amounts are too low. Record with a "
                       "larger -m.",
                       percent);
}

static bool is_truncated(const struct catalog *catalog, struct stack stack)
{
    const struct function *root = catalog_function_of(catalog, stack.frames[stack.depth - 1]);
    return text_equals(catalog_text(catalog, root->name), MARKER_TRUNCATED);
}

void find_jit_flags(struct draft *draft)
{
    const struct catalog *catalog = draft->catalog;
    struct jit_flaws flaws[JIT_RUNTIME_COUNT] = {0};
    SCOPED_FREE bool *is_jit = xcalloc(catalog->modules.count + 1, sizeof *is_jit);
    for (module_id module = 0; module < catalog->modules.count; module++)
        is_jit[module] = module_is_jit(catalog, module);
    vec_for_each (stack, &draft->summing->stacks) {
        for (size_t at = 0; at < stack->mixed.depth; at++) {
            const struct function *function = catalog_function_of(catalog, stack->mixed.frames[at]);
            if (!is_jit[function->module])
                continue;
            struct jit_flaws *own = &flaws[catalog->modules.items[function->module].jit_runtime];
            double percent = draft_percent(draft, stack->period);
            own->unnamed += function->unresolved ? percent : 0;
            own->truncated += is_truncated(catalog, stack->mixed) ? percent : 0;
            break;
        }
    }
    SCOPED(buffer_deinit) struct buffer advice = {0};
    /* CPython's own JIT code runs for a Python function, which names it well enough. */
    enum jit_runtime last = draft->summing->packages->has_python ? JIT_UNKNOWN + 1 : JIT_UNKNOWN;
    for (enum jit_runtime runtime = JIT_RUNTIME_COUNT; runtime-- > last && !advice.size;)
        if (jit_write_advice(&advice, runtime, flaws[runtime]))
            draft_add_text(draft, "%s", buffer_string(&advice));
}

void find_truncation(struct draft *draft)
{
    uint64_t period = 0;
    vec_for_each (stack, &draft->summing->stacks)
        if (is_truncated(draft->catalog, stack->mixed))
            period += stack->period;
    if (draft_percent(draft, period) < FLAW_PERCENT)
        return;
    draft_add_text(draft,
                   "%.0f%% is in stacks that are cut short, so their callers get too little.",
                   draft_percent(draft, period));
    draft_suggest(draft, "report", "--callees", MARKER_TRUNCATED);
}
