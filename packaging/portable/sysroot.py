"""Prepares what the portable program is built against, in a cache outside the checkout.

glibc is conda-forge's old one. The other libraries are Debian 12's static ones, which call nothing
newer: the link would fail if they did. Two small ones are compiled from Debian's sources.
"""

from __future__ import annotations

import fcntl
import os
import shutil
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from debian_archive import KEYRING, Archive, run

HERE = Path(__file__).resolve().parent
CHECKOUT = HERE.parents[1]
GLIBC = "2.28"


@dataclass(frozen=True)
class Library:
    name: str
    package: str
    licence: str  # the one that corecut takes, where there is a choice
    notice_package: str = ""  # if `package` only links to its copyright file


LIBRARIES = [
    Library("bzip2", "libbz2-dev", "bzip2-1.0.6", "libbz2-1.0"),
    Library("Capstone", "libcapstone-dev", "BSD-3-Clause"),
    Library("elfutils' libdw", "libdw-dev", "LGPL-3.0-or-later"),
    Library("elfutils' libelf", "libelf-dev", "LGPL-3.0-or-later"),
    Library("Jansson", "libjansson-dev", "MIT"),
    Library("libbpf", "libbpf-dev", "BSD-2-Clause"),
    Library("libdeflate", "libdeflate-dev", "MIT"),
    Library("libiberty", "libiberty-dev", "LGPL-2.0-or-later; parts GPL with a linking exception"),
    Library("liblzma", "liblzma-dev", "public domain"),
    Library("libtraceevent", "libtraceevent-dev", "LGPL-2.1-only"),
    Library("ncurses", "libncurses-dev", "X11", "libtinfo6"),
    Library("zlib", "zlib1g-dev", "Zlib"),
    Library("Zstandard", "libzstd-dev", "BSD-3-Clause"),
    Library("Zycore", "libzycore-dev", "MIT"),
    Library("Zydis", "libzydis-dev", "MIT"),
]
# Headers, descriptions of terminals, and the texts of the common licences.
OTHER_PACKAGES = "libcurl4-openssl-dev libpfm4-dev linux-libc-dev ncurses-base base-files".split()
# These hold only constants of the kernel and of ELF, so the newer ones suit any glibc.
NEWER_HEADERS = ["elf.h", "bits/auxv.h", "bits/hwcap.h", "bits/siginfo-consts.h", "bits/syscall.h"]
TERMINALS = {"xterm_terminfo": "x/xterm-256color", "screen_terminfo": "s/screen-256color"}


def need_program(package: str, *names: str) -> str:
    return next(filter(None, map(shutil.which, names)), "") or sys.exit(
        f"{names[0]} is missing; install {package}"
    )


