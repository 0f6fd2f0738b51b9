#include "sys/bpf_hazard.h"
#include "unit.h"

UNIT_TEST(bpf_hazard_spans_the_versions_before_the_fix)
{
    static const char *const frozen[] = {
        "5.19.0-50-generic", "5.19.17",      "6.0.18-300.fc37", "6.1",
        "6.1.35-1-lts",      "6.2.16-3-pve", "6.3.9-arch1-1"};
    static const char *const sound[] = {"5.15.0-91-generic",
                                        "5.18.19",
                                        "6.1.36",
                                        "6.1.112-amzn",
                                        "6.3.10",
                                        "6.4.0",
                                        "6.10.2",
                                        "6.19.0",
                                        "7.0.1",
                                        ""};
    for (size_t i = 0; i < COUNT_OF(frozen); i++)
        assert_true(bpf_hazard_is_in_version(frozen[i], "#1 SMP PREEMPT_DYNAMIC"));
    for (size_t i = 0; i < COUNT_OF(sound); i++)
        assert_false(bpf_hazard_is_in_version(sound[i], "#1 SMP PREEMPT_DYNAMIC"));
}

UNIT_TEST(bpf_hazard_finds_the_patch_level_that_a_distribution_hides)
{
    assert_true(bpf_hazard_is_in_version("6.1.0-9-amd64", "#1 SMP Debian 6.1.27-1 (2023-05-08)"));
    assert_false(bpf_hazard_is_in_version("6.1.0-10-amd64", "#1 SMP Debian 6.1.37-1 (2023-07-03)"));
    assert_false(bpf_hazard_is_in_version("6.1.0-0.deb11.17-amd64", "#1 Debian 6.1.69-1~bpo11+1"));
    assert_true(bpf_hazard_is_in_version("6.1.0-1015-oem", "Ubuntu 6.1.0-1015.15-oem 6.1.33"));
    assert_false(bpf_hazard_is_in_version("6.1.0-1020-oem", "Ubuntu 6.1.0-1020.20-oem 6.1.43"));
    assert_true(bpf_hazard_is_in_version("6.1.0-custom", "#7 SMP 2023.12.40"));
}

UNIT_TEST(bpf_hazard_knows_where_breakpoints_stall)
{
    assert_true(bpf_hazard_stalls_breakpoints("5.18.19", ""));
    assert_true(bpf_hazard_stalls_breakpoints("6.1.0-12-arm64", "#1 SMP Debian 6.1.52-1"));
    assert_false(bpf_hazard_stalls_breakpoints("6.1.0-13-arm64", "#1 SMP Debian 6.1.55-1"));
    assert_true(bpf_hazard_stalls_breakpoints("6.4.16", ""));
    assert_false(bpf_hazard_stalls_breakpoints("6.6.0", ""));
    assert_false(bpf_hazard_stalls_breakpoints("7.0.1", ""));
}
