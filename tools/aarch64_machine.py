#!/usr/bin/python3
"""Runs the README's commands on an emulated AArch64 with Debian 13, as a user with sudo.

The machine's disk is made in FOLDER and kept, so the next run builds only what has changed in this
work tree. It has no network. This needs root, and Linux 6.7 or later.
"""

from __future__ import annotations

import argparse
import os
import shlex
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
sys.path[:0] = [str(ROOT / "tests"), str(ROOT / "packaging/portable")]

from debian_archive import Archive, mirror, run  # noqa: E402
from support.guests.arm import ArmMachine  # noqa: E402
from support.guests.image import Image, modules_in_order  # noqa: E402

# Larger pages and pointer authentication are left to make test-vm.
MACHINE = ArmMachine("trixie", ("linux-image-cloud-arm64",), 4096)
PROCESSOR = "neoverse-n1"
TREE = "/home/user/corecut"

# The packages' own scripts run under QEMU. Only this user namespace sees the handler for them.
PREPARE = f"""
mount --mkdir -t binfmt_misc none handlers
sed "s|/usr/libexec/[^:]*|$PWD/qemu/usr/bin/qemu-aarch64|" \\
    qemu/usr/share/qemu/binfmt.d/qemu-aarch64.conf >handlers/register
export QEMU_CPU={PROCESSOR}
if [ ! -d root/home/user ]; then
    mmdebstrap --mode=root --skip=check/qemu --arch=arm64 --variant=minbase \\
        --aptopt="$(apt-config dump | grep -E '^Acquire::(https?::|Check-|Retries)' || echo //)" \\
        --dpkgopt=force-unsafe-io --include="$packages" {MACHINE.suite} root "$mirror"
    echo "user ALL=(ALL) NOPASSWD: ALL" >root/etc/sudoers.d/user
    echo 127.0.0.1 localhost guest >root/etc/hosts
    chroot root useradd --create-home --shell /bin/bash user
fi
git -C "$source" ls-files -z --cached --others --exclude-standard -- :!node_modules |
    rsync --checksum --links --perms --from0 --files-from=- --ignore-missing-args \\
        --owner --group --chown=1000:1000 --mkpath "$source" root{TREE}
"""
START = """#!/bin/busybox sh
/bin/busybox --install -s /bin
mount -t devtmpfs devtmpfs /dev
for module in /modules/*; do test -e $module && insmod $module; done
mount -t ext4 /dev/vda /root
cp /run /root/sbin/init
mount --move /dev /root/dev
ip link set lo up
hostname guest
exec switch_root /root /sbin/init
"""
RUN = f"""#!/bin/bash
export PATH=/usr/sbin:/usr/bin
mount -t proc proc /proc
mount -t sysfs sysfs /sys
mount -t cgroup2 cgroup2 /sys/fs/cgroup
mount -t tracefs tracefs /sys/kernel/tracing
mount --mkdir -t devpts devpts /dev/pts
mount --mkdir -t tmpfs tmpfs /dev/shm
# The emulated interrupts are so slow that the kernel would lower the rate.
echo 0 >/proc/sys/kernel/perf_cpu_time_max_percent
ln -s /proc/self/fd /dev/fd
ln -s fd/0 /dev/stdin; ln -s fd/1 /dev/stdout; ln -s fd/2 /dev/stderr
runuser --login user -c "cd {TREE} && $command" </dev/null 2>&1 | cat
echo "${{PIPESTATUS[0]}}" >/status
sync
echo u >/proc/sysrq-trigger
echo o >/proc/sysrq-trigger
sleep infinity
"""


def listed_packages() -> list[str]:
    """The first choice on each line is Debian 13's."""
    lists = (ROOT / "packaging" / name for name in ("build-packages", "test-packages"))
    lines = (line for path in lists for line in path.read_text().splitlines())
    return [line.split("|")[0] for line in lines if not line.startswith("#")]


def script(text: str, **variables: object) -> str:
    first, _, rest = text.partition("\n")
    settings = (f"{name}={shlex.quote(str(value))}" for name, value in variables.items())
    return "\n".join([first, *settings, rest])


def run_beside_disk(text: str) -> None:
    """With the disk mounted on `root`, in a user namespace where every user keeps their number."""
    mount = 'mount --mkdir -o loop disk root && rm -f root/status && exec "$@"'
    command = ["unshare", "--mount", "sh", "-c", mount, "-"]
    command += ["unshare", "--user", "sh", "-c", 'echo; read -r _; exec "$@" >&2', "-"]
    command += ["unshare", "--mount", "--pid", "--kill-child", "--mount-proc", "sh", "-ec", text]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as shell:
        if shell.stdout and shell.stdout.readline():
            for name in "uid_map", "gid_map":
                Path(f"/proc/{shell.pid}/{name}").write_text("0 0 65536\n")
        shell.communicate(b"\n")
    if shell.returncode:
        sys.exit("The machine's disk could not be prepared; the cause is above.")


def prepare_disk(more_packages: list[str]) -> None:
    if not Path("qemu").exists():
        archive = Archive(Path.cwd() / "apt", MACHINE.suite, os.uname().machine)
        archive.unpack(["qemu-user"], Path("qemu"))
    if not Path("disk").exists():
        run("mkfs.ext4", "disk", "30G")
    packages = ",".join(["make", "sudo", *listed_packages(), *more_packages])
    run_beside_disk(script(PREPARE, packages=packages, mirror=mirror(), source=ROOT))


def write_initrd(command: str, modules: list[str]) -> None:
    image = Image()
    image.add_folder("/dev")
    image.add_folder("/root")
    image.add("/init", START.encode())
    image.add("/run", script(RUN, command=command).encode())
    image.add_file(next(MACHINE.root.glob("**/bin/busybox")), "/bin/busybox")
    for number, content in enumerate(modules_in_order(MACHINE.root, modules).values()):
        image.add(f"/modules/{number:02}.ko", content)
    image.write("initrd")


def boot(command: str, kernel: Path | None) -> int:
    write_initrd(command, [] if kernel else ["virtio_pci", "virtio_blk", "crc32c_generic", "ext4"])
    qemu = [
        MACHINE.qemu,
        "-M",
        "virt",
        "-cpu",
        PROCESSOR,
        "-accel",
        "tcg,thread=multi",
        "-smp",
        "2",
    ]
    qemu += ["-m", "6G", "-nodefaults", "-display", "none", "-serial", "stdio", "-no-reboot"]
    image = kernel or next(MACHINE.root.glob("boot/vmlinuz-*"))
    qemu += ["-kernel", str(image), "-initrd", "initrd"]
    qemu += ["-append", f"console={MACHINE.console} quiet panic=-1 mitigations=off"]
    qemu += ["-drive", "file=disk,format=raw,if=virtio,cache=unsafe"]
    subprocess.run(qemu, stdin=subprocess.DEVNULL, check=True)
    status = run("debugfs", "-R", "cat /status", "disk")
    return int(status) if status else sys.exit("The machine stopped before the command ended.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("command", nargs="?", default="make demo && make test")
    parser.add_argument("--include", nargs="*", default=[], help="more packages, for a new disk")
    parser.add_argument("--kernel", type=Path, help="another one, with virtio and ext4 built in")
    options = parser.parse_intermixed_args()
    kernel = options.kernel and options.kernel.resolve()
    options.folder.mkdir(parents=True, exist_ok=True)
    os.chdir(options.folder)
    prepare_disk(options.include)
    sys.exit(boot(options.command, kernel))


if __name__ == "__main__":
    main()
