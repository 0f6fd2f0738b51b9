"""Checks the structure of src/: its layers, what only arch/ and cli/ may do, and its folders.

Usage: check_layers.py [ROOT], where ROOT holds src/ and tests/ and defaults to this checkout.
"""

from __future__ import annotations

import re
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

LAYERS = [
    ["base"],
    ["model"],
    ["perfdata", "object", "sys"],
    ["arch"],
    ["events", "target"],
    ["unwind", "python", "symbols"],
    ["inject"],
    ["bpf", "agent"],
    ["record", "input"],
    ["profile"],
    ["cpudist", "diff", "dump", "pgo", "stat", "summary"],
    ["output"],
    ["tui", "push"],
    ["doctor", "top"],
    ["cli"],
]
LEVELS = {folder: level for level, folders in enumerate(LAYERS) for folder in folders}
# These work on recordings from any processor, so they must not depend on the host's.
READERS = {"unwind", "symbols", "input", "profile", "pgo", "output"}
MOST_FILES = 30  # in one folder; the aim is 25

# Outside cli/: the only files that print or exit, with what each may use for it, and why.
EXCEPTIONS = {
    "base/alloc.c": ("abort", "there is no memory left for an error"),
    "base/fs/output_file.c": ("STDOUT_FILENO", "a command may choose it for its results"),
    "tui/terminal.c": ("STDOUT_FILENO abort", "it owns the screen, also when out of memory"),
    "perfdata/guarded_call.c": ("_exit", "a forked child"),
    "record/step/step_process.c": ("_exit", "a forked child"),
    "record/watch/watch_source.c": ("_exit", "a forked child"),
    "sys/watchdog.c": ("_exit", "a forked child"),
    "target/child.c": ("_exit", "a forked child"),
    "agent/common/agent.c": ("_exit _Exit SYS_exit_group", "it passes on the program's own exit"),
    "agent/cpudist/start.c": ("STDERR_FILENO", "it could not reach corecut to say why"),
}

INCLUDE = re.compile(r'^[ \t]*#\s*include\s*(["<])([^">]+)', re.M)
COMMENT_OR_LITERAL = re.compile(
    r"""/\*.*?\*/|//[^\n]*|"(?:\\.|[^"\\\n])+"|""|'(?:\\.|[^'\\\n])+'""", re.S
)
HOST_HEADER = re.compile(r"arch/(host|agent|ptrace)\.h")
OWN_PROCESSOR_HEADER = re.compile(r"arch/\w+/.*")
SYSTEM_PROCESSOR_HEADER = re.compile(
    r"\w*intrin\.h|cpuid\.h|arm_\w+\.h|(asm|Zydis|Zycore)/.*"
    r"|sys/(user|reg|io|debugreg|procfs|platform/\w+)\.h"
)
PROCESSOR_NAME = re.compile(
    r"\b(\w*(x86|X86)\w*|__amd64\w*|__i386\w*|__aarch64\w*|__builtin_(ia32|cpu)_\w+|gregs"
    r"|DWARF_R([ABCD]X|[SD]I|[BSI]P|\d+))\b"
)
# An assembler name for a declaration, as in `f __asm__("g")`, and an empty barrier hold no code.
ASSEMBLY = re.compile(
    r'(?:[;{}):\\]|\b(?:else|do)\b|^[ \t]*#.*?|\A)\s*\b(asm|__asm|__asm__)\b(?![\s\w]*\(\s*""\s*:)',
    re.M,
)
PRINTS_OR_EXITS = re.compile(
    r"""(?<![\w.])(?<!->)(?:
        ( v?w?printf | puts | putw?char(?:_unlocked)? | perror | psignal | psiginfo | v?syslog
        | v?errx? | v?warnx? | error | error_at_line | assert | assert_perror
        | exit | _exit | _Exit | quick_exit | abort | __builtin_trap | __builtin_abort ) \s*\(
      | ( stdout | stderr | SYS_exit_group ) \b
      | (?<!<=\ )(?<!>\ )( STDOUT_FILENO | STDERR_FILENO ) \b  # but not as a bound
      | ( p?write\w* | v?dprintf | fdopen | dup | send\w* ) \s*\(\s* [12] \s*[,)]
      | ( SYS_writev? ) \s*,\s* [12] \s*,
    )""",
    re.X,
)
STRUCT = re.compile(r"\b(?:struct|union)\s+(\w+)\s*\{")


