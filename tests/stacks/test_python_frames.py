"""Python frames among native ones, from the best method that the user of the tests may have."""

import os
import re
import shutil
from pathlib import Path

import pytest

from support.building import build
from support.interpreters import need_python
from support.needs import lacking, need_tool
from support.recording import DEFAULT_RATE
from support.scenes import (
    Show,
    ask,
    assert_chains_stay_apart,
    assert_exact_chain,
    assert_share,
    assert_shares,
    header_flags,
    is_python,
    is_whole,
    python_names,
    share,
    stage,
    unnumbered,
)
from support.stack_shapes import BPF
from support.unprivileged import open_folder

IS_ROOT = os.geteuid() == 0
SCENES = "chain builtin rare alternate churn extremes bodies objects generated".split()
# The bounds are for 999 Hz. A lower rate takes longer to give as many samples.
ENOUGH = {"SCENE_SECONDS": str(250 / DEFAULT_RATE)}


@pytest.fixture(scope="session")
def show(python):
    return Show(python, *SCENES, SCENE_SECONDS="0.15" if IS_ROOT else "0.3", options=["-F", "2999"])


def test_asyncio_to_system_call_is_exact(show):
    assert_exact_chain(show, with_kernel=IS_ROOT)


def test_callback_of_a_builtin_keeps_its_order(show):
    def is_exact(stack):
        names = python_names(stack)
        user = [frame for frame in stack if not frame.endswith("_[k]")]
        return (
            is_whole(stack)
            and names == ["<module>", "builtin", "play", "<lambda>", "order", "key"]
            and is_python(user[-3])
            and user[-2:] == ["spin_unlocked", "count_down"]
        )

    assert_share(show.stacks("builtin"), is_exact, 0.95)


def test_exceptions_and_rare_opcodes_keep_their_frames(show):
    root = ["<module>", "rare", "play", "stumble"]
    assert_share(
        show.stacks("rare"), lambda stack: is_whole(stack) and python_names(stack)[:4] == root, 0.95
    )


def test_alternating_chains_are_never_mixed(show):
    assert_chains_stay_apart(show)


def test_no_function_takes_a_dead_ones_name(show):
    numbers = set()
    for stack in show.stacks("churn"):
        text = ";".join(stack)
        made = set(re.findall(r"(?:brief|made)_(\d+)", text))
        assert len(made) <= 1, stack
        for helper in re.findall(r"helper_(\d)", text):
            assert [int(number) % 7 for number in made] == [int(helper)], stack
        numbers |= made
    assert len(numbers) >= 20


@pytest.mark.parametrize(
    ("scene", "frame"),
    [
        ("tall", "tall (made.py:5000)"),
        ("long", "n" * 2000 + " (made.py:1)"),
        ("foreign", "größe_计算_𠀀 (made.py:1)"),
    ],
    ids=["tall", "long", "foreign"],
)
def test_extreme_functions_keep_their_share(show, scene, frame):
    stacks = show.stacks(scene, "--lines")
    assert_share(stacks, lambda stack: frame in stack and is_whole(stack), 0.9)


def test_deep_recursion_is_cut_with_a_mark(show):
    stacks = show.stacks("deep")
    assert_share(stacks, lambda stack: "descend" in python_names(stack), 0.95)
    assert_share(stacks, lambda stack: python_names(stack)[-2:] == ["descend", "spin"], 0.6)
    for stack in stacks:
        assert stack[0] == "[truncated]" or python_names(stack)[0] == "<module>", stack
        if "spin" in python_names(stack):
            assert stack[0] == "[truncated]" or python_names(stack).count("descend") == 3001


