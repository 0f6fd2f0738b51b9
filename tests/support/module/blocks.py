"""Runs programs that import corecut, from a copy of the package that any user can read."""

import collections
import functools
import json
import os
import shutil
import subprocess

from support.interpreters import need_python
from support.needs import PROGRAMS, ROOT
from support.running import CORECUT, PATIENCE, Corecut
from support.unprivileged import open_folder, ordinary_user, refusing

PACKAGE = ROOT / "python" / "corecut"


@functools.lru_cache(maxsize=None)
def installed():
    """The site-packages of an environment whose bin is not on PATH."""
    prefix = open_folder()
    packages = prefix / "lib" / "python3" / "site-packages"
    shutil.copytree(PACKAGE, packages / "corecut")
    (prefix / "bin").mkdir()
    shutil.copy(CORECUT, prefix / "bin" / "corecut")
    return packages


def environment(folder):
    return {"PATH": os.defpath, "HOME": str(folder), "PYTHONPATH": str(installed())}


class Scene(Corecut):
    """One run of a function of module/blocks.py, whose result is `told`."""

    def __init__(self, name, *arguments, python="system", as_user=True, refuse=(), status=0):
        super().__init__(open_folder())
        script = shutil.copy(PROGRAMS / "module" / "blocks.py", self.folder)
        result = subprocess.run(
            [*refusing(*refuse), need_python(python), script, name, *arguments],
            cwd=self.folder,
            env=environment(self.folder),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=PATIENCE,
            start_new_session=True,
            **(ordinary_user() if as_user else {}),
        )
        assert result.returncode == status, result.stderr
        self.stderr, self.told = result.stderr, json.loads(result.stdout or "null")

    def costs(self, *arguments):
        return totals_of(self, *arguments)


def totals_of(corecut, *arguments):
    """The weight under each Python function, by its bare name."""
    totals = collections.Counter()
    for stack, weight in corecut.stacks("--frames=python", *arguments, weight="period").items():
        totals.update({frame.rpartition(" (")[0]: weight for frame in stack})
    return totals
