"""The guest's kernel and its initial file system."""

import fcntl
import os
import re
import stat
import subprocess
import tempfile
from pathlib import Path

from support.needs import lacking, need_tool

KERNEL_PACKAGE = "linux-image-cloud-amd64"
UNUSED_PYTHON = {"test", "tests", "idlelib", "lib2to3", "tkinter", "distutils", "pydoc_data"}


def output_of(*command, **options):
    return subprocess.run(command, capture_output=True, text=True, **options).stdout


def guest_cache():
    cache = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "corecut-guest"
    cache.mkdir(parents=True, exist_ok=True)
    return cache


def fetch_kernel():
    """The folder of Debian's stock kernel, unpacked in the user's cache and never installed."""
    cache = guest_cache()
    depends = output_of(need_tool("apt-cache"), "depends", KERNEL_PACKAGE)
    package = re.search(r"Depends: (linux-image-\S+)", depends) or lacking(KERNEL_PACKAGE)
    with open(cache / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (cache / package[1]).exists():
            with tempfile.TemporaryDirectory(dir=cache) as scratch:
                subprocess.run(["apt-get", "-q", "download", package[1]], cwd=scratch, check=True)
                (archive,) = Path(scratch).glob("*.deb")
                subprocess.run(["dpkg-deb", "-x", archive, f"{scratch}/root"], check=True)
                os.rename(f"{scratch}/root", cache / package[1])
    return cache / package[1]


def modules_in_order(kernel, names):
    """The files of these modules, each after those it needs. A built-in one has no file."""
    files = {path.name.split(".")[0].replace("-", "_"): path for path in kernel.rglob("*.ko*")}
    ordered = {}

    def add(name):
        path = files.get(name.replace("-", "_"))
        if path and path not in ordered:
            content = path.read_bytes()
            if path.suffix == ".xz":
                content = subprocess.check_output(["xz", "-dc", path])
            for needed in re.search(rb"\0depends=([^\0]*)", content)[1].decode().split(","):
                add(needed)
            ordered[path] = content

    for name in names:
        add(name)
    return ordered


class Image:
    """A cpio archive in the kernel's "newc" format."""

    def __init__(self):
        self.entries = {}

    def add_folder(self, path, mode=0o755):
        path = Path(path)
        if path != path.parent and path not in self.entries:
            self.add_folder(path.parent)
            self.entries[path] = (stat.S_IFDIR | mode, 0, b"")

    def add(self, path, content, mode=0o755, modified=0):
        self.add_folder(Path(path).parent)
        self.entries[Path(path)] = (stat.S_IFREG | mode, modified, content)

    def add_file(self, source, path=None):
        """Keeps the file's time, which Python compares with that in its byte code."""
        source = Path(source)
        self.add(path or source, source.read_bytes(), modified=int(source.stat().st_mtime))

    def add_link(self, path, target):
        self.add_folder(Path(path).parent)
        self.entries[Path(path)] = (stat.S_IFLNK | 0o777, 0, os.fsencode(target))

    def add_tree(self, root, is_wanted):
        """Adds a root file system's files and links, by their paths in it."""
        for source in sorted(root.rglob("*")):
            path = "/" / source.relative_to(root)
            if not is_wanted(path) or path in self.entries:
                continue
            if source.is_symlink():
                self.add_link(path, os.readlink(source))
            elif source.is_file():
                self.add_file(source, path)

    def add_program(self, source, path=None):
        self.add_file(source, path)
        self.add_libraries_of(source)

    def add_libraries_of(self, *binaries):
        for library in re.findall(r"(/\S+) \(0x", output_of("ldd", *binaries)):
            if Path(library) not in self.entries:
                self.add_file(library)

    def add_library(self, name):
        """For one that is loaded on demand, if this machine has it."""
        for path in Path("/usr/lib/x86_64-linux-gnu").glob(name):
            self.add_program(path)

    def add_python(self, python):
        self.add_program(python)
        library = output_of(python, "-c", "import os; print(os.path.dirname(os.__file__))").strip()
        for folder, subfolders, names in os.walk(library):
            subfolders[:] = [n for n in subfolders if n not in UNUSED_PYTHON and "config-" not in n]
            for path in (Path(folder, name) for name in names):
                if path.suffix in (".py", ".pyc", ".so") and path.exists():
                    self.add_file(path)
        self.add_libraries_of(*Path(library).glob("lib-dynload/_ctypes.*.so"))

    def write(self, path):
        entries = [*self.entries.items(), ("TRAILER!!!", (0, 0, b""))]
        with open(path, "wb") as archive:
            for inode, (entry, (mode, modified, content)) in enumerate(entries, 1):
                name = os.fsencode(entry).lstrip(b"/") + b"\0"
                fields = [inode, mode, 0, 0, 1, modified, len(content), 0, 0, 0, 0, len(name), 0]
                for part in (b"070701" + b"".join(b"%08x" % n for n in fields) + name, content):
                    archive.write(part + b"\0" * (-len(part) % 4))
