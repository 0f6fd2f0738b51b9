"""Recordings by perf, read with a made-up jitdump or map."""

import pytest

from support.peers.jitdump import V8, JitDump
from support.perfdata import CONTEXT_USER, Event, Recording
from support.summaries import findings, periods

CODE = 0x10000


def write(corecut, dump, samples, is_monotonic=True, runtime=None, pid=100, name="perf.data"):
    """Each sample is (offset, time)."""
    path = corecut.folder / f"jit-{pid}.dump"
    path.write_bytes(dump.data)
    recording = Recording(Event(is_monotonic=is_monotonic))
    recording.mmap(str(path), 0x7000_0000, time=1, pid=pid)
    recording.mmap("//anon", CODE, time=1, pid=pid)
    if runtime:
        recording.mmap(f"/nowhere/{runtime}", 0x8000_0000, time=1, pid=pid)
    for offset, time in samples:
        recording.sample(CODE + offset, time=time, pid=pid, period=10**6)
    recording.write(corecut.folder / name)


def listed(corecut, *options):
    result = corecut("script", "-G", "-F", "ip,sym", *options)
    return [line.split(None, 1)[1] for line in result.stdout.splitlines()], result.stderr


def reusing(**form):
    dump = JitDump(**form)
    dump.load(CODE, 64, "first", time=100)
    dump.load(CODE + 256, 64, "lasting", time=100)
    dump.load(CODE, 32, "second", time=200)
    dump.move(CODE, CODE + 128, 32, time=300)
    return dump


SAMPLES = [(8, 99), (8, 100), (40, 150), (8, 199), (8, 200), (40, 250), (136, 250)]
SAMPLES += [(136, 300), (8, 301), (256, 400)]


@pytest.mark.parametrize("order", "<>")
def test_code_is_named_by_the_time_of_the_sample(corecut, order):
    write(corecut, reusing(order=order), SAMPLES)
    none = "[unknown]"
    expected = [none, "first", "first", "first", "second", none, none, "second", none, "lasting"]
    assert listed(corecut) == (expected, "")
    stacks = corecut.stacks()
    assert {stack[-1]: count for stack, count in stacks.items()} == {
        name.replace(none, "[JIT code]"): expected.count(name) for name in expected
    }
    assert set(listed(corecut, "--perf-compat")[0]) == {"[unknown]"}


@pytest.mark.parametrize(("is_monotonic", "flags"), [(False, 0), (True, 1)])
def test_without_a_common_clock_reused_memory_has_no_name(corecut, is_monotonic, flags):
    write(corecut, reusing(flags=flags), SAMPLES, is_monotonic)
    names, notes = listed(corecut)
    assert names == ["[unknown]"] * 9 + ["lasting"] and "-k mono" in notes


@pytest.mark.parametrize("harm", ["cut", "size", "name", "code size", "header"])
def test_damage_loses_only_its_own_names(corecut, harm):
    dump = JitDump()
    dump.load(CODE, 16, "before")
    at = len(dump.data)
    dump.load(CODE + 16, 16, "harmed")
    end = len(dump.data)
    dump.load(CODE + 32, 16, "after")
    expected, note = ["before", "[unknown]", "after"], ""
    if harm == "cut":
        del dump.data[end - 3 :]
        expected[2], note = "[unknown]", f"cut short at offset {at}"
    elif harm == "size":
        dump.data[at + 4 : at + 8] = bytes(4)
        expected[2], note = "[unknown]", f"damaged at offset {at}"
    elif harm == "name":
        dump.data[at + 56 : end] = b"x" * (end - at - 56)
    elif harm == "code size":
        dump.data[at + 40 : at + 48] = dump.pack("Q", 1 << 40)
    else:
        dump.data[0] = 0
        expected, note = ["[unknown]"] * 3, "damaged at offset 0"
    write(corecut, dump, [(0, 5), (16, 6), (32, 7)])
    names, notes = listed(corecut)
    assert names == expected and note in notes and bool(note) == bool(notes)


@pytest.mark.parametrize(
    ("padding", "shift", "second_file", "expected"),
    [
        (0, 0, "/b.js", "b.js:7"),
        (0, 0, "\xff", "a.js:7"),  # the same file again
        (0, 64, "/b.js", "b.js:7"),  # as LLVM writes them
        (V8, 64, "/longer.js", "longer.js:7"),
        (V8, 64, "\xb1\0\x94\0\0", "a.js:7"),  # freed memory, as from Node 20
    ],
)
def test_source_lines(corecut, padding, shift, second_file, expected):
    dump = JitDump(padding=padding)
    dump.lines(CODE, [(shift, 3, "/a.js"), (shift + 100, 7, second_file)])
    dump.load(CODE, 200, "JS:*f /a.js:2:1")
    write(corecut, dump, [(99, 5), (100, 6)])
    assert corecut("script", "-G", "-F", "ip,srcline").stdout.split()[1::2] == ["a.js:3", expected]


