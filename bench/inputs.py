"""Random inputs. Every library gets the same memory, as its own kind of array."""

import dataclasses
import importlib
from functools import cached_property
from typing import Any

import gotensor as gt
import numpy as np
import torch

THRESHOLD = 0.5
WINDOW, OVERLAP = 128, 32  # in tokens
FEATURES = 256
HUGE_SEGMENTS = 5


@dataclasses.dataclass(frozen=True)
class Shape:
    rows: int
    columns: int
    dtype: str = "float32"
    order: str = "C"

    @property
    def size(self) -> int:
        return self.rows * self.columns

    @property
    def nbytes(self) -> int:
        return self.size * np.dtype(self.dtype).itemsize

    def __str__(self) -> str:
        return f"{self.rows}x{self.columns} {self.dtype} {self.order}"


class Inputs:
    """The arguments that a formulation can name. Each is made at first use."""

    def __init__(self, shape: Shape, device: str) -> None:
        self.shape, self.device = shape, device
        self.rows, self.k = shape.rows, min(shape.columns, 3)
        self.segments, self.threads = "short", gt.get_num_threads()
        self._spare = self._allocate(0)

    def argument(self, name: str, library: str) -> Any:
        if name == "xp":
            return importlib.import_module(library)
        value = getattr(self, name)
        if isinstance(value, np.ndarray):
            value = torch.from_numpy(value).to(self.device)
        if not isinstance(value, torch.Tensor) or library == "torch":
            return value
        return (
            gt.asarray(value)
            if library == "gotensor"
            else importlib.import_module(library).from_dlpack(value)
        )

    def copy_buffers(self, moved: int) -> tuple[torch.Tensor, torch.Tensor]:
        """Give mapped memory for a copy that reads and writes `moved` bytes in all."""
        count = -(-moved // 128) * 16
        if len(self._spare) < 2 * count:
            del self._spare
            self._spare = self._allocate(2 * count).fill_(1)
        return self._spare[:count], self._spare[count : 2 * count]

    def _allocate(self, count: int, dtype: str = "float32") -> torch.Tensor:
        if self.device == "cpu":  # NumPy asks for huge pages, which speeds up the copy and every library
            memory = np.empty(count + 64, dtype)
            aligned = -memory.ctypes.data % 64 // memory.itemsize
            return torch.from_numpy(memory[aligned : aligned + count])
        return torch.empty(count, dtype=getattr(torch, dtype), device=self.device)

    @cached_property
    def x(self) -> torch.Tensor:
        """Logits that flag about half of the short segments, and lie clear of the threshold."""
        torch.manual_seed(0)
        negative = 0.5 ** (1 / (2.5 * self.shape.columns))
        spread = 8 if self.shape.dtype == "float32" else 0.25  # so that no sum overflows float16
        flat = self._allocate(self.shape.size, self.shape.dtype)
        for block in flat.split(1 << 22):
            values = (torch.rand(len(block), device=self.device) - negative) * spread
            block.copy_(values + torch.where(values < 0, -0.01, 0.01))
        return flat.view(self.rows, -1) if self.shape.order == "C" else flat.view(-1, self.rows).T

    @property
    def head(self) -> torch.Tensor:
        return self.x[: self.rows // 2]

    @property
    def tail(self) -> torch.Tensor:
        return self.x[self.rows // 2 :]

    @property
    def hidden(self) -> torch.Tensor:
        return self.x.unflatten(0, (-1, WINDOW))

    @property
    def other_dtype(self) -> str:
        return "float16" if self.shape.dtype == "float32" else "float32"

    @property
    def ids(self) -> np.ndarray:
        if self.segments == "huge":
            return np.arange(self.rows) * HUGE_SEGMENTS // self.rows
        if self.segments == "single":
            return np.arange(self.rows)
        return self._short_ids

    @cached_property
    def _short_ids(self) -> np.ndarray:
        lengths = np.random.default_rng(1).integers(1, 5, self.rows)
        return np.repeat(np.arange(self.rows), lengths)[: self.rows].copy()

    @cached_property
    def mask(self) -> np.ndarray:
        return np.random.default_rng(2).random(self.rows) < 0.5

    @cached_property
    def ranges(self) -> np.ndarray:
        return np.flatnonzero(np.diff(self.mask, prepend=False, append=False)).reshape(-1, 2)

    @cached_property
    def indices(self) -> np.ndarray:
        return np.random.default_rng(3).integers(0, self.rows, self.rows // 2)

    @cached_property
    def attention(self) -> np.ndarray:
        lengths = np.random.default_rng(4).integers(WINDOW // 2, WINDOW + 1, (self.rows // WINDOW, 1))
        return (np.arange(WINDOW) < lengths).astype(np.int64)

    @cached_property
    def tokens(self) -> np.ndarray:
        return np.random.default_rng(5).integers(1, 30_522, self.rows)

    @cached_property
    def offsets(self) -> np.ndarray:
        cuts = np.random.default_rng(6).integers(0, self.rows, self.rows // 500)
        return np.unique([0, *cuts, self.rows])

    @property
    def table(self) -> np.ndarray:
        """It is written to, so each formulation gets its own."""
        return np.arange(self.rows * 3, dtype=np.int32).reshape(-1, 3)
