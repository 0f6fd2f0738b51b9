"""What every command has in common."""

import re

import pytest

from support.unprivileged import open_folder, run_unprivileged


def command_names(corecut):
    listing = corecut("--help").stdout.split("Commands:\n")[1].split("\n\n")[0]
    return [line.split()[0] for line in listing.splitlines()]


def test_version(corecut):
    assert re.fullmatch(r"corecut \d+\.\d+\.\d+\n", corecut("--version").stdout)


def test_every_command_has_help_with_examples(corecut):
    for name in command_names(corecut):
        text = corecut(name, "--help").stdout
        assert text == corecut("help", name).stdout
        assert f"corecut {name}" in text.split("Examples:\n")[1]


@pytest.mark.parametrize(
    "line", ["record -F 99 --help", "stat -e cycles -h", "report --sort -h", "report x --bad -h"]
)
def test_help_is_heard_among_other_options(corecut, line):
    assert corecut(*line.split()).stdout == corecut("help", line.split()[0]).stdout


def test_help_after_the_command_to_run_is_that_commands(corecut):
    line = "record", "-F", 99, "sh", "-c", "echo $0", "--help"
    assert corecut(*line).stdout == "--help\n"


def test_every_command_refuses_an_unknown_option_by_name(corecut):
    for name in command_names(corecut):
        result = corecut(name, "--frobnicate", status=2)
        assert "--frobnicate" in result.stderr and result.stderr.count("\n") == 1
        assert result.stdout == ""


def test_a_misspelt_command_gets_the_nearest(corecut):
    assert "did you mean 'help'" in corecut("hlep", status=2).stderr


def test_sudo_finds_corecut_and_keeps_the_path():
    folder = open_folder()
    scripts = {
        "sudo": 'echo through sudo; exec /usr/bin/env -i PATH=/usr/bin:/bin "$@"',
        "python": 'printf "<%s>" "$PATH" "$@"; exit 7',
    }
    for name, script in scripts.items():
        (folder / name).write_text(f"#!/bin/sh\n{script}\n")
        (folder / name).chmod(0o755)
    path = f"{folder}:/some where"
    arguments = ["--sudo", "record", "--", "python", "a b", "$c"]
    result = run_unprivileged(folder, *arguments, env={"PATH": path}, status=7)
    assert result.stdout == f"through sudo\n<{path}><a b><$c>"

    result = run_unprivileged(folder, *arguments, env={"PATH": "/nowhere"}, status=1)
    assert re.search("cannot run sudo: .*; as root, run /.*corecut", result.stderr)


@pytest.mark.parametrize(
    ("line", "suggestion"),
    [
        ("report --hierachy", "--hierarchy"),
        ("report --sotr", "--sort"),
        ("record --cal-grap", "--call-graph"),
        ("record --uuid", None),
        ("record --all-cgroup", None),
        ("report --pretty", None),
        ("script --raw", None),
        ("stat --wall", None),
        ("reprot", "'report'"),
        ("post", None),
        ("test", None),
    ],
)
def test_only_a_slip_gets_a_suggestion(corecut, line, suggestion):
    found = re.search(r"did you mean (.*)\?", corecut(*line.split(), status=2).stderr)
    assert (found and found[1]) == suggestion
