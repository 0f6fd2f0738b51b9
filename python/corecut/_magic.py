"""%%corecut, for IPython and Jupyter."""

from __future__ import annotations

import ast
import contextlib
import functools
import inspect
import itertools
import os
import shlex
import tempfile
from typing import Any, Iterator

from IPython.display import display

from corecut._block import record

_RESULT = "_corecut_result"
_runs = itertools.count(1)


@functools.lru_cache(maxsize=None)
def _folder() -> tempfile.TemporaryDirectory[str]:
    """It lasts as long as the kernel, so that the commands in a page's findings can be run."""
    return tempfile.TemporaryDirectory(prefix="corecut-")


def _compile(shell: Any, body: str) -> Any:
    """With the whole cell's name and line numbers. A last expression is assigned to _RESULT."""
    source = "\n" * (1 + len(body) - len(body.lstrip("\n"))) + shell.transform_cell(body)
    history = shell.history_manager.input_hist_raw
    whole = history[-1] if body.strip() in history[-1] else body
    # A traceback shows the first line for the cell itself, and needs a statement there.
    name = shell.compile.cache("...  # %%corecut" + source, len(history) - 1, raw_code=whole)
    tree = shell.transform_ast(shell.compile.ast_parse(source, filename=name))
    if tree.body and isinstance(tree.body[-1], ast.Expr) and not source.rstrip().endswith(";"):
        assignment = ast.Assign([ast.Name(_RESULT, ast.Store())], tree.body[-1].value)
        tree.body[-1] = ast.fix_missing_locations(ast.copy_location(assignment, tree.body[-1]))
    with shell.compile.extra_flags(ast.PyCF_ALLOW_TOP_LEVEL_AWAIT if shell.autoawait else 0):
        return shell.compile(tree, name, "exec")


@contextlib.contextmanager
def _showing(line: str) -> Iterator[None]:
    """Records the block with the magic's options, and then shows the page."""
    options = [os.path.expanduser(word) for word in shlex.split(line)]
    is_kept = any(word.startswith(("-o", "--output")) for word in options)
    recording = record(
        os.path.join(_folder().name, f"{next(_runs)}.data"),
        wall="--wall" in options,
        quiet=True,
        options=options if is_kept else [*options, "--no-buildid-cache"],
    )
    try:
        with recording:
            yield
    finally:
        if recording.data_path:
            forms = {"text/html": recording._repr_html_(), "text/plain": recording.summary()}
            display(forms, raw=True)


def profile_cell(shell: Any, line: str, body: str) -> object:
    """Profiles the cell, and shows the page below it.

    %%corecut [--wall] [--memory] [-o FILE] [other options of corecut record]

    Without -o, the recording is removed when the kernel ends.
    """
    code = _compile(shell, body)

    async def run_awaiting() -> object:
        with _showing(line):
            await eval(code, shell.user_global_ns, shell.user_ns)
        return shell.user_ns.pop(_RESULT, None)

    if code.co_flags & inspect.CO_COROUTINE:
        return run_awaiting()
    with _showing(line):
        exec(code, shell.user_global_ns, shell.user_ns)
    return shell.user_ns.pop(_RESULT, None)


def _await_magic(shell: Any, lines: list[str]) -> list[str]:
    """A magic is a plain call. Where the cell awaits, IPython has to await that call."""
    if not lines or not lines[0].startswith("get_ipython().run_cell_magic('corecut',"):
        return lines
    call: Any = ast.parse(lines[0], mode="eval").body
    body = ast.literal_eval(call.args[2])
    awaits = shell.should_run_async(body, transformed_cell=shell.transform_cell(body))
    return ["await " * awaits + lines[0], *lines[1:]]


def register(shell: Any) -> None:
    magic = functools.update_wrapper(functools.partial(profile_cell, shell), profile_cell)
    shell.register_magic_function(magic, "cell", "corecut")
    transformers = shell.input_transformers_post
    if not any(getattr(known, "func", None) is _await_magic for known in transformers):
        transformers.append(functools.partial(_await_magic, shell))
