#include "pgo/conversion.h"

#include "base/text.h"

void conversion_deinit(struct conversion *conversion)
{
    source_profile_deinit(&conversion->profile);
    flow_counts_deinit(&conversion->flow);
    target_deinit(&conversion->target);
    traces_deinit(&conversion->traces);
    binary_store_destroy(conversion->traces.store);
}

/* The major version in a name such as "GNU C++17 12.2.0 -O2", or 0 for any other compiler's. */
static unsigned gcc_version_in(const char *producer)
{
    if (!text_starts_with(producer, "GNU ") || text_starts_with(producer, "GNU AS "))
        return 0;
    const char *version = strchr(producer + strlen("GNU "), ' ');
    return version ? strtoul(version, NULL, 10) : 0;
}

/* A static library may come from another compiler, so the one whose code ran most is taken. */
static struct error *find_gcc_version(const struct flow_counts *flow, const struct target *target,
                                      unsigned *version)
{
    SCOPED(map_deinit) struct map runs = {0};
    uint64_t most = 0;
    vec_for_each (range, &flow->ranges) {
        unsigned own = gcc_version_in(debug_info_producer_at(target->debug_info, range->start));
        uint64_t sum = map_insert(&runs, own)->value += range->count;
        if (own && sum > most) {
            most = sum;
            *version = own;
        }
    }
    if (!most)
        return error_new("none of the code that ran in %s was built by GCC with -g; build it so "
                         "and record again, or use --format llvm for clang",
                         target->path);
    return NULL;
}

struct error *conversion_run(struct conversion *conversion, const struct pgo_settings *settings)
{
    struct traces *traces = &conversion->traces;
    struct flow_counts *flow = &conversion->flow;
    traces->store =
        binary_store_create(&(struct binary_store_options){.symfs = settings->input.symfs});
    traces->as_recorded = settings->format == FORMAT_RANGES && !settings->binary;
    struct target *target = traces->as_recorded ? NULL : &conversion->target;
    if (settings->binary)
        TRY(target_open(target, settings->binary));
    vec_for_each (path, &settings->inputs)
        TRY(traces_read(traces, *path, &settings->input));
    if (target && !traces->stacks && !traces->plain_samples)
        return error_new("the input has no samples; record for longer");
    if (target && !settings->binary)
        TRY(target_choose(target, traces));
    if (target)
        TRY(target_match(target, traces));
    TRY(flow_counts_build(flow, traces, target));
    conversion->hot_floor = flow_counts_hot_floor(flow, HOT_PERCENT / 100.0);
    if (settings->format == FORMAT_BOLT || settings->format == FORMAT_RANGES)
        return NULL;
    TRY(target_need_lines(target, settings->debug_binary));
    if (flow->is_coarse)
        flow_counts_spread(flow, target);
    if (settings->format == FORMAT_GCOV)
        TRY(find_gcc_version(flow, target, &conversion->profile.gcc_version));
    return source_profile_build(&conversion->profile, flow, target);
}
