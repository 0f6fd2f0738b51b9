"""The commands that the docs and the help show, and a folder in which they make sense."""

import re
import subprocess

from support.needs import ROOT
from support.running import CORECUT

COMMAND_LIST = (ROOT / "src/cli/commands.def").read_text().replace("_", "-")
COMMANDS = re.findall(r"^COMMAND\(([\w-]+)\)", COMMAND_LIST, re.M)
CALL = re.compile(rf"(?:^|[ (])corecut (?:{'|'.join(COMMANDS)})\b")
TUTORIALS = {"pgo.md"}  # followed step by step by a test of their own

APP = """
import sys, time

def parse_rows():
    return sum(n * n for n in range(20000))

def parse():
    return parse_rows()

end = time.process_time() + float(sys.argv[1] if sys.argv[1:] else 0.15)
while time.process_time() < end:
    parse()
    time.sleep(0.001)
"""


def code_lines(page):
    """The lines of a page's code blocks. In a console block, those without a prompt are output."""
    fence = None
    for line in page.read_text().splitlines():
        if line.startswith("```"):
            fence = None if fence else line
        elif line.startswith("$ ") if fence == "```console" else fence or line.startswith("    "):
            yield line


def shown_commands():
    """Each distinct command line that calls corecut, without its comment."""
    pages = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
    lines = [line for page in pages if page.name not in TUTORIALS for line in code_lines(page)]
    for command in COMMANDS:
        text = subprocess.check_output([CORECUT, command, "--help"], text=True)
        lines += text.partition("\nExamples:\n")[2].splitlines()
    lines = [re.sub(r"^\$ |(^| +)# .*", "", line.strip()) for line in lines]
    return sorted({line for line in lines if CALL.search(line)})


def needs_root(line):
    return line.startswith("sudo ")
