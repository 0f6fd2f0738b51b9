"""A pytest plugin: which tests are skipped, how they are listed, and that CI allows none."""

import collections
import os

import pytest

from support.needs import lacking, need_folder, need_x86_64


def pytest_addoption(parser):
    parser.addoption(
        "--without-corpus",
        action="store_true",
        help="leave out the tests that read CORECUT_CORPUS or CORECUT_SAMPLES",
    )


def reads_corpus(item):
    return item.get_closest_marker("corpus") or {"corpus", "samples"} & set(item.fixturenames)


def pytest_collection_modifyitems(config, items):
    if config.getoption("--without-corpus"):
        config.hook.pytest_deselected(items=[item for item in items if reads_corpus(item)])
        items[:] = [item for item in items if not reads_corpus(item)]


def pytest_runtest_setup(item):
    if item.get_closest_marker("root") and os.geteuid() != 0:
        lacking("root")
    if item.get_closest_marker("x86_64"):
        need_x86_64()
    if item.get_closest_marker("corpus"):
        need_folder("CORECUT_CORPUS")


def forbid_skip(report):
    """An expected failure and an empty list of parameters are skips too."""
    if report.skipped and os.environ.get("CORECUT_REQUIRE_ALL"):
        if hasattr(report, "wasxfail"):
            reason = f"Expected to fail: {report.wasxfail}"
            del report.wasxfail
        else:
            reason = report.longrepr[2]
        report.outcome = "failed"
        report.longrepr = f"CORECUT_REQUIRE_ALL allows no skip. {reason}"


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_runtest_makereport():
    forbid_skip((yield).get_result())


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_make_collect_report():
    forbid_skip((yield).get_result())


def pytest_terminal_summary(terminalreporter):
    """pytest's own list of skipped tests gives only the line that skipped them."""
    by_reason = collections.defaultdict(collections.Counter)
    for report in terminalreporter.stats.get("skipped", []):
        by_reason[report.longrepr[2]][report.nodeid.partition("[")[0]] += 1
    for reason, tests in sorted(by_reason.items()):
        terminalreporter.section(reason, "-")
        for name, cases in sorted(tests.items()):
            terminalreporter.line(name + f" ({cases} cases)" * (cases > 1))
