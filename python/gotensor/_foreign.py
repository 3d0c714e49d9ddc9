"""Bring other libraries' arrays in: one ladder of protocols, which all end in the same checks in Go."""

import contextlib
import dataclasses
from typing import Any

import numpy as np

from . import _columns, _core, _export, _gpu_interface, _peers, _pressure, _strings, _tracing, _values
from ._arguments import CPU, LEGACY_STREAM, PER_THREAD_STREAM, PYTHON_NUMBERS, STRING, Array, dtype_code
from ._core import TensorBase
from ._errors import CudaError, ExchangeError
from ._framework import Framework
from ._streams import default_stream, stream_handle

DLPACK_GPU_TYPES = (2, 13)  # kDLCUDA and kDLCUDAManaged


@dataclasses.dataclass(frozen=True)
class Written:
    """Marks an argument that the operation writes, which must not land in a copy."""

    array: Any


@dataclasses.dataclass(frozen=True)
class _ToBeStored:
    """Marks an argument that the operation casts to a dtype."""

    array: Any
    dtype: int


@_peers.never_traced
def run_foreign(
    elementwise: bool, operation: str, arrays: tuple[Any, ...] | TensorBase, /, *args: Any, **options: Any
) -> Any:
    """Import an operation's arrays for the one call, and order their libraries' streams after it."""
    if isinstance(arrays, TensorBase):
        arrays = (arrays,)
    if _tracing.Traced in map(type, arrays):
        return _tracing.record_call(elementwise, operation, arrays, options)
    stream = options["stream"] = stream_handle(options.get("stream"))
    given = (*arrays, None if options.get("out") is None else Written(options["out"]))
    tensors: list[Any] = [
        argument if elementwise and type(argument) in PYTHON_NUMBERS else _import_argument(argument, stream)
        for argument in given
    ]
    options["out"] = tensors[-1]
    try:
        return (_core.compute if elementwise else _core.run)(operation, tuple(tensors[:-1]), *args, **options)
    finally:  # a call that fails may have queued work too
        for argument, tensor in zip(given, tensors, strict=True):
            if tensor is not argument and tensor._is_tracked:
                hand_back(argument.array if isinstance(argument, Written | _ToBeStored) else argument, tensor)


def _import_argument(argument: Any, stream: int) -> Any:
    if argument is None:
        return None
    if isinstance(argument, Written):
        return _import(argument.array, None, stream, may_copy=False)
    if isinstance(argument, _ToBeStored):
        return _import(argument.array, argument.dtype, stream, may_copy=True)
    return _import(argument, None, stream, may_copy=True)


@_peers.never_traced
def hand_back(array: Any, tensor: TensorBase) -> None:
    """Keep the array's own library from overtaking the work that we have queued on it."""
    if not isinstance(array, TensorBase) and tensor.size and (stream := _gpu_interface.stream_of(array)):
        _core.run("hand_over", (tensor,), stream)


def value_for(value: Any, dtype: int) -> Any:
    """Give the argument of an operation that will store the value as the dtype."""
    if type(value) in (float, int):
        return ingest(value, dtype, may_copy=True)
    has_a_dtype = isinstance(value, TensorBase) or (type(value) is np.ndarray and value.dtype.kind in "iufb")
    return value if has_a_dtype else _ToBeStored(value, dtype)


def fill_value(fill: Any) -> Any:
    """Give a `fill` as Go takes it: a Python number as it is, and anything else as a tensor."""
    if fill is None or type(fill) in (bool, int, float):
        return fill
    tensor = ingest(fill, may_copy=True)
    return tensor if tensor._device == CPU else _core.run("to", (tensor,), CPU)


@_peers.never_traced
def ingest(array: Any, dtype: int | None = None, *, may_copy: bool) -> Any:
    """Give a Tensor that shares an array's memory if that can be done.

    The dtype is the one that the caller will cast to. It guides the reading of what has none of its own: Python
    values, bytes, nulls and mixed tables.
    """
    return _import(array, dtype, default_stream(), may_copy)


