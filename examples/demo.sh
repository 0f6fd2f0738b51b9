#!/bin/bash
# Profiles service.py and prints the summary. Leaves its files in build/demo, or in the named folder.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
python=${PYTHON:-python3}
corecut=${CORECUT:-$root/build/corecut}
folder=${1:-$root/build/demo}
mkdir -p "$folder"
cd "$folder"

headers=$("$python" -c 'import sysconfig; print(sysconfig.get_path("include"))')
cc -O2 -g -fomit-frame-pointer -shared -fPIC -I"$headers" "$root/examples/scanner.c" -o scanner.so
cp "$root/examples/service.py" .

run() {
    printf '\n$ corecut %s\n' "$*"
    CORECUT_PAGER=cat "$corecut" "$@"
}
run record -o perf.data -q --keep-root -- "$python" service.py
run summary
run export -o demo.html
printf '\nThe flame graph is %s\nTo browse: %s report -i %s\n' \
    "$PWD/demo.html" "$corecut" "$PWD/perf.data"
