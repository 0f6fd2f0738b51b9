#include "record/cpu_meter.h"

#include "base/clock.h"

void cpu_meter_init(struct cpu_meter *meter, struct capture_source *source,
                    const struct record_options *options)
{
    *meter = (struct cpu_meter){0};
    /* With -C, the time on the other CPUs is not meant to be sampled. */
    if (!source->method->counted_cpu_time || options->cpus)
        return;
    for (uint32_t event = 0; event < source->events.count; event++) {
        const struct perf_event_attr *attr = &source->events.items[event].attr;
        if (!attr_is_cpu_clock(attr))
            continue;
        meter->source = source;
        meter->event = event;
        meter->written = (struct cpu_time){
            .period = attr->freq ? NS_PER_SECOND / MAX(attr->sample_freq, 1) : attr->sample_period,
            .excludes_kernel = attr->exclude_kernel,
            .excludes_user = attr->exclude_user,
        };
        return;
    }
}

static uint64_t read_count(const struct cpu_meter *meter)
{
    if (!meter->is_running)
        return meter->count_at_pause;
    uint64_t count = meter->source->method->counted_cpu_time(meter->source);
    return count - MIN(count, meter->left_out);
}

static uint64_t read_in_step(const struct cpu_meter *meter)
{
    return meter->is_running ? meter->source->in_step_time : meter->in_step_at_pause;
}

void cpu_meter_start(struct cpu_meter *meter)
{
    if (!meter->source)
        return;
    meter->is_running = meter->knows_start = true;
    meter->left_out += MAX(read_count(meter), meter->count_at_pause) - meter->count_at_pause;
    meter->in_step_at_start += read_in_step(meter) - meter->in_step_at_pause;
}

void cpu_meter_pause(struct cpu_meter *meter)
{
    meter->count_at_pause = read_count(meter);
    meter->in_step_at_pause = read_in_step(meter);
    meter->is_running = false;
}

/* An idle target adds nothing to the file. */
static void write_count(struct cpu_meter *meter, struct segment_writer *writer, uint64_t count)
{
    if (!meter->knows_start || count <= meter->count_at_start)
        return;
    struct cpu_time time = meter->written;
    time.counted = count - meter->count_at_start;
    time.sampled = writer->periods.items[meter->event];
    time.in_step = read_in_step(meter) - meter->in_step_at_start;
    if (time.counted != meter->written.counted || time.sampled != meter->written.sampled)
        names_add_cpu_time(&writer->file.names, meter->event, &time);
    meter->written = time;
}

void cpu_meter_write(struct cpu_meter *meter, struct segment_writer *writer)
{
    write_count(meter, writer, read_count(meter));
}

struct cpu_time cpu_meter_end_segment(struct cpu_meter *meter, struct segment_writer *writer)
{
    uint64_t count = read_count(meter);
    write_count(meter, writer, count);
    struct cpu_time time = meter->written;
    meter->in_step_at_start += time.in_step;
    meter->written.counted = meter->written.sampled = meter->written.in_step = 0;
    /* A count of 0 is that of an idle target, unless there were samples: then it is not known. */
    meter->knows_start = count || (meter->knows_start && !writer->periods.items[meter->event]);
    meter->count_at_start = MAX(meter->count_at_start, count);
    return time;
}
