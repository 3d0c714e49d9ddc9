"""Find what the native build needs. Run as a script, print it as shell exports.

The CUDA and DLPack headers and NVRTC come from pip packages, so no CUDA toolkit is needed.
"""

import importlib.metadata
import shlex
import shutil
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent


def require_programs() -> None:
    """Stop, naming each build tool that is missing."""
    needed = {"go": "Go 1.26 or later (https://go.dev/dl)", "gcc": "gcc"}
    missing = [name for program, name in needed.items() if shutil.which(program) is None]
    if missing:
        raise SystemExit(
            f"Building gotensor needs {' and '.join(missing)} on PATH. No CUDA toolkit is needed."
        )


def package_path(distribution: str, path: str) -> Path:
    """Locate a file or folder of an installed pip package."""
    return Path(str(importlib.metadata.distribution(distribution).locate_file(path)))


def dlpack_include() -> Path:
    """Give the folder that holds dlpack/dlpack.h."""
    return package_path("apache-tvm-ffi", "tvm_ffi/include")


def empty_libcuda_folder() -> Path:
    """Give a folder whose empty libcuda.a satisfies gorgonia.org/cu's -lcuda without a driver."""
    folder = ROOT / "build" / "nocuda"
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "libcuda.a").write_bytes(b"!<arch>\n")
    return folder


def go_environment() -> dict[str, str]:
    """Give the variables that `go generate ./kernels` and `go build -tags cuda` need."""
    cuda_include = package_path("nvidia-cuda-runtime-cu12", "nvidia/cuda_runtime/include")
    nvrtc = package_path("nvidia-cuda-nvrtc-cu12", "nvidia/cuda_nvrtc")
    includes = [cuda_include, dlpack_include(), nvrtc / "include"]
    return {
        "CGO_ENABLED": "1",
        "CGO_CFLAGS": shlex.join(["-O2", *(f"-I{folder}" for folder in includes)]),
        "CGO_LDFLAGS": shlex.join([f"-L{empty_libcuda_folder()}", "-Wl,--as-needed"]),
        "GOTENSOR_CUDA_INCLUDE": str(cuda_include),
        "GOTENSOR_NVRTC_LIB": str(nvrtc / "lib"),
    }


if __name__ == "__main__":
    require_programs()
    for variable, value in go_environment().items():
        print(f"export {variable}={shlex.quote(value)}")
