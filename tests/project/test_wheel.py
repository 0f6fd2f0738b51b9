"""The wheel and the archive work offline on systems that have nothing but glibc and Python."""

import json
import os
import re
import shutil
import subprocess
import tarfile
import zipfile
from pathlib import Path

import pytest

from debian_archive import Archive
from support.interpreters import need_python
from support.needs import ROOT, lacking, need_tool
from support.running import run
from support.terminal import Terminal
from sysroot import Sysroot

pytestmark = [pytest.mark.packaging, pytest.mark.timeout(1800)]

MACHINE = os.uname().machine
USERS = {"root": 0, "user": 4242}
# 0.4 s of CPU time in a thread, and 64 MB that stay.
APP = """
import threading, time

def hoard():
    return [bytes(1 << 20) for _ in range(64)]

def busy():
    while time.thread_time() < 0.4:
        sum(range(20000))

kept = hoard()
thread = threading.Thread(target=busy)
thread.start()
thread.join()
"""
# The new network namespace has no way out, and the mounts end with the command.
ENTER = """
root=$1 lent=$2 && shift 2
for folder in /dev /proc /sys $lent; do
    mkdir -p "$root$folder" && mount --rbind $folder "$root$folder" || exit
done
exec "$@"
"""


def made(target, machine=MACHINE):
    need_tool("micromamba", "mamba", "conda")
    output = run("make", target, f"ARCH={machine}", cwd=ROOT).stdout
    return ROOT / re.search(r"^Wrote (\S+),", output, re.M)[1]


@pytest.fixture(scope="module")
def wheel():
    return made("wheel")


@pytest.fixture(scope="module")
def archive():
    return made("dist")


class System:
    """A root folder, in which commands run as one of USERS."""

    def __init__(self, root, python, lent=""):
        self.root, self.python, self.lent = root, python, lent
        (root / "tmp").mkdir(exist_ok=True)
        (root / "tmp").chmod(0o1777)
        for user, uid in USERS.items():
            (root / "home" / user).mkdir(parents=True)
            (root / "home" / user / "app.py").write_text(APP)
            os.chown(root / "home" / user, uid, uid)

    def command(self, user, *command, variables=()):
        home, uid = f"/home/{user}", USERS[user]
        return [
            *("unshare", "--mount", "--net", "sh", "-c", ENTER, "-", self.root, self.lent),
            *("env", "-i", f"HOME={home}", "PATH=/usr/bin", *variables, need_tool("unshare")),
            *(f"--root={self.root}", f"--wd={home}", f"--setuid={uid}", f"--setgid={uid}"),
            *command,
        ]

    def run(self, user, *command, **options):
        return run(*self.command(user, *command, **options), stdin=subprocess.DEVNULL)


def debian_system(suite, folder):
    root = folder / "root"
    archive = Archive(folder / "apt", suite, MACHINE)
    archive.unpack(["python3", "python3-pip"], root, with_needs=True)
    for name in ("lib", "lib64"):
        if not (root / name).exists():
            (root / name).symlink_to(f"usr/{name}")
    # pip loads this even offline, and a package's script would have made it.
    certificate = min((root / "usr/share/ca-certificates").rglob("*.crt"))
    shutil.copy(certificate, root / "etc/ssl/certs/ca-certificates.crt")
    return System(root, "/usr/bin/python3")


def oldest_system(folder):
    """The glibc that the tag names, with a Python that brings its other libraries."""
    python = Path(need_python("3.8", "pip"))
    if not (python.parents[1] / "conda-meta").exists():
        lacking("conda-forge's Python 3.8")
    root = folder / "root"
    (root / "lib64").mkdir(parents=True)
    (root / "lib").symlink_to("lib64")
    for library in (Sysroot(MACHINE).glibc / "lib64").glob("*.so*"):
        shutil.copy(library, root / "lib64", follow_symlinks=False)
    system = System(root, python, lent=python.parents[1])
    version = system.run(
        "user", python, "-c", "import os; print(os.confstr('CS_GNU_LIBC_VERSION'))"
    )
    assert version.stdout == "glibc 2.28\n"
    return system


@pytest.fixture(scope="module")
def systems(wheel, tmp_path_factory):
    """Makes each system once, and installs the wheel there for each user."""
    if os.geteuid():
        lacking("root")
    known = {}

    def find(name):
        if name not in known:
            folder = tmp_path_factory.mktemp(name)
            system = oldest_system(folder) if name == "oldest" else debian_system(name, folder)
            shutil.copy(wheel, system.root / "tmp")
            pip = [
                system.python,
                "-m",
                "pip",
                "install",
                "--user",
                "--no-index",
                f"/tmp/{wheel.name}",
            ]
            for user in USERS:
                system.run(user, *pip, variables=["PIP_BREAK_SYSTEM_PACKAGES=1"])
            known[name] = system
        return known[name]

    yield find
    for system in known.values():
        shutil.rmtree(system.root)


