from collections.abc import Callable
from typing import Any, Self

class TensorBase:
    _dtype: int
    _device: int
    _data: int
    _is_tracked: bool
    _element_strides: tuple[int, ...]
    @property
    def shape(self) -> tuple[int, ...]: ...
    @property
    def ndim(self) -> int: ...
    @property
    def size(self) -> int: ...
    @property
    def readonly(self) -> bool: ...
    def __len__(self) -> int: ...
    def __getitem__(self, key: Any, /) -> Self: ...
    def __setitem__(self, key: Any, value: Any, /) -> None: ...
    def __dlpack__(
        self,
        *,
        stream: int | None = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any: ...

def configure(
    tensor_type: type,
    ndarray_type: type,
    cuda_error: type,
    load: Callable[[], None],
    run_foreign: Callable[..., Any],
    default_stream: Callable[[], int],
    import_dlpack: Callable[..., Any],
    export_dlpack: Callable[..., Any],
    /,
) -> None: ...
def attach(path: bytes, in_child: bool, /) -> bool: ...
def memory_file() -> int: ...
def run(operation: str, arrays: tuple[Any, ...], /, *args: Any, **options: Any) -> Any:
    """Call an operation of capi/operations.go, without the GIL. An option that is None is left out."""

def run_linear(operation: str, arrays: tuple[Any, ...], /, *args: Any, **options: Any) -> Any:
    """The same, for work that is in proportion to the arrays: small ones on the CPU keep the GIL."""

def run_after_releases(operation: str, arrays: tuple[Any, ...], /, *args: Any) -> Any:
    """The same, after the memory of every dropped tensor has been released."""

def from_dlpack(x: Any, /, *, device: Any = None, copy: bool | None = None) -> TensorBase: ...
def from_capsule(capsule: Any, stream: int, legacy_is_readonly: bool, may_copy: bool, /) -> TensorBase: ...
def from_ndarray(array: Any, /) -> TensorBase: ...
def from_interface(
    owner: Any,
    stream: int,
    readonly: bool,
    may_copy: bool,
    data: int,
    dtype: int,
    shape: tuple[int, ...],
    byte_strides: tuple[int, ...] | None,
    on_gpu: bool,
    /,
) -> TensorBase: ...
def to_capsule(tensor: TensorBase, versioned: int, copied: int, /) -> Any:
    """Wrap the results of the operation "to_dlpack"."""

def table_capsule(array: Any, stream: int, /) -> Any:
    """Export by DLPack's C exchange table. Give None if there is none, or if the stream would need ordering."""

def know_torch(tensor_type: type, /) -> None: ...
def visit(framework: Any, is_torch: bool, function: Callable[..., Any], /, *args: Any, **options: Any) -> Any:
    """Call a function whose operations are guests of the framework, and give its results as the framework's arrays.

    With None for the framework it makes a plain call, in or out of a visit.
    """

def current_framework() -> Any: ...
def lend(
    owner: Any, device: int, data: int, dtype: int, shape: tuple[int, ...], byte_strides: tuple[int, ...], /
) -> TensorBase: ...
def stop_releasing() -> None: ...
