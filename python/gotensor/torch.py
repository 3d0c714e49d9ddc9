"""Every gotensor operation, with torch tensors in and out, on the CPU or a GPU.

They behave as torch's own kernels do. They run on its current stream, take their results from its allocator, and work
under `torch.compile(fullgraph=True)` and `torch.export`. There is no autograd: `detach()` a tensor that requires grad.
"""

from collections.abc import Iterable  # noqa: F401 (for the annotations)
from typing import Any  # noqa: F401

import torch  # noqa: F401

from ._batches import BatchPlan  # noqa: F401
from ._guests import offer as _offer
from ._ragged import Ragged  # noqa: F401
from ._segments import Segments  # noqa: F401
from ._torch_elementwise import fuse as _fuse
from ._torch_library import function_for as _function_for

_offer(globals(), _function_for, _fuse)
