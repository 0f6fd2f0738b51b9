"""A workload that drives --control."""

import functools
import os

from support.building import build
from support.unprivileged import open_folder


@functools.lru_cache(maxsize=None)
def controlled_program():
    return build("record/controlled.c", open_folder() / "controlled", "-O1", "-g")


def controlled(folder):
    """The end of a command line that starts switched off, with new pipes in `folder`."""
    os.mkfifo(folder / "control")
    os.mkfifo(folder / "ack")
    flags = ["-D", "-1", "--control", "fifo:control,ack"]
    return [*flags, "--", controlled_program(), "control", "ack"]
