"""Register the operations as `torch.ops.gotensor`, and call them that way while torch traces.

Eager calls go round torch's dispatcher, which takes longer than a small operation.
"""

import copy
import inspect
from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from . import _torch_elementwise
from ._arguments import DTYPE_CODES, STRING
from ._guests import Operation, guest_function
from ._peers import never_traced
from ._ragged import Ragged
from ._segments import Segments
from ._torch_guest import NUMBERS, Torch, as_tensor, dispatch_modes, is_tracing, torch_dtype, written_to
from ._torch_shapes import NEED_NO_GRADIENT, SHAPES
from ._tracing import Traced

_LIBRARY = torch.library.Library("gotensor", "DEF")

_SCHEMA_TYPES = {
    "ArrayLike": "Tensor",
    "ArrayLike | None": "Tensor?",
    "SegmentsLike": "Tensor",
    "SegmentsLike | None": "Tensor?",
    "Iterable[ArrayLike]": "Tensor[]",
    "WrittenArray": "Tensor(a!)",
    "NumberOrArray": "Scalar",
    "ItemsLike": "Tensor",
    "PrefixLike": "SymInt[]",
    "FillLike": "Scalar?",
    "DTypeLike": "ScalarType?",
    "DeviceLike": "Device?",
    "ShapeLike": "SymInt[]",
    "Iterable[int]": "SymInt[]",
    "AxesLike": "int[]?",
    "float": "Scalar",
    "float | None": "Scalar?",
    "int": "SymInt",
    "int | None": "SymInt?",
    "bool": "bool",
    "str": "str",
}
# The types in an operation's second schema, `<name>_tensor`, of the arguments that may be arrays or not.
_ARRAY_TYPES = {"NumberOrArray": "Tensor", "PrefixLike": "Tensor[]"}
_DTYPES = {name: torch_dtype(code) for name, code in DTYPE_CODES.items() if code != STRING}


def _schema(operation: Operation, types: dict[str, str]) -> str:
    words = []
    for parameter in operation.parameters:
        if parameter.name == "out":
            continue
        if parameter.kind is parameter.KEYWORD_ONLY and "*" not in words:
            words.append("*")
        kind, default = types[parameter.annotation], parameter.default
        default = None if kind == "ScalarType?" else [] if default == () else default
        has_default = default is not parameter.empty and kind not in ("Tensor", "Tensor[]")
        words.append(f"{kind} {parameter.name}" + (f"={default!r}" if has_default else ""))
    count = 2 if operation.returns.startswith("Ragged") else operation.returns.count("Tensor")
    results = ["Tensor[]"] if "..." in operation.returns else ["Tensor"] * count
    return f"({', '.join(words)}) -> ({', '.join(results)})"


def _register(name: str, operation: Operation, types: dict[str, str], eager: Callable[..., Any]) -> Any:
    signature = inspect.Signature(
        [parameter for parameter in operation.parameters if parameter.name != "out"]
    )

    def with_names(function: Callable[..., Any], defaults: dict[str, Any]) -> Callable[..., Any]:
        return lambda *args, **options: function(**defaults | signature.bind(*args, **options).arguments)

    # The dispatcher leaves out arguments that have their defaults, and a dtype's default is None in a schema.
    defaults = {
        name: None if name == "dtype" else parameter.default
        for name, parameter in signature.parameters.items()
    }
    _LIBRARY.define(name + _schema(operation, types), tags=[torch.Tag.pt2_compliant_tag])
    _LIBRARY.impl(name, with_names(eager, {}), "CompositeExplicitAutograd")
    torch.library.register_fake(
        f"gotensor::{name}",
        with_names(SHAPES[operation.name.removesuffix("_segments")], defaults),
        lib=_LIBRARY,
    )
    return getattr(torch.ops.gotensor, name).default


def _dtype(dtype: Any) -> Any:
    """As `dtype_code` reads it, in steps that torch.compile can follow."""
    if dtype is None or isinstance(dtype, torch.dtype):
        return dtype
    return _DTYPES[dtype if isinstance(dtype, str) and dtype in _DTYPES else np.dtype(dtype).name]


def _for_schema(kind: str, value: Any, framework: Torch) -> Any:
    """Put an argument in the one form that a schema takes."""
    if kind == "DTypeLike":
        return _dtype(value)
    if kind == "DeviceLike":
        return torch.empty(0, device=value).device
    if isinstance(value, Ragged) and kind == "PrefixLike":
        return [as_tensor(part, framework) for part in value]
    if kind in ("ShapeLike", "Iterable[int]", "PrefixLike") or (kind == "AxesLike" and value is not None):
        return [value] if isinstance(value, NUMBERS) else list(value)
    if kind == "Iterable[ArrayLike]":
        return [as_tensor(piece, framework) for piece in value]
    if value is None or (kind == "NumberOrArray" and isinstance(value, NUMBERS)):
        return value
    return (
        as_tensor(value, framework) if "Array" in kind or "Segments" in kind or kind == "ItemsLike" else value
    )


