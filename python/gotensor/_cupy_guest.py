"""CuPy as a framework."""

from collections.abc import Callable
from typing import Any

import cupy
import numpy as np

from . import _core, _foreign, _fusion
from ._arguments import CPU, PYTHON_NUMBERS, STRING, device_code, dtype_code, numpy_dtype
from ._errors import CudaError
from ._framework import Framework
from ._guests import Operation, guest_function, write_as_guest
from ._tracing import Traced


class _CuPy(Framework):
    """While it is asked for memory the call's context is current, which makes that device CuPy's current one."""

    array_name = "cupy.ndarray"

    def stream(self, device: int) -> int:
        return int(cupy.cuda.get_current_stream(device - 1).ptr)

    def new_array(self, shape: tuple[int, ...], dtype: int, device: int) -> tuple[Any, int]:
        if device == CPU:  # for a value that is read back
            values = np.empty(shape, numpy_dtype(dtype))
            return values, values.ctypes.data
        array = cupy.ndarray(shape, numpy_dtype(dtype))
        return array, array.data.ptr

    def upload(self, data: memoryview, device: int) -> tuple[Any, int]:
        # A copy, since CuPy would read pinned memory only when the stream gets there.
        array = cupy.asarray(np.frombuffer(data, np.uint8).copy())
        return array, array.data.ptr

    def lend(self, array: Any, may_copy: bool) -> _core.TensorBase | None:
        if not isinstance(array, cupy.ndarray) or array.data.ptr % array.itemsize:
            return None
        place, dtype = array.device.id + 1, dtype_code(array.dtype)
        return _core.lend(array, place, array.data.ptr, dtype, array.shape, array.strides)

    def adopt(self, tensor: Any) -> Any:
        with cupy.cuda.Device(tensor._device - 1):
            return tensor.to_cupy()

    def device(self, device: Any) -> Any:
        if device is None or (isinstance(device, str) and device == "cuda"):
            return cupy.cuda.Device()
        if device_code(device) == CPU:
            raise ValueError("device is the CPU, and a CuPy array must be on a GPU")
        return device


_FRAMEWORK = _CuPy()


def _needs_no_upload(data: Any) -> bool:
    return isinstance(data, cupy.ndarray | Traced) or _foreign.is_on_gpu(data)


def _on_gpu(data: Any) -> Any:
    """Upload the argument that decides a call's device, if it is on the host."""
    if _needs_no_upload(data):
        return data
    tensor = _foreign.ingest(data, may_copy=True)
    if tensor._dtype == STRING:
        raise TypeError("the array holds strings, which CuPy cannot; use gotensor's own functions")
    if cupy.cuda.get_current_stream().is_capturing():
        raise CudaError(
            "an argument is on the host, and cannot be uploaded while a CUDA graph is being captured: "
            "move it to the GPU first"
        )
    return cupy.asarray(tensor.to_numpy())


def _elementwise(function: Callable[..., Any], operands: tuple[Any, ...], out: Any) -> Any:
    """Call a function whose result is on the GPU that any operand is on."""
    arrays = [i for i, x in enumerate(operands) if x is not None and type(x) not in PYTHON_NUMBERS]
    if arrays and not any(_needs_no_upload(operands[i]) for i in arrays):
        operands = tuple(_on_gpu(x) if i == arrays[0] else x for i, x in enumerate(operands))
    if out is None:  # numbers alone give a result on the host
        return _on_gpu(_core.visit(_FRAMEWORK, False, function, *operands))
    return write_as_guest(_FRAMEWORK, False, function, *operands, out=out)


def _evaluate(expression: str, operands: tuple[Any, ...], out: Any, stream: Any) -> Any:
    if stream is not None:
        raise TypeError("a function of gotensor.cupy takes no stream=, and runs on CuPy's current one")
    return _elementwise(lambda *given, **options: _core.compute(expression, given, **options), operands, out)


def fuse(function: Callable[..., Any]) -> Callable[..., Any]:
    return _fusion.fused_with(_evaluate, function)


def function_for(operation: Operation, module: dict[str, Any]) -> Callable[..., Any]:
    first, kind = operation.first, operation.kinds[operation.first]

    def carefully(**arguments: Any) -> Any:
        if operation.is_elementwise:
            out = arguments.pop("out")
            return _elementwise(operation.function, tuple(arguments.values()), out)
        if kind == "ArrayLike" or (kind == "ItemsLike" and arguments["mask"] is not None):
            arguments[first] = _on_gpu(arguments[first])
        elif operation.returns == "Segments":  # whichever of its arrays is given
            for name, array in arguments.items():
                arguments[name] = array if array is None or name == "count" else _on_gpu(array)
        elif kind == "Iterable[ArrayLike]":
            arguments[first] = [
                piece
                if isinstance(piece, list) and not piece
                else _on_gpu(piece)  # [] has no dtype of its own
                for piece in arguments[first]
            ]
        return operation.call(_FRAMEWORK, False, arguments)

    condition = f"type({first}) is not _array" if kind in ("ArrayLike", "Operand") else "True"
    return guest_function(operation, module, _FRAMEWORK, False, carefully, condition, _array=cupy.ndarray)
