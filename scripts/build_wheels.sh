#!/usr/bin/env bash
# Puts an sdist in dist, and a manylinux_2_28 wheel for each architecture. `make wheel` installs what this needs.
# Usage: build_wheels.sh ARCHITECTURE...
set -euo pipefail
cd "$(dirname "$0")/.."
root=$PWD
glibc_minor=28
declare -A go_name=([x86_64]=amd64 [aarch64]=arm64)

rm -rf dist
.venv/bin/python -m build --quiet --no-isolation --sdist
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

for arch in "$@"; do
    # Building from the sdist shows that it is complete. The kernels are the same for every host, and would be
    # compiled again if the sdist's sources did not match their stamp.
    source=$work/$arch
    mkdir "$source"
    tar -xf dist/*.tar.gz -C "$source" --strip-components 1
    cp -r kernels/built "$source/kernels"

    # Only the sysroot may supply glibc. These flags outrank this machine's own folders, which gorgonia.org/cu adds.
    libraries=$root/build/cross/$arch-conda-linux-gnu/sysroot/usr/lib64
    compiler="$root/build/cross/bin/$arch-conda-linux-gnu-gcc -idirafter /usr/include -L$libraries"
    GOARCH=${go_name[$arch]} CC=$compiler LDSHARED="$compiler -shared" \
        CFLAGS="-O3 -DNDEBUG -fwrapv -I$root/build/python-$arch/include/python3.11" \
        .venv/bin/python -m build --quiet --no-isolation --wheel --outdir dist "$source" \
        --config-setting="--build-option=--plat-name=manylinux_2_${glibc_minor}_$arch"

    # `auditwheel repair` can demand a tag only for its own architecture, and there is no library to bundle.
    .venv/bin/python -m auditwheel show --json dist/*_"$arch".whl | .venv/bin/python -c "
import json, re, sys
tag = json.load(sys.stdin)['overall_tag']
print('auditwheel finds', tag)
needed = re.fullmatch(r'manylinux_2_(\d+)_$arch', tag)
sys.exit(not needed or int(needed[1]) > $glibc_minor)"
done
.venv/bin/abi3audit --strict dist/*.whl