def _registered(operation: Operation, framework: Torch) -> Callable[..., Any]:
    """Register an operation, and give a function that makes any call of it, traced or not."""
    kinds = operation.kinds

    def eager(**arguments: Any) -> Any:
        result = operation.call(framework, True, arguments)
        for written in operation.written(arguments):
            if isinstance(written, torch.Tensor):  # so that autograd notices if it had saved the old values
                torch.autograd.graph.increment_version(written)
        return result

    def with_arrays(**arguments: Any) -> Any:
        pairs = {name: Ragged(*arguments[name]) for name in either if kinds[name] == "PrefixLike"}
        return eager(**arguments | pairs)

    untraced = never_traced(eager)
    if operation.returns in ("BatchPlan", "Segments"):
        return untraced  # a graph cannot hold its result
    either = [name for name, kind in kinds.items() if kind in _ARRAY_TYPES]
    if (
        operation.name == "empty"
    ):  # a compiler may compare or merge calls, so their values have to be definite
        with_numbers = with_tensors = None
    else:
        with_numbers = with_tensors = _register(operation.name, operation, _SCHEMA_TYPES, eager)
    if either:
        with_tensors = _register(
            f"{operation.name}_tensor", operation, _SCHEMA_TYPES | _ARRAY_TYPES, with_arrays
        )

    def carefully(**arguments: Any) -> Any:
        if not is_tracing() or isinstance(arguments[operation.first], Traced):
            return eager(**arguments)
        if kinds[operation.first] == "ItemsLike" and arguments["mask"] is None:
            return untraced(**arguments)  # a schema has no type for lists or columns
        out = arguments.pop("out", None)
        if out is not None and "device" in kinds and arguments["device"] is None:
            arguments["device"] = out.device
        has_pair = bool(either) and isinstance(arguments[either[0]], Ragged)
        arguments = {name: _for_schema(kinds[name], value, framework) for name, value in arguments.items()}
        has_arrays = has_pair or (either and isinstance(arguments[either[0]], torch.Tensor))
        registered = with_tensors if has_arrays else with_numbers
        result = (torch.ops.gotensor.zeros if registered is None else registered)(**arguments)
        if operation.returns.startswith("Ragged"):
            return Ragged(*result)
        if isinstance(result, list):
            return tuple(result)
        return result if out is None else written_to(out, result)

    return carefully


def _registered_with_segments(operation: Operation, framework: Torch) -> Callable[..., Any]:
    """As `_registered`. An operation that takes Segments gets a twin, `<name>_segments`, which takes their offsets and
    order as a list, and their length as `rows`.
    """
    usual = _registered(operation, framework)
    key = next((name for name, kind in operation.kinds.items() if kind.startswith("SegmentsLike")), None)
    if key is None:
        return usual

    def from_parts(rows: int, **arguments: Any) -> Any:
        offsets, order = arguments[key]
        return operation.function(**arguments | {key: Segments(offsets, order, rows)})

    twin = copy.copy(operation)
    twin.function, twin.name = from_parts, f"{operation.name}_segments"
    twin.kinds = operation.kinds | {key: "Iterable[ArrayLike]"}
    twin.parameters = [
        parameter.replace(annotation=twin.kinds[parameter.name]) for parameter in twin.parameters
    ]
    with_parts = _registered(twin, framework)

    def carefully(**arguments: Any) -> Any:
        given = arguments[key]
        if not isinstance(given, Segments) or not is_tracing():
            return usual(**arguments)
        if arguments["rows"] is not None:
            raise ValueError("the segments say where each row goes, so rows cannot be given too")
        return with_parts(**arguments | {key: [given._offsets, given._order], "rows": given._rows})

    return carefully


def function_for(operation: Operation, module: dict[str, Any]) -> Callable[..., Any]:
    name, framework = operation.name, Torch(gives_floats=operation.name not in NEED_NO_GRADIENT)

    def elementwise(**arguments: Any) -> Any:
        return _torch_elementwise.call(name, **arguments)

    return guest_function(
        operation,
        module,
        framework,
        True,
        elementwise if operation.is_elementwise else _registered_with_segments(operation, framework),
        "_is_compiling() or _dispatch_modes() or _is_tracing()",
        _is_compiling=torch.compiler.is_compiling,
        _dispatch_modes=dispatch_modes,
        _is_tracing=torch._C._is_tracing,
    )
