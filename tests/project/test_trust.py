"""What a target or a file says is data: it lends nobody root's rights. See docs/trust.md."""

import os
import shutil
import signal
import stat
import subprocess
import sys
from pathlib import Path

import pytest

from support.binaries import Binary, tool
from support.building import build
from support.interpreters import need_python
from support.needs import PROGRAMS, ROOT, lacking
from support.perfdata import PID, PythonFrame, Recording
from support.recording import (
    load_program,
    recording,
    scene,
    serving,
    started,
    wait_for_samples,
    wait_until,
)
from support.running import CORECUT
from support.unprivileged import NOBODY, open_folder, ordinary_user, unprivileged_command

root = pytest.mark.root
SECRET = "secret_function"
STRANGER = NOBODY - 1
WRITERS = {
    "record": ["record", "-o", "out", "--", "true"],
    "export": ["export", "-i", "in", "--format", "folded", "-o", "out"],
    "diff": ["diff", "in", "in", "-o", "out"],
    "stat": ["stat", "-e", "task-clock", "-o", "out", "--", "true"],
    "stat --append": ["stat", "-e", "task-clock", "--append", "-o", "out", "--", "true"],
    "cpudist": ["cpudist", "-o", "out", "--", sys.executable, "-c", "(lambda: 0)()"],
}
JIT = (PROGRAMS / "jit/countdown.py").read_text()

# Runs its arguments between two lines of input.
ON_CUE = "sh", "-c", 'echo ready; read cue; "$@"; echo done; read cue; exit 0', "sh"
# Copies a library to a new file system, whose first file always gets the same inode.
NEW_VAULT = 'mount -t tmpfs -o mode=$1 none "$2" && cp "$3" "$2/lib.so" && shift 3 && exec "$@"'
# Runs a library as nobody. It then ends, or is root again in a program that stays.
IMPOSTOR = f"""
import ctypes, os, sys
os.seteuid({NOBODY})
ctypes.CDLL(sys.argv[1] + "/lib.so").burn_for_show(100)
if sys.argv[2] == "becomes root":
    os.seteuid(0)
    os.execvp("sh", ["sh", "-c", "echo done; read cue"])
"""


def under_sudo():
    return {**os.environ, "SUDO_UID": str(NOBODY), "SUDO_GID": str(NOBODY)}


def plant_link(path, target):
    path.symlink_to(target)
    os.lchown(path, STRANGER, STRANGER)


def plant_fifo(path):
    os.mkfifo(path)
    os.chown(path, STRANGER, STRANGER)


def mode_of(path):
    return stat.S_IMODE(path.stat().st_mode)


@pytest.fixture(params=WRITERS)
def write(request, corecut, tmp_path):
    (tmp_path / "in").write_text("main;work 1\n")

    def run(output="out", **options):
        command = [output if word == "out" else word for word in WRITERS[request.param]]
        return corecut(*command, timeout=60, **options)

    return run


@pytest.fixture
def vault():
    """A folder that only root may enter."""
    folder = open_folder()
    folder.chmod(0o700)
    return folder


@root
def test_a_new_output_belongs_to_the_sudo_user(write, tmp_path):
    write(env=under_sudo())
    assert (tmp_path / "out").stat().st_uid == NOBODY


def recorded_bytes(target, folder):
    with recording(folder, "-p", target.pid) as recorder:
        wait_for_samples(folder, 12_000)
        target.communicate()
        assert recorder.wait() == 0
    return (folder / "perf.data").read_bytes()


def recorded_unseen(folder, command, before=(), **options):
    """The recording of a command that runs from start to end while the recorder is stopped."""
    record = *before, CORECUT, "record", "-N", "--", *ON_CUE, *command
    with started(*record, cwd=folder, **options) as recorder:
        assert recorder.stdout.readline() == "ready\n", recorder.stderr.read()
        wait_until((folder / "perf.data").exists)
        recorder.send_signal(signal.SIGSTOP)
        os.waitid(os.P_PID, recorder.pid, os.WSTOPPED)
        size = (folder / "perf.data").stat().st_size
        print(file=recorder.stdin, flush=True)
        assert "done\n" in iter(recorder.stdout.readline, "")
        recorder.send_signal(signal.SIGCONT)
        wait_for_samples(folder, size + 4_000)
        recorder.communicate()
        assert recorder.returncode == 0
    return (folder / "perf.data").read_bytes()


def split_program(folder):
    """A stripped program, and its debug file, which alone has the names."""
    program = shutil.copy(load_program(f"-DBURN={SECRET}"), folder / "app")
    debug = folder / "app.debug"
    tool("objcopy", "--only-keep-debug", program, debug)
    tool("objcopy", "--strip-all", f"--add-gnu-debuglink={debug}", program)
    return program, debug


