"""Register the operations as `torch.ops.gotensor`, and call them that way while torch traces.

Eager calls go round torch's dispatcher, which takes longer than a small operation.
"""

import inspect
from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from ._arguments import DTYPE_CODES, STRING
from ._guests import Operation, guest_function
from ._torch_guest import Torch, refuse_gradient, torch_dtype
from ._torch_shapes import NEED_NO_GRADIENT, SHAPES

_LIBRARY = torch.library.Library("gotensor", "DEF")

_SCHEMA_TYPES = {
    "ArrayLike": "Tensor",
    "ArrayLike | None": "Tensor?",
    "Iterable[ArrayLike]": "Tensor[]",
    "WrittenArray": "Tensor(a!)",
    "NumberOrArray": "Scalar",
    "FillLike": "Scalar?",
    "DTypeLike": "ScalarType?",
    "DeviceLike": "Device?",
    "ShapeLike": "SymInt[]",
    "Iterable[int]": "SymInt[]",
    "int": "SymInt",
    "int | None": "SymInt?",
    "bool": "bool",
}
_DTYPES = {name: torch_dtype(code) for name, code in DTYPE_CODES.items() if code != STRING}
_NUMBERS = (bool, int, float, torch.SymInt, torch.SymFloat)
# Not 0 under make_fx, fake tensors and whatever else must see every operation.
_dispatch_modes = torch._C._len_torch_dispatch_stack


def _schema(operation: Operation, types: dict[str, str]) -> str:
    words = []
    for parameter in operation.parameters:
        if parameter.name == "out":
            continue
        if parameter.kind is parameter.KEYWORD_ONLY and "*" not in words:
            words.append("*")
        kind, default = types[parameter.annotation], parameter.default
        default = None if kind == "ScalarType?" else [] if default == () else default
        words.append(f"{kind} {parameter.name}" + ("" if default is parameter.empty else f"={default}"))
    return f"({', '.join(words)}) -> ({', '.join(['Tensor'] * operation.returns.count('Tensor'))})"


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
        f"gotensor::{name}", with_names(SHAPES[operation.name], defaults), lib=_LIBRARY
    )
    return getattr(torch.ops.gotensor, name).default


def _dtype(dtype: Any) -> Any:
    """As `dtype_code` reads it, in steps that torch.compile can follow."""
    if dtype is None or isinstance(dtype, torch.dtype):
        return dtype
    return _DTYPES[dtype if isinstance(dtype, str) and dtype in _DTYPES else np.dtype(dtype).name]


def _tensor(array: Any, framework: Torch) -> Any:
    tensor = array if isinstance(array, torch.Tensor) else torch.as_tensor(np.asarray(array), device="cpu")
    if framework.gives_floats:
        refuse_gradient(tensor)
    return tensor.detach() if tensor.requires_grad else tensor


def _for_schema(kind: str, value: Any, framework: Torch) -> Any:
    """Put an argument in the one form that a schema takes."""
    if kind == "DTypeLike":
        return _dtype(value)
    if kind == "DeviceLike":
        return torch.empty(0, device=value).device
    if kind in ("ShapeLike", "Iterable[int]"):
        return [value] if isinstance(value, _NUMBERS) else list(value)
    if kind == "Iterable[ArrayLike]":
        return [_tensor(piece, framework) for piece in value]
    if value is None or (kind == "NumberOrArray" and isinstance(value, _NUMBERS)):
        return value
    return _tensor(value, framework) if "Array" in kind else value


def _written_to(out: Any, result: Any) -> Any:
    if out.dtype != result.dtype:
        raise TypeError(f"out is {out.dtype}, and the result is {result.dtype}")
    torch._check(out.ndim == result.ndim)
    for wanted, given in zip(result.shape, out.shape, strict=True):
        torch._check(wanted == given)  # copy_ would broadcast
    return out.copy_(result)


def function_for(operation: Operation, module: dict[str, Any]) -> Callable[..., Any]:
    framework, kinds = Torch(gives_floats=operation.name not in NEED_NO_GRADIENT), operation.kinds

    def eager(**arguments: Any) -> Any:
        result = operation.call(framework, True, arguments)
        for written in operation.written(arguments):
            if isinstance(written, torch.Tensor):  # so that autograd notices if it had saved the old values
                torch.autograd.graph.increment_version(written)
        return result

    either = [name for name, kind in kinds.items() if kind == "NumberOrArray"]
    if (
        operation.name == "empty"
    ):  # a compiler may compare or merge calls, so their values have to be definite
        with_numbers = with_tensors = None
    else:
        with_numbers = with_tensors = _register(operation.name, operation, _SCHEMA_TYPES, eager)
    if either:
        types = _SCHEMA_TYPES | {"NumberOrArray": "Tensor"}
        with_tensors = _register(f"{operation.name}_tensor", operation, types, eager)

    def carefully(**arguments: Any) -> Any:
        if not (torch.compiler.is_compiling() or _dispatch_modes() or torch.jit.is_tracing()):
            return eager(**arguments)
        out = arguments.pop("out", None)
        if out is not None and "device" in kinds and arguments["device"] is None:
            arguments["device"] = out.device
        arguments = {name: _for_schema(kinds[name], value, framework) for name, value in arguments.items()}
        registered = (
            with_tensors if either and isinstance(arguments[either[0]], torch.Tensor) else with_numbers
        )
        result = (torch.ops.gotensor.zeros if registered is None else registered)(**arguments)
        return result if out is None else _written_to(out, result)

    return guest_function(
        operation,
        module,
        framework,
        True,
        carefully,
        "_is_compiling() or _dispatch_modes() or _is_tracing()",
        _is_compiling=torch.compiler.is_compiling,
        _dispatch_modes=_dispatch_modes,
        _is_tracing=torch._C._is_tracing,
    )
