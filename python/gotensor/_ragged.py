"""The Ragged class."""

from itertools import pairwise
from typing import Any, Generic, NamedTuple, TypeVar

from . import _arrow, _foreign

_Array = TypeVar("_Array", bound=Any)


class Ragged(NamedTuple, Generic[_Array]):
    """Items of different lengths, laid end to end: item `i` is `values[offsets[i]:offsets[i + 1]]`.

    It is a pair, so `*items` passes both arrays on, and the number of items is `len(items.offsets) - 1`.
    """

    values: _Array
    offsets: _Array

    def tolist(self) -> list[Any]:
        """Give a list for each item."""
        rows = self.values.tolist()
        return [rows[start:stop] for start, stop in pairwise(self.offsets.tolist())]

    def __arrow_c_array__(self, requested_schema: object = None) -> tuple[object, object]:
        values, offsets = (_foreign.ingest(array, may_copy=True) for array in (self.values, self.offsets))
        return _arrow.list_column(values, offsets).__arrow_c_array__(requested_schema)


Ragged.__module__ = "gotensor"
