#include "record/sampling.h"

#include "arch/host.h"
#include "base/alloc.h"
#include "events/perf_event.h"

/* Every record can be told apart, put in order and paired with its capture. */
#define ORIGIN_FIELDS                                                                              \
    (PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CPU)

static char *copy_text(const char *text)
{
    return text ? xstrdup(text) : NULL;
}

/* Opening changes an event, and a method that fails must leave nothing changed for the next. */
static void copy_events(struct event_list *list, const struct event_list *from)
{
    vec_for_each (event, &from->events) {
        struct event_spec copy = *event;
        copy.name = copy_text(event->name);
        copy.group_name = copy_text(event->group_name);
        copy.tracepoint = copy_text(event->tracepoint);
        copy.filter = copy_text(event->filter);
        copy.unit = NULL;
        copy.cpus = (u32_vec){0};
        vec_append(&copy.cpus, event->cpus.items, event->cpus.count);
        vec_push(&list->events, copy);
    }
}

static struct perf_event_attr *add_software_event(struct event_list *list, const char *name,
                                                  uint64_t config)
{
    struct event_spec event = {.name = xstrdup(name),
                               .attr = {.type = PERF_TYPE_SOFTWARE, .config = config},
                               .leader = list->events.count};
    vec_push(&list->events, event);
    return &vec_last(&list->events)->attr;
}

static struct error *set_rate(struct event_spec *event, const struct record_options *options)
{
    struct perf_event_attr *attr = &event->attr;
    bool wants_each = attr->type == PERF_TYPE_TRACEPOINT || attr->type == PERF_TYPE_BREAKPOINT;
    if (!event->has_rate) {
        attr->freq = options->frequency || !(options->period || wants_each);
        uint64_t usual = attr->freq ? MIN(DEFAULT_FREQUENCY, perf_max_sample_rate()) : 1;
        uint64_t given = attr->freq ? options->frequency : options->period;
        attr->sample_period = given ? given : usual;
    }
    return attr->freq ? perf_check_rate(attr->sample_freq) : NULL;
}

static void set_fields(struct perf_event_attr *attr, const struct record_options *options,
                       uint32_t kernel_stack_copy)
{
    attr->sample_type |= PERF_SAMPLE_IP;
    /* A software event that reports its period ignores a fixed one, and samples every time. */
    if (attr->freq || attr->sample_period == 1)
        attr->sample_type |= PERF_SAMPLE_PERIOD;
    if (attr->type == PERF_TYPE_TRACEPOINT)
        attr->sample_type |= PERF_SAMPLE_RAW;
    if (options->no_stacks)
        return;
    attr->sample_type |= PERF_SAMPLE_CALLCHAIN;
    /* The kernel's chain of frame pointers leads on where its copy of the stack ends. */
    attr->exclude_callchain_user = !kernel_stack_copy;
    attr->exclude_callchain_kernel = attr->exclude_kernel;
    if (kernel_stack_copy) {
        attr->sample_type |= PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
        attr->sample_regs_user = PERF_UNWIND_REGISTERS;
        attr->sample_stack_user = kernel_stack_copy;
    }
}

static struct error *plan_event(struct event_spec *event, const struct record_options *options)
{
    struct perf_event_attr *attr = &event->attr;
    if (event->leader_samples)
        return error_usage("the modifier S of %s is not supported; leave it out, and each event of "
                           "the group takes its own samples",
                           event->name);
    if (options->branch_sample_type) {
        attr->sample_type |= PERF_SAMPLE_BRANCH_STACK;
        attr->branch_sample_type = options->branch_sample_type;
    }
    if (options->sample_address)
        attr->sample_type |= PERF_SAMPLE_ADDR | PERF_SAMPLE_DATA_SRC;
    if (options->sample_weight)
        attr->sample_type |= PERF_SAMPLE_WEIGHT;
    return set_rate(event, options);
}

static void add_off_cpu_event(struct sampling_plan *plan)
{
    plan->off_cpu = plan->list.events.count;
    struct perf_event_attr *attr =
        add_software_event(&plan->list, OFF_CPU_EVENT_NAME, PERF_COUNT_SW_CONTEXT_SWITCHES);
    attr->sample_period = 1;
    attr->context_switch = true;
    /* A switch happens in the kernel, so there is no falling back to user mode. */
    vec_last(&plan->list.events)->has_modes = true;
}

/* No sampled event can bring the switches, since a timer may run for other tasks too. */
static void add_switch_event(struct event_list *list)
{
    struct perf_event_attr *attr = add_software_event(list, "dummy:u", PERF_COUNT_SW_DUMMY);
    attr->sample_period = 1;
    attr->exclude_kernel = attr->exclude_hv = attr->context_switch = true;
}

static void add_tracking_event(struct event_list *list)
{
    struct perf_event_attr *attr = add_software_event(list, "dummy", PERF_COUNT_SW_DUMMY);
    attr->sample_period = 1;
    attr->exclude_kernel = attr->exclude_hv = true;
    attr->mmap = attr->mmap2 = attr->comm = attr->comm_exec = attr->task = true;
    /* Wake at once, to open each file while its process lives and to find an interpreter early. */
    attr->watermark = true;
    attr->wakeup_watermark = 1;
}

const char *sampling_default_event(const struct record_options *options)
{
    return record_wants_hardware(options) && perf_has_cycles() ? "cycles" : "cpu-clock";
}

struct error *sampling_plan_init(struct sampling_plan *plan, const struct record_options *options,
                                 uint32_t kernel_stack_copy)
{
    struct event_list *list = &plan->list;
    plan->off_cpu = NO_OFF_CPU;
    if (options->events)
        copy_events(list, options->events);
    if (!list->events.count)
        TRY(event_list_parse(list, sampling_default_event(options)));
    vec_for_each (event, &list->events)
        TRY(plan_event(event, options));
    if (options->off_cpu)
        add_off_cpu_event(plan);
    else if (options->switch_events)
        add_switch_event(list);
    vec_for_each (event, &list->events)
        set_fields(&event->attr, options, kernel_stack_copy);
    add_tracking_event(list);

    bool waits_for_exec = record_follows_command(options);
    for (uint32_t i = 0; i < list->events.count; i++) {
        struct perf_event_attr *attr = &list->events.items[i].attr;
        attr->sample_type |= ORIGIN_FIELDS;
        attr->read_format = PERF_FORMAT_TOTAL_TIME_RUNNING | PERF_FORMAT_LOST;
        attr->sample_id_all = attr->use_clockid = true;
        /* A member of a group runs when its leader does. */
        attr->disabled = list->events.items[i].leader == i || list->events.items[i].weak_group;
        attr->clockid = CLOCK_MONOTONIC;
        attr->inherit = !options->no_inherit && !record_watches_cpus(options);
        attr->enable_on_exec = attr->disabled && waits_for_exec &&
                               (!options->delay_ns || i == sampled_event_count(plan));
    }
    return NULL;
}

bool sampling_is_timer(const struct sampling_plan *plan, uint32_t event)
{
    const struct event_spec *events = plan->list.events.items;
    /* The tracking event comes last, so there is always a next one. */
    return attr_is_cpu_clock(&events[event].attr) && events[event].leader == event &&
           events[event + 1].leader != event;
}

void sampling_plan_deinit(struct sampling_plan *plan)
{
    event_list_deinit(&plan->list);
}
