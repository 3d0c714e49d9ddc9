"""Compile a CUDA source to a cubin with NVRTC: compile_probes.py NVRTC_FOLDER SOURCE ARCH CUBIN."""

import ctypes
import sys
from pathlib import Path


def fetch(nvrtc: ctypes.CDLL, program: ctypes.c_void_p, product: str) -> bytes:
    size = ctypes.c_size_t()
    nvrtc[f"nvrtcGet{product}Size"](program, ctypes.byref(size))
    data = ctypes.create_string_buffer(size.value)
    nvrtc[f"nvrtcGet{product}"](program, data)
    return data.raw


def main(folder: str, source: str, arch: str, cubin: str) -> None:
    # NVRTC looks for its built-ins by name alone, so they are loaded first.
    ctypes.CDLL(str(next(Path(folder).glob("libnvrtc-builtins.so.*"))))
    nvrtc = ctypes.CDLL(str(next(Path(folder).glob("libnvrtc.so.*"))))
    program = ctypes.c_void_p()
    nvrtc.nvrtcCreateProgram(ctypes.byref(program), Path(source).read_bytes(), source.encode(), 0, None, None)
    options = (ctypes.c_char_p * 1)(f"--gpu-architecture=sm_{arch}".encode())
    if nvrtc.nvrtcCompileProgram(program, len(options), options) != 0:
        raise SystemExit(fetch(nvrtc, program, "ProgramLog").decode())
    Path(cubin).write_bytes(fetch(nvrtc, program, "CUBIN"))


if __name__ == "__main__":
    main(*sys.argv[1:])
