#!/usr/bin/env bash
# Compiles the library's own C with warnings as errors. The tests do the same for theirs.
# Usage: check_c_warnings.sh PYTHON
set -euo pipefail
. build/env.sh
generated=$(mktemp -d)
trap 'rm -rf "$generated"' EXIT
eval "includes=($CGO_CFLAGS)"
python_include=$("$1" -c 'import sysconfig; print(sysconfig.get_path("include"))')

(cd capi && go tool cgo -objdir "$generated" -- "${includes[@]}" -D_GNU_SOURCE dispatch.go threads.go)
for source in capi/*.c pybind/*.c internal/driver/*.c; do
    gcc -c -o "$generated/object.o" -Wall -Wextra -Werror "${includes[@]}" -D_GNU_SOURCE \
        -DPy_LIMITED_API=0x030B0000 -Icapi -I"$generated" -isystem "$python_include" "$source"
done
