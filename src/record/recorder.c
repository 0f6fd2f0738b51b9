#include "record/recorder.h"

#include <inttypes.h>
#include <signal.h>

#include "base/percent.h"
#include "base/text.h"
#include "events/perf_event.h"
#include "model/event.h"
#include "record/awaits/await_sampler.h"
#include "record/cpu_meter.h"
#include "record/memory/memory_capture.h"
#include "record/pipeline.h"
#include "record/stalls/stalls.h"
#include "record/targets.h"
#include "record/write/destination.h"
#include "record/write/machine_features.h"
#include "sys/interrupt.h"
#include "target/run.h"

#define STEP_NS (50 * NS_PER_MS)
#define ROUND_NS (400 * NS_PER_MS)
#define JIT_NS (10 * NS_PER_MS)
#define SWEEP_NS NS_PER_SECOND
/* The CPU time is written this often in case corecut is killed. It costs a read for each thread. */
#define METERING_NS NS_PER_SECOND
#define LARGEST_ROUND (1U << 20)
/* How long a command may take to end: recorded after a signal, and then after our TERM. */
#define GRACE_NS (2 * NS_PER_SECOND)
#define PATIENCE_NS (5 * NS_PER_SECOND)

/* Best first. */
static const struct capture_method *const methods[] = {&bpf_method, &agent_method, &ptrace_method,
                                                       &plain_perf_method};

struct recorder {
    const struct record_options *options;
    const struct record_output *output;
    struct target_run run;
    struct capture_source *source;
    struct pipeline pipeline;
    struct destination destination;
    struct record_summary summary;
    struct cpu_meter cpu_meter;
    struct memory_capture memory;
    struct record_options memory_options; /* with the agent in the command's environment */
    struct await_sampler *awaits;         /* with --wall, once started */
    uint32_t await_event;

    uint64_t next_round, next_sweep, next_metering, next_jit;
    struct segment segment; /* its `samples` is the number before it began */
    bool is_delayed;        /* sampling has not yet been on */
};

const struct capture_method *capture_method_named(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(methods); i++)
        if (text_equals(methods[i]->name, name))
            return methods[i];
    return NULL;
}

static void fall_back_from_cycles(const struct record_options *options)
{
    if (options->events && event_list_replace_cycles(options->events))
        observer_note(options->observer,
                      "this machine cannot sample cycles, as is usual in a virtual machine; using "
                      "cpu-clock, which counts nanoseconds");
}

/* Only these two give Python frames, and loading BPF would hold the block up for 0.1 s. */
static struct error *choose_for_block(const struct capture_request *request,
                                      struct capture_source **source)
{
    struct error *refusal = ptrace_method.create(request, source);
    if (refusal && !succeeds(bpf_method.create(request, source)))
        return refusal;
    error_destroy(refusal);
    return NULL;
}

static struct error *choose_method(struct recorder *recorder)
{
    fall_back_from_cycles(recorder->options);
    struct capture_request request = {.options = recorder->options,
                                      .pipeline = &recorder->pipeline,
                                      .child = &recorder->run.child,
                                      .memory =
                                          recorder->options->memory ? &recorder->memory : NULL};
    if (recorder->options->method)
        return recorder->options->method->create(&request, &recorder->source);
    if (recorder->options->block)
        return choose_for_block(&request, &recorder->source);
    struct error *refusals[COUNT_OF(methods)] = {0};
    for (size_t i = 0; i < COUNT_OF(methods) && !recorder->source; i++) {
        child_deinit(&recorder->run.child);
        refusals[i] = methods[i]->create(&request, &recorder->source);
        /* No method can run a command that the first could not. */
        if (!i && refusals[i] && recorder->run.child.program.failure)
            return refusals[i];
        request.first_refusal = refusals[0];
        request.agent_refusal = refusals[1];
    }
    /* The last method asks for the least, so its failure names what is really in the way. */
    struct error *last = refusals[COUNT_OF(methods) - 1];
    if (last && perf_error_is_refusal(last) && record_follows_command(recorder->options))
        last = error_context(last, "%s, and plain perf events fail", refusals[1]->message);
    for (size_t i = 0; i + 1 < COUNT_OF(methods); i++)
        error_destroy(refusals[i]);
    return last;
}

