"""Puts a call under a stack that is shaped like a web framework's.

A function that calls itself would flatter a profiler, which has to name it only once. These frames
are 150 different methods from 25 files, which lie among other code in memory, and every tenth is
called through C. A deeper stack passes through them again, as nested templates do.
"""

from __future__ import annotations

import sys
from typing import Any, Callable

FUNCTIONS = 150
FILES = 25
NEIGHBOURS = 8
PATHS = [f"/srv/venv/site-packages/framework/core/layers_{index}.py" for index in range(FILES)]

LAYER = """
class Layer{number}:
    def {method}(self, depth, work, request=None):
        inner, response = self.inner, None
        if depth:
            response = inner(depth - 1, work, request)
        return response if depth else work()
"""
NEIGHBOUR = """
    def other_{number}_{index}(self, request):
        return request.field_{number}_{index} or "no value for {number} and {index}"
"""


def call_under(depth: int, work: Callable[[], object]) -> None:
    sys.setrecursionlimit(10 * (depth + FUNCTIONS))
    layers: list[Any] = []
    entries: list[Any] = []
    for number in range(FUNCTIONS):
        method = "handle" if number % 10 else "__call__"
        source = LAYER.format(number=number, method=method)
        source += "".join(NEIGHBOUR.format(number=number, index=i) for i in range(NEIGHBOURS))
        names: dict[str, Any] = {}
        exec(compile(source, PATHS[number // 2 % FILES], "exec"), names)
        layers.append(names[f"Layer{number}"]())
        entries.append(layers[-1].handle if number % 10 else layers[-1])
    for layer, inner in zip(layers, [*entries[1:], entries[0]]):
        layer.inner = inner
    for _ in range(100):  # a server's code has run before, and the interpreter has specialized it
        entries[0](FUNCTIONS, object)
    entries[0](depth - 1, work)
