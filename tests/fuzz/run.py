"""Runs the fuzzers from their seeds and from the inputs in regressions/."""

import argparse
import os
import re
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

HERE = Path(__file__).resolve().parent
sys.path.insert(0, str(HERE.parent))

import seeds  # noqa: E402

BUILD = HERE.parents[1] / "build-sanitized"
FINDINGS = BUILD / "findings"
BRIEF_RUNS = 2000


def fuzz(name, target, inputs, seconds):
    """Returns whether nothing was found."""
    with tempfile.TemporaryDirectory(prefix="corecut-fuzz-") as temporary:
        folder = Path(temporary)
        seeds.furnish(folder)
        # Long runs build on each other. A brief one starts afresh, so that it can be repeated.
        corpus = (BUILD if seconds else folder) / "corpus" / name
        corpus.mkdir(parents=True, exist_ok=True)
        kept = [path.read_bytes() for path in sorted(HERE.glob(f"regressions/{name}-*"))]
        for number, data in enumerate(inputs + kept):
            (corpus / f"seed-{number}").write_bytes(
                data.encode() if isinstance(data, str) else data
            )
        length = (
            [f"-max_total_time={seconds}"]
            if seconds
            else [f"-runs={BRIEF_RUNS}", "-seed=1", "-reload=0"]
        )
        limits = [f"-max_len={seeds.LONGEST}", "-timeout=30", "-rss_limit_mb=2048"]
        command = [
            BUILD / "tests/fuzz/fuzz",
            f"--target={target}",
            *length,
            *limits,
            "-print_funcs=0",
            "-entropic=0",  # with so many edges, its bookkeeping takes four fifths of the time
            f"-artifact_prefix={FINDINGS}/{name}-",
            corpus,
        ]
        environment = {
            "HOME": temporary,
            "PATH": os.environ["PATH"],
            # An unknown event is compared with all known ones, and this PMU has only seven.
            "LIBPFM_FORCE_PMU": "ix86arch",
            "UBSAN_OPTIONS": "halt_on_error=1:print_stacktrace=1",
        }
        result = subprocess.run(command, cwd=folder, env=environment, capture_output=True)
    log = result.stderr.decode(errors="replace")
    if result.returncode:
        print(f"{name}: FAILED\n" + re.sub(r"(?m)^(#\d+\t|INFO:).*\n", "", log), flush=True)
    else:
        runs, edges = re.search(r"#(\d+)\tDONE +cov: (\d+)", log).groups()
        print(f"{name}: {runs} inputs, {edges} edges covered", flush=True)
    return not result.returncode


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="default: all")
    parser.add_argument(
        "--seconds", type=int, default=0, help="for each; default: a brief run with a fixed seed"
    )
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        fuzzers = seeds.fuzzers(Path(folder))
    if not fuzzers.keys() >= set(options.names):
        parser.error(f"the fuzzers are {', '.join(fuzzers)}")
    FINDINGS.mkdir(exist_ok=True)
    with ThreadPoolExecutor(options.jobs) as pool:
        outcomes = pool.map(
            lambda name: fuzz(name, *fuzzers[name], options.seconds), options.names or fuzzers
        )
        return 0 if all(list(outcomes)) else 1


if __name__ == "__main__":
    sys.exit(main())
