"""AArch64 machines for support.guests.boot: Debian's own kernel and programs, with pointer
authentication and a cycle counter."""

import fcntl
import functools
import re
import shutil
import tarfile
import tempfile
from dataclasses import dataclass
from pathlib import Path

from debian_archive import Archive
from support.building import build
from support.guests.image import guest_cache
from support.needs import ROOT, need_tool
from support.running import run

MUSL_LOADER = "/lib/ld-musl-aarch64.so.1"
UNUSED = re.compile(
    r"/(boot|etc|var|usr/(share|include))(/|$)|/(modules|gconv|perl[^/]*|config-3[^/]*)(/|$)|\.a$"
)


@functools.lru_cache(maxsize=None)
def arm_corecut():
    """The program of `make dist`, cross-built."""
    need_tool("micromamba", "mamba", "conda")
    output = run("make", "dist", "ARCH=aarch64", cwd=ROOT).stdout
    with tarfile.open(ROOT / re.search(r"^Wrote (\S+),", output, re.M)[1]) as archive:
        (program,) = (member for member in archive if member.name.endswith("/corecut"))
        return archive.extractfile(program).read()


def arm_compiler():
    return need_tool("aarch64-linux-gnu-gcc", "aarch64-linux-gnu-gcc-12")


def build_for_arm(source, output, *flags):
    """With signed return addresses, and without frame pointers."""
    usual = ["-O2", "-mbranch-protection=standard", "-fomit-frame-pointer", "-D_GNU_SOURCE"]
    return build(source, output, *usual, *flags, compiler=arm_compiler())


@dataclass(frozen=True)
class ArmMachine:
    suite: str
    packages: tuple
    page_size: int

    qemu = "qemu-system-aarch64"
    # QEMU's own cipher for signatures is many times as quick as the standard one.
    options = ["-M", "virt", "-cpu", "max,pauth-impdef=on,sve=off"]
    console = "ttyAMA0"

    @property
    def root(self):
        """The packages, unpacked in the user's cache."""
        root = guest_cache() / "-".join([self.suite, *self.packages])
        with open(guest_cache() / "lock", "w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not root.exists():
                with tempfile.TemporaryDirectory(dir=guest_cache()) as scratch:
                    self.unpack(Path(scratch))
                    Path(scratch, "root").rename(root)
        return root

    def unpack(self, scratch):
        archive, root = Archive(scratch / "apt", self.suite, "aarch64"), scratch / "root"
        kernel, *others = self.packages
        depends = run("apt-cache", "-c", archive.folder / "apt.conf", "depends", kernel).stdout
        archive.unpack([re.search(r"Depends: (linux-image-\S+)", depends)[1]], root)
        archive.unpack(["busybox-static", "python3", *others], root, with_needs=True)
        archive.unpack(["libpython3-dev"], scratch / "headers", with_needs=True)
        shutil.copytree(scratch / "headers/usr/include", root / "usr/include", dirs_exist_ok=True)

    def kernel(self):
        return self.root

    def python_header_flags(self):
        include = self.root / "usr/include"
        return ["-shared", "-fPIC", f"-I{next(include.glob('python3*'))}", f"-idirafter{include}"]

    def musl_flags(self):
        (start,) = self.root.glob("usr/lib/*-musl/Scrt1.o")
        (library,) = (path for path in self.root.glob("**/*-musl/libc.so") if not path.is_symlink())
        flags = ["-nostdinc", f"-isystem{self.root}/usr/include/aarch64-linux-musl", "-nostdlib"]
        flags.append("-mno-outline-atomics")
        return [*flags, start, f"-L{library.parent}", "-lc", "-lgcc", f"-Wl,-I,{MUSL_LOADER}"]

    def fill(self, image, files):
        image.add_file(next(self.root.glob("**/bin/busybox")), "/bin/busybox")
        image.add("/usr/bin/corecut", arm_corecut())
        image.add_tree(self.root, lambda path: not UNUSED.search(str(path)))
        if not (self.root / "lib").exists():
            image.add_link("/lib", "usr/lib")
        for source in files:
            image.add_file(source, f"/programs/{Path(source).name}")


DEBIAN_12 = ArmMachine("bookworm", ("linux-image-cloud-arm64", "linux-perf", "musl-dev"), 4096)
# Its libraries and its Python 3.13 sign their return addresses, too.
DEBIAN_13 = ArmMachine("trixie", ("linux-image-arm64-16k",), 16384)
