"""Builds the program that needs only an old glibc, and packs it into dist/.

Usage: build.py wheel|dist MACHINE [MESON_OPTION...]. No program for that machine is run.
"""

from __future__ import annotations

import base64
import hashlib
import io
import json
import re
import shutil
import subprocess
import sys
import tarfile
import time
import zipfile
from pathlib import Path
from typing import Dict

import tomllib

from debian_archive import ARCHITECTURES, run
from sysroot import CHECKOUT, GLIBC, HERE, LIBRARIES, Sysroot, need_program

DIST = CHECKOUT / "dist"
GLIBC_LIBRARIES = r"(lib(c|m|dl|rt|pthread)|ld-linux-[\w-]+)\.so\.\d"

Files = Dict[str, bytes]


def cross_file(sysroot: Sysroot) -> str:
    clang = need_program("clang", "clang", *(f"clang-{version}" for version in range(19, 13, -1)))
    flags = [
        "-D_GNU_SOURCE",
        "-include",
        f"{HERE}/glibc.h",
        "-Werror=implicit-function-declaration",
    ]
    return f"""\
[binaries]
c = {list(filter(None, [shutil.which("ccache"), *sysroot.compiler()]))!r}
ar = '{sysroot.triplet}-ar'
strip = '{sysroot.triplet}-strip'
pkgconfig = ['pkg-config', '--static']
clang = {[clang, "-nostdlibinc", *sysroot.include_flags()]!r}

[built-in options]
c_args = {flags!r}
c_link_args = {[f"-Wl,--version-script={HERE}/versions.map", "-Wl,--gc-sections"]!r}

[properties]
links_capstone = true
needs_exe_wrapper = true
sys_root = {str(sysroot.debian)!r}
pkg_config_libdir = {f"{sysroot.libraries}/pkgconfig"!r}

[host_machine]
system = 'linux'
cpu_family = '{sysroot.machine}'
cpu = '{sysroot.machine}'
endian = 'little'
"""


def build(sysroot: Sysroot, folder: Path, meson_options: list[str]) -> bytes:
    """The stripped program."""
    cross, text = folder / "cross.ini", cross_file(sysroot)
    if not (folder / "build.ninja").exists() or cross.read_text() != text:
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        cross.write_text(text)
        options = [f"--cross-file={cross}", "-Dmanual=false", "-Ddebug=false", *meson_options]
        run(need_program("meson", "meson"), "setup", folder, CHECKOUT, *options)
    if subprocess.run(["ninja", "-C", folder, "corecut"]).returncode:
        sys.exit(f"If glibc {GLIBC} lacks a name, add it to {HERE}/glibc.h.")

    # The linker falls back on this machine's libraries.
    for file in (folder / "corecut", *folder.glob("src/agent/*.so")):
        headers = run(f"{sysroot.triplet}-objdump", "--private-headers", file)
        for library in re.findall(r"NEEDED +(\S+)", headers):
            if not re.fullmatch(GLIBC_LIBRARIES, library):
                sys.exit(f"{file} needs {library}; add that to the list in {HERE}/sysroot.py")
    run(f"{sysroot.triplet}-strip", "-o", folder / "stripped", folder / "corecut")
    return (folder / "stripped").read_bytes()


def licences(sysroot: Sysroot, sources: str) -> Files:
    rows = "\n".join(f"    {library.name:<18}{library.licence}" for library in LIBRARIES)
    files = {
        "LICENSE": (CHECKOUT / "LICENSE").read_bytes(),
        "NOTICE": (HERE / "NOTICE").read_text().format(libraries=rows, sources=sources).encode(),
    }
    share = sysroot.debian / "usr/share"
    for library in LIBRARIES:
        notice = (share / "doc" / library.package / "copyright").read_bytes()
        files[f"libraries/{library.package.removesuffix('-dev')}"] = notice
    for name in ("GPL-2", "GPL-3", "LGPL-2", "LGPL-2.1", "LGPL-3"):
        files[f"common/{name}"] = (share / "common-licenses" / name).read_bytes()
    return files


def is_executable(data: bytes) -> bool:
    return data.startswith((b"\x7fELF", b"#!"))


