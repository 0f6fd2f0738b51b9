"""Runs `corecut record --block` on this process. docs/dev/module.md has the exchange.

The recorder leaves out the samples that land in this file or in _block.py, and knows their names.
"""

from __future__ import annotations

import errno
import os
import posix  # gevent and test doubles replace the functions of os
import sys
from time import CLOCK_MONOTONIC, clock_gettime_ns  # freezegun replaces monotonic_ns

from corecut._program import Error, program

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ctypes import PyDLL

_START, _END = 0, 8  # in struct block_span
_PR_SET_PTRACER = 0x59616D61

_memory_agent: PyDLL | None = None  # loaded once, and used by every block


def _identity(fd: int) -> tuple[int, int] | None:
    try:
        status = posix.fstat(fd)
    except OSError:
        return None
    return status.st_dev, status.st_ino


def _yama_wants_invitation() -> bool:
    try:
        with open("/proc/sys/kernel/yama/ptrace_scope", "rb") as scope:
            return scope.read() == b"1\n"
    except OSError:
        return False


class Recorder:
    """One recorder process. Call `close` at the end, whatever happens."""

    def __init__(self) -> None:
        self.messages: list[str] = []
        self._pid = 0
        self._fds: dict[int, tuple[int, int] | None] = {}
        self._unread = b""
        self._agent: PyDLL | None = None

    def claim(self, path: str) -> bool:
        """False if a block of another process has this path. The claim lasts until `close`."""
        import _socket

        # An abstract address is a lock that leaves no file, and it has room for 107 bytes.
        digest = int.from_bytes(os.fsencode(os.path.realpath(path)), "big") % (10**38 + 133)
        try:
            lock = _socket.socket(_socket.AF_UNIX)
            try:
                lock.bind(f"\0corecut-block-{digest}")
                self._keep(lock.detach())
            finally:
                lock.close()
        except TimeoutError:
            raise  # from the program's own signal handler
        except OSError as failure:
            return failure.errno != errno.EADDRINUSE
        return True

    def start(self, arguments: list[str]) -> None:
        """Returns once samples are being taken."""
        try:
            self._spawn([program(), "record", "--block", "-p", str(posix.getpid()), *arguments])
            while (words := self._read_request()) != ["ready"]:
                if words[0] == "admit":
                    self._pid = int(words[1])
                    self._span = self._keep(posix.open(words[2], posix.O_WRONLY))
                    self.admit()
                else:
                    self._load_agent(words[1], words[2])
                posix.write(self._answers, b"\n")
            self._mark(_START)
        except TimeoutError:
            raise  # from the program's own signal handler
        except (ImportError, OSError) as failure:
            raise Error(f"cannot start the recorder: {failure}") from None

    def finish(self) -> str:
        """Waits until all is written, and returns the name of the recording."""
        if not all(_identity(fd) == identity for fd, identity in self._fds.items()):
            raise Error("the program closed corecut's descriptors, which ended the recording early")
        self._mark(_END)
        posix.write(self._answers, b"\n")
        return self._read_result()

    def close(self) -> None:
        """A recorder that still runs then ends by itself."""
        self.close_descriptors()
        if self._agent:
            self._agent.corecut_memory_end()

    def close_descriptors(self) -> None:
        """Spares those that the program has closed, since their numbers may be in use again."""
        while self._fds:
            fd, identity = self._fds.popitem()
            if _identity(fd) == identity:
                posix.close(fd)

    def is_running(self) -> bool:
        return os.path.exists(f"/proc/{self._pid}/exe")

    def admit(self) -> None:
        """Under Yama, a process is read only by its ancestors and by the one that it names."""
        if _yama_wants_invitation():
            import ctypes

            ctypes.CDLL(None).prctl(_PR_SET_PTRACER, ctypes.c_ulong(self._pid), 0, 0, 0)

    def _keep(self, fd: int) -> int:
        self._fds[fd] = _identity(fd)
        return fd

    def _spawn(self, command: list[str]) -> None:
        # The reading end stays open here too, so that a dead recorder causes no SIGPIPE.
        its_input, self._answers = map(self._keep, posix.pipe())
        self._requests, its_output = map(self._keep, posix.pipe())
        streams = enumerate([its_input, its_output, its_output])
        actions = [(posix.POSIX_SPAWN_DUP2, fd, stream) for stream, fd in streams]
        pid = posix.posix_spawn(
            command[0], command, os.environ, file_actions=actions, setsigmask=()
        )
        del self._fds[its_output]
        posix.close(its_output)
        _reap(pid)  # it forks and exits at once

    def _mark(self, offset: int) -> None:
        now = clock_gettime_ns(CLOCK_MONOTONIC)
        posix.pwrite(self._span, now.to_bytes(8, sys.byteorder), offset)

    def _load_agent(self, path: str, address: str) -> None:
        global _memory_agent
        import ctypes

        self._agent = _memory_agent = _memory_agent or ctypes.PyDLL(path)
        self._agent.corecut_memory_begin(address.encode())

    def _read_more(self) -> bool:
        data = posix.read(self._requests, 1 << 16)
        self._unread += data
        return bool(data)

    def _read_request(self) -> list[str]:
        while True:
            line, is_whole, rest = self._unread.partition(b"\n")
            if b"\0" in line or not (is_whole or self._read_more()):
                self._read_result()
                raise Error("the recorder ended before the block began")
            if is_whole:
                self._unread = rest
                if line == b"ready" or line.startswith((b"admit ", b"load ")):
                    return line.decode().split()
                self.messages += _messages_in(line)

    def _read_result(self) -> str:
        while self._read_more():
            pass
        # The first process of a container inherits the recorder.
        if self._pid:
            _reap(self._pid)
        notes, *result = self._unread.split(b"\0")
        self.messages += _messages_in(notes)
        if result and result[0]:
            return os.fsdecode(result[0])
        if result or (self.messages and not self._pid):
            raise Error("; ".join(_messages_in(result[-1]) if result else self.messages))
        raise Error("the recorder was killed; what it had written by then can still be read")


def _reap(pid: int) -> None:
    try:
        posix.waitpid(pid, 0)
    except ChildProcessError:
        pass


def _messages_in(output: bytes) -> list[str]:
    lines = output.decode(errors="replace").splitlines()
    return [line[len("corecut: ") :] if line.startswith("corecut: ") else line for line in lines]
