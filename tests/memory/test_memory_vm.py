"""A real kill for lack of memory, on Debian's stock kernel."""

import pytest

from support.guests.boot import run_guest
from support.memory import MB, bytes_under
from support.running import Corecut

pytestmark = pytest.mark.vm

PROGRAM = """
def leaks(): return bytearray(8 << 20)
def churns(): return len(bytes(1 << 20))
held = []
while True:
    held.append(leaks())
    churns()
    print(len(held), flush=True)
"""
RECORD = "corecut record -N --memory -o {0}.data -- python3 -S leak.py"
PREPARE = f"mkdir -p -m 777 open; cd open; echo '{PROGRAM}' > leak.py; "
STEPS = {
    "root": PREPARE + RECORD.format("root"),
    "user": PREPARE + f"su tester -c '{RECORD.format('user')}'",
    "log": "dmesg",
}


def test_recording_shows_who_held_the_memory(tmp_path):
    guest = run_guest(tmp_path, STEPS)
    assert guest.step("log").stdout.count("Out of memory: Killed process") == 2
    for name in ("root", "user"):
        count = int(guest.step(name, status=137).stdout.split()[-1])
        (path,) = (guest.folder / "open").glob(f"{name}.data*")
        live = bytes_under(Corecut(tmp_path), "live", "-i", path)
        assert count > 20 and count <= live["leaks"] // (8 * MB) <= count + 1
        assert live["churns"] < 2 * MB