@root
@pytest.mark.parametrize("exists", [True, False])
def test_a_link_at_the_output_is_not_followed(write, tmp_path, vault, exists):
    if exists:
        (vault / "precious").write_text("precious")
    plant_link(tmp_path / "out", vault / "precious")
    plant_link(tmp_path / "out.old", vault / "precious")
    write(status=None)
    assert [path.read_text() for path in vault.iterdir()] == ["precious"] * exists


@root
def test_a_planted_link_among_the_folders_is_not_followed(write, tmp_path, vault):
    (vault / "inner").mkdir()
    plant_link(tmp_path / "planted", vault)
    (tmp_path / "own").symlink_to("planted/inner")
    for output in "planted/out", "planted/inner/out", "own/out":
        assert "planted on the way is another user's link" in write(output, status=1).stderr
    assert [path.name for path in vault.rglob("*")] == ["inner"]
    (tmp_path / "own").unlink()
    (tmp_path / "own").symlink_to(vault)
    write("own/inner/../out")
    assert (vault / "out").stat().st_size


@root
def test_a_users_link_is_followed_only_between_their_own_folders(corecut, tmp_path, vault):
    home, disk = tmp_path / "home", tmp_path / "disk"
    for folder in home, disk:
        folder.mkdir()
        os.chown(folder, STRANGER, STRANGER)
    for link, target in (home / "in", disk), (home / "out", vault), (tmp_path / "shared", disk):
        plant_link(link, target)
        corecut("record", "-o", link / "perf.data", "--", "true", status=int(link.name != "in"))
    assert os.listdir(disk) == ["perf.data"] and not os.listdir(vault)


@root
def test_a_planted_link_in_an_open_folder_is_no_descriptor(write, tmp_path, vault):
    (vault / "precious").write_text("precious")
    plant_link(tmp_path / "out", vault / "precious")
    folder = os.open(tmp_path, os.O_RDONLY)
    write(f"/dev/fd/{folder}/out", status=None, pass_fds=[folder])
    os.close(folder)
    assert (vault / "precious").read_text() == "precious"


def test_root_of_a_user_namespace_can_write_to_a_descriptor():
    """There the system's own link /dev/fd seems to be a stranger's."""
    inside, folder = ["unshare", "--map-root-user"], open_folder()
    if subprocess.run([*inside, "true"], **ordinary_user()).returncode:
        lacking("the right to make namespaces")
    export = unprivileged_command("export", "-i", "in", "--format", "folded", "-o", "/dev/fd/3")
    command = [*inside, "sh", "-c", 'echo "main 1" > in; "$@" 3> out', "sh", *export]
    subprocess.run(command, cwd=folder, check=True, **ordinary_user())
    assert (folder / "out").read_text() == "main 1\n"


def test_a_loop_of_links_among_the_folders_is_an_error(corecut, tmp_path):
    (tmp_path / "in").write_text("main 1\n")
    (tmp_path / "loop").symlink_to("loop")
    result = corecut("export", "-i", "in", "-o", "loop/out.svg", status=1)
    assert "Too many levels" in result.stderr


@root
def test_a_folder_that_is_swapped_for_a_link_meanwhile_is_not_left(tmp_path, vault):
    (tmp_path / "sub").mkdir()
    program = "import os; os.rename('sub', 'moved'); os.symlink(%r, 'sub')" % str(vault)
    command = CORECUT, "stat", "-e", "task-clock", "-o", "sub/out", "--", sys.executable
    subprocess.run([*command, "-c", program], cwd=tmp_path, check=True)
    assert os.listdir(tmp_path / "moved") == ["out"] and not os.listdir(vault)


@root
def test_a_link_to_a_device_or_a_fifo_at_the_output_is_refused(write, tmp_path):
    plant_link(tmp_path / "out", os.devnull)
    assert "another user's link" in write(status=1).stderr
    (tmp_path / "out").unlink()
    plant_fifo(tmp_path / "out")
    assert "another user's FIFO" in write(status=1).stderr


@root
def test_a_planted_fifo_is_no_input(corecut, tmp_path):
    plant_fifo(tmp_path / "perf.data")
    assert "another user's FIFO" in corecut("report", status=1, timeout=60).stderr


@root
def test_a_planted_file_widens_no_mode(corecut, tmp_path):
    for name in "perf.data", "out.svg":
        Recording().write(tmp_path / name)
        (tmp_path / name).chmod(0o666)
        os.chown(tmp_path / name, STRANGER, STRANGER)
    corecut("record", "--", load_program(), "burn", 50, umask=0)
    corecut("export", "-o", "out.svg", umask=0o077)
    assert mode_of(tmp_path / "perf.data") == mode_of(tmp_path / "out.svg") == 0o600


