"""Fetches and unpacks packages of any Debian release and architecture, without root."""

from __future__ import annotations

import os
import subprocess
import sys
from pathlib import Path
from typing import Iterable

KEYRING = Path("/usr/share/keyrings/debian-archive-keyring.gpg")
ARCHITECTURES = {"x86_64": "amd64", "aarch64": "arm64"}


def run(*command: str | Path, cwd: Path | None = None) -> str:
    """The command's output, which is shown only if it fails."""
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True, errors="replace")
    if done.returncode:
        sys.exit(f"{done.stdout}{done.stderr}This failed: {' '.join(map(str, command))}")
    return done.stdout


def mirror() -> str:
    found = [os.environ.get("DEBIAN_MIRROR", "")]
    found += run("apt-get", "indextargets", "--format", "$(REPO_URI)", "Label: Debian").split()
    return next(filter(None, found), "") or sys.exit(
        "apt knows no Debian mirror; run apt-get update, or set DEBIAN_MIRROR to a mirror's address"
    )


class Archive:
    """An apt with a state of its own in `folder`, which reaches the mirror as the machine does."""

    def __init__(self, folder: Path, suite: str, machine: str, kinds: Iterable[str] = ("deb",)):
        self.folder = folder
        for name in ("lists/partial", "archives/partial", "none"):
            (folder / name).mkdir(parents=True, exist_ok=True)
        (folder / "status").touch()
        line = f"[signed-by={KEYRING}] {mirror()} {suite} main\n"
        (folder / "sources.list").write_text("".join(f"{kind} {line}" for kind in kinds))
        settings = {
            "APT::Architecture": ARCHITECTURES[machine],
            "APT::Architectures": ARCHITECTURES[machine],
            "APT::Default-Release": "",
            "APT::Install-Recommends": "false",
            "APT::Sandbox::User": "root",
            "Acquire::Languages": "none",
            "Dir::Cache": folder,
            "Dir::Cache::pkgcache": "pkgcache.bin",
            "Dir::Etc::Preferences": folder / "status",
            "Dir::Etc::PreferencesParts": folder / "none",
            "Dir::Etc::SourceList": folder / "sources.list",
            "Dir::Etc::SourceParts": folder / "none",
            "Dir::State": folder,
            "Dir::State::status": folder / "status",
        }
        # The machine's hooks look after its own state.
        hooks = ("Pre-Invoke", "Post-Invoke", "Post-Invoke-Success")
        (folder / "apt.conf").write_text(
            "".join(f'{name} "{value}";\n' for name, value in settings.items())
            + "".join(f"#clear APT::Update::{hook};\n" for hook in hooks)
        )
        self.apt("update", "--error-on=any")

    def apt(self, *arguments: str, cwd: Path | None = None) -> None:
        run("apt-get", "-c", self.folder / "apt.conf", "-qq", *arguments, cwd=cwd)

    def unpack(self, packages: Iterable[str], root: Path, *, with_needs: bool = False) -> None:
        """Unpacks the packages into `root`. None of their scripts is run."""
        if with_needs:
            self.apt("install", "--download-only", *packages)
        else:
            self.apt("download", *packages, cwd=self.folder / "archives")
        root.mkdir(parents=True, exist_ok=True)
        for package in (self.folder / "archives").glob("*.deb"):
            run("dpkg-deb", "--extract", package, root)
            package.unlink()

    def fetch_sources(self, packages: Iterable[str], folder: Path) -> None:
        """Fetches the source packages from which these binary packages were built."""
        folder.mkdir(parents=True, exist_ok=True)
        self.apt("source", "--download-only", *packages, cwd=folder)
