#!/usr/bin/env bash
# Checks a built wheel on a real GPU, in under ten minutes. It needs no Go.
#
# Usage: gpu_check.sh [WHEEL [OUTPUT_FOLDER]]
#
# `make gpu-kit` puts the wheel and the Go test binaries in dist. python3 must have CuPy, torch, ml_dtypes,
# matplotlib, threadpoolctl, pytest and Hypothesis. Tests that need JAX, Numba or Dask skip without them.
set -uo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
wheel=$(realpath -e "${1:-$(echo "$root"/dist/gotensor-*.whl)}") || exit
kit=$(dirname "$wheel")
output=$(realpath -m "${2:-${OUT:-$root/build/gpu-check}}")
packages=$(mktemp -d)
trap 'rm -rf "$packages"' EXIT
mkdir -p "$output"
cd "$root" || exit

export PYTHONPATH=$packages PYTHONUNBUFFERED=1 GOTENSOR_TEST_CUDA=gpu
python3 -m pip install -q --target "$packages" --no-deps --no-index "$wheel" || exit
python3 -m gotensor | tee "$output/devices.txt"
if ! grep -q '^cuda:0' "$output/devices.txt" || grep -q Simulated "$output/devices.txt"; then
    echo "This check needs a real GPU." >&2
    exit 1
fi

# step NAME SECONDS COMMAND... logs one part of the check, and its outcome.
step() {
    local name=$1 seconds=$2 started=$SECONDS outcome=passed
    shift 2
    timeout --kill-after=5 "$seconds" "$@" >"$output/$name.log" 2>&1 || outcome="FAILED (status $?)"
    echo "$name: $outcome in $((SECONDS - started)) s" | tee -a "$output/summary.txt"
    [ "$outcome" = passed ] || tail -n 30 "$output/$name.log"
}

: >"$output/summary.txt"
# The checks of correctness run side by side, and the benchmark alone after them.
step pytest 300 python3 -m pytest -q -p no:cacheprovider tests &
for package in cuda tensor driver; do
    step "go-$package" 300 "$kit/$package.test" &
done
for tool in memcheck racecheck; do
    step "$tool" 300 compute-sanitizer --tool "$tool" --error-exitcode 1 --report-api-errors no \
        "$kit/cuda.test" -test.short -test.run Kernel &
done
wait
step bench 240 python3 -m bench --device cuda --out "$output/bench"

echo "Logs and figures are in $output."
! grep FAILED "$output/summary.txt"
