"""Each way of installing gives a corecut that works without the checkout."""

import os
import re
import shutil
import subprocess

import pytest

from support import running
from support.interpreters import need_python
from support.needs import ROOT, need_tool

pytestmark = [pytest.mark.packaging, pytest.mark.timeout(1200)]

BUSY = "def busy(): return sum(n * n for n in range(2000000))\nbusy()\n"


def run(*command, **options):
    return running.run(*command, **options).stdout


def check_works(program, folder):
    (folder / "busy.py").write_text(BUSY)
    run(program, "record", "--", need_python(), "busy.py", cwd=folder)
    assert re.search(r"\[p\] busy", run(program, "report", "--stdio", cwd=folder))
    assert "func, busy" in run(program, "cpudist", "--", need_python(), "busy.py", cwd=folder)


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """Installs in every way from a copy of the checkout, and then removes the copy."""
    folder = tmp_path_factory.mktemp("installed")
    copy = folder / "checkout"
    listed = run("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=ROOT)
    for name in listed.split("\0")[:-1]:
        if (ROOT / name).exists():
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, copy / name)
    identity = ["-c", "user.name=test", "-c", "user.email=test@localhost"]
    for arguments in (["init"], ["add", "."], [*identity, "commit", "-m", "Copy"]):
        run("git", *arguments, cwd=copy)

    run("make", "install", "deb", f"PREFIX={folder}/prefix", cwd=copy)
    run("make", "install", "PREFIX=~/.local", cwd=copy, env={**os.environ, "HOME": str(folder)})
    for target, stage in (("install", "staged"), ("install", "gone"), ("uninstall", "gone")):
        run("make", target, "PREFIX=/opt/some where", f"DESTDIR={folder / stage}", cwd=copy)
    (package,) = (copy / "build").glob("*.deb")
    shutil.copy(package, folder / "corecut.deb")

    run(need_python("system", "ensurepip"), "-m", "venv", folder / "env")
    run(folder / "env/bin/pip", "install", f"git+file://{copy}")
    shutil.rmtree(copy)
    return folder


def test_make_install(installed, tmp_path):
    check_works(installed / "prefix/bin/corecut", tmp_path)


def test_a_tilde_in_the_prefix_is_the_home_folder(installed):
    assert (installed / ".local/bin/corecut").exists()


def test_destdir_and_uninstall(installed):
    staged = installed / "staged/opt/some where"
    for name in ("bin/corecut", "share/man/man1/corecut-record.1", "share/zsh/site-functions"):
        assert (staged / name).exists()
    assert [path for path in (installed / "gone").rglob("*") if not path.is_dir()] == []


def test_pip(installed, tmp_path):
    check_works(installed / "env/bin/corecut", tmp_path)
    script = "import corecut._program as module; print(module.program())"
    assert run(installed / "env/bin/python", "-c", script) == f"{installed}/env/bin/corecut\n"
    assert list(installed.glob("env/lib/*/site-packages/corecut/py.typed"))


def test_missing_packages_are_named(tmp_path):
    def complaint(folder, **variables):
        command = ["meson", "setup", tmp_path / folder, ROOT]
        result = subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)
        assert result.returncode
        return re.search("sudo apt-get install (.*)", result.stdout)[1].split()

    assert complaint("compiler", CC="/no/compiler") == ["build-essential"]
    for description in run("pkg-config", "--path", "zlib", "libelf").split():
        shutil.copy(description, tmp_path)
    named = set(complaint("libraries", PKG_CONFIG_LIBDIR=str(tmp_path), CMAKE="/no/cmake"))
    assert {"libdw-dev", "libtraceevent-dev"} <= named and not named & {"libelf-dev", "clang"}
    assert named <= set(re.split(r"[|\s]", (ROOT / "packaging/build-packages").read_text()))


def test_debian_package(installed, tmp_path):
    package = installed / "corecut.deb"
    run(need_tool("dpkg-deb"), "-x", package, tmp_path / "root")
    program = tmp_path / "root/usr/bin/corecut"
    check_works(program, tmp_path)
    depends = run("dpkg-deb", "-f", package, "Depends")
    for library in re.findall(r"NEEDED +(\S+)", run("objdump", "-p", program)):
        owners = re.findall(r"^([\w.+-]+)", run("dpkg", "-S", f"*/{library}"), re.M)
        assert any(owner in depends for owner in owners), library
    run("apt-get", "--simulate", "install", package)
