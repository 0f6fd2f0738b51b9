/* Hardware events, which most test machines cannot count, from made-up counts. */
#include "output/count_text.h"
#include "unit.h"

static char *text_of(const char *events, const struct count *counts)
{
    setenv("CORECUT_SYSFS", "/nonexistent", true);
    SCOPED(event_list_deinit) struct event_list list = {0};
    assert_succeeds(event_list_parse(&list, events));
    SCOPED(count_table_deinit) struct count_table table = {.list = &list};
    count_table_add(&table, &(struct counted_interval){.counts = counts, .elapsed_ns = 4000000});
    struct buffer out = {0};
    count_text_write(&out, &(count_table_vec){.items = &table, .count = 1},
                     &(struct count_style){.subject = "'app'"}, true);
    return buffer_release(&out);
}

UNIT_TEST(counts_show_what_follows_from_hardware_events)
{
    SCOPED_FREE char *text =
        text_of("task-clock,cycles,instructions,instructions:u,branches,branch-misses,bus-cycles",
                (struct count[]){{2000000, 8, 8, true},
                                 {6000000, 8, 8, true},
                                 {9000000, 8, 2, true},
                                 {1000, 8, 8, true},
                                 {400000, 8, 8, true},
                                 {5000, 8, 8, true},
                                 {0, 8, 0, true}});
    static const char *const lines[] = {
        " 2.00 msec task-clock                       #    0.500 CPUs utilized\n",
        " 6000000      cycles                           #    3.000 GHz\n",
        " instructions                     #    1.50  insn per cycle           (25.00%)\n",
        " instructions:u                   #  500.000 K/sec\n",
        " branches                         #  200.000 M/sec\n",
        " branch-misses                    #    1.25% of all branches\n",
        " <not counted>      bus-cycles ",
    };
    for (size_t i = 0; i < COUNT_OF(lines); i++)
        if (!strstr(text, lines[i]))
            fail_msg("%s lacks %s", text, lines[i]);
}
