"""Once this is imported, the stock CuPy and torch use the simulator's CUDA runtime in place of NVIDIA's."""

import ctypes
import importlib.machinery
import os
import sys
from pathlib import Path

BUILT = Path(__file__).resolve().parents[2] / "build" / "sim"


def _repoint(bindings):
    """CuPy takes each runtime function from the capsules that cuda.bindings exports for Cython."""
    runtime = ctypes.CDLL(str(BUILT / "libcudart.so.12"))
    set_pointer = ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.py_object, ctypes.c_void_p)(
        ("PyCapsule_SetPointer", ctypes.pythonapi)
    )
    for name, capsule in bindings.__pyx_capi__.items():
        function = getattr(runtime, f"{name}_v2", None) or getattr(runtime, name, None)
        if function:
            set_pointer(capsule, ctypes.cast(function, ctypes.c_void_p))


class _RepointingLoader(importlib.machinery.ExtensionFileLoader):
    def exec_module(self, module):
        super().exec_module(module)
        _repoint(module)


class _Finder:
    @staticmethod
    def find_spec(name, path, target=None):
        if name == "torch":
            # Loaded first, since torch's RPATH would win over LD_LIBRARY_PATH.
            ctypes.CDLL(str(BUILT / "libcudart.so.13"), ctypes.RTLD_GLOBAL)
        if name != "cuda.bindings.cyruntime":
            return None
        spec = importlib.machinery.PathFinder.find_spec(name, path)
        if spec:
            spec.loader = _RepointingLoader(name, spec.origin)
        return spec


if (BUILT / "libcudart.so.13").exists():
    sys.meta_path.insert(0, _Finder)
    # CuPy's CUB and Thrust are linked with a CUDA runtime of their own.
    os.environ["CUPY_ACCELERATORS"] = ""
    os.environ["TRITON_LIBCUDA_PATH"] = str(BUILT)