def _import_as_guest(framework: Framework, array: Any, dtype: int | None, may_copy: bool) -> TensorBase:
    """Give a tensor that nothing tracks: on host memory, or on an array of the framework's."""
    if (tensor := framework.lend(array, may_copy)) is not None:
        return tensor
    tensor = _import(array, dtype, LEGACY_STREAM, may_copy)
    if not tensor._is_tracked:
        return tensor
    if not may_copy:
        raise TypeError(
            f"a GPU array that the call writes must be a {framework.array_name}, not a {type(array).__name__}"
        )
    return _import_as_guest(framework, framework.adopt(tensor), dtype, may_copy)


def _import(array: Any, dtype: int | None, stream: int, may_copy: bool) -> TensorBase:
    if (framework := _core.current_framework()) is not None:
        return _core.visit(None, False, _import_as_guest, framework, array, dtype, may_copy)
    if isinstance(array, TensorBase):
        return array
    if type(array) in _values.PYTHON_VALUES:
        return _from_python(array, dtype, may_copy)
    array = _peers.lent(_peers.screened(array, may_copy))
    if isinstance(array, np.ndarray):
        return from_numpy(_gpu_interface.as_plain_ndarray(array), dtype, may_copy)
    if is_capsule(array):
        return _core.from_capsule(array, stream, False, may_copy)
    if read := _columns.reader_for(array.__class__):
        values = read(array, dtype)
        # Two readings overlap only if neither is a copy.
        if not may_copy and values.size and not np.may_share_memory(values, read(array, dtype)):
            raise ExchangeError(f"the {type(array).__name__} is not one plain array, so it needs a copy")
        return from_numpy(values, dtype, may_copy)
    if hasattr(array, "__dlpack__") and (tensor := _try_dlpack(array, stream, may_copy)) is not None:
        return tensor
    if hasattr(array, "__cuda_array_interface__"):
        return _gpu_interface.import_array(array, stream, may_copy)
    if isinstance(array, _values.PYTHON_VALUES) or (dtype == STRING and isinstance(array, bytes)):
        return _from_python(array, dtype, may_copy)
    if _values.is_sequence(array):
        return _from_python(list(array) if may_copy else array, dtype, may_copy)
    buffer = memoryview(array) if isinstance(array, bytes) else array  # NumPy would take bytes for one string
    offered = np.asanyarray(buffer, copy=None if may_copy else False)
    return from_numpy(_peers.screened(offered, may_copy), dtype, may_copy)


@_peers.never_traced
def host_values(array: Any) -> list[Any]:
    """Give an array's elements as Python values, or none if they are on a GPU, where reading them would wait."""
    if type(array) is list and set(map(type, array)) <= {float, int}:
        return array
    if is_capsule(array) or is_on_gpu(array):
        return []
    return _export.to_numpy(_import(array, None, LEGACY_STREAM, may_copy=True)).ravel().tolist()


def is_capsule(candidate: Any) -> bool:
    return type(candidate).__name__ == "PyCapsule"


def is_on_gpu(array: Any) -> bool:
    if _columns.reader_for(array.__class__):  # which may raise if it is asked
        return False
    on_gpu = hasattr(array, "__dlpack_device__") and array.__dlpack_device__()[0] in DLPACK_GPU_TYPES
    return on_gpu or hasattr(array, "__cuda_array_interface__")


@_peers.never_traced
def from_gpu_array(array: Any) -> Any:
    if not is_on_gpu(array):
        raise TypeError(f"the {type(array).__name__} is not on a GPU; use asarray for host arrays")
    return _import(array, None, default_stream(), may_copy=False)


@_peers.never_traced
def from_producer(producer: Any, may_copy: bool) -> Any:
    """Import through DLPack, and pass its refusals on."""
    producer = _peers.lent(_peers.screened(producer, may_copy))
    if _peers.dlpack_rounds_strides(producer):
        return _gpu_interface.import_array(producer, default_stream(), may_copy)
    return _core.from_capsule(*_request_capsule(producer, default_stream()), True, may_copy)


