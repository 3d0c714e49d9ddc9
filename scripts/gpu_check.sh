#!/usr/bin/env bash
# Checks a built wheel on a GPU, and leaves one archive. See "The GPU check" in docs/testing.md.
#
# Usage: gpu_check.sh [WHEEL [OUTPUT_FOLDER]]
# Exit status: 0 if all ran and passed, 1 if something failed, and 3 if something did not run or finish.
set -uo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
wheel=$(realpath -e "${1:-$(echo "$root"/dist/gotensor-*_"$(uname -m)".whl)}") || exit
kit=$(dirname "$wheel")
output=$(realpath -m "${2:-${OUT:-$root/build/gpu-check}}")
budget=${GOTENSOR_CHECK_SECONDS:-540}
mkdir -p "$output" || exit
packages=$(mktemp -d)
# Beside the archive, so that the logs outlive even a SIGKILL.
logs=$(mktemp -d "$output/logs.XXXX")
cd "$root" || exit

note() { echo "$*" | tee -a "$logs/summary.txt"; }

finish() {
    trap '' INT TERM
    for job in $(jobs -pr); do kill "$job"; done
    wait
    tar -czf "$output/gpu-check.tar.gz" -C "$logs" . && rm -r "$logs"
    rm -rf "$packages"
    echo "The logs and figures are in $output/gpu-check.tar.gz"
}
trap finish EXIT
trap 'note "INCOMPLETE: the check was stopped"; exit 3' INT TERM

# step NAME PERCENT COMMAND... runs in the background until that share of the budget has passed since the start.
# It ends with SIGINT, at which pytest still explains its failures.
step() {
    local name=$1 log=$logs/$1.log started=$SECONDS left=$((budget * $2 / 100 - SECONDS)) status=0 outcome
    shift 2
    timeout --signal=INT --kill-after=10 $((left > 0 ? left : 1)) "$@" >"$log" 2>&1 &
    trap 'kill -INT $!; wait; exit' TERM
    wait $! || status=$?
    case $status in
    0) outcome=passed ;;
    124 | 137) outcome="INCOMPLETE (out of time, or killed)" ;;
    127) outcome="INCOMPLETE (no $1)" ;;
    *) outcome="FAILED (status $status)" ;;
    esac
    local absent_peers
    absent_peers=$(grep '^SKIPPED' "$log" |
        grep -oE "could not import '(cupy|torch|jax|numba|cuda)[^']*'|this \w+ cannot use the GPU" | sort -u | paste -sd,)
    if [ $status = 0 ] && [ -n "$absent_peers" ]; then outcome="INCOMPLETE ($absent_peers)"; fi
    if grep -q '^this is the simulated driver' "$log"; then outcome="INCOMPLETE (needs a GPU)"; fi
    if grep -qE '^--- FAIL|::.* (FAILED|ERROR) +\[' "$log"; then outcome="FAILED (status $status)"; fi
    note "$name: $outcome after $((SECONDS - started)) s"
    [[ $outcome != FAILED* ]] || tail -n 30 "$log"
}

export PYTHONPATH=$packages${PYTHONPATH:+:$PYTHONPATH} PYTHONUNBUFFERED=1
python3 -m pip install -q --target "$packages" --no-deps --no-index "$wheel" || exit
python3 -m gotensor 2>&1 | tee "$logs/devices.txt"
python3 -m pip list >"$logs/packages.txt" 2>&1
if ! grep -q '^cuda:0' "$logs/devices.txt"; then
    note "FAILED: there is no GPU"
    exit 1
elif grep -q Simulated "$logs/devices.txt"; then
    note "INCOMPLETE: this is a rehearsal on the simulated driver, and says nothing about a GPU"
    export GOTENSOR_TEST_CUDA=sim
else
    export GOTENSOR_TEST_CUDA=gpu
fi

# What only a GPU can show comes first. Checks of correctness run side by side, and a benchmark runs alone.
pytest=(python3 -m pytest -v -p no:cacheprovider)
first=(tests/test_{main_job,cupy,gpu_peers,streams,gpu_imports,cuda_interface,cuda_core,morpheus}.py)
step peers 25 "${pytest[@]}" "${first[@]}" &
step go-cuda 25 "$kit/cuda.test" -test.v &
wait
step bench-main 40 python3 -m bench --device cuda --quick --out "$logs/bench-main" &
wait
for tool in memcheck racecheck; do
    step "$tool" 75 compute-sanitizer --tool "$tool" --error-exitcode 1 --report-api-errors no \
        "$kit/cuda.test" -test.v -test.short -test.run Kernel &
done
for package in tensor driver; do
    step "go-$package" 75 "$kit/$package.test" -test.v &
done
step python 75 "${pytest[@]}" tests "${first[@]/#/--ignore=}" &
wait
step bench 100 python3 -m bench --device cuda --out "$logs/bench" &
wait

if grep -q FAILED "$logs/summary.txt"; then exit 1; fi
if grep -q INCOMPLETE "$logs/summary.txt"; then exit 3; fi