static struct error *open_sources(struct recorder *recorder)
{
    if (!recorder->options->memory)
        return choose_method(recorder);
    recorder->memory_options = *recorder->options;
    recorder->options = &recorder->memory_options;
    TRY(memory_capture_init(&recorder->memory, &recorder->memory_options, &recorder->pipeline));
    TRY(choose_method(recorder));
    memory_capture_join(&recorder->memory, recorder->source, &recorder->run.child);
    return NULL;
}

/* Makes the attributes describe the records that are written, not those that the kernel gave. */
static void describe_events(struct capture_source *source, const struct record_options *options)
{
    const uint64_t passed_on = PERF_SAMPLE_ADDR | PERF_SAMPLE_RAW | PERF_SAMPLE_BRANCH_STACK |
                               PERF_SAMPLE_WEIGHT | PERF_SAMPLE_DATA_SRC;
    uint64_t common = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_PERIOD;
    if (source->events.count > 1)
        common |= PERF_SAMPLE_IDENTIFIER;
    if (options->sample_cpu || record_watches_cpus(options) || source->tracing_data.size)
        common |= PERF_SAMPLE_CPU;
    if (!options->no_stacks)
        common |= PERF_SAMPLE_CALLCHAIN;
    vec_for_each (event, &source->events) {
        struct perf_event_attr *attr = &event->attr;
        event->unit = unit_name(unit_of_event(event->unit, event->name, attr));
        attr->sample_type = (attr->sample_type & passed_on) | common;
        attr->sample_regs_user = attr->sample_stack_user = attr->read_format = 0;
        attr->exclude_callchain_user = false;
        attr->context_switch &= options->switch_events;
        attr->sample_id_all = attr->use_clockid = true;
        attr->clockid = record_clock(options);
    }
    struct perf_event_attr *first = &source->events.items->attr;
    first->mmap = first->mmap2 = first->comm = first->comm_exec = first->task = true;
}

/* The one process from which all that are recorded stem, or 0. */
static pid_t sole_ancestor(const struct recorder *recorder)
{
    const struct record_options *options = recorder->options;
    if (record_follows_command(options))
        return recorder->run.child.pid;
    return options->pids.count == 1 && !options->tids.count ? (pid_t)*options->pids.items : 0;
}

/* Sources keep to CLOCK_MONOTONIC. Another clock can drift or be set, so it is followed. */
static void follow_clock(struct perfdata_writer *file, clockid_t clock)
{
    if (clock == CLOCK_MONOTONIC)
        return;
    uint64_t before, other, spread;
    int tries = 0;
    do {
        before = monotonic_ns();
        other = clock_ns(clock);
        spread = monotonic_ns() - before;
    } while (spread > NS_PER_US && ++tries < 10);
    uint64_t offset = other - before - spread / 2;
    /* A change within the error of the reading would only put records out of order. */
    if ((uint64_t)llabs((int64_t)(offset - file->names.time_offset)) > spread + NS_PER_US)
        file->names.time_offset = offset;
}

static void begin_segment(struct recorder *recorder, uint64_t start_ns)
{
    const struct capture_source *source = recorder->source;
    struct perfdata_writer file = {.out = &recorder->destination.file.out,
                                   .events = source->events.items,
                                   .event_count = source->events.count,
                                   .pipe_mode = recorder->destination.is_pipe,
                                   .compression_level = recorder->output->compression_level};
    follow_clock(&file, record_clock(recorder->options));
    machine_features_add(&file, recorder->options->command_line, record_clock(recorder->options));
    buffer_add(&file.features[FEATURE_TRACING_DATA], source->tracing_data.data,
               source->tracing_data.size);
    segment_writer_begin(&recorder->pipeline.writer, file);
    if (recorder->pipeline.writer.file.lacks_a_feature)
        observer_note(recorder->options->observer,
                      "the header lacks a section of over 64 KiB, such as a very long command "
                      "line; record to a file to keep it");
    if (recorder->options->memory)
        ledger_begin_segment(&recorder->memory.ledger, monotonic_ns());
    recorder->segment =
        (struct segment){.start_ns = start_ns, .samples = recorder->summary.samples};
}

