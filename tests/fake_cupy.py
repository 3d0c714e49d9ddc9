"""Stands in for CuPy on the simulated driver, making the exchange calls that CuPy's source makes.

As there, work goes on the current stream, and a dropped array's block is reused in that stream's order alone.
"""

import functools
import types

import dlpack
import numpy as np
from reference import DTYPES
from sim import LEGACY_STREAM, Sim

_sim = functools.cache(Sim)
_streams = [LEGACY_STREAM]


def current_stream():
    return _streams[-1]


class Stream:
    def __init__(self, non_blocking=False):
        self.ptr = _sim().create_stream(non_blocking)

    def __enter__(self):
        _streams.append(self.ptr)
        return self

    def __exit__(self, *_):
        _streams.pop()

    def synchronize(self):
        _sim().synchronize(self.ptr)


class Device:
    id = 0


cuda = types.SimpleNamespace(Stream=Stream, Device=Device)


class _Memory:
    def __init__(self, release):
        self._release = release

    def __del__(self):
        self._release()


class ndarray:
    device = Device()

    def __init__(self, pointer, shape, dtype, strides, owner):
        self.data = types.SimpleNamespace(ptr=pointer, mem=owner)
        self.shape, self.dtype, self.strides = tuple(shape), np.dtype(dtype), tuple(strides)
        self.size = int(np.prod(shape))

    def _mirror(self):
        """Gives host bytes for the array's whole extent, a view of them like this one, and where that starts."""
        reaches = [(length - 1) * stride for length, stride in zip(self.shape, self.strides, strict=True)]
        below, above = (
            sum(-reach for reach in reaches if reach < 0),
            sum(reach for reach in reaches if reach > 0),
        )
        extent = np.zeros(below + above + self.dtype.itemsize, np.uint8)
        return extent, np.ndarray(self.shape, self.dtype, extent, below, self.strides), below

    def _viewed(self, change):
        _, before, _ = self._mirror()
        after = change(before)
        pointer = self.data.ptr + after.ctypes.data - before.ctypes.data
        return ndarray(pointer, after.shape, self.dtype, after.strides, self.data.mem)

    def __getitem__(self, key):
        return self._viewed(lambda array: array[key])

    def get(self):
        if not self.size:
            return np.empty(self.shape, self.dtype)
        extent, view, below = self._mirror()
        extent[:] = np.frombuffer(_sim().read(self.data.ptr - below, extent.size, current_stream()), np.uint8)
        return view.copy()

    def fill(self, value):
        """Only for compact arrays."""
        _sim().write(self.data.ptr, np.full(self.shape, value, self.dtype).tobytes(), current_stream())

    def __array__(self, dtype=None, copy=None):
        raise TypeError("a device array does not become a NumPy array implicitly")

    @property
    def __cuda_array_interface__(self):
        compact = not self.size or self._mirror()[1].flags.c_contiguous
        return {
            "version": 3,
            "shape": self.shape,
            "typestr": self.dtype.str,
            "descr": self.dtype.descr,
            "stream": current_stream(),
            "strides": None if compact else self.strides,
            "data": (self.data.ptr if self.size else 0, False),
        }

    def __dlpack_device__(self):
        return dlpack.CUDA, 0

    def __dlpack__(self, *, stream=None, max_version=None, dl_device=None, copy=None):
        if copy or dl_device not in (None, self.__dlpack_device__()):
            raise BufferError("only an export in place is offered")
        consumer = LEGACY_STREAM if stream is None else stream
        assert consumer == -1 or consumer > 0
        if consumer not in (-1, current_stream()):
            _sim().wait_event(consumer, _sim().record_event(current_stream()))
        # CuPy divides as unsigned, which makes a negative stride a huge positive one.
        strides = [stride % 2**64 // self.dtype.itemsize for stride in self.strides]
        versioned = max_version is not None and max_version[0] >= 1
        return dlpack.Loan(
            self.data.ptr,
            self.shape,
            self.dtype,
            strides,
            versioned=versioned,
            owner=self,
            device_type=dlpack.CUDA,
        ).capsule


def asarray(source):
    if hasattr(source, "__cuda_array_interface__"):
        entries = source.__cuda_array_interface__
        if entries.get("stream") is not None:
            _sim().synchronize(entries["stream"])
        strides = entries.get("strides") or np.empty(entries["shape"], entries["typestr"]).strides
        return ndarray(entries["data"][0], entries["shape"], entries["typestr"], strides, source)
    values = np.array(source, order="C")
    pointer, stream, memory = 0, current_stream(), None
    if values.size:
        pointer = _sim().malloc(values.nbytes)
        _sim().write(pointer, values.tobytes(), stream)
        memory = _Memory(lambda: _sim().free(pointer, stream))
    return ndarray(pointer, values.shape, values.dtype, values.strides, memory)


def broadcast_to(array, shape):
    return array._viewed(lambda mirror: np.broadcast_to(mirror, shape))


def from_dlpack(producer):
    if producer.__dlpack_device__()[0] not in (dlpack.CUDA, dlpack.CUDA_MANAGED):
        raise TypeError("only CUDA memory is taken")
    record = dlpack.consume(producer.__dlpack__(stream=current_stream(), max_version=(1, 0), copy=None))
    fields = {"code": record.code, "bits": record.bits, "lanes": record.lanes}
    dtype = next(dtype for dtype in DTYPES if dlpack.type_fields(dtype) == fields)
    strides = [stride * dtype.itemsize for stride in record.strides[: record.ndim]]
    pointer = (record.data or 0) + record.byte_offset
    return ndarray(
        pointer, record.shape[: record.ndim], dtype, strides, _Memory(lambda: dlpack.delete(record))
    )
