"""`pytest --corecut`. Without one of its flags, this adds nothing but the flags."""

from __future__ import annotations

import json
from typing import Any, Callable, Generator

import pytest

from corecut import Error, record

_MOST_TESTS = 10


def pytest_addoption(parser: pytest.Parser) -> None:
    add = parser.getgroup("corecut", "profiling with corecut").addoption
    add("--corecut", action="store_true", help="profile the tests, and print the summary")
    add("--corecut-wall", action="store_true", help="the same, with the time spent waiting")
    add("--corecut-memory", action="store_true", help="the same, with allocations")
    add(
        "--corecut-output",
        metavar="FILE",
        help="the same, into this recording, or a picture such as tests.html (default: perf.data)",
    )


@pytest.hookimpl(tryfirst=True)
def pytest_configure(config: pytest.Config) -> None:
    option = config.option
    if option.corecut or option.corecut_wall or option.corecut_memory or option.corecut_output:
        config.pluginmanager.register(_Profiler(option), "corecut-profiler")


def _frame_for(item: pytest.Item) -> Callable[..., Any]:
    """A function that calls its argument, and has the test's name and place."""

    # On one line, so that all its time is on the test's first line.
    def frame(function: Callable[..., Any], *arguments: Any, **keywords: Any) -> Any: return function(*arguments, **keywords)  # fmt: skip  # noqa: E501

    names: dict[str, Any] = {"co_name": item.nodeid, "co_qualname": item.nodeid}
    frame.__code__ = frame.__code__.replace(
        co_filename=str(getattr(item, "path", item.location[0])),
        co_firstlineno=max(item.location[1] or 0, 0) + 1,
        **{field: name for field, name in names.items() if hasattr(frame.__code__, field)},
    )
    return frame


class _Profiler:
    def __init__(self, option: Any) -> None:
        self._recording = record(
            option.corecut_output or "perf.data",
            wall=option.corecut_wall,
            memory=option.corecut_memory,
            quiet=True,
        )
        # Workers would compete for the CPUs, and each would leave a recording of its own.
        self._was_distributed = bool(getattr(option, "tx", None))
        if self._was_distributed:
            option.numprocesses, option.dist, option.tx = 0, "no", []

    def pytest_report_header(self) -> list[str]:
        note = "corecut: running the tests in one process, without xdist"
        return [note] if self._was_distributed else []

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtestloop(self, session: pytest.Session) -> Generator[None, None, None]:
        from _pytest import runner

        if session.config.option.collectonly or not session.items:
            yield
            return
        # A hook's wrapper is not on the stack while the hook runs. This function is, for a test's
        # set-up, its call and its teardown.
        call_and_report = runner.call_and_report
        frames = {item: _frame_for(item) for item in session.items}

        def call_in_frame(item: pytest.Item, *arguments: Any, **keywords: Any) -> Any:
            frame = frames.get(item) or _frame_for(item)
            return frame(call_and_report, item, *arguments, **keywords)

        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(runner, "call_and_report", call_in_frame)
            with self._recording:
                yield

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        recording = self._recording
        if not recording.data_path and not recording.error:
            return
        terminalreporter.section("corecut")
        try:
            terminalreporter.write(recording.summary())
            self._list_tests(terminalreporter.write_line)
            terminalreporter.write_line(f"\nWrote {recording.path}")
        except Error as failure:
            terminalreporter.write_line(str(failure))

    def _list_tests(self, write_line: Callable[[str], None]) -> None:
        report = self._recording._read("report", "--json", "--frames=python", "--sort=symbol")
        for event in json.loads(report)["events"][:1]:
            rows = event["rows"]
            tests = [row for row in rows if row["layer"] == "python" and "::" in row["symbol"]]
            if tests:
                write_line("\nCostliest tests, with their fixtures")
            for row in sorted(tests, key=lambda row: -int(row["children"]))[:_MOST_TESTS]:
                share, ms = row["children"] / event["period"], row["children"] / 1e6
                write_line(f"{share:7.1%} {ms:7.0f} ms  {row['symbol']}")