static struct error *end_segment(struct recorder *recorder, uint64_t now, bool is_last)
{
    struct segment_writer *writer = &recorder->pipeline.writer;
    recorder->segment.end_ns = clock_ns(CLOCK_REALTIME) - (monotonic_ns() - now);
    pipeline_settle(&recorder->pipeline, now, now);
    stalls_end_segment(writer);
    struct cpu_time cpu_time = cpu_meter_end_segment(&recorder->cpu_meter, writer);
    cpu_time_add(&recorder->summary.cpu_time, &cpu_time);
    if (recorder->options->memory)
        memory_capture_end_segment(&recorder->memory);
    segment_writer_finish(writer);
    struct segment segment = recorder->segment;
    segment.samples = recorder->summary.samples - segment.samples;
    segment.is_last = is_last;
    recorder->summary.bytes += writer->file.size;
    recorder->summary.files++;
    struct error *error = destination_close(&recorder->destination, writer, segment);
    recorder->summary.is_set_aside = recorder->destination.is_set_aside;
    segment_writer_clear(writer);
    return error;
}

static bool samples_kernel(const struct capture_source *source)
{
    vec_for_each (event, &source->events)
        if (!event->attr.exclude_kernel)
            return source->method == &bpf_method || source->method == &plain_perf_method;
    return false;
}

static struct error *rotate(struct recorder *recorder, uint64_t now)
{
    TRY(end_segment(recorder, now, false));
    SCOPED(vec_deinit) python_function_references held = {0};
    ledger_compact(&recorder->memory.ledger, &held);
    tasks_compact(&recorder->pipeline.tasks, &held);
    TRY(destination_open(&recorder->destination));
    begin_segment(recorder, recorder->segment.end_ns);
    return destination_publish(&recorder->destination);
}

static uint64_t segment_size(const struct recorder *recorder)
{
    const struct perfdata_writer *file = &recorder->pipeline.writer.file;
    return file->size + (file->compressor ? 0 : file->records.size);
}

static bool must_switch_output(const struct recorder *recorder)
{
    const struct record_output *output = recorder->output;
    return (output->switches_on_signal && interrupt_take_usr2()) ||
           (output->segment_bytes && segment_size(recorder) >= output->segment_bytes &&
            recorder->summary.samples > recorder->segment.samples);
}

static struct error *write_what_is_due(void *context, uint64_t now, bool ends_segment)
{
    struct recorder *recorder = context;
    struct pipeline *pipeline = &recorder->pipeline;
    if (now >= recorder->next_sweep) {
        recorder->next_sweep = now + SWEEP_NS;
        pipeline_settle(pipeline, now, now - SWEEP_NS / 2);
        pipeline_sweep(pipeline, now);
        recorder->source->python_epoch = pipeline->tasks.mixer.codes.epoch;
    }
    if (now >= recorder->next_jit) {
        recorder->next_jit = now + JIT_NS;
        segment_writer_follow_jit(&pipeline->writer);
    }
    uint64_t most_bytes = recorder->output->most_bytes;
    if (most_bytes && recorder->summary.bytes + segment_size(recorder) >= most_bytes)
        recorder_stop(recorder);
    else if (ends_segment || must_switch_output(recorder))
        return rotate(recorder, now);
    if (now < recorder->next_round && pipeline->writer.file.records.size < LARGEST_ROUND)
        return NULL;
    /*
     * The kernel's names are not read sooner, when that would compete with the command's start and
     * with finding its interpreter. Waiting for them would keep the recorder from following
     * targets.
     */
    if (!kernel_code_prepare(&pipeline->kernel))
        return NULL;
    recorder->next_round = now + ROUND_NS;
    if (now >= recorder->next_metering && !recorder->is_delayed) {
        recorder->next_metering = now + METERING_NS;
        cpu_meter_write(&recorder->cpu_meter, &pipeline->writer);
    }
    segment_writer_end_round(&pipeline->writer);
    follow_clock(&pipeline->writer.file, record_clock(recorder->options));
    tasks_close_unmapped(&pipeline->tasks);
    return destination_flush(&recorder->destination);
}

static struct error *poll_source(void *context, uint64_t timeout_ns)
{
    struct recorder *recorder = context;
    struct capture_source *source = recorder->source;
    if (recorder->awaits && !recorder->is_delayed)
        await_sampler_exchange(recorder->awaits);
    if (recorder->options->memory)
        return memory_capture_poll(&recorder->memory, source, timeout_ns);
    return source->method->poll(source, MIN(timeout_ns, STEP_NS));
}