@pytest.mark.parametrize("link", [os.symlink, os.link])
@pytest.mark.parametrize(("before", "after"), [(0o777, 0o644), (0o600, 0o600)])
def test_a_link_at_the_output_widens_no_mode(corecut, tmp_path, link, before, after):
    (tmp_path / "in").write_text("main;work 1\n")
    (tmp_path / "other").touch()
    (tmp_path / "other").chmod(before)
    link(tmp_path / "other", tmp_path / "out.svg")
    corecut("export", "-i", "in", "-o", "out.svg", umask=0o022)
    assert mode_of(tmp_path / "out.svg") == after


@root
def test_sudo_gives_away_only_new_files(corecut):
    folder = open_folder()
    precious = Recording().write(folder / "precious").read_bytes()
    os.link(folder / "precious", folder / "perf.data")
    (folder / "log").touch()
    corecut("record", "--", "true", cwd=folder, env=under_sudo())
    corecut("stat", "--append", "-o", "log", "--", "true", cwd=folder, env=under_sudo())
    owners = {path.name: path.stat().st_uid for path in folder.iterdir()}
    assert owners == {"precious": 0, "perf.data.old": 0, "log": 0, "perf.data": NOBODY}
    assert (folder / "precious").read_bytes() == precious


@root
def test_rotation_is_private_and_deletes_through_no_link(tmp_path, vault):
    (vault / "precious").write_text("precious")
    with serving(load_program(), "serve", 0) as target:
        (tmp_path / "perf.data").touch()
        with recording(tmp_path, "-p", target.pid, "--rotate", 0.2, "--keep", 2) as recorder:
            wait_until(lambda: list(tmp_path.glob("*Z")))
            first = min(tmp_path.glob("*Z"))
            plant_link(tmp_path / "link", vault / "precious")
            (tmp_path / "link").rename(first)
            wait_until(lambda: len([path for path in tmp_path.glob("*Z") if path > first]) > 1)
            target.communicate()
            assert recorder.wait() == 0
    assert (vault / "precious").read_text() == "precious"
    assert {mode_of(path) for path in tmp_path.glob("*Z") if path != first} == {0o600}


@root
@pytest.mark.parametrize("is_planted", [False, True])
def test_the_cache_is_written_as_the_owner_of_the_home(corecut, is_planted):
    home, system = open_folder(), open_folder()
    os.chown(home, STRANGER, STRANGER)
    system.chmod(0o775)  # root's group must not help either
    if is_planted:
        plant_link(home / ".debug", system)
    env = {**os.environ, "HOME": str(home), "PERF_BUILDID_DIR": ""}
    corecut("record", "--", *scene("busy", 0.1), env=env, extra_groups=[0])
    assert not os.listdir(system)
    written = [(path.stat().st_uid, mode_of(path)) for path in home.glob(".debug/*/*/*/elf")]
    assert written == ([] if is_planted else [(STRANGER, 0o600)])


@root
def test_the_queue_follows_no_link_and_admits_no_group(corecut, stand_in, tmp_path, vault):
    push = "push", "--url", stand_in.url, "--service", "shop", "--queue", "q", "--", "true"
    (tmp_path / "q").mkdir()
    plant_link(tmp_path / "q" / "lock", vault / "made")
    assert "cannot write to the queue" in corecut(*push, status=1).stderr
    assert not os.listdir(vault)
    os.chown(tmp_path / "q", 0, STRANGER)
    (tmp_path / "q").chmod(0o770)
    assert "open to other users" in corecut(*push, status=1).stderr


@root
@pytest.mark.parametrize("queue", ["planted/", "planted/new/queue"])
def test_the_way_to_the_queue_follows_no_planted_link(corecut, stand_in, tmp_path, vault, queue):
    push = "push", "--url", stand_in.url, "--service", "shop", "--queue"
    plant_link(tmp_path / "planted", vault)
    assert "--queue" in corecut(*push, queue, "--", "true", status=1).stderr
    assert not os.listdir(vault)
    (tmp_path / "own").symlink_to(vault)
    corecut(*push, "own/new/queue", "--", "true")
    assert mode_of(vault / "new" / "queue") == 0o700


