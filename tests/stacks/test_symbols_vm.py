"""Names in the modules of a stock kernel, which also moves from boot to boot."""

import re

import pytest

from support.guests.boot import run_guest

pytestmark = pytest.mark.vm

# The disk's driver, a module, is on the stack whenever this tracepoint fires.
WHAT = "-e block:block_rq_issue -c 1 -- dd if=/dev/vdb of=/dev/null bs=512 count=20 iflag=direct"
LIST = "script -F ip,sym,dso"
STEPS = {
    "mount": "mount -t tracefs tracefs /sys/kernel/tracing",
    "own": f"corecut record -o own.data {WHAT}; corecut {LIST} -i own.data",
    "peer": f"perf record -N --no-bpf-event -g -o peer.data {WHAT}; corecut {LIST} -i peer.data",
}


@pytest.fixture(scope="module")
def guest(tmp_path_factory):
    return run_guest(tmp_path_factory.mktemp("guest"), STEPS)


def driver_functions(listing):
    return set(re.findall(r"(\S+) \(.*virtio_blk.*\)", listing))


@pytest.mark.parametrize("recorder", ["own", "peer"])
def test_a_modules_functions_are_named(guest, recorder):
    names = driver_functions(guest.step(recorder).stdout)
    assert names
    assert all(name.startswith(("virtio_queue_rq", "virtblk_")) for name in names)


def test_only_corecuts_recording_takes_its_kernel_names_elsewhere(guest, corecut):
    listing = corecut(*LIST.split(), "-i", guest.folder / "own.data").stdout
    assert driver_functions(listing) == driver_functions(guest.step("own").stdout)
    assert "blk_mq_start_request" in listing
    result = corecut(*LIST.split(), "-i", guest.folder / "peer.data")
    assert "not from the running kernel" in result.stderr
    assert "blk_mq_start_request" not in result.stdout
