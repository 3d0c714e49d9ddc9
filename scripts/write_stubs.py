"""Write the type stubs of gotensor.cupy and gotensor.torch, whose functions are made at import."""

import inspect
from pathlib import Path

from gotensor import fuse
from gotensor._guests import OPERATIONS

PACKAGE = Path(__file__).resolve().parent.parent / "python" / "gotensor"
ARRAYS = {"cupy": "cupy.ndarray", "torch": "torch.Tensor"}


def stub(framework: str) -> str:
    lines = [
        "# Written by scripts/write_stubs.py. Do not edit.",
        "from collections.abc import Callable, Iterable",
        "from typing import Any",
        "",
        f"import {framework}",
        "",
        "from ._batches import BatchPlan",
        "from ._ragged import Ragged",
        "from ._segments import Segments",
    ]
    array = ARRAYS[framework]
    headers = {operation.header(array): operation.function for operation in OPERATIONS}
    headers[f"def fuse(function: Callable[..., Any]) -> Callable[..., {array}]:"] = fuse
    for header, function in sorted(headers.items()):
        summary = inspect.cleandoc(function.__doc__ or "").partition("\n")[0]
        lines += ["", header, f'    """{summary}"""']
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    for name in ARRAYS:
        (PACKAGE / f"{name}.pyi").write_text(stub(name))
