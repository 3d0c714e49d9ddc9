"""The other libraries' ways to do each operation. The fastest that gives the right answer stands for each.

They start from gotensor's inputs, but check nothing, may assume that the ids start at 0 and skip none, and may
leave a result in any order. A formulation returns None for inputs that it does not suit.
"""

import importlib

from ..ours import Formulation

# For each peer: its module here, the table in that module, and the library whose arrays it takes.
PEERS = {
    "cpu": {
        "NumPy": ("arrays", "NUMPY", "numpy"),
        "torch": ("pytorch", "EAGER", "torch"),
        "torch.compile": ("pytorch", "COMPILED", "torch"),
        "Numba": ("fused_cpu", "NUMBA", "numpy"),
    },
    "cuda": {
        "CuPy": ("arrays", "CUPY", "cupy"),
        "torch": ("pytorch", "EAGER", "torch"),
        "torch.compile": ("pytorch", "COMPILED", "torch"),
        "RawKernel": ("fused_cuda", "FUSED", "cupy"),
        "launch loop": ("fused_cuda", "LAUNCH_LOOP", "cupy"),
    },
}


def formulations(module: str, table: str, operation: str) -> dict[str, Formulation]:
    found = getattr(importlib.import_module(f"{__name__}.{module}"), table).get(operation, {})
    return found if isinstance(found, dict) else {"": found}