def write_tar(path: Path, files: Files) -> None:
    """Writes the files under a folder of the archive's name, and a checksum beside it."""
    top = path.name.partition(".tar")[0]
    with tarfile.open(path, "w:gz" if path.suffix == ".gz" else "w") as archive:
        for name, data in files.items():
            entry = tarfile.TarInfo(f"{top}/{name}")
            entry.size, entry.mtime = len(data), int(time.time())
            entry.mode = 0o755 if is_executable(data) else 0o644
            archive.addfile(entry, io.BytesIO(data))
    checksum = hashlib.sha256(path.read_bytes()).hexdigest()
    Path(f"{path}.sha256").write_text(f"{checksum}  {path.name}\n")


def source_files(sysroot: Sysroot) -> Files:
    """All that it takes to link the program with other versions of the LGPL libraries."""
    if (CHECKOUT / ".git").exists():
        listed = run("git", "ls-files", "-z", "-co", "--exclude-standard", cwd=CHECKOUT)
        paths = [CHECKOUT / name for name in listed.split("\0")]
    else:
        tops = [top for top in CHECKOUT.iterdir() if not re.match("build|dist|debian", top.name)]
        paths = [path for top in tops for path in (top, *top.rglob("*"))]
    files = {str(path.relative_to(CHECKOUT)): path.read_bytes() for path in paths if path.is_file()}
    return files | {f"debian/{path.name}": path.read_bytes() for path in sysroot.sources.iterdir()}


def write_wheel(version: str, machine: str, program: bytes, notices: Files) -> Path:
    project = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())["project"]
    tag = f"py3-none-manylinux_{GLIBC.replace('.', '_')}_{machine}"
    about = f"corecut-{version}.dist-info"
    texts = {
        "METADATA": f"Metadata-Version: 2.1\nName: corecut\nVersion: {version}\n"
        f"Summary: {project['description']}\nRequires-Python: {project['requires-python']}\n"
        "License: MIT, with libraries under the LGPL and other licences; see licenses/NOTICE\n"
        f"Description-Content-Type: text/markdown\n\n{(CHECKOUT / project['readme']).read_text()}",
        "WHEEL": f"Wheel-Version: 1.0\nGenerator: corecut\nRoot-Is-Purelib: false\nTag: {tag}\n",
        "entry_points.txt": "".join(
            f"[{group}]\n" + "".join(f"{name} = {value}\n" for name, value in points.items())
            for group, points in project.get("entry-points", {}).items()
        ),
    }
    files = {f"corecut-{version}.data/scripts/corecut": program}
    for path in sorted((CHECKOUT / "python/corecut").rglob("*")):
        if path.suffix in (".py", ".pyi", ".typed"):
            files[str(path.relative_to(CHECKOUT / "python"))] = path.read_bytes()
    files |= {f"{about}/licenses/{name}": data for name, data in notices.items()}
    files |= {f"{about}/{name}": text.encode() for name, text in texts.items()}
    record = ""
    for name, data in files.items():
        digest = base64.urlsafe_b64encode(hashlib.sha256(data).digest()).decode().rstrip("=")
        record += f"{name},sha256={digest},{len(data)}\n"
    files[f"{about}/RECORD"] = f"{record}{about}/RECORD,,\n".encode()

    path = DIST / f"corecut-{version}-{tag}.whl"
    with zipfile.ZipFile(path, "w") as wheel:
        for name, data in files.items():
            entry = zipfile.ZipInfo(name)
            entry.external_attr = (0o100755 if is_executable(data) else 0o100644) << 16
            wheel.writestr(entry, data, zipfile.ZIP_DEFLATED)
    return path


def main() -> None:
    kind, machine, *meson_options = sys.argv[1:]
    if machine not in ARCHITECTURES:
        sys.exit(f"there is no build for {machine}; set ARCH to {' or '.join(ARCHITECTURES)}")
    sysroot = Sysroot(machine)
    sysroot.prepare()
    folder = CHECKOUT / f"build-portable-{machine}"
    program = build(sysroot, folder, meson_options)
    version = json.loads(run("meson", "introspect", "--projectinfo", folder))["version"]

    DIST.mkdir(exist_ok=True)
    sources = DIST / f"corecut-{version}-sources.tar"
    write_tar(sources, source_files(sysroot))
    notices = licences(sysroot, sources.name)
    if kind == "wheel":
        result = write_wheel(version, machine, program, notices)
    else:
        result = DIST / f"corecut-{version}-linux-{machine}.tar.gz"
        notices = {f"licenses/{name}": data for name, data in notices.items()}
        write_tar(result, {"corecut": program, **notices})
    print(f"Wrote {result.relative_to(CHECKOUT)}, {result.stat().st_size / 1e6:.1f} MB")


if __name__ == "__main__":
    main()