class Sysroot:
    def __init__(self, machine: str):
        self.machine = machine
        self.triplet = f"{machine}-linux-gnu"
        gcc = f"{self.triplet}-gcc"
        package = "gcc" if machine == os.uname().machine else f"gcc-{self.triplet}"
        self.gcc = need_program(package.replace("_", "-"), gcc, f"{gcc}-12")

        cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
        self.folder = (cache / "corecut" / machine).resolve()
        self.glibc = self.folder / "conda" / f"{machine}-conda-linux-gnu/sysroot"
        self.debian = self.folder / "debian"
        self.libraries = self.debian / "usr/lib" / self.triplet
        self.sources = self.folder / "sources"

    def include_flags(self) -> list[str]:
        folders = [self.debian / "usr/include", self.debian / "usr/include" / self.triplet]
        return [f"-isystem{folder}" for folder in folders]

    def compiler(self) -> list[str]:
        """A cross compiler looks in its own C library first, whatever --sysroot says."""
        own_headers = run(self.gcc, "-print-file-name=include").strip()
        return [
            *(self.gcc, f"--sysroot={self.glibc}", "-nostdinc", f"-isystem{own_headers}"),
            *(*self.include_flags(), f"-isystem{self.glibc}/usr/include"),
            *(f"-B{self.glibc}/usr/lib64", f"-B{self.libraries}"),
        ]

    def prepare(self) -> None:
        """Does nothing if the cache was made by today's recipe."""
        recipe = b"".join(
            path.read_bytes() for path in (HERE / "sysroot.py", *sorted(HERE.glob("*.c")))
        )
        stamp = self.folder / "recipe"
        self.folder.parent.mkdir(parents=True, exist_ok=True)
        with open(f"{self.folder}.lock", "w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if stamp.exists() and stamp.read_bytes() == recipe:
                return
            conda = need_program("micromamba, mamba or conda", "micromamba", "mamba", "conda")
            need_program("apt; the libraries come from Debian", "apt-get")
            if not KEYRING.exists():
                sys.exit(f"{KEYRING} is missing; install debian-archive-keyring")
            print(f"Fetching glibc {GLIBC} and the libraries into {self.folder}", flush=True)
            shutil.rmtree(self.folder, ignore_errors=True)
            with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor() as pool:
                glibc = pool.submit(self.fetch_glibc, conda)
                self.fetch_libraries(Path(scratch))
                glibc.result()
                self.adapt_libraries(Path(scratch))
            stamp.write_bytes(recipe)

    def fetch_glibc(self, conda: str) -> None:
        package = f"sysroot_linux-{self.machine.replace('x86_', '')}={GLIBC}"
        options = "--quiet --yes --no-deps --override-channels --channel conda-forge".split()
        run(conda, "create", *options, "--prefix", self.folder / "conda", package)

    def fetch_libraries(self, scratch: Path) -> None:
        archive = Archive(scratch / "apt12", "bookworm", self.machine, ["deb", "deb-src"])
        packages = [name for it in LIBRARIES for name in (it.package, it.notice_package) if name]
        archive.unpack(packages + OTHER_PACKAGES, self.debian)
        for shared in self.libraries.glob("*.so*"):
            shared.unlink()
        archive.unpack(["libc6-dev"], scratch / "libc")
        for header in NEWER_HEADERS:
            name = Path("usr/include", self.triplet if "/" in header else "", header)
            (self.debian / name).parent.mkdir(exist_ok=True)
            shutil.copy(scratch / "libc" / name, self.debian / name)
        archive.fetch_sources(["libzydis-dev"], scratch)
        # The LGPL asks for the very source of what is linked, and not every mirror still has that
        # of Debian 12's libtraceevent. So Debian 13's is compiled, and takes its place.
        copyleft = {it.package for it in LIBRARIES if "GPL" in it.licence}
        archive.fetch_sources(copyleft - {"libtraceevent-dev"}, self.sources)
        archive = Archive(scratch / "apt13", "trixie", self.machine, ["deb-src"])
        archive.fetch_sources(["libtraceevent"], self.sources)

    def adapt_libraries(self, scratch: Path) -> None:
        def add(library: str, sources: list[Path], *flags: str) -> None:
            run(*self.compiler(), "-O2", "-fPIE", *flags, "-c", *sources, cwd=scratch)
            objects = [f"{source.stem}.o" for source in sources]
            run(f"{self.triplet}-ar", "rcs", self.libraries / library, *objects, cwd=scratch)

        def unpack(name: str, folder: Path) -> Path:
            (description,) = folder.glob(f"{name}_*.dsc")
            run("dpkg-source", "--no-check", "--no-copy", "--extract", description, scratch / name)
            return scratch / name

        traceevent = unpack("libtraceevent", self.sources)
        headers = self.debian / "usr/include/traceevent"
        shutil.copytree(traceevent / "include/traceevent", headers, dirs_exist_ok=True)
        shutil.copy(
            traceevent / "debian/copyright", self.debian / "usr/share/doc/libtraceevent-dev"
        )
        (self.libraries / "libtraceevent.a").unlink()
        flags = ["-D_GNU_SOURCE", f"-I{headers}", f"-I{traceevent}/include"]
        add("libtraceevent.a", sorted(traceevent.glob("src/*.c")), *flags)

        zydis = unpack("zydis", scratch)  # Debian has no static one
        add("libZydis.a", sorted(zydis.glob("src/*.c")), f"-I{zydis}/src", "-DZYDIS_STATIC_BUILD")

        for name, entry in TERMINALS.items():
            described = self.debian / "lib/terminfo" / entry
            run(sys.executable, CHECKOUT / "tools/embed.py", scratch / f"{name}.c", described)
        run(f"{self.triplet}-ar", "d", self.libraries / "libtinfo.a", "fallback.o")
        terminals = [scratch / f"{name}.c" for name in TERMINALS]
        add("libtinfo.a", [HERE / "terminfo.c", *terminals], f"-I{CHECKOUT}/src")

        # corecut's JSON writer has functions of these names.
        renames = [f"--redefine-sym={name}=jansson_{name}" for name in ("json_null", "json_string")]
        run(f"{self.triplet}-objcopy", *renames, self.libraries / "libjansson.a")

        capstone = self.libraries / "libcapstone.a"
        members = run(f"{self.triplet}-ar", "t", capstone).split()
        others = [name for name in members if name.endswith("Module.o") and "AArch64" not in name]
        run(f"{self.triplet}-ar", "d", capstone, *others)
        add(capstone.name, [HERE / "capstone.c"])
