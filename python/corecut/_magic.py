"""%%corecut, for IPython and Jupyter."""

from __future__ import annotations

import ast
import functools
import itertools
import os
import shlex
import tempfile
from typing import Any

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
    return shell.compile(tree, name, "exec")


def profile_cell(shell: Any, line: str, body: str) -> object:
    """Profiles the cell, and shows the page below it.

    %%corecut [--wall] [--memory] [-o FILE] [other options of corecut record]

    Without -o, the recording is removed when the kernel ends.
    """
    code = _compile(shell, body)
    options = shlex.split(line)
    is_kept = any(word.startswith(("-o", "--output")) for word in options)
    recording = record(
        os.path.join(_folder().name, f"{next(_runs)}.data"),
        wall="--wall" in options,
        quiet=True,
        options=options if is_kept else [*options, "--no-buildid-cache"],
    )
    try:
        with recording:
            exec(code, shell.user_global_ns, shell.user_ns)
        return shell.user_ns.pop(_RESULT, None)
    finally:
        if recording.data_path:
            forms = {"text/html": recording._repr_html_(), "text/plain": recording.summary()}
            display(forms, raw=True)


def register(shell: Any) -> None:
    magic = functools.update_wrapper(functools.partial(profile_cell, shell), profile_cell)
    shell.register_magic_function(magic, "cell", "corecut")
