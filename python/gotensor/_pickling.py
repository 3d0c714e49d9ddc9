"""Pickle tensors. Stored pickles name `restore` in this module, so it must stay here and read every format.

Format 1 is `(1, dtype name, shape, device, payload)`. The payload is the little-endian bytes of the elements
in row-major order, or for strings a flat list of them.
"""

import math
import pickle
from typing import Any

import numpy as np

from . import _export, _foreign, _strings
from ._arguments import CPU, STRING, device_code, device_name, dtype_code, dtype_name, integers, numpy_dtype
from ._core import TensorBase, run, run_linear

FORMAT = 1


def reduce(tensor: TensorBase, protocol: int) -> tuple[Any, ...]:
    flat = _export.to_numpy(tensor).ravel()
    payload: Any
    if tensor._dtype == STRING:
        payload = flat.tolist()
    else:
        payload = pickle.PickleBuffer(flat.view(np.uint8).data) if protocol >= 5 else flat.tobytes()
    return restore, (FORMAT, dtype_name(tensor._dtype), tensor.shape, device_name(tensor._device), payload)


def restore(version: int, *fields: Any) -> TensorBase:
    if version != FORMAT:
        raise ValueError(
            f"the pickle has tensor format {version!r}, and this gotensor reads {FORMAT}; upgrade it"
        )
    if len(fields) != 4:
        raise ValueError(f"the pickled tensor is damaged: it has {len(fields)} fields, not 4")
    dtype, shape, device, payload = dtype_code(fields[0]), integers("shape", fields[1]), fields[2], fields[3]
    if dtype == STRING:
        stored, per_element = np.array(payload, dtype=object), 1
    else:
        stored, per_element = np.frombuffer(payload, np.uint8), numpy_dtype(dtype).itemsize
    if min(shape, default=0) < 0 or stored.shape != (math.prod(shape) * per_element,):
        raise ValueError(f"the pickled tensor is damaged: its data does not fill shape {shape}")
    if dtype == STRING:
        tensor = _strings.from_array(stored.reshape(shape))
    else:
        tensor = _foreign.from_numpy(stored.view(numpy_dtype(dtype)).reshape(shape), dtype, may_copy=True)
    if device_code(device) != CPU:
        return run("to", (tensor,), device_code(device))
    return run_linear("copy", (tensor,)) if tensor.readonly else tensor
