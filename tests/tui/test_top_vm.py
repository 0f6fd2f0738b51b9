"""top on a whole system, which is a guest's."""

import pytest

from support.guests.boot import run_guest
from support.report_text import sections_of

pytestmark = pytest.mark.vm

STEPS = {
    "system": """
        printf 'def spin():\\n    while True: pass\\nopen("ready", "w")\\nspin()\\n' > spin.py
        python3 spin.py &
        until test -e ready; do sleep 0.1; done
        corecut top -F 99 --no-idle --frames python --comms python3 --duration 4
        kill $!
    """,
}


def test_without_a_target_it_shows_the_system(tmp_path):
    step = run_guest(tmp_path, STEPS).step("system")
    assert sections_of(step.stdout)[-1].rows[0].text.endswith("python3 spin.py [p] spin")
