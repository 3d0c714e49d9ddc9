#!/usr/bin/env bash
# Runs the Go tests, and the aarch64 wheel on glibc 2.28, under qemu-user. `make test-arm` installs what this needs.
# Usage: check_arm.sh go | wheel
set -euo pipefail
cd "$(dirname "$0")/.."
root=$PWD
qemu=$root/build/cross/bin/qemu-execve-aarch64

emulate_go_tests() {
    CGO_ENABLED=0 GOARCH=arm64 go test -vet=off -exec "$qemu" "$@"
}

check_go() {
    emulate_go_tests ./internal/cpu -rapid.checks=30
    emulate_go_tests ./internal/core ./internal/cpu/pool ./internal/cpu/workers ./pkg/tensor
}

# The simulated driver needs x86-64. This one has a GPU that is too old, which only calls that reach it can tell.
build_driver() {
    "$root/build/cross/bin/aarch64-conda-linux-gnu-gcc" -shared -fPIC -x c -o "$1/libcuda.so.1" - <<'END'
int cuInit(void) { return 0; }
int cuDriverGetVersion(int *version) { return *version = 12090, 0; }
int cuDeviceGetCount(int *count) { return *count = 1, 0; }
int cuDeviceGet(int *device) { return *device = 0, 0; }
int cuDeviceTotalMem_v2(long *bytes) { return *bytes = 1 << 30, 0; }
int cuDeviceGetName(char *name) { return *name = 0, 0; }
int cuDeviceGetAttribute(int *value, int which) { return *value = which == 75 ? 6 : 1, 0; }
END
}

check_wheel() {
    elsewhere=$(mktemp -d)
    trap 'rm -rf "$elsewhere"' EXIT
    .venv/bin/pip install -q --target "$elsewhere" --python-version 3.11 --only-binary :all: --no-warn-conflicts \
        --platform manylinux_2_28_aarch64 --platform manylinux2014_aarch64 dist/*_aarch64.whl pytest hypothesis
    cd "$elsewhere"
    # With QEMU_EXECVE, the Pythons that the tests start are emulated too.
    export QEMU_LD_PREFIX=$root/build/cross/aarch64-conda-linux-gnu/sysroot QEMU_EXECVE=$qemu
    export PYTHONPATH=$elsewhere GOTENSOR_TEST_CUDA=none GOTENSOR_TEST_EXAMPLES=${GOTENSOR_TEST_EXAMPLES:-5}
    python=("$qemu" "$root/build/python-aarch64/bin/python" -X faulthandler)
    mkdir driver && build_driver driver
    LD_LIBRARY_PATH=driver "${python[@]}" -m gotensor | tee found
    grep -q 'compute capability 6.1' found
    # Emulated Python is slow, so these are the main job, the bindings, and what is particular to the processor.
    "${python[@]}" -m pytest -q -p no:cacheprovider --assert=plain \
        "$root/tests/test_examples.py::test_demo_flags_what_numpy_flags" "$root"/tests/test_{operations,float_mode,lifetimes}.py
}

"check_$1"