@pytest.mark.parametrize(
    ("scene", "qualified", "file"),
    [
        ("module", "<module>", "body.py"),
        ("class", "bodies.<locals>.class_body.<locals>.Body", "scenes.py"),
        ("init", "bodies.<locals>.Thing.__init__", "scenes.py"),
        ("generator", "bodies.<locals>.<lambda>.<locals>.<genexpr>", "scenes.py"),
        ("coroutine", "bodies.<locals>.coroutine", "scenes.py"),
    ],
)
def test_every_kind_of_body_has_its_name(show, scene, qualified, file):
    name = qualified if show.truth["qualified"] else qualified.rpartition(".")[2]
    stacks = show.stacks(scene)
    callers = {
        stack[stack.index("spin (scenes.py)") :: -1]
        for stack in stacks
        if "spin (scenes.py)" in stack
    }
    found = {next(filter(is_python, stack[1:])) for stack in callers}
    assert set(map(unnumbered, found)) == {f"{name} ({file})"}
    assert not any("(__init__)" in frame for stack in stacks for frame in stack)


def test_objects_that_call_each_other_reach_the_root_or_say_so(show):
    stacks = show.stacks("objects")
    assert_share(stacks, lambda stack: python_names(stack)[-1:] == ["spin"], 0.8)
    for stack in stacks:
        names = python_names(stack)
        if "spin" in names:
            assert stack[0] == "[truncated]" or (is_whole(stack) and names.count("__call__") == 100)


def test_code_without_unwind_tables_costs_only_a_gap(show):
    def is_rooted(stack):
        return stack[0] == "_start" and python_names(stack)[:3] == ["<module>", "generated", "play"]

    stacks = show.stacks("generated")
    assert_share(stacks, is_rooted, 0.99)
    assert 0.1 < share(stacks, lambda stack: "spin" in python_names(stack)) < 0.95
    for stack in stacks:
        if "spin" in python_names(stack):
            assert "[gap]" in stack or "call_generated" in stack, stack


@pytest.mark.parametrize("version", ["3.13", "3.14", "3.15"])
def test_frames_and_root_survive_the_jit(version):
    show = Show(need_python(version), "hot", PYTHON_JIT="1", **ENOUGH)
    if version != "3.13" and not show.truth["jit"]:
        lacking(f"a Python {version} with the JIT")
    root = ["<module>", "hot", "play", "loop"]

    def is_right(stack):
        names = python_names(stack)
        return (
            stack[0] == "_start" and names[:4] == root and names[4:] in ([], ["step"], ["d_leaf"])
        )

    def reads_the_clock(stack):
        return stack[0] == "_start" and python_names(stack) == root[:-1]

    assert_share(show.stacks("hot"), is_right, 0.95)
    assert_share(show.stacks("hot"), lambda stack: is_right(stack) or reads_the_clock(stack), 0.98)


def test_shares_hold_with_more_busy_processes_than_cores():
    python = need_python()
    cpu = min(os.sched_getaffinity(0))
    # Without root, samples come at a quarter of the rate.
    weights = ("20 12 8", "12 4 4", "4 12 4") if os.geteuid() else ("5 3 2", "3 1 1", "1 3 1")
    runs = " & ".join(f'SCENE_WEIGHTS="{each}" "$0" "$@"' for each in weights)
    launcher = ["taskset", "-c", cpu, "sh", "-c", f"{runs}; wait", python]
    show = Show(python, "shares", launcher=launcher)
    assert len(show.truths) == 3
    assert_shares(show, "shares", ["in_python", "in_native", "in_kernel"], points=2)


@pytest.mark.parametrize("version", ["system", "3.14"])
def test_greenlets_keep_their_ratio(version):
    show = Show(
        need_python(version, "greenlet"), "greenlets", SCENE_SECONDS=str(500 / DEFAULT_RATE)
    )
    assert_shares(show, "greenlets", ["heavy_work", "light_work"], points=3)
    for stack in show.stacks("greenlets"):
        names = set(python_names(stack))
        assert "sleeper" not in names, stack
        assert not ({"heavy", "heavy_work"} & names and {"light", "light_work"} & names), stack


def assert_rooted(show, scene):
    def is_rooted(stack):
        return stack[0] == "_start" and python_names(stack)[:3] == ["<module>", scene, "play"]

    assert_share(show.stacks(scene), is_rooted, 0.99)


@pytest.mark.parametrize(
    ("version", "library"), [("system", "numpy"), ("3.14", "numpy"), ("3.14", "pydantic_core")]
)
def test_real_libraries_reach_the_root(version, library):
    assert_rooted(Show(need_python(version, library), library, **ENOUGH), library)


