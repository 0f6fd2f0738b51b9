"""The walker remembers code from one sample to the next, and never for longer than it lives."""

import re

import pytest

from support.interpreters import need_python
from support.needs import PROGRAMS


@pytest.mark.parametrize("version", ["3.11", "3.14", "3.15"])
def test_a_caller_at_a_dead_ones_address_has_its_own_name(corecut, version):
    program = [need_python(version), PROGRAMS / "python/successors.py"]
    assert int(corecut("record", "-F", 2999, "--", *program).stdout) >= 12
    callers = set()
    for stack in corecut.stacks():
        if found := re.search(r"(even|odd)_+(\d+).*;spin_(even|odd)", ";".join(stack)):
            assert found[1] == found[3], stack
            callers.add(found[2])
    assert len(callers) >= 20
