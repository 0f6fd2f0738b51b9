"""%%corecut, for IPython and Jupyter."""

from __future__ import annotations

import ast
import os
import shlex
import tempfile
from typing import Any

from IPython.display import display

from corecut._block import Recording, record


class _Page:
    """A notebook shows the page, and a terminal the summary."""

    def __init__(self, recording: Recording) -> None:
        self._bundle = {"text/html": recording._repr_html_(), "text/plain": recording.summary()}

    def _repr_mimebundle_(self, **_: object) -> dict[str, str | None]:
        return self._bundle


def _compile(shell: Any, cell: str) -> list[Any]:
    """The statements, and then the last expression or None, as IPython runs a cell."""
    source = shell.transform_cell(cell)
    name = shell.compile.cache(source, shell.execution_count, raw_code=cell)
    tree = shell.transform_ast(shell.compile.ast_parse(source, filename=name))
    last = ast.parse("None", mode="eval")
    if tree.body and isinstance(tree.body[-1], ast.Expr) and not source.rstrip().endswith(";"):
        last.body = tree.body.pop().value
    return [shell.compile(tree, name, "exec"), shell.compile(last, name, "eval")]


def register(shell: Any) -> None:
    def corecut(line: str, cell: str) -> object:
        """Profiles the cell, and shows the page below it.

        %%corecut [--wall] [--memory] [-o FILE] [other options of corecut record]

        Without -o, no file is kept.
        """
        statements, expression = _compile(shell, cell)
        options = shlex.split(line)
        with tempfile.TemporaryDirectory(prefix="corecut-") as folder:
            is_kept = any(word.startswith(("-o", "--output")) for word in options)
            recording = record(
                os.path.join(folder, "cell.data"),
                wall="--wall" in options,
                quiet=True,
                options=options if is_kept else [*options, "--no-buildid-cache"],
            )
            try:
                with recording:
                    exec(statements, shell.user_global_ns, shell.user_ns)
                    return eval(expression, shell.user_global_ns, shell.user_ns)
            finally:
                if recording.data_path:
                    display(_Page(recording))

    shell.register_magic_function(corecut, "cell")
