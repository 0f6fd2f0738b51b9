"""Runs corecut as an ordinary user, and with system calls refused by seccomp."""

import atexit
import functools
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

from support.building import build
from support.running import CORECUT, PATIENCE

NOBODY = 65534
CALLS = {
    "x86_64": dict(perf_event_open=298, process_vm_readv=310, bpf=321, shmget=29, ptrace=101),
    "aarch64": dict(perf_event_open=241, process_vm_readv=270, bpf=280, shmget=194, ptrace=117),
}[os.uname().machine]


def open_folder():
    """A new folder that any user may work in, as pytest's own are not. Removed at exit."""
    folder = Path(tempfile.mkdtemp(prefix="corecut-test-"))
    folder.chmod(0o777)
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return folder


@functools.lru_cache(maxsize=None)
def open_programs():
    folder = open_folder()
    return shutil.copy(CORECUT, folder), build("record/refusing.c", folder / "refusing")


def refusing(*calls):
    """What to put before a command to deny it these system calls."""
    return [open_programs()[1], ",".join(str(CALLS[call]) for call in calls)] if calls else []


def ordinary_user():
    """The arguments for subprocess that give up root."""
    return {"user": NOBODY, "group": NOBODY, "extra_groups": []} if os.geteuid() == 0 else {}


def unprivileged_command(*arguments, refuse=()):
    return [*refusing(*refuse), open_programs()[0], *map(str, arguments)]


def run_unprivileged(folder, *arguments, refuse=(), status=0, **options):
    """Runs corecut in `folder`, which comes from open_folder()."""
    result = subprocess.run(
        unprivileged_command(*arguments, refuse=refuse),
        cwd=folder,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=PATIENCE,
        **ordinary_user(),
        **options,
    )
    assert status is None or result.returncode == status, (result.returncode, result.stderr)
    return result