@root
def test_attaching_writes_through_no_link_in_the_targets_root(corecut, tmp_path, vault):
    """The target's own /tmp is a link, which from outside leads to the vault."""
    python = need_python("3.14")
    (tmp_path / "jail").mkdir()
    plant_link(tmp_path / "jail" / "tmp", vault)
    program = "import os, sys; os.chroot('jail'); print('ready', flush=True); sys.stdin.read()"
    before = vault.stat().st_mtime_ns
    with serving(python, "-c", program, cwd=tmp_path) as target:
        result = corecut("cpudist", "-p", target.pid, "--duration", 0.2, status=1)
    assert "has no folder" in result.stderr and vault.stat().st_mtime_ns == before


@pytest.mark.parametrize(
    "command", [["report", "--stdio", "--sort", "srcline"], ["script"], ["annotate"]], ids=" ".join
)
def test_fifos_that_a_recording_names_are_not_opened(corecut, tmp_path, command):
    program = shutil.copy(load_program("-g"), tmp_path / "app")
    tool("objcopy", "--only-keep-debug", program, tmp_path / "app.debug")
    made = Binary(program).recording([Binary(program).functions["burn"].start])
    tool("objcopy", "--strip-all", f"--add-gnu-debuglink={tmp_path}/app.debug", program)
    (tmp_path / "app.debug").unlink()
    (tmp_path / "tmp").mkdir()
    for name in "app.debug", "lib.so", "module.ko.xz", "app.py", f"tmp/perf-{PID}.map":
        os.mkfifo(tmp_path / name)
    for number, path in enumerate([tmp_path / "lib.so", tmp_path / "module.ko.xz", "//anon"], 8):
        made.mmap(str(path), number << 28)
        made.sample(number << 28)
    made.stack("_PyEval_EvalFrameDefault", PythonFrame("work", str(tmp_path / "app.py")), count=9)
    made.write(tmp_path / "perf.data")
    for symfs in [], ["--symfs", tmp_path]:
        assert corecut(*command, *symfs, timeout=60).stdout


def test_a_source_file_that_a_recording_names_reaches_no_export(corecut, tmp_path):
    (tmp_path / "private.py").write_text(f"{SECRET} = 1\n")
    made = Recording()
    made.stack("_PyEval_EvalFrameDefault", PythonFrame("work", str(tmp_path / "private.py")))
    made.write(tmp_path / "perf.data")
    for name in "svg", "speedscope", "firefox", "folded":
        assert SECRET not in corecut("export", "--format", name, "--lines").stdout


@root
@pytest.mark.parametrize("owner, mode", [(STRANGER, 0o644), (STRANGER, 0o640), (NOBODY, 0o640)])
def test_a_strangers_recording_shows_root_only_the_sources_open_to_them(
    corecut, tmp_path, owner, mode
):
    source = open_folder() / "app.py"
    source.write_text(f"def work(): {SECRET}()\n")
    source.chmod(mode)
    made = Recording()
    made.stack("_PyEval_EvalFrameDefault", PythonFrame("work", str(source)))
    made.write(tmp_path / "perf.data")
    os.chown(tmp_path / "perf.data", owner, owner)
    shown = corecut("annotate", "work", env=under_sudo()).stdout
    is_closed = (owner, mode) == (STRANGER, 0o640)
    assert (SECRET not in shown) == ("closed to the recording's owner" in shown) == is_closed


@root
@pytest.mark.parametrize("mode", [0o644, 0o600])
def test_a_capability_to_read_all_files_is_not_lent(mode):
    folder = open_folder()
    program, debug = split_program(folder)
    debug.chmod(mode)
    held = "+dac_read_search,+perfmon,+bpf"
    become = f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"
    capable = "setpriv", *become, f"--inh-caps={held}", f"--ambient-caps={held}"
    record = CORECUT, "record", "-N", "--", "setpriv", "--inh-caps=-all", program, "burn", "100"
    subprocess.run([*capable, *record], cwd=folder, check=True, capture_output=True)
    assert (SECRET.encode() in (folder / "perf.data").read_bytes()) == (mode == 0o644)


@root
@pytest.mark.parametrize("user", [0, NOBODY])
def test_a_private_program_that_ends_unseen_keeps_its_names(vault, user):
    os.chown(vault, user, user)
    if user:
        program, _ = split_program(vault)
    else:
        program = shutil.copy(load_program(f"-DBURN={SECRET}"), vault)
    env = under_sudo() if user else None
    assert SECRET.encode() in recorded_unseen(vault, [program, "burn", 100], env=env)


