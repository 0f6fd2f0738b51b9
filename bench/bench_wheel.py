"""The size of the wheel."""

import re
import subprocess
from pathlib import Path

from harness import show
from support.needs import ROOT


def run(folder: Path) -> None:
    output = subprocess.check_output(["make", "wheel"], cwd=ROOT, text=True)
    (wheel,) = re.findall(r"^Wrote (\S+),", output, re.M)
    show("the wheel", (ROOT / wheel).stat().st_size / 1e6, "MB", at_most=8)
