"""A case that makes its own inputs and brings its own peers."""

import dataclasses
from collections.abc import Callable
from typing import Any, TypeAlias

Call: TypeAlias = Callable[[], Any]


@dataclasses.dataclass
class Race:
    """Calls that give the same arrays. A peer's may give None if the input does not suit it."""

    ours: Call
    theirs: dict[str, Call]  # the formulations of NumPy, or of CuPy on a GPU
    others: dict[str, dict[str, Call]] = dataclasses.field(default_factory=dict)  # those of more libraries
    tolerance: float = 0
    bytes_read: int = 0  # if it is given, a copy races too


# The kinds of case, each of which has a target, and the variants of each kind.
Races: TypeAlias = dict[str, dict[str, Callable[[], Race]]]
