"""Every gotensor operation, with CuPy arrays in and out.

They behave as CuPy's own kernels do. They run on its current stream, take results and scratch from its allocator, and
keep nothing after the call. One that does not wait for the GPU can be captured in a CUDA graph.
"""

from collections.abc import Iterable  # noqa: F401 (for the annotations)
from typing import Any  # noqa: F401

import cupy  # noqa: F401

from ._batches import BatchPlan  # noqa: F401
from ._cupy_guest import function_for as _function_for
from ._cupy_guest import fuse as _fuse
from ._guests import offer as _offer
from ._ragged import Ragged  # noqa: F401
from ._segments import Segments  # noqa: F401

_offer(globals(), _function_for, _fuse)
