"""What torch, CuPy and NumPy need beyond the exchange protocols. None of them is imported here."""

import contextlib
import functools
import sys
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar

from ._core import know_torch
from ._errors import CudaError, ExchangeError

LEGACY_STREAM = 1
PER_THREAD_STREAM = 2

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")


def is_instance(value: Any, module: str, name: str) -> bool:
    """`isinstance`, for a class of a library that may not be loaded."""
    return isinstance(value, getattr(sys.modules.get(module), name, ()))


def never_traced(function: Callable[_Arguments, _Result]) -> Callable[_Arguments, _Result]:
    """Keep `torch.compile` out of a function. It cannot follow an exchange, and would rewrite our NumPy calls."""
    disabled = None

    @functools.wraps(function)
    def call(*args: _Arguments.args, **options: _Arguments.kwargs) -> _Result:
        nonlocal disabled
        if "torch._dynamo" not in sys.modules:
            return function(*args, **options)
        if disabled is None:
            disabled = sys.modules["torch"].compiler.disable(function)
        return disabled(*args, **options)

    return call


def torch_tensor(array: Any) -> Any:
    """Give a torch tensor in a form whose attributes can be read, or None for any other array."""
    if not is_instance(array, "torch", "Tensor"):
        return None
    torch = sys.modules["torch"]
    if type(array) is not torch.Tensor and is_instance(array, "torch.utils.dlpack", "ReadOnlyTensorWrapper"):
        with torch._C.DisableTorchFunctionSubclass():  # the wrapper refuses everything but an export
            return array.as_subclass(torch.Tensor)
    return array


def screened(array: Any, may_copy: bool) -> Any:
    """Refuse or resolve an array whose memory does not hold all of its meaning."""
    if is_instance(array, "numpy.ma", "MaskedArray"):
        raise TypeError("a masked array would lose its mask; pass its filled() or compressed()")
    if (tensor := torch_tensor(array)) is not None:
        know_torch(sys.modules["torch"].Tensor)  # from now on C takes plain ones by itself
        if tensor.requires_grad:
            raise ExchangeError("the torch tensor requires grad, which would be lost; pass its detach()")
        if tensor.is_complex():
            raise TypeError(f"the tensor is {tensor.dtype}, and gotensor has no complex types")
        if tensor.is_neg():
            if not may_copy:
                raise ExchangeError("the torch tensor is lazily negated, so it cannot be used without a copy")
            return tensor.resolve_neg()
    return array


class _OrderedFree:
    """Holds a CuPy array's memory, and drops it so that its free follows the stream that was current when it was lent.

    We let go later than the caller does, and on any thread. By then that stream may be gone, and is not current.
    """

    def __init__(self, array: Any) -> None:
        self._cuda, self._device, self._memory = sys.modules["cupy"].cuda, array.device, array.data.mem
        stream = self._cuda.get_current_stream(array.device.id)
        # The per-thread stream is another on each thread, but the legacy stream follows them all.
        self._stream = self._cuda.Stream.null if stream.ptr == PER_THREAD_STREAM else stream

    def __del__(self) -> None:
        is_last = sys.getrefcount(self._memory) == 2  # ours, and the argument
        if not is_last or (self._stream.ptr > PER_THREAD_STREAM and self._stream.is_capturing()):
            return
        with self._device, self._stream:
            # CuPy frees on the stream that allocated, if that is still there, and else on the current one.
            freeing = self._memory.stream_ref() if hasattr(self._memory, "stream_ref") else None
            if freeing is not None and freeing != self._stream:
                freeing.wait_event(self._stream.record(self._cuda.Event(disable_timing=True)))
            del self._memory


_FREED_IN_STREAM_ORDER = ("MemoryAsync", "PythonFunctionAllocatorMemory", "CFunctionAllocatorMemory")


def lent(array: Any) -> Any:
    """Give an array on the same memory that may be dropped at any time and on any thread."""
    if (
        not is_instance(array, "cupy", "ndarray")
        or type(array.data.mem).__name__ not in _FREED_IN_STREAM_ORDER
    ):
        return array
    cupy, memory = sys.modules["cupy"], array.data.mem
    held = cupy.cuda.UnownedMemory(memory.ptr, memory.size, _OrderedFree(array), memory.device_id)
    pointer = cupy.cuda.MemoryPointer(held, array.data.ptr - memory.ptr)
    return cupy.ndarray(array.shape, array.dtype, pointer, array.strides)


def dlpack_rounds_strides(array: Any) -> bool:
    """Say whether it is a CuPy array with a stride that is no whole number of elements."""
    return is_instance(array, "cupy", "ndarray") and any(
        stride % array.dtype.itemsize for stride in array.strides
    )


def device_of(array: Any) -> contextlib.AbstractContextManager[Any]:
    """Make a GPU array's device current, since its library orders only the current device's stream."""
    manager: contextlib.AbstractContextManager[Any] = contextlib.nullcontext()
    if (tensor := torch_tensor(array)) is not None and tensor.is_cuda:
        manager = sys.modules["torch"].cuda.device(tensor.device)
    elif is_instance(array, "cupy", "ndarray") and hasattr(getattr(array, "device", None), "__enter__"):
        manager = array.device
    return manager


def current_stream(array: Any) -> int | None:
    """Give the stream on which CuPy or torch will next use a GPU array, or None for another library's."""
    if (tensor := torch_tensor(array)) is not None:
        return sys.modules["torch"].cuda.current_stream(tensor.device).cuda_stream or LEGACY_STREAM
    if is_instance(array, "cupy", "ndarray"):
        return sys.modules["cupy"].cuda.get_current_stream(array.device.id).ptr or LEGACY_STREAM
    return None


def refuse_capture(array: Any) -> None:
    """Raise if CuPy or torch is capturing the stream that an import would make it order, which would break that."""
    if is_instance(array, "cupy", "ndarray"):
        stream = sys.modules["cupy"].cuda.get_current_stream(array.device.id)
        captured = stream.ptr > LEGACY_STREAM and stream.is_capturing()
    else:
        tensor = torch_tensor(array)
        captured = (
            tensor is not None and tensor.is_cuda and sys.modules["torch"].cuda.is_current_stream_capturing()
        )
    if captured:
        raise CudaError(
            "a CUDA graph is being captured, and this call cannot be part of one. "
            "Make it outside the capture, or use gotensor.cupy or gotensor.torch"
        )


def device_name(device: Any) -> str:
    """Name a device as its own library means it. Those of torch and JAX print as ours do."""
    if type(device).__name__ == "Device" and not hasattr(device, "platform") and hasattr(device, "id"):
        return f"cuda:{device.id}"  # CuPy's
    if is_instance(device, "torch", "device") and device.type == "cuda" and device.index is None:
        cuda = sys.modules["torch"].cuda
        return f"cuda:{cuda.current_device() if cuda.is_initialized() else 0}"
    return str(device)


def stream_handle(stream: Any) -> Any:
    """Give the handle in a stream object from before `__cuda_stream__`, and anything else as it is."""
    if is_instance(stream, "torch", "Stream") and not hasattr(stream, "cuda_stream"):
        if stream.device.type != "cuda":
            return LEGACY_STREAM
        stream = sys.modules["torch"].cuda.Stream(
            stream_id=stream.stream_id, device_index=stream.device_index, device_type=stream.device_type
        )
    return getattr(stream, "cuda_stream", getattr(stream, "ptr", stream))
