"""Controls the simulated CUDA driver, and acts as another library on it. See docs/simulated-driver.md."""

from __future__ import annotations

import contextlib
import ctypes
import importlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

LIBRARY = Path(__file__).resolve().parent.parent / "build" / "sim" / "libcuda.so.1"
LEGACY_STREAM = 1
DEVICE_BYTES = 16 << 30
COUNTERS = [
    "calls",
    "background_calls",
    "injected_failures",
    "launches",
    "copies",
    "host_waits",
    "fences",
    "module_loads",
    "instructions",
    "bytes_read",
    "bytes_written",
    "sectors",
    "least_sectors",
    "queued",
    "pushed_contexts",
    "context_counts",
    "live_allocations",
    "live_events",
    "live_streams",
    "live_pools",
]
_MEMORY_KINDS = ("device", "managed", "pinned")


class Launch(NamedTuple):
    kernel: str
    blocks: int
    lines: list[tuple[int, str]]  # each instruction that ran, in the kernel's order, after its count

    @property
    def instructions(self) -> int:
        return sum(count for count, _ in self.lines)


class Sim:
    """Loads the simulator, which then answers every later dlopen of libcuda.so.1 in the process, and serves
    CuPy and torch if they are imported afterwards.

    What a test does through this class is neither counted nor failed. `device` says whose default streams
    handles 0 to 2 name; a created stream knows its own device.
    """

    def __init__(self, library: str | Path = LIBRARY) -> None:
        self._control = ctypes.CDLL(str(library)).gtsim_control
        self._control.restype = ctypes.c_int64
        importlib.import_module("simdriver.peers")

    def _call(self, command: str, *arguments: int | ctypes.Array[ctypes.c_char], device: int = 0) -> int:
        words = [value if isinstance(value, int) else ctypes.addressof(value) for value in arguments]
        result: int = self._control(command.encode(), device, (ctypes.c_int64 * 4)(*words))
        if result < 0:
            kind = MemoryError if result == -2 else RuntimeError
            raise kind(f"simulated driver: {command} failed with error {-result}: {self.violations()}")
        return result

    # Observing

    def violations(self) -> list[str]:
        """Takes the misuses recorded so far. Queued work is checked when it runs, so synchronise first."""
        buffer = ctypes.create_string_buffer(512)
        found = []
        while self._call("take_violation", buffer, len(buffer)):
            found.append(buffer.value.decode())
        return found

    def counters(self) -> dict[str, int]:
        return {name: self._call("counter", ctypes.create_string_buffer(name.encode())) for name in COUNTERS}

    @contextlib.contextmanager
    def counting(self, sectors: bool = False) -> Iterator[dict[str, int]]:
        """Gives a dict that holds, after the block, how far the block's work moved each counter."""
        self.synchronize()
        before = self.counters()
        change: dict[str, int] = {}
        self.set("count_sectors", sectors)
        try:
            yield change
            self.synchronize()
        finally:
            self.set("count_sectors", False)
        change.update({name: value - before[name] for name, value in self.counters().items()})

    @contextlib.contextmanager
    def profiling(self) -> Iterator[list[Launch]]:
        """Gives a list that holds, after the block, its launches. They count as `instructions` does."""
        self.synchronize()
        launches: list[Launch] = []
        self._call("keep_profile", True)
        try:
            yield launches
            self.synchronize()
            text = ctypes.create_string_buffer(self._call("read_profile") + 1)
            self._call("read_profile", text, len(text))
        finally:
            self._call("keep_profile", False)
        for line in text.value.decode().splitlines():
            first, rest = line.split(maxsplit=1)
            if line.startswith(" "):
                launches[-1].lines.append((32 * int(first), rest))
            else:
                launches.append(Launch(first, int(rest), []))

    def memory_used(self, device: int = 0) -> int:
        """The bytes that all libraries hold on the device, caches included."""
        return self._call("memory_used", device)

    # Settings

    def set(self, name: str, value: int) -> int:
        """Changes one of the settings that the docs list, and returns its old value."""
        return self._call("set", ctypes.create_string_buffer(name.encode()), value)

    def reset(self) -> None:
        """Undoes every setting."""
        self._call("reset")

    def fail(self, nth: int) -> int:
        """Fails the nth driver call from now, or none for 0, leaving the background worker's alone.

        Returns what was left of the last countdown, which is 0 if that call was reached.
        """
        return self.set("fail", nth)

    def set_memory_limit(self, size: int = DEVICE_BYTES, device: int = 0) -> None:
        self._call("memory_limit", device, size)

    @contextlib.contextmanager
    def _switched_on(self, setting: str) -> Iterator[None]:
        before = self.set(setting, True)
        try:
            yield
        finally:
            self.set(setting, before)

    def hold(self) -> contextlib.AbstractContextManager[None]:
        """Keeps queued work pending however often it is polled. A host wait still runs it."""
        return self._switched_on("hold")

    @contextlib.contextmanager
    def capture(self, non_blocking: bool = False) -> Iterator[int]:
        """Captures a graph, in global mode, on a new stream, and gives that stream."""
        stream = self.create_stream(non_blocking)
        self._call("begin_capture", stream)
        try:
            yield stream
        finally:
            self._call("end_capture", stream)
            self.destroy_stream(stream)

    def old_driver(self) -> contextlib.AbstractContextManager[None]:
        """Takes cuCtxRecordEvent away."""
        return self._switched_on("old_driver")

    # Acting as another library

    def malloc(self, size: int, device: int = 0, kind: str = "device") -> int:
        """Allocates "device", "managed" or "pinned" memory that is ready on every stream."""
        return self._call("malloc", 0, size, _MEMORY_KINDS.index(kind), device=device)

    def free(self, pointer: int, stream: int = LEGACY_STREAM, device: int = 0) -> None:
        """Frees in the order of one stream and waits for no other, as CuPy's pool does."""
        self._call("free", stream, pointer, device=device)

    def create_stream(self, non_blocking: bool = False, device: int = 0) -> int:
        return self._call("create_stream", 0, not non_blocking, device=device)

    def destroy_stream(self, stream: int) -> None:
        """Leaves the stream's work queued, and gives its handle to the next new stream."""
        self._call("destroy_stream", stream)

    def write(self, pointer: int, data: bytes, stream: int = LEGACY_STREAM, device: int = 0) -> None:
        """Queues a write of device memory."""
        source = ctypes.create_string_buffer(data, len(data))
        self._call("write", stream, pointer, source, len(data), device=device)

    def read_later(
        self, pointer: int, size: int, stream: int = LEGACY_STREAM, device: int = 0
    ) -> Callable[[], bytes]:
        """Queues a read of device memory. Call the result once, after a wait, for the bytes."""
        ticket = self._call("read", stream, pointer, size, device=device)

        def result() -> bytes:
            data = ctypes.create_string_buffer(size)
            if not self._call("collect", 0, ticket, data):
                raise RuntimeError("the read has not run yet, or was collected before")
            return data.raw

        return result

    def read(self, pointer: int, size: int, stream: int = LEGACY_STREAM, device: int = 0) -> bytes:
        """Reads device memory on a stream and waits for that stream alone."""
        result = self.read_later(pointer, size, stream, device)
        self.synchronize(stream, device)
        return result()

    def record_event(self, stream: int = LEGACY_STREAM, device: int = 0) -> int:
        return self._call("record_event", stream, device=device)

    def wait_event(self, stream: int, event: int, device: int = 0) -> None:
        self._call("wait_event", stream, event, device=device)

    def synchronize(self, stream: int | None = None, device: int = 0) -> None:
        """Runs the work of one stream and what that depends on, or all work on every device."""
        if stream is None:
            self._call("synchronize")
        else:
            self._call("synchronize_stream", stream, device=device)
