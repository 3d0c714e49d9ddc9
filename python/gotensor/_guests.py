"""Make the functions of `gotensor.cupy` and `gotensor.torch` from the plain ones.

A guest function calls its plain twin inside `_core.visit`, where every operation takes its stream and its memory from
the framework. All else that it needs to know is in the twin's signature, so a new operation needs no code here.
"""

import builtins
import inspect
from collections.abc import Callable
from typing import Any

from . import (
    _axes,
    _core,
    _creation,
    _elementwise,
    _embeddings,
    _fusion,
    _operations,
    _reductions,
    _segments,
    _tokens,
)
from ._framework import Framework

# How a guest's signature spells the annotations of a plain one. {} is the framework's array class.
_ANNOTATIONS = {
    "ArrayLike": "{} | Any",
    "ArrayLike | None": "{} | Any | None",
    "Iterable[ArrayLike]": "Iterable[{} | Any]",
    "WrittenArray": "{}",
    "NumberOrArray": "float | {} | Any",
    "Operand": "float | {} | Any",
    "ItemsLike": "{} | Any",
    "PrefixLike": "Iterable[int] | Ragged[Any]",
    "FillLike": "Any",
    "DTypeLike": "Any",
    "DeviceLike": "Any",
    "SegmentsLike": "Segments | {} | Any",
    "SegmentsLike | None": "Segments | {} | Any | None",
    "ShapeLike": "int | Iterable[int]",
    "AxesLike": "int | tuple[int, ...] | None",
}


class Operation:
    """A plain function, and its signature as a guest offers it."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function, self.name = function, function.__name__
        plain = inspect.signature(function)
        self.returns: str = plain.return_annotation
        self.parameters = [
            parameter.replace(default=None) if name == "device" else parameter
            for name, parameter in plain.parameters.items()
            if name != "stream"
        ]
        self.kinds: dict[str, str] = {parameter.name: parameter.annotation for parameter in self.parameters}
        self.first = self.parameters[0].name
        self.is_elementwise = function.__module__ == _elementwise.__name__

    def header(self, array_name: str) -> str:
        """Give the `def` line."""
        words = []
        for parameter in self.parameters:
            if parameter.kind is parameter.KEYWORD_ONLY and "*" not in words:
                words.append("*")
            kind = (
                "{} | None"
                if parameter.name == "out"
                else _ANNOTATIONS.get(parameter.annotation, parameter.annotation)
            )
            default = "" if parameter.default is parameter.empty else f" = {parameter.default!r}"
            words.append(f"{parameter.name}: {kind.format(array_name)}{default}")
        return f"def {self.name}({', '.join(words)}) -> {self.returns.replace('Tensor', array_name)}:"

    def written(self, arguments: dict[str, Any]) -> list[Any]:
        """Give the arguments that a call changes."""
        names = [name for name, kind in self.kinds.items() if name == "out" or kind == "WrittenArray"]
        return [arguments[name] for name in names if arguments.get(name) is not None]

    def call(self, framework: Framework, is_torch: bool, arguments: dict[str, Any]) -> Any:
        """Make any call, `out=` and constructors included."""
        out = arguments.get("out")
        if "device" in self.kinds:
            given = arguments.get("device")
            arguments["device"] = framework.device(getattr(out, "device", None) if given is None else given)
        if out is None:
            return _core.visit(framework, is_torch, self.function, **arguments)
        return write_as_guest(framework, is_torch, self.function, **arguments)


def write_as_guest(
    framework: Framework, is_torch: bool, function: Callable[..., Any], /, *args: Any, **options: Any
) -> Any:
    """Make a call that has `out=`, and give that. The plain result is a view of it, which no framework's array is."""

    def for_its_effect() -> None:
        function(*args, **options)

    _core.visit(framework, is_torch, for_its_effect)
    return options["out"]


_FUNCTIONS: list[Callable[..., Any]] = [
    _creation.arange,
    _creation.empty,
    _creation.full,
    _creation.zeros,
    *(
        member
        for module in (_axes, _elementwise, _embeddings, _operations, _reductions, _segments, _tokens)
        for member in vars(module).values()
        if inspect.isfunction(member)
        and member.__module__ == module.__name__
        and not member.__name__.startswith("_")
        and "stream" in inspect.signature(member).parameters
    ),
]
OPERATIONS = [Operation(function) for function in _FUNCTIONS]

# Written out for each operation, as dataclasses writes __init__: it then has a real signature, and the commonest call
# costs no more than a test and one step into C.
_SOURCE = """
from __future__ import annotations

def make(_framework, _is_torch, _plain, _carefully, {helpers}):
    {header}
        if {needs_care}:
            return _carefully({named})
        return _visit(_framework, _is_torch, _plain, {passed})
    return {name}
"""


def guest_function(
    operation: Operation,
    module: dict[str, Any],
    framework: Framework,
    is_torch: bool,
    carefully: Callable[..., Any],
    condition: str,
    **helpers: Any,
) -> Callable[..., Any]:
    """Make an operation's function for a module.

    It passes its arguments by name to `carefully` if the call writes to one, chooses a device, or meets the
    condition, an expression in the arguments and the helpers.
    """
    kinds, helpers["_visit"] = operation.kinds, _core.visit
    always = "device" in kinds or "WrittenArray" in kinds.values()
    source = _SOURCE.format(
        helpers=", ".join(helpers),
        header=operation.header(framework.array_name),
        needs_care="True" if always else condition + " or out is not None" * ("out" in kinds),
        named=", ".join(f"{name}={name}" for name in kinds),
        passed=", ".join(
            f"{parameter.name}={parameter.name}"
            if parameter.kind is parameter.KEYWORD_ONLY
            else parameter.name
            for parameter in operation.parameters
            if parameter.name != "out"
        ),
        name=operation.name,
    )
    scope: dict[str, Any] = {}
    exec(compile(source, f"<{module['__name__']}.{operation.name}>", "exec"), module, scope)
    function = scope["make"](framework, is_torch, operation.function, carefully, **helpers)
    function.__qualname__, function.__doc__ = operation.name, operation.function.__doc__
    return function


def offer(
    module: dict[str, Any],
    function_for: Callable[[Operation, dict[str, Any]], Callable[..., Any]],
    fuse: Callable[..., Any],
) -> None:
    """Fill in a guest's module. As in the plain one, `import *` shadows no builtin."""
    fuse.__doc__, fuse.__module__ = _fusion.fuse.__doc__, module["__name__"]
    functions = {operation.name: function_for(operation, module) for operation in OPERATIONS} | {"fuse": fuse}
    module.update(functions, __all__=sorted(functions.keys() - vars(builtins).keys()))