@pytest.mark.parametrize("user", USERS)
@pytest.mark.parametrize("name", ["bookworm", "trixie", "oldest"])
def test_the_wheel_works_on_a_bare_system(systems, name, user):
    system = systems(name)

    def corecut(*arguments):
        return system.run(user, ".local/bin/corecut", *arguments)

    def under(function, *options):
        rows = corecut("export", "--format", "folded", *options).stdout.splitlines()
        return sum(int(row.split()[-1]) for row in rows if f";{function} (app.py)" in row)

    recorded = corecut("record", "--", system.python, "app.py")
    assert ("use corecut --sudo" in recorded.stderr) == (user == "user")
    assert under("busy", "--weight", "period") > 0.2e9
    assert " busy " in corecut("summary").stdout
    assert "func, busy" in corecut("cpudist", "--", system.python, "app.py").stdout

    corecut("record", "--memory", "--", system.python, "app.py")
    assert under("hoard", "-e", "live-bytes", "--weight", "period") == pytest.approx(64 << 20, 0.2)

    block = "import corecut\nwith corecut.record('block.data'): import app"
    system.run(user, system.python, "-c", block)
    assert under("busy", "-i", "block.data", "--weight", "period") > 0.1e9


def test_an_agent_offers_no_function_that_the_old_glibc_lacks(systems):
    system = systems("oldest")
    names = "close_range closefrom execveat pthread_cond_clockwait sem_clockwait poll".split()
    script = f"import ctypes; print(*(n for n in {names} if hasattr(ctypes.CDLL(None), n)))"
    command = [".local/bin/corecut", "record", "--method", "agent", "--", system.python]
    assert system.run("user", *command, "-c", script).stdout == "poll\n"


def test_an_agent_enters_a_program_with_an_older_glibc_than_the_machines(archive, tmp_path):
    sysroot = Sysroot(MACHINE)
    (loader,) = sysroot.glibc.glob("lib64/ld-linux*")
    link = [f"-Wl,-I,{loader}", f"-Wl,--disable-new-dtags,-rpath,{loader.parent}"]
    source = "#include <time.h>\nint main(void) { while (clock() < CLOCKS_PER_SEC / 5); }"
    run(*sysroot.compiler(), "-xc", "-", *link, "-o", tmp_path / "old", input=source)
    run("tar", "xf", archive, "--strip-components=1", cwd=tmp_path)
    run("./corecut", "record", "--method", "agent", "--", "./old", cwd=tmp_path)
    assert ";main" in run("./corecut", "export", "--format", "folded", cwd=tmp_path).stdout


@pytest.mark.parametrize("kind", ["xterm-kitty", "tmux-256color"])
def test_the_browser_needs_no_terminfo(systems, tmp_path, kind):
    system = systems("oldest")
    system.run("user", ".local/bin/corecut", "record", "--", system.python, "app.py")
    report = system.command("user", ".local/bin/corecut", "report", variables=[f"TERM={kind}"])
    with Terminal(report, tmp_path) as terminal:
        terminal.wait_for("busy", "quit")
        terminal.press("q")
        terminal.wait_for_exit()


def test_auditwheel_agrees_with_the_tag(wheel, tmp_path):
    assert re.fullmatch(rf"corecut-[\d.]+-py3-none-manylinux_2_28_{MACHINE}\.whl", wheel.name)
    run(need_python("system", "pip"), "-m", "pip", "install", "--target", tmp_path, "auditwheel")
    shown = run(need_python(), "-m", "auditwheel", "show", wheel, cwd=tmp_path).stdout
    assert f'following platform tag: "manylinux_2_28_{MACHINE}"' in " ".join(shown.split())


def test_the_wheel_holds_the_package_and_the_licences(wheel):
    with zipfile.ZipFile(wheel) as content:
        files = {re.sub(r".*\.dist-info/", "", it): content.read(it) for it in content.namelist()}
    package = run("git", "ls-files", "corecut", cwd=ROOT / "python").stdout.split()
    assert {"corecut/py.typed", *package} <= set(files)
    assert b"[pytest11]\ncorecut" in files["entry_points.txt"]
    assert b"LESSER GENERAL PUBLIC LICENSE" in files["licenses/common/LGPL-3"]
    assert b"Red Hat" in files["licenses/libraries/libdw"]

    (sources,) = re.findall(r"\S+-sources\.tar", files["licenses/NOTICE"].decode())
    with tarfile.open(wheel.with_name(sources)) as content:
        names = "\n".join(content.getnames())
    assert "/src/cli/main.c" in names
    for library in ("elfutils", "libiberty", "libtraceevent"):
        assert re.search(rf"/debian/{library}_.*\.orig\.tar", names)


def test_the_archive_holds_the_wheels_program(wheel, archive, tmp_path):
    run("sha256sum", "--check", f"{archive.name}.sha256", cwd=archive.parent)
    run("tar", "xf", archive, "--strip-components=1", cwd=tmp_path)
    assert (tmp_path / "licenses/NOTICE").exists()
    assert json.loads(run(tmp_path / "corecut", "doctor", "--json").stdout)["checks"]
    with zipfile.ZipFile(wheel) as content:
        (name,) = (name for name in content.namelist() if name.endswith("scripts/corecut"))
        assert content.read(name) == (tmp_path / "corecut").read_bytes()
