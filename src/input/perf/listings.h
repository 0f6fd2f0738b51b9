/* What evlist and buildid-list print, in perf's layout. */
#pragma once

#include "base/buffer.h"
#include "model/catalog.h"
#include "perfdata/file.h"

struct evlist_style {
    bool verbose, rates, groups;
};

void write_event_list(struct buffer *out, const struct perfdata_file *file,
                      const struct catalog *catalog, struct evlist_style listing);
/* False if the header lists none. */
bool write_listed_build_ids(struct buffer *out, const struct perfdata_file *file);
void write_sampled_build_ids(struct buffer *out, const struct catalog *catalog);
