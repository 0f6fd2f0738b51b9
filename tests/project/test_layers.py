"""Each rule of tools/check_layers.py refuses what it should, and lets its look-alikes pass."""

import subprocess
import sys

import pytest

from support.needs import ROOT


def faults_under(root):
    command = [sys.executable, ROOT / "tools/check_layers.py", root]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert (result.returncode, result.stderr) == (int(bool(result.stdout)), "")
    return result.stdout.splitlines()


@pytest.fixture
def faults(tmp_path):
    def check(files):
        for name, text in files.items():
            path = tmp_path / "src" / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)
        return faults_under(tmp_path)

    return check


def assert_each_line_is_refused(faults, name, lines, reason):
    found = faults({name: "\n".join(lines)})
    places = [f"src/{name}:{number + 1}" for number in range(len(lines))]
    assert [fault.split(": ")[0] for fault in found] == places
    assert all(reason in fault for fault in found)


def test_the_project_passes():
    assert faults_under(ROOT) == []


def test_a_folder_includes_only_lower_layers(faults):
    assert faults({"object/a.c": '#include "base/a.h"\n#include "object/dwarf/a.h"'}) == []
    lines = [f'#include "{folder}/a.h"' for folder in ("cli", "sys", "unknown", "..")]
    assert_each_line_is_refused(faults, "object/a.c", lines, "object/ may not include")


def test_every_folder_is_in_a_layer(faults):
    assert faults({"stray/a.c": ""}) == ["src/stray/a.c: stray/ is in no layer"]


def test_only_arch_includes_a_processors_headers(faults):
    system = "x86intrin immintrin cpuid sys/user sys/reg asm/perf_regs Zydis/Zydis arm_neon"
    lines = ['#include "arch/x86_64/code.h"', '#  include "cpuid.h"']
    lines += [f"#include <{name}.h>" for name in system.split()]
    ours = '#include "sys/users.h"\n#include "arch/host.h"'
    assert faults({"arch/x86_64/a.c": "\n".join(lines), "record/a.c": ours}) == []
    found = faults({"cli/a.c": "\n".join(lines)})
    assert sum("only arch/ may include" in fault for fault in found) == len(lines)


def test_readers_do_not_depend_on_the_host(faults):
    lines = ['#include "arch/host.h"', '#include "arch/ptrace.h"']
    assert_each_line_is_refused(faults, "unwind/a.c", lines, "must use struct arch")


def test_only_arch_holds_assembly(faults):
    lines = [
        '__asm__(".text");',
        '{ asm volatile("pause"); }',
        'if (x) __asm__ __volatile__("nop" : : : "memory");',
        'else __asm("nop");',
        '#define PAUSE __asm__("pause")',
        '__asm__("" "nop");',
    ]
    harmless = 'void f(void) { __asm__ volatile("" : "+r"(x)); }\ncall wrap __asm__("syscall");'
    assert faults({"arch/a.c": "\n".join(lines), "agent/a.c": harmless}) == []
    assert_each_line_is_refused(faults, "agent/b.c", lines, "only arch/ may hold assembly")


def test_only_arch_uses_a_processors_names(faults):
    lines = ["#ifdef __x86_64__", "EM_X86_64", "__builtin_ia32_rdtsc()", "v[DWARF_RAX]", "c.gregs"]
    assert_each_line_is_refused(faults, "record/a.c", lines, "only arch/ may use")


def test_only_cli_prints_or_exits(faults):
    calls = """printf vprintf wprintf puts putchar putchar_unlocked perror psignal syslog err errx
        verr warn warnx vwarn error error_at_line assert exit _exit _Exit quick_exit abort"""
    lines = [f"{name}(x);" for name in calls.split()] + [
        'fprintf(stderr, "x");',
        "fputs(x, stdout);",
        'dprintf(2, "x");',
        'dprintf(STDERR_FILENO, "x");',
        "write(1, x, 1);",
        "writev( 2 , x, 1);",
        "write_all(STDOUT_FILENO, x, 1);",
        'fdopen(1, "w");',
        "syscall(SYS_write, 2, x, 1);",
        "syscall(SYS_exit_group, 0);",
        """c == '"' ? exit (1) : f("x");""",
    ]
    assert faults({"cli/a.c": "\n".join(lines)}) == []
    assert_each_line_is_refused(faults, "profile/a.c", lines, "only cli/ prints")


def test_look_alikes_of_printing_pass(faults):
    text = """/* exit(1)
        stderr */ buffer_printf(out, "stdout, abort()"); // puts(x)
        fprintf(file, "x"); dprintf(fd, "x"); write(12, x, 1); sink->error(x); it.exit(1);
        if (fd <= STDERR_FILENO) return error_new("x");"""
    assert faults({"profile/a.c": text}) == []


def test_an_exception_covers_only_what_it_names_and_must_be_needed(faults):
    assert faults({"target/child.c": "_exit(1);"}) == []
    assert faults({"target/child.c": "\nexit(1);"}) == [
        "src/target/child.c:2: only cli/ prints messages or exits, but this uses exit",
        "src/target/child.c: no longer uses _exit; take it out of EXCEPTIONS",
    ]


def test_a_crowded_folder_is_refused(faults):
    files = {f"base/{folder}{number}.c": "" for number in range(30) for folder in ("", "fs/")}
    assert faults(files) == []
    assert faults({"base/more.h": ""}) == ["src/base: holds 31 files; give it folders by subject"]


def test_a_struct_is_defined_in_one_header(faults):
    text = "struct place {\n    int x;\n};"
    assert faults({"base/a.h": text, "model/a.c": text, "model/a.h": "struct place;"}) == []
    assert faults({"model/b.h": text}) == [
        "src/model/b.h:1: struct place is also defined in src/base/a.h"
    ]