def without_text(source: str) -> str:
    """Blanks comments and the insides of literals, and keeps every line where it was."""

    def blank(found: re.Match[str]) -> str:
        if found[0].startswith("/"):
            return " " + "\n" * found[0].count("\n")
        return '""' if found[0] == '""' else '" "'

    return COMMENT_OR_LITERAL.sub(blank, source)


class Source:
    def __init__(self, path: Path, top: Path) -> None:
        self.name = path.relative_to(top).as_posix()
        self.folder = self.name.split("/")[0]
        self.text = path.read_text()
        self.code = without_text(self.text)

    def fault(self, found: re.Match[str], message: str) -> str:
        line = found.string.count("\n", 0, found.end()) + 1
        return f"src/{self.name}:{line}: {message}"


def include_faults(source: Source) -> Iterator[str]:
    folder = source.folder
    for found in INCLUDE.finditer(source.text):
        is_ours, header = found[1] == '"', found[2]
        other = header.split("/")[0]
        specific = OWN_PROCESSOR_HEADER if other == "arch" else SYSTEM_PROCESSOR_HEADER
        if folder != "arch" and specific.fullmatch(header):
            yield source.fault(found, f"only arch/ may include {header}")
        elif folder in READERS and HOST_HEADER.fullmatch(header):
            yield source.fault(found, f"{folder}/ must use struct arch, not the host's {header}")
        elif is_ours and "/" in header and other != folder:
            if LEVELS.get(other, len(LAYERS)) >= LEVELS[folder]:
                yield source.fault(found, f"{folder}/ may not include {other}/")


def processor_faults(source: Source) -> Iterator[str]:
    if source.folder != "arch":
        for found in ASSEMBLY.finditer(source.code):
            yield source.fault(found, "only arch/ may hold assembly")
        for found in PROCESSOR_NAME.finditer(source.code):
            yield source.fault(found, f"only arch/ may use {found[0]}")


def printing_faults(source: Source) -> Iterator[str]:
    if source.folder == "cli":
        return
    allowed = set(EXCEPTIONS.get(source.name, ("", ""))[0].split())
    used = set()
    for found in PRINTS_OR_EXITS.finditer(source.code):
        name = next(group for group in found.groups() if group)
        used.add(name)
        if name not in allowed:
            yield source.fault(found, f"only cli/ prints messages or exits, but this uses {name}")
    for name in sorted(allowed - used):
        yield f"src/{source.name}: no longer uses {name}; take it out of EXCEPTIONS"


def struct_faults(sources: list[Source]) -> Iterator[str]:
    first: dict[str, str] = {}
    for source in sources:
        # Each processor's folder defines the same names, and only one of them is compiled.
        if not source.name.endswith(".h") or re.fullmatch(r"arch/\w+/host\.h", source.name):
            continue
        for found in STRUCT.finditer(source.code):
            if (other := first.setdefault(found[1], source.name)) != source.name:
                yield source.fault(found, f"struct {found[1]} is also defined in src/{other}")


def folder_faults(root: Path) -> Iterator[str]:
    files = (path for top in ("src", "tests") for path in (root / top).rglob("*") if path.is_file())
    for folder, count in sorted(Counter(path.parent for path in files).items()):
        if count > MOST_FILES and folder.name != "__pycache__":
            yield f"{folder.relative_to(root)}: holds {count} files; give it folders by subject"


def faults_under(root: Path) -> Iterator[str]:
    sources = [Source(path, root / "src") for path in sorted((root / "src").rglob("*.[ch]"))]
    for source in sources:
        if source.folder not in LEVELS:
            yield f"src/{source.name}: {source.folder}/ is in no layer"
            continue
        yield from include_faults(source)
        yield from processor_faults(source)
        yield from printing_faults(source)
    yield from struct_faults(sources)
    yield from folder_faults(root)


def main() -> int:
    root = Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).resolve().parents[1]
    faults = list(faults_under(root))
    for fault in faults:
        print(fault)
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
