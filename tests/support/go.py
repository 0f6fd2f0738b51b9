"""Builds the programs of tests/programs/go, and knows their true stacks."""

import functools
import os
import re
from pathlib import Path

from support.needs import PROGRAMS, folder_from, lacking
from support.running import run
from support.stack_shapes import ending_in, shapes
from support.unprivileged import open_folder

SOURCES = PROGRAMS / "go"
MAIN = "runtime.goexit runtime.main main.main"
SCENES = ["spin", "deep", "allocate", "clock", "grow", "signal"]
C_WORK = r"main\._Cfunc_c_work runtime\.cgocall runtime\.asmcgocall \S+ c_work c_spin"
CALLBACK = (
    r"c_calls_back Callback crosscall2 (runtime\.cgocallback\w* )+_cgoexp_\w+ (main\.Callback )?"
    r"main\.bigFrame"
)


def find_go(which):
    if which == "debian":
        found = sorted(Path("/usr/lib").glob("go-*/bin/go"))
    else:
        folders = [folder_from("CORECUT_INTERPRETERS"), Path("/usr/local")]
        found = [path for folder in folders if folder for path in folder.glob("go/bin/go")]
    return found[0] if found else lacking(f"{which} Go")


@functools.cache
def go_build(which, package, *flags, **variables):
    """Each other set of flags for the compiler builds the runtime anew, so there are few."""
    folder = open_folder()
    settings = {"CGO_ENABLED": "1", "CC": "cc", "GOFLAGS": "-buildvcs=false", "GOPROXY": "off"}
    environment = {**os.environ, **settings, **variables}
    environment.pop("GOROOT", None)
    if not os.access(Path.home(), os.W_OK):
        environment["GOCACHE"] = str(folder / "cache")
    output = folder / package
    trimming = ["-trimpath"] if which == "current" else []
    command = [find_go(which), "build", *trimming, *flags, "-o", output, f"./{package}"]
    run(*command, cwd=SOURCES, env=environment)
    return output


def settled(corecut, *options):
    """The stacks without a mark. Only early ones, taken before Go was found, may have one."""
    late = shapes(corecut, "--no-inline", "--time", "75%-100%", *options)
    assert [s for s in ending_in(late, "c_spin") | ending_in(late, "main.spin") if "[" in s] == []
    return [shape for shape in shapes(corecut, "--no-inline", *options) if "[" not in shape]


def ring_for_scenes(cpus):
    """Holds all of the deep scene's stacks, so that a recorder which is held up drops none."""
    return ["-m", f"{max(128 // cpus, 1)}M"]


def check_scenes(found):
    deep = f"{MAIN} {'main.descend ' * 1001}main.main.func1 main.repeat main.spin"
    assert ending_in(found, "main.spin") == {f"{MAIN} main.repeat main.spin", deep}
    for passage in [
        rf"{MAIN} main.repeat main.allocate .*runtime.systemstack ",
        rf"{MAIN} main.repeat main.readClock time.Now .*(vdso|__kernel_clock)",
        r"runtime.goexit main.grow.func1 (main.descend )+runtime.morestack runtime.newstack",
        rf"{MAIN} main.repeat main.signalSelf .*runtime.sigtramp ",
    ]:
        assert any(re.match(passage, shape) for shape in found), passage


def check_cgo(found):
    goroutine = r"runtime\.goexit (main\.main\.\w+ )?main\.callC"
    entered = (
        rf"({goroutine} main\._Cfunc_c_calls_back runtime\.cgocall runtime\.asmcgocall \S+"
        rf"|[^[]+ c_thread) {CALLBACK}"
    )
    in_c, in_go = ending_in(found, "c_spin"), ending_in(found, "main.spin")
    assert in_go
    assert [shape for shape in in_go if not re.fullmatch(rf"{entered} main\.spin", shape)] == []
    assert [s for s in in_c if not re.fullmatch(rf"({goroutine}|{entered}) {C_WORK}", s)] == []
    assert any(re.fullmatch(rf"{entered} {C_WORK}", shape) for shape in in_c)
