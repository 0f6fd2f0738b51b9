/* perf.data, whether perf, simpleperf or corecut wrote it. */
#pragma once

#include "input/input.h"
#include "input/perf/listings.h"

bool perf_data_matches(const struct source *source);
struct error *perf_data_read(const struct reading *reading) MUST_CHECK;

/* The text of --header-only. The records are not read. Fails on any other format. */
struct error *perf_data_write_header(struct source *source, const struct input_options *options,
                                     struct buffer *out) MUST_CHECK;
/* The text of `evlist`. */
struct error *perf_data_write_events(struct source *source, const struct input_options *options,
                                     struct evlist_style listing, struct buffer *out) MUST_CHECK;
/* The text of `buildid-list`: what the header lists, or else the binaries that samples reach. */
struct error *perf_data_write_build_ids(struct source *source, const struct input_options *options,
                                        bool only_sampled, struct buffer *out) MUST_CHECK;
/* The text of --stats: how many records there are of each type. Fails on any other format. */
struct error *perf_data_write_stats(struct source *source, const struct input_options *options,
                                    bool with_header, struct buffer *out) MUST_CHECK;
