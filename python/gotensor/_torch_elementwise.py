"""Element-wise work on torch tensors. Every function, fused or not, is traced as `torch.ops.gotensor.evaluate`."""

import functools
import uuid
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch

from . import _core, _elementwise
from ._arguments import dtype_code, numpy_dtype
from ._fusion import Plans, inlined, operands_for
from ._guests import write_as_guest
from ._torch_guest import NUMBERS, Torch, as_tensor, is_tracing, refuse_gradient, torch_dtype, written_to
from ._tracing import Traced

_FRAMEWORK = Torch(gives_floats=False)  # that depends on the dtypes, so it is checked here


def _interleaved(tensors: Sequence[Any], numbers: Sequence[Any]) -> tuple[Any, ...]:
    remaining = iter(numbers)
    return tuple(next(remaining) if tensor is None else tensor for tensor in tensors)


def _probe(expression: str, operands: Sequence[Any]) -> tuple[Any, list[Any]]:
    """Give the result's dtype, and the arrays that it is broadcast over, which leaves out one that lends only a dtype.

    Go says both, from stand-ins that are each empty along an axis of their own.
    """
    arrays = [operand for operand in operands if type(operand) not in NUMBERS]
    shapes = iter(1 - np.eye(len(arrays), dtype=int))

    def stand_in(operand: Any) -> Any:
        if type(operand) in NUMBERS:
            return {torch.SymInt: 0, torch.SymFloat: 0.0, torch.SymBool: False}.get(type(operand), operand)
        dtype = operand.dtype if hasattr(operand, "dtype") else np.asarray(operand).dtype
        return np.empty(next(shapes), numpy_dtype(dtype_code(dtype)))

    result = _core.compute(expression, tuple(map(stand_in, operands)))
    read = [array for array, length in zip(arrays, result.shape, strict=False) if length == 0]
    return torch_dtype(result._dtype), read


def _eager(expression: str, operands: tuple[Any, ...], out: Any = None) -> Any:
    watched = [x for x in (*operands, out) if isinstance(x, torch.Tensor) and x.requires_grad]
    if watched and torch.is_grad_enabled() and _probe(expression, operands)[0].is_floating_point:
        refuse_gradient(watched[0])
    if out is None:
        return _core.visit(_FRAMEWORK, True, _core.compute, expression, operands)
    write_as_guest(_FRAMEWORK, True, _core.compute, expression, operands, out=out)
    if isinstance(out, torch.Tensor):  # so that autograd notices if it had saved the old values
        torch.autograd.graph.increment_version(out)
    return out


def _real(expression: str, tensors: Sequence[Any], numbers: Sequence[Any]) -> Any:
    return _eager(expression, _interleaved(tensors, numbers))


def _fake(expression: str, tensors: Sequence[Any], numbers: Sequence[Any]) -> Any:
    dtype, read = _probe(expression, _interleaved(tensors, numbers))
    device = next((tensor.device for tensor in read if tensor.device.type != "cpu"), "cpu")
    return torch.empty(torch.broadcast_shapes(*(tensor.shape for tensor in read)), dtype=dtype, device=device)


# Each None among the tensors stands for the next of the numbers.
_LIBRARY = torch.library.Library("gotensor", "FRAGMENT")
_LIBRARY.define(
    "evaluate(str expression, Tensor?[] tensors, Scalar[] numbers) -> Tensor",
    tags=[torch.Tag.pt2_compliant_tag],
)
_LIBRARY.impl("evaluate", _real, "CompositeExplicitAutograd")
torch.library.register_fake("gotensor::evaluate", _fake, lib=_LIBRARY)


def _evaluate(expression: str, operands: tuple[Any, ...], out: Any) -> Any:
    if not is_tracing() or any(isinstance(operand, Traced) for operand in operands):
        return _eager(expression, operands, out)
    tensors = [None if type(operand) in NUMBERS else as_tensor(operand, _FRAMEWORK) for operand in operands]
    numbers = [operand for operand in operands if type(operand) in NUMBERS]
    result = torch.ops.gotensor.evaluate.default(expression, tensors, numbers)
    for operand in operands:
        if result.is_floating_point() and isinstance(operand, torch.Tensor):
            refuse_gradient(operand)
    return result if out is None else written_to(out, result)


def call(name: str, out: Any = None, **arguments: Any) -> Any:
    """Call the element-wise function of that name, with its arguments in order."""
    operands = tuple(arguments.values())
    return _evaluate(*(_elementwise.clipping(*operands) if name == "clip" else (name, operands)), out)


def fuse(function: Callable[..., Any]) -> Callable[..., Any]:
    plans, identity = Plans(function), uuid.uuid4().hex

    @torch.compiler.assume_constant_result  # type: ignore[untyped-decorator]
    def constant_plan(_identity: str, are_numbers: tuple[bool | None, ...], names: tuple[str, ...]) -> Any:
        """torch.compile runs this without following it. It tells closures apart only by what it sees them use."""
        kinds = {True: float, False: torch.Tensor, None: type(None)}
        return tuple(plans[*(kinds[is_number] for is_number in are_numbers), *names] or ())

    def fused(*args: Any, out: Any = None, **named: Any) -> Any:
        values = (*args, *named.values())
        if not is_tracing() or any(isinstance(value, Traced) for value in values):
            plan = plans[*map(type, values), *named]
        else:
            are_numbers = tuple(None if value is None else type(value) in NUMBERS for value in values)
            plan = constant_plan(identity, are_numbers, tuple(named))
        if plan is None:
            return inlined(function, args, named, out=out)
        return _evaluate(plan[0], operands_for(plan, values), out)

    fused.__code__ = fused.__code__.replace()  # torch.compile limits the compilations of each code object
    return functools.wraps(function)(fused)
