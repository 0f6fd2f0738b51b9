#include "record/stalls/stalls.h"

#include "base/clock.h"

void stalls_end_step(struct segment_writer *writer, struct traced_thread *thread)
{
    struct stall_times times;
    mixed_frame_vec frames;
    if (stall_watch_judge(&thread->stall, thread->process->space, &times, &frames))
        segment_write_stall(writer, thread, times, &frames);
    stall_watch_begin(&thread->stall, 0);
}

void stalls_end_segment(struct segment_writer *writer)
{
    map_for_each (entry, &writer->tasks->threads)
        stalls_end_step(writer, entry->pointer);
}

/* A sample without a step may only have a broken stack, so it does not end the callback. */
static void take(struct segment_writer *writer, struct traced_thread *thread, uint64_t step,
                 const struct stall_sample *sample)
{
    if (!step)
        return;
    if (step != thread->stall.step) {
        stalls_end_step(writer, thread);
        stall_watch_begin(&thread->stall, step);
    }
    stall_watch_add(&thread->stall, sample);
}

/* The CPU time that a sample stands for, or 0 for an event that does not tell. */
static uint64_t cpu_time_of(const struct perf_event_attr *attr, uint64_t period)
{
    if (attr->type == PERF_TYPE_SOFTWARE)
        return attr->config <= PERF_COUNT_SW_TASK_CLOCK ? period : 0;
    bool is_cycles =
        attr->type == PERF_TYPE_HARDWARE && (uint32_t)attr->config == PERF_COUNT_HW_CPU_CYCLES;
    /* The kernel starts with a period of one cycle, and no CPU has fewer than one in 2 ns. */
    return is_cycles && attr->freq && attr->sample_freq
               ? MIN(NS_PER_SECOND / attr->sample_freq, 2 * period)
               : 0;
}

void stalls_take_tick(struct segment_writer *writer, struct traced_thread *thread, uint64_t step,
                      const struct raw_sample *sample, const mixed_frame_vec *frames)
{
    uint64_t period =
        cpu_time_of(&writer->file.events[sample->origin.event].attr, sample->details.period);
    period >>= sample->halvings; /* what was left out by chance proves nothing */
    if (period)
        take(writer, thread, step,
             &(struct stall_sample){.state = STALL_COMPUTES,
                                    .time = sample->origin.time,
                                    .period = period,
                                    .frames = frames});
}

void stalls_take_wait(struct segment_writer *writer, struct traced_thread *thread,
                      const struct raw_sample *sample)
{
    /* A preemption that was not timed may have befallen an earlier callback. */
    if (sample->was_preempted && sample->wait_slack)
        return;
    const mixed_frame_vec *frames = &thread->blocked.frames;
    bool is_for_gil = frames->count && frames->items->kind == MIXED_PYTHON &&
                      frames->items->place.function == GIL_WAIT_FUNCTION;
    take(writer, thread, thread->blocked.step,
         &(struct stall_sample){.state = sample->was_preempted ? STALL_HAS_NO_CPU
                                         : is_for_gil          ? STALL_WAITS_FOR_GIL
                                                               : STALL_BLOCKS,
                                .time = sample->origin.time,
                                .period = sample->details.period,
                                .slack = sample->wait_slack,
                                .frames = frames});
}
