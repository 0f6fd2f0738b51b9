"""`record`, and the recording that it returns."""

from __future__ import annotations

import _thread
import os
import sys

from corecut._program import Error, run
from corecut._recorder import Recorder

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Callable, Sequence, TypeVar

    Function = TypeVar("Function", bound=Callable[..., Any])

_new_lock = vars(_thread)["RLock"]  # threading's, without the import
_lock = _new_lock()
# A thread can have only one tracer, so a process has one recording at a time.
_active: Recording | None = None


def record(
    path: str | os.PathLike[str] = "perf.data",
    *,
    wall: bool = False,
    memory: bool = False,
    quiet: bool = False,
    options: Sequence[str] = (),
) -> Recording:
    """Profiles all threads during a `with` block, or during each call of a decorated function.

    path: The recording. A name such as slow.html or slow.svg gives that picture, beside slow.data.
    wall: Also record the time that threads and asyncio tasks spend waiting.
    memory: Also sample allocations.
    quiet: Print only failures.
    options: More words for `corecut record`, such as ["-F", "499"].

    A failure to record never stops the program: it is printed, and kept in `Recording.error`.
    """
    if callable(path):
        raise TypeError("the decorator needs parentheses, as in @corecut.record()")
    if isinstance(options, str):
        raise TypeError('options is a list of words, such as ["-F", "499"]')
    words = [*["--memory"] * memory, *map(str, options)]
    return Recording(os.path.expanduser(os.fsdecode(path)), words, wall, quiet)


class Recording:
    """What `record` returns. It can be entered again, and then stands for the latest block."""

    def __init__(self, path: str, options: list[str], wall: bool, quiet: bool) -> None:
        self.path = path
        """The name that was given."""
        self.data_path: str | None = None
        """The whole path of the recording, once that is written."""
        self.error: str | None = None
        """Why the block was not recorded, or None."""
        self._options, self._quiet = options, quiet
        self._view = ["--wall"] * wall
        self._depth = 0
        self._recorder: Recorder | None = None
        self._owner = 0
        self._refused_paths: set[str] = set()

    def __enter__(self) -> Recording:
        with _lock:
            # Recursive and overlapping calls of a decorated function share one recording.
            if not self._depth:
                self._start()
            self._depth += 1
        return self

    def __exit__(self, *exception: object) -> None:
        with _lock:
            self._depth -= 1
            if not self._depth and self._recorder and self._owner == os.getpid():
                self._finish(self._recorder)

    def __call__(self, function: Function) -> Function:
        import functools
        import inspect

        def call(*arguments: Any, **keywords: Any) -> Any:
            with self:
                return function(*arguments, **keywords)

        async def call_coroutine(*arguments: Any, **keywords: Any) -> Any:
            with self:
                return await function(*arguments, **keywords)

        def call_generator(*arguments: Any, **keywords: Any) -> Any:
            with self:
                return (yield from function(*arguments, **keywords))

        wrapper: Any = call
        if inspect.isasyncgenfunction(function):
            raise TypeError("cannot decorate an async generator; use `with` around its consumer")
        if inspect.iscoroutinefunction(function):
            wrapper = call_coroutine
        elif inspect.isgeneratorfunction(function):
            wrapper = call_generator
        functools.update_wrapper(wrapper, function)
        return wrapper  # type: ignore[no-any-return]

    def summary(self, *options: str) -> str:
        """The text of `corecut summary`, which takes these options, such as "--focus", "parse"."""
        return self._read("summary", *options)

    def summary_data(self, *options: str) -> dict[str, Any]:
        """The same as data: the fields of `corecut summary --json`."""
        import json

        return dict(json.loads(self._read("summary", "--json", *options)))

    def _repr_html_(self) -> str | None:
        """The page, for a notebook. Its scripts get no access to the notebook."""
        import html

        if not self.data_path:
            return None
        page = html.escape(self._read("export", "--format", "html"))
        return (
            f'<iframe title="corecut" sandbox="allow-scripts allow-downloads" srcdoc="{page}" '
            'style="width: 100%; height: 720px; border: 1px solid #8884"></iframe>'
        )

    def _read(self, command: str, *options: str) -> str:
        if not self.data_path:
            raise Error(self.error or "there is no recording until the block has ended")
        if _version_of(self.data_path) != self._version:
            raise Error(
                f"{self.data_path} has been replaced or removed since the block; give each block "
                "a name of its own"
            )
        # The findings repeat this name in their commands.
        name = os.path.basename(self.data_path)
        shortest = name if name != "-" and _version_of(name) == self._version else self.data_path
        # --wall chooses the events, so it gives way to an event that is named.
        view = [] if "-e" in options or "--event" in options else self._view
        return run(command, f"--input={shortest}", *view, *options)

    def _start(self) -> None:
        global _active
        self.data_path = self.error = None
        outer = _active
        if outer and outer._recorder and (outer._owner == os.getpid() or outer._is_inherited()):
            self.error = (
                f"{self.path} is not recorded, as a process has one recording at a time; the "
                f"block's work goes into {outer.path}"
            )
            if self.path not in outer._refused_paths:
                outer._refused_paths.add(self.path)
                _say(self.error)
            return
        _active, self._owner, self._refused_paths = self, os.getpid(), set()
        recorder = self._recorder = Recorder()
        try:
            self._folder = "" if os.path.isabs(self.path) else os.getcwd()
            if self.path in ("", "-") or "\0" in self.path:
                raise Error("a block needs the name of a file")
            path = self.path
            if not recorder.claim(path):
                folder, name = os.path.split(path)
                stem, dot, ending = name.partition(".")
                path = os.path.join(folder, f"{stem}.{self._owner}{dot}{ending}")
                recorder.messages.append(f"another process is recording {self.path}; using {path}")
            recorder.start([f"--output={path}", *self._view, *self._options])
        except (Error, FileNotFoundError) as failure:
            self._close(recorder)
            self._fail(f"{self.path} is not recorded: {failure}")
        except BaseException:
            self._close(recorder)
            raise

    def _is_inherited(self) -> bool:
        """In a forked child: whether the parent's recorder is still following this process."""
        return bool(self._recorder and self._recorder.is_running())

    def _finish(self, recorder: Recorder) -> None:
        try:
            path = os.path.join(self._folder, recorder.finish())
            self.data_path, self._version = path, _version_of(path)
        except Error as failure:
            self._fail(f"{self.path} is incomplete: {failure}")
        finally:
            self._close(recorder)
        for message in [] if self._quiet else recorder.messages:
            _say(message)

    def _close(self, recorder: Recorder) -> None:
        global _active
        _active = self._recorder = None
        recorder.close()

    def _fail(self, text: str) -> None:
        self.error = text
        _say(text)


def _version_of(path: str) -> tuple[int, int, int] | None:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns


def _say(text: str) -> None:
    """Not a warning, which a filter could turn into an exception."""
    try:
        sys.stderr.write(f"corecut: {text}\n")
    except (AttributeError, OSError, ValueError):
        pass


def _after_fork() -> None:
    """The parent's recorder follows the child, and only the parent ends it."""
    global _lock
    _lock = _new_lock()
    if _active and _active._recorder:
        _active._recorder.close_descriptors()
        _active._recorder.admit()


os.register_at_fork(after_in_child=_after_fork)
