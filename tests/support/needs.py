"""What a test needs from the machine. Its lack skips the test by name, and fails it in CI."""

import os
import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
PROGRAMS = ROOT / "tests" / "programs"
LOADER = next(Path("/usr/lib").glob(f"{os.uname().machine}-linux-gnu/ld-linux*"), None)


def lacking(what):
    """Skips the test. Under CORECUT_REQUIRE_ALL, support.skips turns that into a failure."""
    pytest.skip(f"needs {what}")


def need_tool(*names):
    """The path of the first of these programs that is installed."""
    for name in names:
        if path := shutil.which(name):
            return path
    lacking(names[0])


def need_musl_loader():
    need_tool("musl-gcc")
    return next(Path("/lib").glob("ld-musl-*.so.1"))


def need_x86_64():
    if os.uname().machine != "x86_64":
        lacking("an x86-64 processor")


def folder_from(variable):
    """A folder of reference material, or None."""
    value = os.environ.get(variable)
    return Path(value).resolve() if value and os.path.isdir(value) else None


def need_folder(variable):
    return folder_from(variable) or lacking(f"{variable} to name a folder")


def corpus_cases(cases_in):
    """A test's parameters: what `cases_in` makes of the corpus, or one that says it is missing."""
    folder = folder_from("CORECUT_CORPUS")
    cases = cases_in(folder) if folder else [(None, "corpus")]
    return [pytest.param(value, id=name, marks=pytest.mark.corpus) for value, name in cases]
