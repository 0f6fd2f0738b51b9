"""Runs shell scripts as root on Debian's stock kernel, under QEMU without KVM.

The guest has two CPUs, loopback, a scratch disk /dev/vdb and no network. It holds busybox, corecut,
perf, python3, and the user "tester" (1000). Scripts run in /out, whose files come back to the host.
It is an x86-64 with this machine's programs, unless another `machine` is given.
"""

import subprocess
import tarfile
import warnings
from dataclasses import dataclass
from pathlib import Path

from support.guests.image import Image, fetch_kernel, modules_in_order
from support.needs import need_tool
from support.running import CORECUT

MODULES = ["virtio_pci", "virtio_blk"]
DISK_SIZE = 256 << 20
STEP_SECONDS = 150
KERNEL_ARGUMENTS = (
    "quiet panic=-1 mitigations=off no_timer_check softlockup_panic=1 watchdog_thresh=30"
)

INIT = f"""#!/bin/busybox sh
/bin/busybox --install -s /bin
export PATH=/usr/bin:/bin HOME=/root
mount -t proc proc /proc
mount -t sysfs sysfs /sys
mount -t devtmpfs devtmpfs /dev
mount -t cgroup2 cgroup2 /sys/fs/cgroup
# As systemd does. Until the first such write, new groups lack the perf_event controller.
echo +pids >/sys/fs/cgroup/cgroup.subtree_control
mkdir -m 1777 /dev/shm
ip link set lo up
for module in $(cat /etc/modules); do insmod $module; done
cd /out
for step in $(cat /etc/steps); do
    echo "step $step at $(cut -d' ' -f1 /proc/uptime) s"
    timeout -s KILL {STEP_SECONDS} sh -e /steps/$step </dev/null >$step.stdout 2>$step.stderr
    echo $? >$step.status
done
tar -cf /dev/vda .
sync
poweroff -f
"""


@dataclass
class Step:
    status: int
    stdout: str
    stderr: str


@dataclass
class Guest:
    folder: Path  # what the scripts left in /out

    def step(self, name, status=0):
        """What a script printed. `status=None` accepts any exit status."""
        code, stdout, stderr = (
            (self.folder / f"{name}.{part}").read_text(errors="replace")
            for part in ("status", "stdout", "stderr")
        )
        assert status is None or int(code) == status, (name, code, stdout, stderr)
        return Step(int(code), stdout, stderr)


class HostLike:
    """A machine says how QEMU emulates it, and brings its kernel and programs."""

    qemu = "qemu-system-x86_64"
    options = []
    console = "ttyS0"

    def kernel(self):
        return fetch_kernel()

    def fill(self, image, files):
        image.add_program(need_tool("busybox"), "/bin/busybox")
        image.add_program(CORECUT, "/usr/bin/corecut")
        image.add_program(need_tool("perf"), "/usr/bin/perf")
        image.add_library("libcurl.so.4")
        image.add_python("/usr/bin/python3")
        for source in files:
            image.add_program(source, f"/programs/{Path(source).name}")


def make_image(machine, kernel, steps, files, modules):
    image = Image()
    for folder in ("/proc", "/sys", "/dev", "/root"):
        image.add_folder(folder)
    for folder in ("/tmp", "/out", "/home/tester"):
        image.add_folder(folder, 0o1777)
    image.add("/init", INIT.encode())
    image.add(
        "/etc/passwd", b"root:x:0:0::/root:/bin/sh\ntester:x:1000:1000::/home/tester:/bin/sh\n"
    )
    image.add("/etc/group", b"root:x:0:\ntester:x:1000:\n")
    machine.fill(image, files)
    paths = []
    for source, content in modules_in_order(kernel, [*MODULES, *modules]).items():
        paths.append(f"/modules/{source.name}".replace(".ko.xz", ".ko"))
        image.add(paths[-1], content)
    image.add("/etc/modules", "\n".join(paths).encode())
    image.add("/etc/steps", "\n".join(steps).encode())
    for name, script in steps.items():
        image.add(f"/steps/{name}", script.encode())
    return image


def run_guest(folder, steps, files=(), modules=(), timeout=900, machine=None):
    """Boots once and runs `steps`, a dict of name to script. `files` appear in /programs."""
    machine = machine or HostLike()
    qemu, kernel = need_tool(machine.qemu), machine.kernel()
    initrd, results, scratch = (Path(folder, name) for name in ("initrd", "results", "scratch"))
    make_image(machine, kernel, steps, files, modules).write(initrd)
    command = [qemu, "-accel", "tcg,thread=multi", "-smp", "2", "-m", "1024", "-nodefaults"]
    command += ["-display", "none", "-serial", f"file:{folder}/console", "-no-reboot"]
    command += ["-kernel", next(kernel.glob("boot/vmlinuz-*")), "-initrd", initrd]
    command += ["-append", f"console={machine.console} {KERNEL_ARGUMENTS}", *machine.options]
    for disk in (results, scratch):
        command += ["-drive", f"file={disk},format=raw,if=virtio,cache=unsafe"]
    # On rare occasions both emulated CPUs lock up, even with no BPF program attached.
    for _ in range(2):
        for disk in (results, scratch):
            with open(disk, "wb") as file:
                file.truncate(DISK_SIZE)
        subprocess.run(command, check=True, timeout=timeout, stdin=subprocess.DEVNULL)
        console = Path(folder, "console").read_text(errors="replace")
        if "Kernel panic - not syncing: softlockup" not in console:
            break
        warnings.warn(f"the guest locked up:\n{console}", stacklevel=2)
    with tarfile.open(results) as archive:
        members = [member for member in archive if member.isfile()]
        assert members, console
        archive.extractall(Path(folder, "out"), members)
    for file in (initrd, results, scratch):
        file.unlink()
    return Guest(Path(folder, "out"))
