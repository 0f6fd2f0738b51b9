#include "input/input.h"

#include <sys/stat.h>

#include "base/clock.h"
#include "input/perf/perf_data.h"
#include "input/pprof/pprof.h"
#include "input/text/formats.h"

static struct error *read_by_format(const struct reading *reading)
{
    struct source *source = reading->source;
    if (source->was_cut)
        observer_note(reading->options->observer,
                      "%s: the gzip data ends early; reading what is there", source->name);
    if (!source->size)
        return error_new("%s is empty; record again", source->name);
    if (perf_data_matches(source))
        return perf_data_read(reading);
    TRY(source_read_all(source));
    if (pprof_is_format(source->data, source->size))
        return pprof_read(reading);
    return text_read(reading);
}

struct error *input_read(const struct reading *reading)
{
    struct error *error = read_by_format(reading);
    catalog_settle_names(reading->catalog);
    return error;
}

uint64_t input_recording_date(const struct source *source, const struct input_options *options)
{
    struct stat status;
    if (options->policies.unchecked_mappings || options->symfs || source->fd < 0 ||
        fstat(source->fd, &status) || !S_ISREG(status.st_mode))
        return 0;
    return status.st_mtime * NS_PER_SECOND + status.st_mtim.tv_nsec;
}