def _try_dlpack(producer: Any, stream: int, may_copy: bool) -> TensorBase | None:
    """Give None if the producer cannot export this way, so that the next rung decides."""
    if _peers.dlpack_rounds_strides(producer):
        return None
    try:
        capsule, ordered = _request_capsule(producer, stream)
    except (AttributeError, BufferError, NotImplementedError, TypeError):
        return None
    except CudaError:
        raise
    except RuntimeError:
        # On a GPU this is how a failure to order the streams shows, and then some other way has to order them.
        if _gpu_interface.named_stream(producer) is None and is_on_gpu(producer):
            raise
        return None
    return _core.from_capsule(capsule, ordered, True, may_copy)


def _request_capsule(producer: Any, stream: int) -> tuple[Any, int]:
    """Give the producer's capsule, and the stream that it has ordered after its own work."""
    # torch refuses the per-thread stream. Our events order that one after the legacy stream.
    ordered = LEGACY_STREAM if stream == PER_THREAD_STREAM else stream
    if producer.__dlpack_device__()[0] not in DLPACK_GPU_TYPES:
        return _core.table_capsule(producer, ordered) or _newest_capsule(producer, None), ordered
    with _peers.device_of(producer):
        _peers.refuse_capture(producer)
        _pressure.watch()
        return _core.table_capsule(producer, ordered) or _newest_capsule(producer, ordered), ordered


def _newest_capsule(producer: Any, stream: int | None) -> Any:
    try:
        return producer.__dlpack__(stream=stream, max_version=(1, 3))
    except TypeError as error:
        if type(error) is not TypeError:  # a library's own kind is about the data, not an older signature
            raise
        return producer.__dlpack__(stream=stream)


def _from_python(values: Any, dtype: int | None, may_copy: bool) -> TensorBase:
    if not may_copy:
        raise ExchangeError(f"a {type(values).__name__} has no memory to share, and a copy was ruled out")
    return _from_read(_values.read(values, dtype, _read_member), dtype)


def _from_read(values: Array, dtype: int | None) -> TensorBase:
    if values.dtype == object:
        return _strings.from_array(values, takes_bytes=dtype == STRING)
    return from_numpy(values, dtype, may_copy=True)


def _read_member(member: Any, dtype: int | None) -> Array:
    """Read an array that is a member of a list."""
    member = _peers.screened(member, may_copy=True)
    if (
        hasattr(member, "__array__")
        and not isinstance(member, np.ndarray)
        and not _columns.reader_for(member.__class__)
    ):
        with contextlib.suppress(
            RuntimeError, TypeError
        ):  # this way is quickest, but torch refuses it bfloat16
            return np.asarray(_peers.screened(np.asanyarray(member), may_copy=True))
    tensor = _import(member, dtype, LEGACY_STREAM, may_copy=True)
    if tensor._device != CPU:
        raise TypeError("a list is read on the host, and this one holds GPU arrays; join them with concat")
    return _export.to_numpy(tensor)


def from_numpy(array: Array, dtype: int | None, may_copy: bool) -> TensorBase:
    try:
        return _core.from_ndarray(array)
    except BufferError:
        pass  # bfloat16, or something that needs converting
    if obstacle := _obstacle_to_sharing(array):
        if not may_copy:
            raise ExchangeError(f"the array {obstacle}, so it cannot be used without a copy")
        if array.dtype.kind in "UT" or (array.dtype.kind == "S" and dtype == STRING):
            return _strings.from_array(array, takes_bytes=True)
        if array.dtype == object:
            values = _values.read(array.ravel().tolist(), dtype if array.size else dtype or STRING)
            if values.shape != (array.size,):
                raise TypeError("the array holds sequences, and must hold numbers or strings")
            return _from_read(values.reshape(array.shape), dtype)
        array = np.array(array, dtype=array.dtype.newbyteorder("="), order="C")
    pointer, readonly = array.__array_interface__["data"]
    return _core.from_interface(
        array,
        LEGACY_STREAM,
        readonly,
        False,
        pointer,
        dtype_code(array.dtype),
        array.shape,
        array.strides,
        False,
    )


def _obstacle_to_sharing(array: Array) -> str | None:
    if array.dtype.kind in "UTOS":
        return "holds strings or objects"
    if not array.dtype.isnative:
        return "is big-endian"
    return None if array.flags.aligned else "is unaligned"
