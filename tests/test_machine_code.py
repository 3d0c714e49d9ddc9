"""The simulator's interpreter, held to NumPy through the kernels of CuPy, torch and Numba.

The meanings of its instructions are ours, so this is what shows them to be right: NVIDIA's compiler chooses the
instructions, and NumPy gives the answers. The tests hold on a real GPU too.
"""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

INTEGERS = ["int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "uint64"]
FLOATS = ["float16", "float32", "float64"]
COUNT = 1001

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def operands(dtype):
    """Gives every pair of awkward values, and then random pairs of all sizes."""
    random = np.random.default_rng(0)
    if dtype in INTEGERS:
        info = np.iinfo(dtype)
        awkward = [
            0,
            1,
            2,
            7,
            info.max,
            info.max - 1,
            info.min,
            info.min + 1,
            *([-1, -7] if info.min else []),
        ]
        drawn = random.integers(info.min, info.max, (2, COUNT), dtype)
        drawn >>= random.integers(0, info.bits, (2, COUNT), dtype)
    else:
        info = np.finfo(dtype)
        sizes = [0, 0.5, 1, 1.5, 2.5, np.inf, info.max, info.tiny, info.smallest_subnormal]
        awkward = [np.nan, *sizes, *(-size for size in sizes)]
        drawn = (random.normal(size=(2, COUNT)) * 10 ** random.uniform(-4, 4, (2, COUNT))).astype(dtype)
    return np.concatenate([np.array(list(itertools.product(awkward, awkward)), dtype).T, drawn], axis=1)


def both_ways(cupy, compute, *arrays):
    """Gives (name, CuPy's result, NumPy's) for each that compute(xp, ...) names. One kernel makes them all."""
    expected = compute(np, *arrays)
    fused = cupy.fuse(kernel_name="differential")(lambda *values: tuple(compute(cupy, *values).values()))
    results = fused(*map(cupy.asarray, arrays))
    return [(name, result.get(), expected[name]) for name, result in zip(expected, results, strict=True)]


def apply(xp, names, *arrays):
    return {name: getattr(xp, name)(*arrays) for name in names.split()}


@pytest.mark.parametrize("dtype", INTEGERS)
def test_integer_arithmetic_and_casts(cupy, dtype):
    def compute(xp, a, b, divisor, count):
        return (
            apply(xp, "negative absolute sign invert square", a)
            | apply(xp, "add subtract multiply minimum maximum bitwise_and bitwise_or bitwise_xor", a, b)
            | apply(xp, "less less_equal equal not_equal greater logical_and logical_xor", a, b)
            | apply(xp, "floor_divide remainder", a, divisor)
            | apply(xp, "left_shift right_shift", a, count)
            | {to: a.astype(to) for to in ["bool", *INTEGERS, *FLOATS]}
        )

    a, b = operands(dtype)
    # NumPy and CuPy differ over a quotient that overflows.
    divisor = np.where((b == 0) | (a == np.iinfo(dtype).min), 3, b).astype(dtype)
    count = (np.arange(a.size) % (8 * a.itemsize)).astype(dtype)
    for name, got, expected in both_ways(cupy, compute, a, b, divisor, count):
        assert_array_equal(got, expected, name, strict=True)


def flush(values):
    """CuPy compiles float32 arithmetic to flush subnormal numbers."""
    tiny = np.finfo("float32").tiny
    return np.where(abs(values) < tiny, 0 * values, values) if values.dtype == "float32" else values


@pytest.mark.parametrize("dtype", FLOATS)
def test_exact_float_arithmetic_and_casts(cupy, dtype):
    def compute(xp, a, b, small):
        return (
            apply(xp, "negative absolute sqrt floor ceil trunc rint isnan isinf signbit reciprocal", a)
            | apply(xp, "add subtract multiply divide minimum maximum fmin fmax copysign fmod", a, b)
            | apply(xp, "less less_equal equal not_equal greater greater_equal", a, b)
            | {to: a.astype(to) for to in ["bool", *FLOATS]}
            | {to: (xp.absolute(small) if to[0] == "u" else small).astype(to) for to in INTEGERS}
        )

    a, b = flush(operands(dtype))
    for name, got, expected in both_ways(cupy, compute, a, b, np.nan_to_num(a).clip(-127, 127)):
        assert_array_equal(flush(got), flush(expected), name, strict=True)


@pytest.mark.parametrize("dtype", FLOATS)
def test_mathematical_functions(cupy, dtype):
    def compute(xp, a, b):
        return (
            apply(xp, "exp exp2 expm1 log log2 log10 log1p cbrt sin cos tan arcsin arccos arctan", a)
            | apply(xp, "sinh cosh tanh arcsinh arccosh arctanh", a)
            | apply(xp, "power arctan2", a, b)
            | apply(xp, "hypot", a / 2, b / 2)  # halved, or one ulp of error could overflow
        )

    info = np.finfo(dtype)
    a, b = flush(operands(dtype))
    # CUDA's log tests a double's high word as a float32, which CuPy's flushing makes zero for this one.
    a[a == -info.smallest_subnormal] = 0
    for name, got, expected in both_ways(cupy, compute, a, b):
        assert_allclose(got, expected, rtol=8 * info.eps, atol=2 * info.tiny, err_msg=name)


# Each takes the array module, a table of small whole float32 numbers and some of its row numbers.
ARRAY_CASES = {
    "arange": lambda xp, x, rows: xp.arange(3, 700, 7),
    "broadcast": lambda xp, x, rows: x[::-1, ::2].T * x[:, 0] + 1,
    "where": lambda xp, x, rows: xp.where(x > 0, x, -1),
    "sum": lambda xp, x, rows: x.sum(axis=0),
    "argmax": lambda xp, x, rows: x.argmax(axis=1),
    "cumsum": lambda xp, x, rows: rows.cumsum(),
    "take": lambda xp, x, rows: x[rows],
    "mask": lambda xp, x, rows: x[x[:, 0] > 0],
    "concatenate": lambda xp, x, rows: xp.concatenate([x, x[:5]]),
}
MORE_ARRAY_CASES = {
    "all and any": lambda xp, x, rows: xp.stack([(x > -9).all(axis=1), (x > 8).any(axis=1)]),
    "array_equal": lambda xp, x, rows: xp.asarray(xp.array_equal(x, x + 0)),
    "bincount": lambda xp, x, rows: xp.bincount(rows),
    "clip and round": lambda xp, x, rows: xp.around((x / 4).clip(-1, 2), 1),
    "complex": lambda xp, x, rows: abs((x + 2j) * (x - 1j) / (x + 1j)),
    "cumsum by row": lambda xp, x, rows: x.cumsum(axis=1),
    "eye and tril": lambda xp, x, rows: xp.eye(37) + xp.tril(x[:37]),
    "float16 max": lambda xp, x, rows: x.astype("float16").max(axis=1),
    "histogram": lambda xp, x, rows: xp.histogram(x, bins=xp.linspace(-9.5, 9.5, 6))[0],
    "isclose": lambda xp, x, rows: xp.isclose(x, x[::-1]),
    "mean and variance": lambda xp, x, rows: x.mean(axis=1, dtype="float64") + x.var(),
    "nonzero": lambda xp, x, rows: xp.stack(xp.nonzero(x > 5)),
    "pad and roll": lambda xp, x, rows: xp.roll(xp.pad(x, 2), 3, axis=1),
    "repeat and tile": lambda xp, x, rows: xp.tile(rows, 3) + xp.repeat(rows, 3),
    "searchsorted": lambda xp, x, rows: xp.searchsorted(rows.cumsum(), rows * 9),
    "take_along_axis": lambda xp, x, rows: xp.take_along_axis(x, x.argmin(axis=1)[:, None], axis=1),
}


def table_and_rows():
    random = np.random.default_rng(0)
    return random.integers(-9, 10, (300, 37)).astype("float32"), random.integers(0, 300, 2500)


def cases(quick, slow):
    return [
        pytest.param(case, id=name, marks=[pytest.mark.slow] * (name in slow))
        for name, case in (quick | slow).items()
    ]


@pytest.mark.parametrize("compute", cases(ARRAY_CASES, MORE_ARRAY_CASES))
def test_cupy_arrays(cupy, compute):
    arrays = table_and_rows()
    assert_allclose(compute(cupy, *map(cupy.asarray, arrays)).get(), compute(np, *arrays), rtol=1e-5)


TORCH_CASES = {
    "arithmetic": lambda torch, x, rows: x * 2 + x.T.contiguous().T,
    "sigmoid": lambda torch, x, rows: x.sigmoid(),
    "sum": lambda torch, x, rows: x.sum(0),
}
MORE_TORCH_CASES = {
    "arange and full": lambda torch, x, rows: torch.arange(37, device=x.device) + torch.full_like(x, 3),
    "bfloat16": lambda torch, x, rows: (x.bfloat16() * 3 - 1).abs().amax(1).float(),
    "cat": lambda torch, x, rows: torch.cat([x, x[:5]]),
    "comparison": lambda torch, x, rows: torch.where((x > 0) & (x != 3), x, -x).eq(x).all(0),
    "cumsum": lambda torch, x, rows: rows.cumsum(0)[:37] + x.cumsum(1),
    "float16": lambda torch, x, rows: (x.half() / 4).relu().float(),
    "index": lambda torch, x, rows: x[rows] + x.index_select(0, rows),
    "index_add": lambda torch, x, rows: torch.zeros_like(x).index_add_(0, rows, x[rows]),
    "integers": lambda torch, x, rows: rows // 7 + rows % 5 + rows.int().clamp(3, 99),
    "mask": lambda torch, x, rows: x[x[:, 0] > 0],
    "max": lambda torch, x, rows: x.max(1).values + x.argmax() + x.mean(1),
    "norms": lambda torch, x, rows: torch.nn.functional.normalize(x) + torch.layer_norm(x, [37]),
    "scatter_reduce": lambda torch, x, rows: x[0].scatter_reduce(0, rows[:300] % 37, x[:, 1], "amax"),
    "softmax": lambda torch, x, rows: x.softmax(1) + x.double().log_softmax(0),
    "sort": lambda torch, x, rows: rows.sort().values,
    "topk": lambda torch, x, rows: x.topk(5).values,
}


@pytest.mark.parametrize("compute", cases(TORCH_CASES, MORE_TORCH_CASES))
def test_torch_tensors(cuda_torch, compute):
    tensors = [cuda_torch.from_numpy(array) for array in table_and_rows()]
    got = compute(cuda_torch, *(tensor.cuda() for tensor in tensors))
    cuda_torch.testing.assert_close(got.cpu(), compute(cuda_torch, *tensors))


def test_a_numba_kernel(numba_cuda):
    cuda = numba_cuda

    @cuda.jit
    def add_reversed_rows(x, totals):
        tile = cuda.shared.array(37, np.float32)
        tile[cuda.threadIdx.x] = x[cuda.blockIdx.x, cuda.threadIdx.x]
        cuda.syncthreads()
        cuda.atomic.add(totals, cuda.threadIdx.x, tile[36 - cuda.threadIdx.x] / 2)

    x, _ = table_and_rows()
    totals = cuda.to_device(np.zeros(37))
    add_reversed_rows[x.shape](cuda.to_device(x), totals)
    assert_array_equal(totals.copy_to_host(), x.sum(axis=0)[::-1] / 2)
