"""pytest --corecut, and %%corecut in a real Jupyter kernel."""

import html
import json
import re
import shutil
import subprocess
import sys

import pytest

from support.interpreters import need_python
from support.module.blocks import environment, totals_of
from support.needs import PROGRAMS
from support.recording import share_under
from support.running import PATIENCE, Corecut, run

TESTS = """
import time, pytest
def spin(seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end: sum(range(5000))
spin(0.1)
@pytest.fixture
def database():
    spin(0.2)
    yield
    spin(0.2)
@pytest.mark.parametrize("seconds", [0.2, 0.6])
def test_spin(seconds): spin(seconds)
def test_query(database): assert not "found"
def test_unchosen(): spin(0.1)
"""


def run_pytest(folder, tests, *arguments):
    (folder / "test_app.py").write_text(tests)
    command = [sys.executable, "-m", "pytest", "-p", "corecut.pytest_plugin", *arguments]
    return subprocess.run(
        command,
        cwd=folder,
        env=environment(folder),
        capture_output=True,
        text=True,
        timeout=PATIENCE,
    )


def test_pytest_gives_each_test_a_frame_that_holds_its_fixtures(corecut):
    result = run_pytest(corecut.folder, TESTS, "--corecut", "-n2", "--tb=no", "-k", "not unchosen")
    assert result.returncode == 1 and "1 failed, 2 passed" in result.stdout, result
    assert "without xdist" in result.stdout and "Your function" in result.stdout
    totals = {name: ns / 1e9 for name, ns in totals_of(corecut).items()}
    assert totals["spin"] == pytest.approx(1.2, abs=0.08)
    assert totals["database"] == pytest.approx(0.4, abs=0.08)
    for name, seconds in [("test_spin[0.2]", 0.2), ("test_spin[0.6]", 0.6), ("test_query", 0.4)]:
        assert seconds - 0.08 < totals[f"test_app.py::{name}"] < seconds + 0.3
        assert f" ms  test_app.py::{name}\n" in result.stdout


def test_pytest_does_nothing_more_without_the_flag(tmp_path):
    tests = """
from _pytest import runner
def test_untouched(pytestconfig):
    assert runner.call_and_report.__module__ == "_pytest.runner"
    assert not pytestconfig.pluginmanager.has_plugin("corecut-profiler")
"""
    assert run_pytest(tmp_path, tests).returncode == 0
    assert not (tmp_path / "perf.data").exists()


def test_an_unwritable_path_fails_no_test(tmp_path):
    result = run_pytest(tmp_path, "def test_it(): pass", "--corecut-output=missing/tests.html")
    assert result.returncode == 0 and "missing/tests.html is not recorded" in result.stdout


def test_the_magic_shows_the_page_and_keeps_the_cells_result_and_exception(tmp_path):
    cells = [
        "import corecut, time\n"
        "def crunch():\n"
        "    end = time.thread_time() + 0.2\n"
        "    while time.thread_time() < end: sum(range(5000))",
        "%%corecut\ncrunch()\nanswer = 6\nanswer * 7",
        "%%corecut --wall -o kept.data\ntime.sleep(0.5)\n1 / (answer - 6)",
        "%%corecut\nimport asyncio\ncrunch()\nawait asyncio.sleep(0.01, answer)",
    ]
    driver = shutil.copy(PROGRAMS / "module" / "notebook.py", tmp_path)
    python = need_python("system", "ipykernel")
    result = run(python, driver, *cells, cwd=tmp_path, env=environment(tmp_path), timeout=PATIENCE)
    _, plain, failing, awaiting = json.loads(result.stdout)
    assert plain["execute_result"]["data"]["text/plain"] == "42"
    shown = plain["display_data"]["data"]
    assert re.search(r"crunch +<cell 1>:4 ", shown["text/plain"])
    assert "<module>  (<cell 2>)" in shown["text/plain"]
    assert "Blocked event loop" not in shown["text/plain"]
    page = html.unescape(re.fullmatch(r'<iframe [^>]*srcdoc="([^"]*)".*', shown["text/html"])[1])
    assert page.lower().startswith("<!doctype html>") and "crunch" in page
    assert failing["error"]["ename"] == "ZeroDivisionError"
    assert re.search(r"<cell 3>:2 +waiting", failing["display_data"]["data"]["text/plain"])
    assert [path.name for path in tmp_path.glob("*.data")] == ["kept.data"]
    assert awaiting["execute_result"]["data"]["text/plain"] == "6"
    assert re.search(r"crunch +<cell 1>:4 ", awaiting["display_data"]["data"]["text/plain"])
    # The kernel's own threads wait as long as the cell does, and must not outweigh it.
    waits = Corecut(tmp_path).stacks("-i", "kept.data", "--wall", weight="period")
    assert share_under(waits, "<module> (<cell 3>)") > 0.55