static void resume_sampling(struct recorder *recorder)
{
    struct capture_source *source = recorder->source;
    if (recorder->awaits && !recorder->is_delayed)
        await_sampler_exchange(recorder->awaits);
    recorder->pipeline.not_before = MIN(recorder->pipeline.not_before, monotonic_ns());
    if (recorder->is_delayed && source->method->end_delay)
        source->method->end_delay(source);
    else if (!recorder->is_delayed && source->method->pause)
        source->method->pause(source, false);
    recorder->is_delayed = false;
    cpu_meter_start(&recorder->cpu_meter);
}

/* What has been sampled so far is taken in first, as all that comes later is dropped. */
static struct error *pause_sampling(struct recorder *recorder)
{
    if (recorder->source->method->pause)
        recorder->source->method->pause(recorder->source, true);
    TRY(poll_source(recorder, 0));
    cpu_meter_pause(&recorder->cpu_meter);
    uint64_t now = monotonic_ns();
    pipeline_settle(&recorder->pipeline, now, now);
    stalls_end_segment(&recorder->pipeline.writer);
    recorder->pipeline.not_before = UINT64_MAX;
    return NULL;
}

static struct error *turn_sampling(void *recorder, bool on)
{
    if (!on)
        return pause_sampling(recorder);
    resume_sampling(recorder);
    return NULL;
}

struct error *recorder_create(const struct record_options *options,
                              const struct record_output *output, struct recorder **recorder)
{
    struct recorder *made = xcalloc(1, sizeof *made);
    made->options = options;
    made->output = output;
    made->is_delayed = options->delay_ns;
    made->run = (struct target_run){.pids = options->pids,
                                    .tids = options->tids,
                                    .delay_ns = options->delay_ns,
                                    .duration_ns = options->duration_ns,
                                    .interval_ns = output->segment_ns,
                                    .grace_ns = record_follows_command(options) ? GRACE_NS : 0,
                                    .patience_ns = PATIENCE_NS,
                                    .wait = poll_source,
                                    .tick = write_what_is_due,
                                    .turn = turn_sampling,
                                    .context = made,
                                    .control = options->control};
    made->destination = (struct destination){.output = output,
                                             .observer = options->observer,
                                             .keeps_root = options->command.keep_root,
                                             .command = &made->run.child};
    pipeline_init(&made->pipeline, options, output, &made->summary);
    /* Or an early Ctrl-C would leave the unfinished file behind. */
    if (output->path)
        interrupt_catch();
    if (output->switches_on_signal)
        interrupt_catch_usr2();
    struct error *error = destination_open(&made->destination) ?: open_sources(made);
    if (error) {
        recorder_destroy(made);
        return error;
    }
    targets_note_closed_children(options);
    if (options->wall)
        made->await_event = await_event_add(made->source);
    describe_events(made->source, options);
    cpu_meter_init(&made->cpu_meter, made->source, options);
    binary_store_set_ancestor(made->pipeline.tasks.spaces.store, sole_ancestor(made));
    made->summary.method = made->source->method->name;
    uint64_t rate = options->frequency;
    if (options->gives_advice && rate && rate % 10 == 0 && options->method != &step_method)
        observer_note(options->observer,
                      "%" PRIu64 " Hz can fall in step with the program's timers and skew the "
                      "shares; -F %" PRIu64 " does not",
                      rate, rate - 1);
    *recorder = made;
    return NULL;
}

void recorder_destroy(struct recorder *recorder)
{
    if (!recorder)
        return;
    await_sampler_destroy(recorder->awaits);
    if (recorder->source)
        recorder->source->method->destroy(recorder->source);
    memory_capture_deinit(&recorder->memory);
    target_run_end(&recorder->run);
    child_deinit(&recorder->run.child);
    pipeline_deinit(&recorder->pipeline);
    destination_deinit(&recorder->destination);
    free(recorder);
}

