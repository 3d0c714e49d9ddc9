#!/usr/bin/env bash
# Installs gotensor outside the checkout, as users do, and runs it there.
# Usage: check_install.sh WHEEL PYTHON...
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
wheel=$(realpath "$1")
shift
elsewhere=$(mktemp -d)
trap 'rm -rf "$elsewhere"' EXIT
cd "$elsewhere"

for python in "$@"; do
    echo "== The wheel, on $("$python" --version)"
    "$python" -m venv --clear venv
    venv/bin/pip install -q "$wheel" pytest hypothesis cmake
    venv/bin/python -m gotensor
    venv/bin/python -X faulthandler -m pytest -q -p no:cacheprovider "$root/tests"
done

echo "== The last commit, from a git URL"
"$1" -m venv --clear venv
# One architecture is enough here: the wheel has shown that they all compile.
GOTENSOR_CUDA_ARCHS=90 venv/bin/pip install -q "git+file://$root"
venv/bin/python "$root/examples/demo.py"
