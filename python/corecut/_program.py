"""Finds and runs the corecut program that belongs to this package."""

from __future__ import annotations

import os

_PACKAGE = os.path.dirname(os.path.abspath(__file__))


class Error(Exception):
    """corecut could not do what was asked. The text gives the cause and a remedy."""


def program() -> str:
    """The path of the program. PATH is not searched, since it may lead to another version."""
    up = [os.path.normpath(os.path.join(_PACKAGE, *[os.pardir] * steps)) for steps in range(5)]
    places = [
        os.environ.get("CORECUT"),
        f"{up[1]}/bin/corecut",  # pip install --target
        f"{up[2]}/build/corecut",  # a checkout
        f"{up[4]}/bin/corecut",  # PREFIX/lib/python3.X/site-packages
    ]
    for place in places:
        if place and os.path.isfile(place):
            return place
    raise Error(
        f"the program that belongs to {_PACKAGE} is missing; install corecut again, or set "
        "CORECUT to the program's path"
    )


def run(*arguments: str) -> str:
    """The output of one command."""
    import subprocess

    command = [program(), *arguments]
    result = subprocess.run(
        command, stdin=subprocess.DEVNULL, capture_output=True, encoding="utf-8", errors="replace"
    )
    # Where the program ignores SIGCHLD, every status reads as 0.
    if result.returncode or not result.stdout:
        raise Error(result.stderr.strip() or f"corecut {arguments[0]} was killed")
    return result.stdout