@root
@pytest.mark.parametrize("fate", ["ends", "becomes root"])
def test_a_lookalike_of_a_private_library_gets_none_of_its_names(tmp_path, fate):
    """It has the same path, inode number and build id, in a mount namespace of its own."""
    if subprocess.run(["unshare", "--mount", "true"]).returncode:
        lacking("the right to make namespaces")
    place, shown, private = open_folder(), tmp_path / "shown.so", tmp_path / "private.so"
    build("record_load.c", shown, "-shared", "-fPIC", "-DBURN=burn_for_show")
    tool("objcopy", f"--redefine-sym=burn_for_show={SECRET}", shown, private)

    def with_vault(mode, library):
        return "unshare", "--mount", "sh", "-c", NEW_VAULT, "sh", mode, place, library

    impostor = *with_vault("755", shown), need_python("system"), "-c", IMPOSTOR, place, fate
    written = recorded_unseen(tmp_path, impostor, with_vault("700", private))
    assert f"{place}/lib.so".encode() in written and SECRET.encode() not in written


@root
@pytest.mark.parametrize("place", ["open", "mode", "link"])
def test_a_debug_file_is_read_with_the_targets_rights(tmp_path, vault, place):
    program, debug = split_program(open_folder())
    debug.chmod(0o640 if place == "mode" else 0o644)
    if place == "link":
        plant_link(debug, shutil.move(debug, vault))
    with serving(program, "serve", 0, **ordinary_user()) as target:
        assert (SECRET.encode() in recorded_bytes(target, tmp_path)) == (place == "open")


@root
@pytest.mark.parametrize("mode", [0o644, 0o640])
def test_live_views_add_no_names_with_roots_rights(corecut, stand_in, mode):
    folder = open_folder()
    program, debug = split_program(folder)
    debug.chmod(mode)
    become = "setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"
    load = "--", *become, program, "burn", 500
    shown = corecut("top", "--stdio", *load).stdout
    corecut("push", "--url", stand_in.url, "--service", "shop", "--queue", "q", *load)
    sent = {name for stack in stand_in.stacks() for name in stack}
    assert "app" in shown and sent
    assert (SECRET in shown) == (SECRET in sent) == (mode == 0o644)


@root
@pytest.mark.parametrize("mode", [0o755, 0o711])
def test_a_program_that_may_only_be_run_gives_no_names(tmp_path, mode):
    program = Path(shutil.copy(load_program(f"-DBURN={SECRET}"), open_folder()))
    program.chmod(mode)
    with serving(program, "serve", 0, **ordinary_user()) as target:
        assert (SECRET.encode() in recorded_bytes(target, tmp_path)) == (mode == 0o755)


@root
def test_a_daemon_that_gave_up_root_is_still_named(tmp_path, vault):
    library = build("record_load.c", vault / "lib.so", "-shared", "-fPIC", f"-DBURN={SECRET}")
    program = (
        f"import ctypes, os, select; burn = ctypes.CDLL('{library}').{SECRET}\n"
        f"os.setuid({NOBODY}); print('ready', flush=True)\n"
        "while not select.select([0], [], [], 0)[0]: burn(2)"
    )
    with serving(need_python("system"), "-c", program) as target:
        assert SECRET.encode() in recorded_bytes(target, tmp_path)


@root
@pytest.mark.parametrize("kind", ["open", "private", "link", "fifo"])
def test_a_perf_map_is_read_with_the_targets_rights(tmp_path, kind):
    with serving(need_python("system"), "-c", JIT, cwd="/", **ordinary_user()) as target:
        content = open_folder() / "map"
        content.write_text(f"{int(target.thread_ids[0]):x} 100 {SECRET}\n")
        content.chmod(0o640 if kind == "private" else 0o644)
        path = Path(f"/tmp/perf-{target.pid}.map")
        try:
            if kind == "link":
                plant_link(path, content)
            elif kind == "fifo":
                plant_fifo(path)
            else:
                shutil.copy(content, path)
            assert (SECRET.encode() in recorded_bytes(target, tmp_path)) == (kind == "open")
        finally:
            path.unlink()


@root
@pytest.mark.parametrize("is_hidden", [False, True])
def test_what_the_agents_channel_names_is_opened_as_the_command(corecut, vault, is_hidden):
    folder = open_folder()
    teller = build("record/misreporting.c", folder / "teller", f"-I{ROOT / 'src'}")
    named = Path(shutil.copy(load_program(f"-DBURN={SECRET}"), vault if is_hidden else folder))
    binary = Binary(named)
    offset = binary.functions[SECRET].start - binary.code_address + binary.code_offset
    command = teller, named, named.stat().st_ino, offset
    corecut("record", "--method", "agent", "--", *command, cwd=folder, env=under_sudo())
    written = (folder / "perf.data").read_bytes()
    assert b"told" in written and (SECRET.encode() in written) != is_hidden
