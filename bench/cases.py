"""Which operations are measured on which inputs."""

import dataclasses
import itertools
from collections.abc import Iterable, Iterator

from . import awkward as awkward_inputs
from . import computing, grouping, lists, searching
from .inputs import Shape
from .ours import OPERATIONS
from .races import Races

SMALL, MEDIUM, LARGE = 1024, 131_072, 1_310_720
COLUMNS = (1, 2, 10, 384)
SEGMENTS = ("short", "single", "huge")
LAYOUTS = tuple(itertools.product(("float32", "float16"), "CF"))
TRANSPOSES = {
    "cpu": ((4096, 4096), (13, 1_000_000), (297, 50_000)),
    "cuda": ((16_384, 16_384), (13, 20_000_000), (297, 850_000)),
}

JOBS = ("five_steps", "fused_job")
BY_SEGMENT = ("reduce_max", "reduce_min", "reduce_sum", "reduce_mean", "reduce_argmax", "detect")
WITHOUT_SCORES = ("row_ranges", "create_seq_ids", "offset_seq_ids", "windows")
ON_SCORES = tuple(name for name in OPERATIONS if name not in JOBS + WITHOUT_SCORES)
STREAMING = ("sigmoid", "astype", "transpose", "threshold", "reduce_max", "copy_rows", "detect", "mean_pool")

# Calls so short that a Python function round them would hide the difference. `array` is NumPy's, `tensor` torch's.
CALLS = {
    "call slice": {"gotensor": "x[1:5]", "NumPy": "x[1:5]"},
    "call import": {"gotensor": "gt.from_dlpack(array)", "NumPy": "np.from_dlpack(array)"},
    "call export": {"gotensor": "np.from_dlpack(x)", "NumPy": "np.from_dlpack(x)"},
    "call sigmoid": {"gotensor": "gt.sigmoid(x)", "torch": "torch.sigmoid(x)"},
    "call exchange": {"gotensor": "gt.sigmoid(tensor).to_torch()", "torch": "torch.sigmoid(x)"},
    "call operator": {"gotensor": "x * 2", "NumPy": "x * 2"},
    "call queue": {"gotensor": "gtc.threshold(cupy_array, 0.5)", "CuPy": "xp.greater(x, 0.5)"},
}
FIRST_CALL = "first fused call"
RACES = awkward_inputs.RACES | {
    "cpu": awkward_inputs.RACES["cpu"] | computing.RACES | searching.RACES | lists.RACES | grouping.RACES
}
CALL_SHAPE, JOB_SHAPE, SERVICE_SHAPE = Shape(8, 3), Shape(MEDIUM, 10), Shape(32, 2)

COVERAGE = (
    "Up to 400,000 elements, every operation runs with every dtype, order and kind of segment. Larger inputs "
    "run every operation on row-major float32 with short segments, and vary one of those at a time: for every "
    "operation up to 3 million elements, and for those with a bandwidth target up to 15 million. The 2 GB input "
    "runs four operations. `--exhaustive` runs every combination."
)


@dataclasses.dataclass(frozen=True)
class Case:
    operation: str
    shape: Shape
    segments: str = ""
    variant: str = ""  # of a race, whose kind is the operation, and which has no use for a shape
    guest: bool = False  # through gotensor.torch, with torch's tensors in and out

    def __str__(self) -> str:
        if self.variant:
            is_awkward = any(self.operation in kinds for kinds in awkward_inputs.RACES.values())
            return f"{'awkward ' * is_awkward}{self.operation}: {self.variant}"
        return f"{'gotensor.torch ' * self.guest}{self.operation} {self.shape} {self.segments}".strip()


def cases(operations: Iterable[str], shape: Shape, segments: Iterable[str] = ("short",)) -> Iterator[Case]:
    for operation in operations:
        for kind in segments if operation in BY_SEGMENT + JOBS else ("",):
            yield Case(operation, shape, kind)


def sweep(rows: int, columns: int, exhaustive: bool) -> Iterator[Case]:
    plain = Shape(rows, columns)
    if exhaustive or plain.size <= 400_000:
        for layout in LAYOUTS:
            yield from cases(ON_SCORES, Shape(rows, columns, *layout), SEGMENTS)
        return
    yield from cases(
        ON_SCORES if plain.nbytes < 10**9 else ("sigmoid", "threshold", "reduce_max", "detect"), plain
    )
    if plain.size <= 15_000_000:
        varied = ON_SCORES if plain.size <= 3_000_000 else STREAMING
        yield from cases(varied, plain, SEGMENTS)
        yield from cases(varied, Shape(rows, columns, "float16"))
        yield from cases(varied, Shape(rows, columns, order="F"))


def races(kinds: Races, of_each_kind: int | None = None) -> Iterator[Case]:
    for kind, variants in kinds.items():
        yield from (Case(kind, Shape(0, 0), variant=variant) for variant in list(variants)[:of_each_kind])


def on_cpu(quick: bool, exhaustive: bool) -> Iterator[Case]:
    yield from cases((name for name in CALLS if name != "call queue"), CALL_SHAPE)
    yield Case("call sigmoid", CALL_SHAPE, guest=True)
    yield Case("fused_job", SERVICE_SHAPE, "short", guest=True)
    yield from cases(JOBS, JOB_SHAPE)
    yield Case(FIRST_CALL, CALL_SHAPE)
    if quick:
        yield from cases(ON_SCORES + WITHOUT_SCORES, JOB_SHAPE)
        yield from cases(STREAMING, Shape(LARGE, 10))
        yield from races(RACES["cpu"], of_each_kind=1)
        return
    yield from races(RACES["cpu"])
    for rows in (SMALL, MEDIUM, LARGE):
        yield from cases(WITHOUT_SCORES, Shape(rows, 1))
        for columns in COLUMNS:
            yield from sweep(rows, columns, exhaustive)
    for size, layout in itertools.product(TRANSPOSES["cpu"], LAYOUTS):
        yield Case("transpose", Shape(*size, *layout))
    for rows in (LARGE, 10 * LARGE):
        yield from cases(["fused_job"], Shape(rows, 10))


def on_gpu(quick: bool, exhaustive: bool) -> Iterator[Case]:
    yield Case("call queue", CALL_SHAPE)
    yield from cases(JOBS + ON_SCORES + WITHOUT_SCORES, JOB_SHAPE)
    if quick:
        return
    yield from races(RACES["cuda"])
    for rows, columns in itertools.product((SMALL, MEDIUM, LARGE), COLUMNS):
        yield from sweep(rows, columns, True) if exhaustive else cases(STREAMING, Shape(rows, columns))
    yield from sweep(LARGE, 10, False)
    yield from cases(STREAMING, Shape(MEDIUM, 384), SEGMENTS)
    for gigabyte in (Shape(20 * LARGE, 10), Shape(LARGE // 2, 384)):
        yield from cases(STREAMING, gigabyte, SEGMENTS)
    yield from (Case("transpose", Shape(*size)) for size in TRANSPOSES["cpu"] + TRANSPOSES["cuda"])


def plan(device: str, quick: bool, exhaustive: bool) -> list[Case]:
    """Give each case once, smallest first, with those that share inputs together."""
    chosen = dict.fromkeys((on_cpu if device == "cpu" else on_gpu)(quick, exhaustive))
    return sorted(chosen, key=lambda case: (case.shape.size, str(case.shape)))
