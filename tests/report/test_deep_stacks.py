"""No view of one very deep stack grows by the square of its depth, in size or in time."""

import resource
import subprocess

import pytest

from support.capped import run_capped, run_capped_on_terminal, set_caps
from support.running import CORECUT

DEPTH = 65_000
MOST_BYTES = 64 << 20
LEAF = f"f{DEPTH - 1}"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("deep")
    stack = ";".join(f"f{n}" for n in range(DEPTH))
    (folder / "old").write_text(f"{stack} 100\n")
    (folder / "new").write_text(f"{stack} 300\n")
    return folder


def set_caps_with_size():
    set_caps()
    resource.setrlimit(resource.RLIMIT_FSIZE, (MOST_BYTES, MOST_BYTES))


def output_of(command, folder):
    """It fails if it writes more than MOST_BYTES."""
    with open(folder / "output", "wb") as output:
        arguments = [CORECUT, *command.split()]
        subprocess.run(
            arguments, cwd=folder, stdout=output, preexec_fn=set_caps_with_size, check=True
        )
    return (folder / "output").read_text(errors="replace")


@pytest.mark.parametrize(
    "command",
    [
        *(f"report -i old -g {form}" for form in ["fractal", "flat", "folded", "callee"]),
        "report -i old --perf-compat",
        "report -i old --json",
        "summary -i old",
        "summary -i old --json",
        "script -i old",
        "diff old new",
        "diff old new --markdown",
        *(f"export -i old --format {form}" for form in ["folded", "svg", "speedscope", "firefox"]),
    ],
)
def test_view_is_bounded_and_reaches_the_leaf(folder, command):
    assert LEAF in output_of(command, folder)


def test_report_keeps_every_row_and_says_how_to_see_a_graph(folder):
    text = output_of("report -i old", folder)
    assert text.count("[.] f") == DEPTH
    assert "f40000\n            [25000 calls deep: select this row with -S]\n" in text
    selected = output_of("report -i old -S f40000 -q", folder).split()
    assert selected[-24_999:] == [f"f{n}" for n in range(40_001, DEPTH)]


def test_page_is_small(folder):
    assert run_capped("export", "-i", folder / "old", "-o", folder / "page.html").returncode == 0
    assert (folder / "page.html").stat().st_size < 2 << 20


def test_browser_opens_everything(folder):
    result = run_capped_on_terminal("report", "--children", "-i", folder / "old", keys=b"E")
    assert result.returncode == 0, result.stdout[-1000:]