struct error *recorder_start(struct recorder *recorder)
{
    /* A full disk or a closed pipe is an error to report, not a reason to die. */
    signal(SIGPIPE, SIG_IGN);
    interrupt_catch();
    if (recorder->output->path && interrupt_count())
        return error_new("interrupted before the recording began");
    if (samples_kernel(recorder->source))
        kernel_code_init(&recorder->pipeline.kernel);
    begin_segment(recorder, clock_ns(CLOCK_REALTIME));
    TRY(destination_flush(&recorder->destination));
    if (recorder->options->wall)
        TRY(await_sampler_create(&recorder->pipeline, recorder->await_event, &recorder->awaits));
    TRY(recorder->source->method->start(recorder->source));
    recorder->next_round = monotonic_ns() + ROUND_NS;
    if (!recorder->is_delayed)
        cpu_meter_start(&recorder->cpu_meter);
    TRY(target_run_start(&recorder->run));
    if (recorder->is_delayed)
        recorder->pipeline.not_before =
            recorder->run.is_delayed ? recorder->run.started : UINT64_MAX;
    return destination_publish(&recorder->destination);
}

struct error *recorder_step(struct recorder *recorder, bool *done)
{
    return target_run_step(&recorder->run, done);
}

static void note_survivors(struct recorder *recorder)
{
    struct child *command = &recorder->run.child;
    if (!record_follows_command(recorder->options) || !child_wait_for(command, 0))
        return;
    uint64_t count = pipeline_count_survivors(&recorder->pipeline, command->pid);
    if (count)
        observer_note(recorder->options->observer,
                      "%" PRIu64 " process%s of the command outlived the recording; make the "
                      "command wait, or attach with -p",
                      count, count == 1 ? "" : "es");
}

/* What runs in the JIT memory of an unknown runtime may well have no such flag. */
static void note_jit_flags(const struct recorder *recorder)
{
    const struct jit_totals *totals = &recorder->pipeline.writer.jit_totals;
    uint64_t samples = recorder->summary.samples;
    for (enum jit_runtime runtime = JIT_UNKNOWN + 1; runtime < JIT_RUNTIME_COUNT; runtime++) {
        SCOPED(buffer_deinit) struct buffer advice = {0};
        struct jit_flaws flaws = {.unnamed = percent_of(totals->unnamed[runtime], samples),
                                  .truncated = percent_of(totals->truncated[runtime], samples)};
        if (jit_write_advice(&advice, runtime, flaws))
            observer_note(recorder->options->observer, "%s", buffer_string(&advice));
    }
}

struct error *recorder_finish(struct recorder *recorder)
{
    struct capture_source *source = recorder->source;
    uint64_t now = monotonic_ns();
    if (recorder->awaits)
        await_sampler_exchange(recorder->awaits);
    await_sampler_destroy(recorder->awaits);
    recorder->awaits = NULL;
    struct error *error = recorder->options->memory ? memory_capture_stop(&recorder->memory, source)
                                                    : source->method->stop(source);
    struct error *unwritten = end_segment(recorder, now, true);
    error_destroy(error ? unwritten : NULL);
    error = error ?: unwritten;
    recorder->summary.skipped_ticks = source->skipped_ticks;
    if (source->cpu_time)
        recorder->summary.rate = (double)recorder->pipeline.first_event_samples * NS_PER_SECOND /
                                 (double)source->cpu_time;
    if (!error && recorder->options->gives_advice) {
        note_survivors(recorder);
        note_jit_flags(recorder);
    }
    recorder->summary.status = target_run_end(&recorder->run);
    recorder->summary.signal = recorder->summary.status ? recorder->run.child.signal : 0;
    return error;
}

/* The command's work is worth more than its profile, so it is left to finish. */
static void outlast_failure(struct recorder *recorder)
{
    if (!recorder->output->path || !record_follows_command(recorder->options) ||
        child_wait_for(&recorder->run.child, 0))
        return;
    observer_note(recorder->options->observer, "the recording has failed; the command runs on");
    await_sampler_destroy(recorder->awaits);
    recorder->awaits = NULL;
    recorder->source->method->destroy(recorder->source);
    recorder->source = NULL;
    memory_capture_deinit(&recorder->memory);
    while (!interrupt_count() && !child_wait_for(&recorder->run.child, STEP_NS))
        continue;
}

struct error *recorder_run(struct recorder *recorder)
{
    TRY(recorder_start(recorder));
    struct error *error = target_run_loop(&recorder->run);
    if (error)
        outlast_failure(recorder);
    return error ?: recorder_finish(recorder);
}

void recorder_stop(struct recorder *recorder)
{
    recorder->run.ends_at = 0;
}

const struct record_summary *recorder_summary(const struct recorder *recorder)
{
    return &recorder->summary;
}

const struct child *recorder_command(const struct recorder *recorder)
{
    return &recorder->run.child;
}
