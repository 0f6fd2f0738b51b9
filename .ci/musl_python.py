#!/usr/bin/python3
"""Builds Debian 13's CPython for musl, which no package has, in the named folder."""

import os
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "packaging/portable"))
from debian_archive import Archive, run

OPTIONS = """CC=musl-gcc OPT=-Og PKG_CONFIG=false --disable-ipv6 --disable-test-modules
    --without-ensurepip --without-mimalloc --without-static-libpython"""

prefix = Path(sys.argv[1])
if not (prefix / "bin/python3").exists():
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        archive = Archive(scratch / "apt", "trixie", os.uname().machine, ["deb-src"])
        archive.fetch_sources(["python3.13"], scratch)
        run("tar", "-xf", next(scratch.glob("*.orig.tar.xz")), cwd=scratch)
        source = next(scratch.glob("Python-*"))
        # Debian's compiler names glibc even when it builds for musl, which configure refuses.
        run("sed", "-i", "s/$CC --print-multiarch/true/", source / "configure")
        run("./configure", f"--prefix={prefix}", *OPTIONS.split(), cwd=source)
        run("make", f"-j{os.cpu_count()}", cwd=source)
        run("make", "install", "COMPILEALL_OPTS=-x .", cwd=source)
