"""What NumPy gives for each element-wise function, and Hypothesis strategies for their operands."""

import inspect

import gotensor as gt
import ml_dtypes
import numpy as np
from arrays import assert_same, host
from calls import data, one_of, shapes
from gotensor._guests import OPERATIONS
from hypothesis import strategies as st
from reference import BFLOAT16, DTYPES, FLOATS, Near, ulp, wide

ARITY = {
    operation.name: len(inspect.signature(operation.function).parameters) - 2  # out and stream
    for operation in OPERATIONS
    if operation.is_elementwise
}
NUMBERS = [
    2,
    0.5,
    True,
    0,
    -1,
    3,
    0.1,
    -0.0,
    False,
    127,
    128,
    256,
    -129,
    2.0,
    -1.5,
    65520,
    2**31,
    1e39,
    1e-46,
]
NUMBERS += [2**53 + 1, 2**63 - 1, 2**63, -(2**63), 2**64 - 1, 2**64, -(2**70), np.inf, -np.inf, np.nan]
_WITHIN_ULPS = ("exp", "log", "log1p", "tanh", "pow")
_EITHER_ZERO = ("maximum", "minimum", "clip")


def extreme_values(dtype):
    if dtype == np.bool_:
        return np.array([False, True])
    if dtype not in FLOATS:
        low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
        values = [low, low + 1, -7, -2, -1, 0, 1, 2, 3, 7, 64, high // 2 + 1, high - 1, high]
        return np.array([value for value in values if value >= low], dtype)
    limits = ml_dtypes.finfo(dtype)
    sizes = [
        0,
        limits.smallest_subnormal,
        limits.smallest_normal,
        0.1,
        0.5,
        1,
        2,
        2.5,
        3,
        100,
        limits.max,
        np.inf,
    ]
    return np.array([*map(float, sizes), *(-float(size) for size in sizes), np.nan]).astype(dtype)


def _integer_power(base, exponent):
    """NumPy refuses a negative exponent."""
    dtype = np.pow(
        *(np.zeros(0, x.dtype) if isinstance(x, np.ndarray) else x for x in (base, exponent))
    ).dtype
    base, exponent = np.asarray(base, dtype), np.asarray(exponent, dtype)
    inverse = np.where(wide(base) ** 2 == 1, np.pow(base, exponent % 2), 0)
    return np.where(exponent < 0, inverse, np.pow(base, np.maximum(exponent, 0))).astype(dtype)


def _common_type(*operands):
    """As np.result_type, which for bfloat16 disagrees with ml_dtypes' own arithmetic."""
    arrays = [np.zeros(0, x.dtype) for x in operands if isinstance(x, np.ndarray)]
    if not any(x.dtype == BFLOAT16 for x in arrays):
        return np.result_type(*operands)
    dtype = np.result_type(
        *((np.zeros(0, BFLOAT16) + x).dtype for x in arrays if x.dtype != BFLOAT16), np.int8
    )
    return BFLOAT16 if dtype == np.int8 else dtype


def _where(condition, *choices):
    """NumPy lets an integer that does not fit wrap here, and nowhere else."""
    dtype = _common_type(*choices)
    return np.where(condition, *(np.asarray(x if dtype not in FLOATS else _float(x)).astype(dtype)
                                 if isinstance(x, np.ndarray) or dtype in FLOATS else np.asarray(x, dtype)
                                 for x in choices))  # fmt: skip


def _float(x):
    return x if isinstance(x, np.ndarray) else float(x)


def _clip(x, low, high):
    dtype = _common_type(x, low, high)
    if dtype in FLOATS:
        return np.clip(*(np.asarray(_float(y)).astype(dtype) for y in (x, low, high))).astype(dtype)
    return np.clip(x.astype(dtype), low, high)


@np.errstate(all="ignore")
def expected(name, *operands):
    """Gives the result, or a Near, for NumPy arrays and Python numbers. It raises where gotensor must."""
    if name == "positive" and np.asarray(operands[0]).dtype == np.bool_:
        raise TypeError("as NumPy does before 2.6")
    is_root = name == "pow" and type(operands[1]) is float and operands[1] == 0.5  # as NumPy takes it
    if name.startswith("logical"):  # these take no integer beyond int64, nor do comparisons with bools
        operands = [x if isinstance(x, np.ndarray) else bool(x) for x in operands]
    elif BFLOAT16 in [getattr(x, "dtype", None) for x in operands]:
        # ml_dtypes takes no integer beyond int64, and its older versions widen beside a Python float.
        dtype = _common_type(*operands[name == "where" :])
        operands = [
            np.asarray(float(x)).astype(dtype) if type(x) in (int, float) and dtype in FLOATS else x
            for x in operands
        ]
    if name in ("equal", "not_equal", "less", "less_equal", "greater", "greater_equal") and int in map(
        type, operands
    ):
        operands = [x.astype(np.uint8) if getattr(x, "dtype", None) == np.bool_ else x for x in operands]
    function = {"where": _where, "clip": _clip}.get(name) or getattr(np, name)
    if name == "pow" and _common_type(*operands).kind in "iu":
        return _integer_power(*operands)
    result = np.asarray(function(*operands))
    if result.dtype not in FLOATS or name not in _WITHIN_ULPS + _EITHER_ZERO:
        return result
    if name in _EITHER_ZERO:
        return Near(wide(result), result.dtype, 0)
    rounded = [wide(np.asarray(_float(x)).astype(result.dtype)) for x in operands]
    true = np.asarray(np.sqrt(rounded[0]) if is_root else function(*rounded))
    true = np.where(
        np.isinf(rounded[0]) & (not is_root), wide(result), true
    )  # glibc's powl(-inf, -2**63) is wrong
    return Near(true, result.dtype, ulp(true, result.dtype) * (1 if result.itemsize == 2 else 4))


def check(name, values, operands, **options):
    """Holds a call with the operands to what NumPy makes of their values, and gives the result if there is one."""
    try:
        wanted = expected(name, *values)
    except (TypeError, OverflowError) as error:
        kind = TypeError if isinstance(error, TypeError) else OverflowError
        try:
            getattr(gt, name)(*operands, **options)
        except kind as ours:
            assert str(ours).startswith(f"{name}: ")
            return None
        raise AssertionError(f"NumPy raises {error!r}") from None
    result = getattr(gt, name)(*operands, **options)
    assert_same(host(result), wanted)
    return result


@st.composite
def operands(draw, count, dtypes=DTYPES, numbers=NUMBERS):
    """Gives Operands whose shapes broadcast. Any but the first may be a number instead."""
    shape, drawn = draw(shapes()), []
    for position in range(count):
        if position and draw(st.integers(0, 3)) == 3:
            drawn.append(draw(one_of(numbers)))
            continue
        own = tuple(1 if draw(st.integers(0, 4)) == 4 else length for length in shape)
        operand = draw(data(dtypes, own[draw(one_of([0, 0, 0, 1, 2])) :]))
        operand.form = draw(one_of(["device"] * 4 + ["host", "numpy"])) if position else "device"
        drawn.append(operand)
    return drawn


def values_of(drawn):
    return [getattr(operand, "values", operand) for operand in drawn]


def placed(drawn, device):
    return [operand.on(device) if hasattr(operand, "on") else operand for operand in drawn]
