#!/bin/bash
# Runs the linters and type checkers on the named files, or on all. --fix first reformats them.
set -euo pipefail
cd "$(dirname "$0")/.."

fix=false
if [ "${1-}" = --fix ]; then
    fix=true
    shift
fi
if [ $# -gt 0 ]; then
    files=$(printf '%s\n' "$@")
else
    files=$(git ls-files --cached --others --exclude-standard)
fi

# each PATTERN COMMAND...: runs the command on the files that match.
each() {
    local pattern=$1
    shift
    { grep -E "$pattern" <<<"$files" || true; } | xargs --no-run-if-empty "$@"
}

c_files='\.(c|h|cpp)$'
web_files='^web/.*\.(m?js|css|html|json)$'
if $fix; then
    each "$web_files" npx --no-install prettier --log-level warn --write
    each "$c_files" clang-format -i
    each '\.py$' ruff check --quiet --fix-only
    each '\.py$' ruff format --quiet
fi
each "$c_files" clang-format --dry-run --Werror
each '\.py$' ruff check --quiet
each '\.py$' ruff format --quiet --check
/usr/bin/python3 tools/check_layers.py
if grep -qE '^(python|tools|bench|packaging)/.*\.py$' <<<"$files"; then
    mypy --no-error-summary
fi
each "$web_files" npx --no-install prettier --log-level warn --check
if grep -qE "$web_files" <<<"$files"; then
    (cd web && npx --no-install eslint . && npx --no-install tsc)
fi

tidy=(-n 4 -P "$(nproc)" sh -c 'out=$(clang-tidy --quiet "$@" 2>&1) || { echo "$out"; exit 1; }' -)
# Files that Meson does not build bring their flags in a compile_flags.txt beside them.
each '^src/bpf/.*\.bpf\.c$' "${tidy[@]}"
each '^(tests/programs|examples|bench)/.*\.(c|cpp)$' "${tidy[@]}"
# What only an AArch64 machine builds needs the headers of libc6-dev-arm64-cross.
on_arm='^src/arch/aarch64/(agent|ptrace)\.c$'
each "$on_arm" sh -c 'clang-tidy --quiet "$@" -- --target=aarch64-linux-gnu -D_GNU_SOURCE -Isrc' -
files=$(grep -vE "\.bpf\.c\$|$on_arm" <<<"$files" || true)
each '^(src|tests/unit|tests/fuzz)/.*\.c$' "${tidy[@]}" -p build \
    --extra-arg=-Wno-unknown-warning-option
