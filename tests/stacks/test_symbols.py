"""From addresses to names: where symbols are found, and which are never used."""

import contextlib
import http.server
import lzma
import os
import random
import re
import shutil
import threading
import time
from ctypes.util import find_library
from itertools import groupby

import pytest

from support.binaries import Binary, tool
from support.building import build
from support.needs import PROGRAMS, lacking, need_tool
from support.perfdata import KERNEL_START, Recording
from support.running import CORECUT
from support.terminal import Terminal

LIBRARY = ["-O2", "-g", "-shared", "-fPIC", "-Wl,--build-id"]
MODULE_START = 0xFFFFFFFFC0000000


@pytest.fixture(autouse=True)
def empty_home(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("PERF_BUILDID_DIR", raising=False)


def make_library(path, *flags, **options):
    return Binary(build("native_symbols.c", path, *LIBRARY, *flags, **options))


@pytest.fixture
def library(tmp_path):
    return make_library(tmp_path / "libdemo.so")


def stacks_of(corecut, recording, *options):
    """The frames of each distinct stack, root first."""
    recording.write(corecut.folder / "perf.data")
    return sorted(stack[1:] for stack in corecut.stacks(*options))


def names(corecut, recording, *options):
    return [stack[-1] for stack in stacks_of(corecut, recording, "--no-inline", *options)]


def hidden_name(corecut, library, *options):
    """What the static function is called, from samples at both its ends."""
    span = library.functions["hidden"]
    (name,) = names(corecut, library.recording([span[0], span[-1]]), *options)
    return name


def split_off_debug_file(library, target):
    target.parent.mkdir(parents=True, exist_ok=True)
    tool("objcopy", "--only-keep-debug", "--compress-debug-sections", library.path, target)
    tool("strip", library.path)
    return target


def by_build_id(folder, build_id, suffix=""):
    return folder / ".build-id" / build_id.hex()[:2] / (build_id.hex()[2:] + suffix)


def test_clones_merge_unless_perf_is_followed(corecut, tmp_path):
    library = make_library(
        tmp_path / "libdemo.so", "-freorder-blocks-and-partition", compiler="gcc"
    )
    recording = library.recording(library.functions[n][0] for n in ("exported", "exported.cold"))
    assert names(corecut, recording) == ["exported"]
    assert names(corecut, recording, "--perf-compat") == ["exported", "exported.cold"]


def test_stripped_code_is_grouped_by_function(corecut, library):
    tool("strip", library.path)
    span = library.functions["hidden"]
    assert hidden_name(corecut, library) == f"libdemo.so+{span.start:#x}"
    assert len(names(corecut, library.recording(span), "--perf-compat")) == len(span)


@pytest.mark.parametrize(
    "hardening",
    [[], pytest.param(["-Wl,-z,now", "-fcf-protection", "-Wl,-z,ibt"], marks=pytest.mark.x86_64)],
)
@pytest.mark.parametrize("linker", ["bfd", "gold", "lld", "mold"])
def test_plt_stubs(corecut, tmp_path, linker, hardening):
    need_tool(f"ld.{linker}")
    flags = hardening[:2] if linker in ("gold", "lld") else hardening
    library = make_library(tmp_path / "libdemo.so", f"-fuse-ld={linker}", *flags)
    texts = library.instructions("complain").values()
    (call,) = (text for text in texts if text.split()[0] in ("jmp", "b"))
    stub = int(call.split()[1], 16)
    assert names(corecut, library.recording([stub, stub + 5])) == ["printf@plt"]


@pytest.mark.parametrize("place", ["libdemo.debug", ".debug/libdemo.debug"])
@pytest.mark.parametrize("build_id", ["sha1", "none"])
def test_debug_link(corecut, tmp_path, place, build_id):
    library = make_library(tmp_path / "libdemo.so", f"-Wl,--build-id={build_id}")
    debug_file = split_off_debug_file(library, tmp_path / place)
    tool("objcopy", f"--add-gnu-debuglink={debug_file}", library.path)
    assert hidden_name(corecut, library) == "hidden"
    other = make_library(tmp_path / "other.so", "-DSEED=2", f"-Wl,--build-id={build_id}")
    split_off_debug_file(other, debug_file)
    assert hidden_name(corecut, library).startswith("libdemo.so+0x")


@pytest.mark.parametrize("keeps_binary", [True, False])
def test_debug_file_by_build_id_under_symfs(corecut, tmp_path, keeps_binary):
    need_tool("ld.lld")
    library = make_library(tmp_path / "libdemo.so", "-fuse-ld=lld")  # offsets are not addresses
    root = tmp_path / "root"
    split_off_debug_file(library, by_build_id(root / "usr/lib/debug", library.build_id, ".debug"))
    if keeps_binary:
        (root / tmp_path.relative_to("/")).mkdir(parents=True)
        shutil.copy(library.path, root / library.path.relative_to("/"))
    library.path.unlink()
    assert hidden_name(corecut, library, "--symfs", root) == "hidden"


@pytest.mark.parametrize("page", [16 << 10, 64 << 10])
def test_a_debug_file_alone_serves_a_recording_with_larger_pages(corecut, tmp_path, page):
    library = make_library(tmp_path / "libdemo.so", f"-Wl,-z,max-page-size={page}")
    debug_file = by_build_id(tmp_path / "root/usr/lib/debug", library.build_id, ".debug")
    split_off_debug_file(library, debug_file)
    library.path.unlink()
    recording = library.recording(library.functions["hidden"], page=page)
    assert names(corecut, recording, "--symfs", tmp_path / "root") == ["hidden"]


def test_mini_debug_info(corecut, tmp_path, library):
    mini = tmp_path / "mini"
    tool("objcopy", "--only-keep-debug", library.path, mini)
    tool("objcopy", "--strip-all", "--keep-symbol=hidden", mini)
    mini.write_bytes(lzma.compress(mini.read_bytes()))
    tool("strip", library.path)
    tool("objcopy", f"--add-section=.gnu_debugdata={mini}", library.path)
    recording = library.recording(library.functions[n][0] for n in ("exported", "hidden"))
    assert names(corecut, recording) == ["exported", "hidden"]


def test_a_rebuilt_file_is_not_used_but_perfs_cache_is(corecut, tmp_path, library):
    old = library.path.read_bytes()
    make_library(library.path, "-DSEED=2")
    assert names(corecut, library.recording(library.functions["hidden"][:1]))[0] != "hidden"
    assert "libdemo.so is another build" in corecut("report").stderr
    cached = by_build_id(tmp_path / ".debug", library.build_id) / "elf"
    cached.parent.mkdir(parents=True)
    cached.write_bytes(old)
    assert hidden_name(corecut, library) == "hidden"
    assert corecut("report").stderr == ""


def test_without_a_build_id_a_newer_file_is_not_used(corecut, tmp_path):
    library = make_library(tmp_path / "libdemo.so", "-Wl,--build-id=none")
    assert hidden_name(corecut, library) == "hidden"
    later = (tmp_path / "perf.data").stat().st_mtime + 100
    os.utime(library.path, (later, later))
    result = corecut("report")
    assert "hidden" not in result.stdout
    assert "has changed since the recording" in result.stderr


@contextlib.contextmanager
def debuginfod(files, monkeypatch, folder):
    """Serves `files`, by URL path, and yields the list of paths asked for. In place of its content,
    a file may be a function that answers the request."""
    if not find_library("debuginfod"):
        lacking("libdebuginfod")
    asked = []

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            body = files.get(self.path, b"")
            if callable(body):
                return body(self)
            self.send_response(200 if body else 404)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("DEBUGINFOD_URLS", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("DEBUGINFOD_CACHE_PATH", str(folder / "downloads"))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield asked
        server.shutdown()


def test_debuginfod_supplies_what_is_missing(corecut, tmp_path, library, monkeypatch):
    url = f"/buildid/{library.build_id.hex()}"
    files = {}
    with debuginfod(files, monkeypatch, tmp_path) as asked:
        assert hidden_name(corecut, library) == "hidden"
        assert asked == []
        files[f"{url}/debuginfo"] = split_off_debug_file(library, tmp_path / "x").read_bytes()
        files[f"{url}/executable"] = library.path.read_bytes()
        library.path.unlink()
        assert hidden_name(corecut, library) == "hidden"
        assert sorted(asked) == sorted(files)


def test_debuginfod_is_not_believed_about_another_build(corecut, tmp_path, library, monkeypatch):
    other = make_library(tmp_path / "other.so", "-DSEED=2").path.read_bytes()
    tool("strip", library.path)
    files = {f"/buildid/{library.build_id.hex()}/debuginfo": other}
    with debuginfod(files, monkeypatch, tmp_path) as asked:
        assert hidden_name(corecut, library).startswith("libdemo.so+0x")
        assert asked == list(files)


def never_answer(request):
    request.rfile.read()


def trickle(request):
    request.send_response(200)
    request.send_header("Content-Length", str(10**7))
    request.end_headers()
    with contextlib.suppress(OSError):
        while request.wfile.write(b"x"):
            time.sleep(0.05)


@pytest.mark.parametrize("stall", [never_answer, trickle])
def test_debuginfod_is_given_up_after_one_time_out(corecut, tmp_path, library, monkeypatch, stall):
    files = {f"/buildid/{library.build_id.hex()}/executable": library.path.read_bytes()}
    made = Recording()
    for number in range(1, 4):
        build_id = bytes([number]) * 20
        made.mmap(f"/gone/lib{number}.so", number << 28, build_id=build_id)
        made.sample(number << 28)
        files[f"/buildid/{build_id.hex()}/executable"] = stall
    library.path.unlink()
    with debuginfod(files, monkeypatch, tmp_path) as asked:
        assert hidden_name(corecut, library) == "hidden"
        made.records += library.recording([library.functions["hidden"].start]).records
        made.write(tmp_path / "perf.data")
        asked.clear()
        monkeypatch.setenv("DEBUGINFOD_TIMEOUT", "2")
        result = corecut("report")
    fetching, timed_out = result.stderr.splitlines()[:2]
    assert re.fullmatch(r"corecut: fetching lib\d.so from debuginfod", fetching)
    assert "timed out on lib" in timed_out and "DEBUGINFOD_TIMEOUT" in timed_out
    assert len(set(asked)) == 1 and "hidden" in result.stdout


def test_the_browser_shows_a_download_on_its_last_line(tmp_path, library, monkeypatch):
    library.recording([library.functions["hidden"].start]).write(tmp_path / "perf.data")
    files = {f"/buildid/{library.build_id.hex()}/executable": never_answer}
    report = [CORECUT, "report"]
    with debuginfod(files, monkeypatch, tmp_path), Terminal(report, tmp_path) as browser:
        browser.wait_for("hidden", "? help")
        library.path.unlink()
        browser.press("a")
        screen = browser.wait_for("fetching")
    assert screen.splitlines()[-1] == "fetching libdemo.so from debuginfod"


def addr2line(path, addresses):
    """For each address, its (function, line) pairs, innermost first."""
    output = tool("addr2line", "-afi", "-e", path, *map(hex, addresses))
    blocks = re.split(r"(?m)^0x\w+\n", output)[1:]
    stacks = [re.findall(r"(.+)\n.*:(\d+|\?)", block) for block in blocks]
    # It shows a function that gcc split as inlined into itself.
    return [[next(run) for _, run in groupby(stack, lambda frame: frame[0])] for stack in stacks]


@pytest.mark.parametrize(
    ("compiler", "flags"),
    [
        ("gcc", "-gdwarf-2"),
        ("gcc", "-gdwarf-4"),
        ("gcc", "-gdwarf-5 -gz"),
        ("gcc", "-gdwarf-5 -flto"),
        ("clang", "-gdwarf-4"),
        ("gcc", "-gdwarf-5 -gsplit-dwarf"),
        ("gcc", "-gdwarf-4 dwz"),
    ],
)
def test_inlines_and_lines_equal_addr2lines(corecut, tmp_path, compiler, flags):
    version, *more = flags.split()
    more = [flag for flag in more if flag != "dwz"]
    path = tmp_path / "libdemo.so"
    # addr2line reads no split DWARF, so it is asked about the same code built without.
    library = make_library(path, version, *(f for f in more if "split" not in f), compiler=compiler)
    addresses = list(library.instructions("exported"))
    expected = addr2line(path, addresses)
    library = make_library(path, version, *more, compiler=compiler)
    if "dwz" in flags:
        twin = make_library(tmp_path / "twin.so", version, "-DSEED=2", compiler=compiler)
        tool("dwz", "-m", tmp_path / "shared.debug", path, twin.path)
    library.recording(addresses).write(tmp_path / "perf.data")
    listing = corecut("script", "-F", "ip,sym,srcline", "--inline").stdout
    frame = r"\w+ (\w+).*\n +(?:native_symbols.c:(\d+)|libdemo.so\[)"
    samples = [
        [(name, line or "?") for name, line in re.findall(frame, sample)]
        for sample in listing.strip().split("\n\n")
    ]
    assert samples == expected
    assert ["innermost", "between", "exported"] in [[name for name, _ in s] for s in samples]


@pytest.mark.parametrize("lambda_first", [False, True])
def test_inlines_within_a_local_function(corecut, tmp_path, lambda_first):
    flags = [*LIBRARY, "-O0"]
    library = Binary(build("local_functions.cpp", tmp_path / "lib.so", *flags, compiler="g++"))
    (local,) = (name for name in library.functions if name.startswith("_ZZ5outer"))
    order = [local, "outer", local] if lambda_first else ["outer", local, "outer"]
    addresses = [address for name in order for address in library.instructions(name)]
    stacks = stacks_of(corecut, library.recording(addresses), "--names", "full")
    hosts = ["outer", "outer::{lambda()#1}::operator()"]
    assert stacks == [(host, *rest) for host in hosts for rest in ([], ["scramble_[i]"])]


def test_perf_map_files(corecut, tmp_path):
    (tmp_path / "tmp").mkdir()
    (tmp_path / "tmp/perf-100.map").write_text(
        "10000 100 stale\nnonsense\n0x10000 0x80 LazyCompile:*walk tree.js:1\n10100 10 unended"
    )
    recording = Recording()
    recording.mmap("//anon", 0x10000)
    for address in (0x10010, 0x10090, 0x100A0, 0x1010F):
        recording.sample(address)
    found = names(corecut, recording, "--symfs", tmp_path)
    assert found == ["[JIT code]", "unended", "walk"]
    assert "[JIT] tid 100" in corecut("report", "--symfs", tmp_path).stdout


def test_a_jvms_map_has_one_row_for_each_method(corecut, tmp_path):
    """The JVM compiles a hot method more than once."""
    methods = ["long a.B.sum(int)", "long a.B.sum(int)", "long a.B.sum(long[])", "La/B;::<init>"]
    (tmp_path / "tmp").mkdir()
    (tmp_path / "tmp/perf-100.map").write_text(
        "".join(f"10{at}00 100 {method}\n" for at, method in enumerate(methods))
    )
    recording = Recording()
    recording.mmap("//anon", 0x10000)
    for at in range(len(methods)):
        recording.sample(0x10010 + at * 0x100)
    found = names(corecut, recording, "--symfs", tmp_path)
    assert sorted(found) == ["a.B.<init>", "a.B.sum(int)", "a.B.sum(long[])"]


@pytest.mark.parametrize("plant", [os.mkfifo, lambda path: path.symlink_to("../elsewhere")])
def test_a_planted_perf_map_is_passed_over(corecut, tmp_path, plant):
    (tmp_path / "tmp").mkdir()
    (tmp_path / "elsewhere").write_text("10000 100 secret\n")
    plant(tmp_path / "tmp/perf-100.map")
    recording = Recording()
    recording.mmap("//anon", 0x10000)
    recording.sample(0x10010)
    assert names(corecut, recording, "--symfs", tmp_path) == ["[JIT code]"]


def kernel_recording(text, *offsets, build_id=b"", **options):
    recording = Recording(**options)
    recording.mmap("[kernel.kallsyms]_text", text, offset=text, build_id=build_id)
    for offset in offsets:
        recording.sample(text + offset)
    return recording


def running_kernel_text():
    with open("/proc/kallsyms") as kallsyms:
        text = next(int(line.split()[0], 16) for line in kallsyms if line.endswith(" _text\n"))
    return text or lacking("root, for the addresses in /proc/kallsyms")


def test_this_kernels_symbols_serve_only_this_kernel(corecut):
    text, release = running_kernel_text(), os.uname().release
    moved = text + 0x200000

    def name(start, **options):
        return names(corecut, kernel_recording(start, 0x100000, **options))[0]

    assert not name(text, release=release).startswith("0x")
    assert name(moved, release=release) == name(text, release=release)
    assert name(text, release="5.0.0-other") == f"{text + 0x100000:#x}_[k]"
    assert name(text, release=release, build_id=b"another build") == f"{text + 0x100000:#x}_[k]"
    assert "--kallsyms" in corecut("report").stderr


KALLSYMS = f"""\
{KERNEL_START:x} T _text
{KERNEL_START + 0x100:x} t schedule.isra.0
{KERNEL_START + 0x200:x} T do_idle
{KERNEL_START + 0x300:x} T _etext
{MODULE_START:x} t nls_open\t[nls_base]
{MODULE_START + 0x40:x} t nls_close\t[nls_base]
{MODULE_START + 0x50:x} t intruder\t[other]
"""


def test_kallsyms_option_with_a_moved_kernel_and_a_module(corecut, tmp_path):
    (tmp_path / "kallsyms").write_text(KALLSYMS)
    recording = kernel_recording(KERNEL_START + 0x600000, 0x110, 0x2FF)
    recording.mmap("/lib/modules/0/nls-base.ko.xz", MODULE_START, size=0x1000)
    recording.sample(MODULE_START + 0x60)
    found = names(corecut, recording, "--kallsyms", "kallsyms")
    assert found == ["do_idle_[k]", "nls_close_[k]", "schedule_[k]"]
    assert "[nls_base]" in corecut("report", "--kallsyms", "kallsyms").stdout
    assert "--kallsyms is not used: cannot read" in corecut("report", "--kallsyms", "x").stderr


def test_kallsyms_from_perfs_cache(corecut, tmp_path):
    cached = by_build_id(tmp_path / ".debug", b"kernel") / "kallsyms"
    cached.parent.mkdir(parents=True)
    cached.write_text(KALLSYMS)
    recording = kernel_recording(KERNEL_START + 0x600000, 0x210, build_id=b"kernel")
    recording.mmap("/lib/modules/0/nls-base.ko", MODULE_START, size=0x1000)
    recording.sample(MODULE_START + 0x10)
    # The copy is from another boot, which says nothing of where the modules were.
    assert names(corecut, recording) == ["[nls_base]+0x10_[k]", "do_idle_[k]"]


def test_vmlinux_option(corecut, tmp_path):
    image = make_library(tmp_path / "vmlinux", "-Wl,--defsym=_text=complain")
    offset = image.functions["hidden"].start - image.functions["complain"].start
    recording = kernel_recording(KERNEL_START, offset, build_id=image.build_id)
    assert names(corecut, recording, "--vmlinux", image.path) == ["hidden_[k]"]
    assert "in hidden" in corecut("annotate", "--vmlinux", image.path).stdout
    recording = kernel_recording(KERNEL_START, offset, build_id=b"another build")
    assert names(corecut, recording, "--vmlinux", image.path)[0].startswith("0x")
    assert "is not the recorded kernel" in corecut("report", "--vmlinux", image.path).stderr


@pytest.mark.parametrize("suffix", ["", ".xz", ".zst"])
def test_a_kernel_modules_own_file(corecut, tmp_path, suffix):
    module = tmp_path / "demo.ko"
    build("native_symbols.c", tmp_path / "demo.o", "-O1", "-c")
    tool("ld", "-r", "--build-id", tmp_path / "demo.o", "-o", module)
    build_id = bytes.fromhex(re.search(r"Build ID: (\w+)", tool("readelf", "-n", module))[1])
    offset = int(re.search(r"(\w+) T exported\n", tool("nm", module))[1], 16)
    if suffix:
        tool({".xz": "xz", ".zst": "zstd"}[suffix], module)
    recording = kernel_recording(KERNEL_START)
    recording.mmap(f"{module}{suffix}", MODULE_START, size=0x1000, build_id=build_id)
    recording.sample(MODULE_START + offset + 1)
    assert names(corecut, recording) == ["exported_[k]"]


def test_a_damaged_binary_never_crashes(corecut, library):
    library.recording(library.functions["exported"]).write(corecut.folder / "perf.data")
    whole = library.path.read_bytes()
    used = [at for at, byte in enumerate(whole) if byte]
    generator = random.Random(1)
    for _ in range(100):
        damaged = bytearray(whole)
        for at in generator.sample(used, 30):
            damaged[at] = generator.choice([0, 0xFF, generator.randrange(256)])
        library.path.write_bytes(damaged)
        corecut("annotate", "--percent-limit", 0)
    library.path.unlink()
    os.mkfifo(library.path)
    corecut("report", timeout=60)


@pytest.mark.parametrize("build_id", ["sha1", "none"])
def test_a_program_overwritten_while_recording_lends_no_names(corecut, tmp_path, build_id):
    for name, level in (("first", "-O1"), ("other", "-O2")):
        flags = [level, "-pthread", "-D_GNU_SOURCE", f"-Dburn={name}", f"-Wl,--build-id={build_id}"]
        build("native_chains.c", tmp_path / name, PROGRAMS / "native_bare.S", *flags)
    # A link gives each run a name of its own. The next waits until the recorder has seen this one.
    script = """runs=0; for n in first other first; do
        until [ $(grep -c /app$ /proc/$PPID/maps) -ge $runs ]; do sleep 0.05; done
        cp $n app; ln -sf app as-$n; ./as-$n thread; runs=$((runs + 1))
    done"""
    corecut("record", "--", "sh", "-c", script)
    seen = {(stack[0], stack[-1]) for stack in corecut.stacks() if stack[-1] in ("first", "other")}
    assert ("as-first", "first") in seen
    assert seen <= {("as-first", "first"), ("as-other", "other")}
