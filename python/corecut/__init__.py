"""Profiles one block of a running program. The corecut program does the work.

with corecut.record("slow.html") as recording:
    slow()
print(recording.summary())
"""

# pytest imports this package at every start, so its modules import all that is slow on demand.
import sys

from corecut._block import Recording, record
from corecut._program import Error, program

__all__ = ["Error", "Recording", "program", "record"]


def load_ipython_extension(shell: object) -> None:
    """Adds %%corecut. `%load_ext corecut` calls this, and so does an import in IPython."""
    from corecut._magic import register

    register(shell)


if _shell := getattr(sys.modules.get("IPython"), "get_ipython", lambda: None)():
    load_ipython_extension(_shell)
