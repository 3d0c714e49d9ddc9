"""Plants bugs in a copy of the checkout, one at a time, and fails unless a test catches each: `make test-planted`."""

import os
import re
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
COPY = ROOT / "build/planted"
VARIABLES = os.environ | {
    "GOTENSOR_CUDA_ARCHS": "90",
    "GOTENSOR_SIM_ARCH": "90",
    "LD_LIBRARY_PATH": str(ROOT / "build/sim"),
}
WRONG_VALUE = r"output \d+"


@dataclass
class Bug:
    file: str
    right: str
    wrong: str
    tests: str  # a pattern for `go test -run`
    symptom: str  # a pattern, so that a failure for another reason does not count
    # For a bug in a kernel, only these are compiled, since the tests launch no other.
    headers: str = "map.cuh program.cuh"


BUGS = {
    "tile-barrier": Bug(
        "kernels/map.cuh",
        "        __syncthreads();\n",
        "",
        "KernelTranspose$",
        "race on shared memory",
        "map.cuh",
    ),
    "sort-barrier": Bug(
        "kernels/topk.cuh",
        "col});\n        }\n        __syncthreads();\n",
        "col});\n        }\n",
        "KernelTopKOfSeveralTiles$",
        "race on shared memory",
        headers="topk.cuh",
    ),
    "rows-barrier": Bug(
        "kernels/rows.cuh",
        "at.col));\n        }\n        __syncthreads();\n",
        "at.col));\n        }\n",
        "KernelTakeRows$",
        "race on shared memory",
        headers="select.cuh",
    ),
    "grid-stride": Bug(
        "kernels/common.cuh",
        "begin += gridDim.x * step",
        "begin += (gridDim.x + 1) * step",
        "KernelCopy$",
        WRONG_VALUE,
    ),
    "narrow-offset": Bug(
        "kernels/common.cuh",
        "+ (row * row_stride + col * col_stride)",
        "+ int(row * row_stride + col * col_stride)",
        "KernelSoftmax$",
        f"{WRONG_VALUE}|outside every live allocation",
        headers="softmax.cuh",
    ),
    "copy-wait": Bug(
        "kernels/intrinsics.cuh",
        "cp.async.wait_all;",
        "",
        "KernelTranspose$",
        "before the wait for a cp.async",
        "map.cuh",
    ),
    "staging-barrier": Bug(
        "kernels/program.cuh",
        "        left--;\n    }\n    __syncthreads();\n",
        "        left--;\n    }\n",
        "KernelProgramLayouts$",
        "race on shared memory",
    ),
    "fence-forgets-a-peer": Bug(
        "pkg/cuda/fence.go",
        "return u.mark.device == d })",
        "return true })",
        "AFenceDoesNotStand",
        "went back under the other device's copy",
    ),
    "host-fence-passes-a-late-release": Bug(
        "pkg/cuda/fence.go",
        "d.passFence(issued)",
        "d.passFence(clock)",
        "AFenceDoesNotPass",
        "went back with no fence",
    ),
}


def plant(bug: Bug) -> None:
    shutil.rmtree(COPY, ignore_errors=True)
    for folder in ["internal", "kernels", "pkg", "tests/simdriver"]:
        shutil.copytree(ROOT / folder, COPY / folder)
    for file in ["go.mod", "go.sum"]:
        shutil.copy(ROOT / file, COPY)
    source = (COPY / bug.file).read_text()
    if source.count(bug.right) != 1:
        sys.exit(f"{bug.file} must hold {bug.right!r} once: bring this script up to date")
    (COPY / bug.file).write_text(source.replace(bug.right, bug.wrong))
    if bug.file.startswith("kernels/"):
        (COPY / "kernels/kernels.cu").write_text(
            "".join(f'#include "{name}"\n' for name in bug.headers.split())
        )
        subprocess.run(["go", "generate", "-tags", "cuda", "./kernels"], cwd=COPY, env=VARIABLES, check=True)


def is_caught(name: str) -> bool:
    bug = BUGS[name]
    plant(bug)
    command = ["go", "test", "-tags", "cuda", "./pkg/cuda", "-run", bug.tests, "-rapid.shrinktime=0"]
    done = subprocess.run(command, cwd=COPY, env=VARIABLES, capture_output=True, text=True)
    shutil.rmtree(COPY)
    failed = re.findall(r"^--- FAIL: (\w+)", done.stdout, re.MULTILINE)
    symptom = re.search(f"(?:{bug.symptom}).*", done.stdout)
    if failed and symptom:
        print(f"{name}: caught by {', '.join(failed)}: {symptom[0]}", flush=True)
        return True
    print(f"{name}: MISSED\n{done.stdout[-2000:]}{done.stderr}", flush=True)
    return False


if __name__ == "__main__":
    names = sys.argv[1:] or list(BUGS)
    if unknown := set(names) - BUGS.keys():
        sys.exit(f"unknown bugs {sorted(unknown)}: choose from {', '.join(BUGS)}")
    sys.exit(sum(not is_caught(name) for name in names))