def summary_of(corecut, runtime, names, **options):
    dump = JitDump()
    for at, name in enumerate(names):
        dump.load(CODE + 16 * at, 16, name)
    samples = [(16 * (at % len(names)), 5 + at) for at in range(100 * len(names))]
    write(corecut, dump, samples, runtime=runtime, **options)
    return corecut.json("summary", "--json", "-i", options.get("name", "perf.data"))


NUMBA_TAGS = "B2v1B8c8tJTIeFE"
OWNERS = {
    "node": {
        "JS:~walk /app/tree.js:4:14": "walk [tree.js:4]",
        "JS:^walk /app/tree.js:4:14": "walk [tree.js:4]",
        "JS:*walk /app/tree.js:4:14": "walk [tree.js:4]",
        "LazyCompile:*walk /app/dir.js:9": "walk [dir.js:9]",
        "JS:+get size file:///my app/a.mjs:2:3": "get size",
        "JS:* /app/tree.js:20:7": "(anonymous tree.js:20)",
        "JS:*map /app/node_modules/a/node_modules/@b/c/map.js:1:1": "@b/c",
        "JS:^join node:path:1:1": "node",
        "Builtin:ArrayMap": "node",
    },
    "libjvm.so": {
        "int a.B.sum(int)": "a.B.sum",
        "int java.util.ArrayList.size()": "java",
        "I2C/C2I adapters": "libjvm",
        "Interpreter": "libjvm",
    },
    "libcoreclr.so": {
        "int32 [app] Shop.Cart::Sum(int32)[QuickJitted]": "Shop.Cart.Sum",
        "int32 [app] Shop.Cart::Sum(int32)[OptimizedTier1]": "Shop.Cart.Sum",
        "instance void [System.Private.CoreLib] System.Text.A::B()[PreJIT]": "System",
        "GenerateResolveStub<GenerateResolveStub>": "libcoreclr",
    },
    "libllvmlite.so": {
        f"_ZN8__main__3sum{NUMBA_TAGS}d": "sum",
        f"_ZN8__main__3sum{NUMBA_TAGS}x": "sum",
        f"_ZN4shop4make12_3clocals_3e1f{NUMBA_TAGS}d": "shop.make.<locals>.f",
        f"_ZN7cpython8__main__3sum{NUMBA_TAGS}d": "numba",
        f"_ZN5numba2np3dot{NUMBA_TAGS}d": "numba",
    },
}


@pytest.mark.parametrize("runtime", OWNERS)
def test_a_function_has_one_row_and_the_runtimes_are_not_the_users(corecut, runtime):
    summary = summary_of(corecut, runtime, OWNERS[runtime])
    rows = {function["symbol"]: function["cost"] for function in summary["functions"]}
    others = [share for share in summary["packages"] if share["kind"] != "own"]
    owners = list(OWNERS[runtime].values())
    assert rows | periods(others) == {owner: owners.count(owner) * 10**8 for owner in owners}
    assert not findings(summary).keys() & {"jit-flags", "missing-lines"}


@pytest.mark.parametrize(
    ("runtime", "flag"),
    [
        ("node", "--perf-prof"),
        ("libjvm.so", "-XX:+DumpPerfMapAtExit"),
        ("libcoreclr.so", "DOTNET_PerfMapEnabled=1"),
        ("libllvmlite.so", "corecut record"),
        (None, "jitdump"),
    ],
)
def test_unnamed_code_gets_its_runtimes_flag(corecut, runtime, flag):
    found = findings(summary_of(corecut, runtime, ["named", ""]))
    assert found["jit-flags"].startswith("50% ") and flag in found["jit-flags"]
    assert "missing-symbols" not in found and "FramePointer" not in found["jit-flags"]


def test_cut_stacks_get_javas_flag(corecut):
    recording = Recording()
    recording.mmap("//anon", CODE)
    recording.mmap("/nowhere/libjvm.so", 0x8000_0000)
    for _ in range(100):
        recording.sample(CODE, [CONTEXT_USER, CODE, 0x42])
    recording.write(corecut.folder / "perf.data")
    assert "-XX:+PreserveFramePointer" in findings(corecut.json("summary", "--json"))["jit-flags"]


def test_diff_matches_functions_of_other_pids(corecut):
    for pid in range(100, 104):
        summary_of(corecut, "node", ["JS:*walk /a.js:4:1"], pid=pid, name=f"{pid}.data")
    sides = "--old", "100.data", "--old", "101.data", "--new", "102.data", "--new", "103.data"
    assert len(corecut.json("diff", "--json", *sides)["rows"]) == 1
