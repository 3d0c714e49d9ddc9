#!/usr/bin/env bash
# Holds the two promises: programs that were written for the release keep working, and its pickles keep opening.
# It takes the release's own files from git, unchanged, and runs them against today's build, on the CPU and on the
# simulated driver. Run it through `make test-released`.
# Usage: check_released.sh [PART...], where the parts are those of PARTS.
set -euo pipefail
RELEASE=de29058
PARTS=(c go python pickles models)

root=$(cd "$(dirname "$0")/.." && pwd)
python=$root/.venv/bin/python
released=$(mktemp -d)
trap 'rm -rf "$released"' EXIT
git -C "$root" archive $RELEASE capi/gotensor.h examples pkg/tensor/example_test.go tests/c tests/fixtures |
    tar -x -C "$released"
cd "$released"
. "$root/build/env.sh"

on() {
    if [ "$1" = cpu ]; then
        CUDA_VISIBLE_DEVICES= "${@:2}"
    else
        LD_LIBRARY_PATH=$root/build/sim "${@:2}"
    fi
}

# shows TEXT COMMAND...: the command succeeds, and its output holds the text.
shows() {
    local output
    if ! output=$("${@:2}") || [[ $output != *"$1"* ]]; then
        printf '%s\n' "FAILED: ${*:2}" "It had to succeed and show:" "$1" "It showed:" "$output" >&2
        exit 1
    fi
}

main_job() { printf 'device: %s\nflagged: 3\n0.881 0.269\n0.269 0.953\n0.731 0.002' "$1"; }

# On the release's header, a program is the binary that a user built then.
check_c() {
    local library dlpack
    library=$("$python" -c 'import gotensor; print(gotensor.get_library())')
    dlpack=$(cd "$root/scripts" && "$python" -B -c 'import toolchain; print(toolchain.dlpack_include())')
    for source in examples/c/main.c tests/c/api_test.c; do
        gcc -g -fsanitize=address,undefined -fno-sanitize-recover=all -Icapi -isystem "$dlpack" $source \
            "$library" -Wl,-rpath,"$(dirname "$library")" -lm -pthread -o "$(basename $source .c)"
    done
    for device in cpu cuda:0; do
        shows "$(main_job $device)" on $device ./main
        shows "passed on $device" on $device ./api_test
    done
}

check_go() {
    go mod init released 2> /dev/null
    go mod edit -replace "gotensor=$root"
    go mod tidy 2> /dev/null
    shows "--- PASS: Example " env CGO_ENABLED=0 go test -v ./pkg/tensor
    shows "$(main_job cpu)" env CGO_ENABLED=0 go run ./examples/go
    shows "$(main_job cuda:0)" on cuda:0 go run -tags cuda ./examples/go
}

check_python() {
    "$python" -c 'import numpy; numpy.save("logits.npy", [[-1.0, -2], [-3, 2], [-1, -1]]); numpy.save("ids.npy", [7, 7, 8])'
    shows "it flags" on cpu "$python" examples/demo.py
    for device in cpu cuda:0; do
        shows "message 7: class 1 has probability 0.881" \
            on $device "$python" examples/demo.py logits.npy --ids ids.npy --threshold 0.5
    done
    shows "of 400,000 messages" on cpu "$python" examples/dask_cluster.py --rows 1200000
    PATH=$root/.venv/bin:$PATH on cpu "$python" -m jupyter execute --timeout 200 examples/quickstart.ipynb
}

check_pickles() {
    on cuda:0 "$python" - << 'PYTHON'
import pickle
from pathlib import Path

SAMPLE = [[0, 1, 2], [3, 4, 100]]
SPECIAL = {
    "bool": ("bool", (2, 3), [[False, True, True], [True, True, True]]),
    "scalar": ("float32", (), 1.5),
    "empty": ("int8", (0, 3), []),
    "string": ("StringDType()", (2, 2), [["", "a\0"], ["naïve", "🙂"]]),
}


def load(name):
    return pickle.loads(Path(f"tests/fixtures/format1-{name}.pickle").read_bytes())


for stored in load("protocol2"), load("protocol5"):
    assert len(stored) == 16, stored.keys()
    for name, t in stored.items():
        assert (str(t.dtype), t.shape, t.tolist()) == SPECIAL.get(name, (name, (2, 3), SAMPLE)), (name, t)
assert (load("cuda").device, load("cuda").tolist()) == ("cuda:0", SAMPLE)
PYTHON
}

# The two examples that download a model.
check_models() {
    local query="How do I catch an exception?" model runtime
    echo "Boil the pasta for ten minutes in salted water." > pasta.txt
    echo "To catch an exception, put the code in a try block with an except clause." > try.txt
    shows "try.txt" on cpu "$python" examples/rank_documents.py "$query" pasta.txt try.txt --top 1

    model=$("$python" -c 'import huggingface_hub as hub, os
for name in "onnx/model.onnx", "vocab.txt":
    path = hub.hf_hub_download("Xenova/all-MiniLM-L6-v2", name)
print(os.path.dirname(path))')
    runtime=$(echo "$("$python" -c 'import onnxruntime; print(*onnxruntime.__path__)')"/capi/libonnxruntime.so*)
    go mod edit -C examples/embed -replace "gotensor=$root"
    go build -C examples/embed -mod=mod -o "$released/embed" .
    shows "try.txt" ./embed -model "$model" -runtime "$runtime" -top 1 "$query" pasta.txt try.txt
}

for part in "${@:-${PARTS[@]}}"; do
    echo "== $RELEASE: $part"
    "check_$part"
done
echo "Both promises hold."
