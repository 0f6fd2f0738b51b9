#include "record/write/machine_features.h"

#include <fcntl.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"

static void add_cpu_name(struct buffer *out)
{
    /* The first CPU will do, and the whole file is slow to make on a large machine. */
    char text[1024] = {0};
    SCOPED_FD int fd = open("/proc/cpuinfo", O_RDONLY | O_CLOEXEC);
    char *line = read(fd, text, sizeof text - 1) > 0 ? strstr(text, "model name") : NULL;
    char *name = line ? strstr(line, ": ") : NULL;
    if (!name)
        return;
    *strchrnul(name, '\n') = '\0';
    perfdata_add_string(out, name + 2);
}

static void add_command_line(struct buffer *out, char *const *words)
{
    uint32_t count = 0;
    while (words[count])
        count++;
    perfdata_add_u32(out, count);
    for (uint32_t i = 0; i < count; i++)
        perfdata_add_string(out, words[i]);
}

void machine_features_add(struct perfdata_writer *writer, char *const *command_line,
                          clockid_t clock)
{
    struct buffer *features = writer->features;
    struct utsname system = {0};
    uname(&system);
    perfdata_add_string(&features[FEATURE_HOSTNAME], system.nodename);
    perfdata_add_string(&features[FEATURE_OSRELEASE], system.release);
    perfdata_add_string(&features[FEATURE_VERSION], "corecut " CORECUT_VERSION);
    perfdata_add_string(&features[FEATURE_ARCH], system.machine);
    perfdata_add_u32(&features[FEATURE_NRCPUS], sysconf(_SC_NPROCESSORS_CONF));
    perfdata_add_u32(&features[FEATURE_NRCPUS], sysconf(_SC_NPROCESSORS_ONLN));
    add_cpu_name(&features[FEATURE_CPUDESC]);
    perfdata_add_u64(&features[FEATURE_TOTAL_MEM],
                     sysconf(_SC_PHYS_PAGES) * (getpagesize() / 1024));
    if (command_line)
        add_command_line(&features[FEATURE_CMDLINE], command_line);
    perfdata_add_u64(&features[FEATURE_CLOCKID], 1); /* the clock's resolution, in ns */
    struct perfdata_clock_data clocks = {.version = 1,
                                         .clock_id = clock,
                                         .wall_ns = clock_ns(CLOCK_REALTIME),
                                         .clock_ns = clock_ns(clock)};
    buffer_add(&features[FEATURE_CLOCK_DATA], &clocks, sizeof clocks);
}
