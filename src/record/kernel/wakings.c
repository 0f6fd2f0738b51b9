#include "record/kernel/wakings.h"

#include "base/clock.h"

/* The program takes over once so many samples in a row have cost a twentieth of a CPU. */
#define BURST_COUNT 1000
#define BURST_SHARE 20
/* A wait that goes on is sought this often, so that it shows before it ends. */
#define LISTING_NS (200 * NS_PER_MS)
/* The scheduler's functions lie together, in a section that is smaller than this. */
#define SCHEDULER_SIZE (UINT64_C(256) << 10)

bool wakings_suit(const struct record_options *options)
{
    return options->off_cpu && !options->cpus && !options->cgroups && !options->no_inherit &&
           !options->switch_events;
}

void wakings_note_sample(struct wakings *wakings, const struct raw_sample *sample)
{
    wakings->scheduler = sample->ip;
    wakings->sampled_at[sample->origin.cpu % COUNT_OF(wakings->sampled_at)] = sample->captured_at;
}

void wakings_note_switch(struct wakings *wakings, struct record_origin origin)
{
    uint64_t *sampled_at = &wakings->sampled_at[origin.cpu % COUNT_OF(wakings->sampled_at)];
    if (!*sampled_at)
        return;
    /* A hypervisor may take the CPU away in between. */
    wakings->burst_cost += MIN(origin.time - *sampled_at, 10 * NS_PER_MS);
    *sampled_at = 0;
    if (!wakings->burst_count++)
        wakings->burst_start = origin.time;
    if (wakings->burst_count < BURST_COUNT)
        return;
    wakings->is_due |= wakings->burst_cost * BURST_SHARE > origin.time - wakings->burst_start;
    wakings->burst_count = wakings->burst_cost = 0;
}

static void take_over(struct wakings *wakings, struct perf_session *session)
{
    wakings->was_tried = true;
    if (!session->bpf || !bpf_capture_hook_switches(session->bpf))
        return;
    wakings->since = monotonic_ns();
    /* The end of each wait that the perf event began must be reported. */
    bpf_capture_sample_waits_from(session->bpf, wakings->since + NS_PER_MS);
    perf_session_retire(session, session->plan->off_cpu);
    observer_note(session->options->observer,
                  "threads switch very often, so from now on waits under 1 ms are sampled; their "
                  "total time stays true");
}

void wakings_attend(struct wakings *wakings, struct perf_session *session,
                    struct pipeline *pipeline, uint64_t time)
{
    if (wakings->is_due && !wakings->was_tried)
        take_over(wakings, session);
    if (!wakings_cover(wakings, time) || time < wakings->next_listing)
        return;
    wakings->next_listing = time + LISTING_NS;
    charge_sleepers(session->bpf, pipeline, session->options, session->plan->off_cpu,
                    time - LISTING_NS / 2);
}

void wakings_stop(struct wakings *wakings, struct perf_session *session, struct pipeline *pipeline,
                  uint64_t time)
{
    charge_sleepers(session->bpf, pipeline, session->options, session->plan->off_cpu, time);
    uint64_t lost = bpf_capture_unhook_switches(session->bpf);
    if (lost)
        PIPELINE_ADD(
            pipeline, .kind = CAPTURED_LOST_SAMPLES, .lost_samples = lost,
            .origin = {.event = session->plan->off_cpu, .time = MAX(time, wakings->since)});
}

/* The scheduler's first frame is the function that switches. A sample starts at its caller. */
void wakings_take_frames(const struct wakings *wakings, const uint64_t *frames, size_t count,
                         struct raw_sample *sample)
{
    size_t at = 0;
    while (at < count && frames[at] - wakings->scheduler + SCHEDULER_SIZE > 2 * SCHEDULER_SIZE)
        at++;
    sample->kernel_depth = count - MIN(at + 1, count);
    sample->kernel_frames = frames + count - sample->kernel_depth;
    sample->ip = sample->kernel_depth ? sample->kernel_frames[0] : wakings->scheduler;
}