def test_a_pybind11_module_reaches_the_root():
    python = need_python()
    if not Path("/usr/include/pybind11").is_dir():
        lacking("pybind11")
    build("python/bound.cpp", stage(python) / "bound.so", "-O1", *header_flags(python))
    show = Show(python, "pybind11", **ENOUGH)
    assert_rooted(show, "pybind11")
    called_back = [stack for stack in show.stacks("pybind11") if "<lambda>" in python_names(stack)]
    assert called_back
    assert all("sort_by" in ";".join(stack).partition("<lambda> ")[0] for stack in called_back)


@pytest.mark.parametrize("version", ["system", "3.8", "3.12", "3.15"])
def test_heavy_imports_reach_the_root(version):
    assert_rooted(Show(need_python(version), "imports", **ENOUGH), "imports")


def test_a_renamed_interpreter_is_found(tmp_path):
    python = need_python()
    renamed = shutil.copy(python, tmp_path / "billing-service")
    show = Show(python, "chain", launcher=[renamed], PYTHONHOME=ask(python, "sys.base_prefix"))
    assert_exact_chain(show, with_kernel=IS_ROOT)


def libpython(python):
    folders = [
        ask(python, f"sysconfig.get_config_var('{name}')") for name in ("LIBDIR", "LDVERSION")
    ]
    found = sorted(Path(folders[0]).glob(f"**/libpython{folders[1]}.so.1.0"))
    return found[0] if found else lacking(f"the libpython of {python}")


@pytest.mark.parametrize(
    ("version", "how"),
    [("system", "late"), ("system", "linked")]
    + [(version, "loaded") for version in ("3.8", "3.12", "3.14t")],
)
def test_an_embedded_interpreter_is_found(tmp_path, version, how):
    python = need_python(version)
    library = libpython(python)
    flags = ["-DLINKED", "-fno-pie", "-no-pie", library] if how == "linked" else []
    host = build("python/host.c", tmp_path / "host", "-O2", *flags, "-ldl")
    launcher = [host, 2 if how == "late" else 0, library, python]
    show = Show(python, "chain", launcher=launcher, PYTHONHOME=ask(python, "sys.base_prefix"))
    assert_exact_chain(show, with_kernel=IS_ROOT)


@pytest.fixture(scope="module")
def linked_by_lld():
    """Its code starts in the middle of a page, which also holds the end of the segment before."""
    need_tool("ld.lld")
    python, folder = need_python("system"), open_folder()
    archives, version, modules = (
        ask(python, f"sysconfig.get_config_var('{name}')")
        for name in ("LIBPL", "LDVERSION", "MODLIBS")
    )
    (folder / "main.c").write_text(
        "int Py_BytesMain(int, char **);\nint main(int n, char **v) { return Py_BytesMain(n, v); }"
    )
    libraries = [word for word in modules.split() if word.startswith("-l")]
    flags = f"{archives}/libpython{version}-pic.a", "-rdynamic", "-fuse-ld=lld", "-lm", *libraries
    # Debian 13's archive lacks the code of some hashes.
    return build(folder / "main.c", folder / "python", *flags, "-Wl,--warn-unresolved-symbols")


@pytest.mark.parametrize("method", [BPF, "agent", "ptrace"])
def test_an_interpreter_that_lld_has_linked(linked_by_lld, may_trace, method):
    python, options = need_python("system"), ["--method", method, "-F", "499"]
    show = Show(python, "chain", launcher=[linked_by_lld], options=options, PYTHONHOME="/usr")
    assert_exact_chain(show, with_kernel=method == "bpf", least_in_read=0.8)


def test_an_unsupported_version_gets_native_stacks_and_a_message(corecut, tmp_path):
    program = build("python/future.c", tmp_path / "python", "-O0", "-rdynamic")
    messages = corecut("record", "--", program).stderr
    assert messages.count("is Python 3.99") == 1
    assert "3.8 to 3.15" in messages
    stacks = corecut.stacks()
    assert_share(stacks, lambda stack: stack[1] == "_start" and "PyEval_EvalCode" in stack, 0.9)
