"""annotate: how instructions are spelled, and the arrows of jumps."""

import os
import re

import pytest

from support.binaries import Binary, tool
from support.building import build
from support.running import CORECUT
from support.terminal import Terminal

pytestmark = pytest.mark.x86_64

REAL_BINARIES = ["libc.so.6", "libm.so.6", "libmvec.so.1", "libstdc++.so.6", "/usr/bin/python3"]
PREFIXES = r"(?:(?:lock|rep\w*|notrack|bnd|xacquire|xrelease) )*"
PADDING = r"\b(?:data16|addr32|cs|rex\.W) "
FWAIT = "9b"  # objdump joins it with the next instruction, though each has an address of its own
LOOPS = """
    xor %eax, %eax
1:  mov %edi, %ecx
2:  add %ecx, %eax
    je 3f
    call *%rdx
3:  dec %ecx
    jne 2b
    dec %esi
    jg 1b
4:  dec %r8
    jae 4b
    ret
"""


def shared_library(code, folder):
    """It has one function, `listed`."""
    source = folder / "code.s"
    source.write_text(
        f".type listed,@function\nlisted:\n{code}.size listed,.-listed\n"
        '.section .note.GNU-stack,"",@progbits\n'
    )
    return Binary(build(source, folder / "libcode.so", "-shared", "-Wl,--build-id", compiler="gcc"))


def mnemonic(text):
    return re.match(PREFIXES + r"\S+", re.sub(PADDING, "", " ".join(text.split())))[0]


@pytest.fixture(scope="module")
def every_form(tmp_path_factory):
    """One function with each form of instruction that the real binaries hold."""
    forms = {}
    without_numbers = dict.fromkeys(map(ord, "0123456789abcdef"))
    for name in REAL_BINARIES:
        path = tool("gcc", f"-print-file-name={name}").strip() if "/" not in name else name
        listing = tool("objdump", "-d", "--wide", "-j", ".text", os.path.realpath(path))
        for code, word, rest in set(re.findall(r":\t([^\t]+)\t(\S+)([^#<\n]*)", listing)):
            if not code.startswith(FWAIT):
                words = rest if rest[1:2].isalpha() else rest.translate(without_numbers)
                forms[word, words] = code
    rows = "".join(f".byte 0x{',0x'.join(code.split())}\n" for code in forms.values())
    return shared_library(rows, tmp_path_factory.mktemp("forms"))


@pytest.mark.parametrize("syntax", ["att", "intel"])
def test_mnemonics_are_objdumps(corecut, tmp_path, every_form, syntax):
    expected = every_form.instructions("listed", "-M", syntax)
    every_form.recording([min(expected)]).write(tmp_path / "perf.data")
    (function,) = corecut.json("annotate", "--json", "-M", syntax)["functions"]
    shown = {int(row["address"], 16): row["text"] for row in function["instructions"]}
    assert shown.keys() == expected.keys()
    pairs = {(mnemonic(text), mnemonic(shown[at])) for at, text in expected.items()}
    assert len(pairs) > 400
    assert {pair for pair in pairs if pair[0] != pair[1]} == set()
    immediates = [(expected[at], text) for at, text in shown.items() if "$" in expected[at]]
    for theirs, ours in immediates:
        assert re.findall(r"\$\w+", theirs) in (re.findall(r"\$-?\w+", ours), ["$1"]), ours
    assert {at for at in shown if " *" in shown[at]} == {
        at for at in expected if " *" in expected[at]
    }


@pytest.mark.parametrize(
    ("locale", "expected"),
    [
        (
            "C.UTF-8",
            [
                "     xor %eax, %eax",
                "┌─→  mov %edi, %ecx",
                "│┌→  add %ecx, %eax",
                "││ ↓ je",
                "││ → call *%rdx",
                "││   dec %ecx",
                "│└─↑ jne",
                "│    dec %esi",
                "└──↑ jg",
                "     dec %r8",
                "   ↑ jae",
                "   ← ret",
            ],
        ),
        ("C", ["     xor %eax, %eax", ",->  mov %edi, %ecx", "|,>  add %ecx, %eax", "|| v je"]),
    ],
)
def test_jumps_have_arrows_and_sampled_loops_have_lines(
    corecut, tmp_path, monkeypatch, locale, expected
):
    library = shared_library(LOOPS, tmp_path)
    (hot,) = (at for at, text in library.instructions("listed").items() if "add" in text)
    library.recording([hot]).write(tmp_path / "perf.data")
    monkeypatch.setenv("LC_ALL", locale)
    rows = corecut("annotate", "listed").stdout.split("libcode.so\n")[-1].splitlines()
    drawn = [re.sub(r" +[0-9a-f]{4}  | 0x\w+", "", row[21:]) for row in rows]
    assert [row[18:21] + rest for row, rest in zip(rows, drawn)][: len(expected)] == expected


def test_the_browser_follows_a_jump_and_comes_back(tmp_path):
    library = shared_library(LOOPS, tmp_path)
    (jump,) = (at for at, text in library.instructions("listed").items() if "jne" in text)

    def cursor_is_on(text):
        browser.wait_until(lambda _: re.search(rf"\x1b\[7m.*{text}", browser.screen(colours=True)))

    library.recording([jump]).write(tmp_path / "perf.data")
    with Terminal(["env", "LC_ALL=C.UTF-8", CORECUT, "report"], tmp_path) as browser:
        browser.wait_for("listed")
        browser.press("a")
        browser.wait_for("↑ jne")
        cursor_is_on("jne")
        browser.press("Enter")
        cursor_is_on("add %ecx")
        browser.press("BSpace")
        cursor_is_on("jne")
