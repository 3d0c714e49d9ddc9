"""gt.fuse: one pass that equals its steps, traced once, and what it refuses."""

import concurrent.futures
import functools
import math
import operator
import pickle

import gotensor as gt
import numpy as np
import pytest
from arrays import assert_same, host, random_values
from calls import one_of
from elementwise import ARITY, NUMBERS, operands, placed
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from reference import DTYPES

X = random_values((5, 7), "float32")
OPERATORS = [getattr(operator, name) for name in "add sub mul truediv floordiv mod lt ge eq and_ xor".split()]  # noqa: SIM905
STEPS = [
    *((function, 2) for function in OPERATORS),
    *((getattr(gt, name), arity) for name, arity in ARITY.items()),
    *((lambda x, dtype=dtype: gt.positive(x * 1).astype(dtype), 1) for dtype in DTYPES),
    (gt.sigmoid, 1),
    (operator.neg, 1),
    (abs, 1),
]


@gt.fuse
def normalise(pixels, mean, std):
    """Scale an image."""
    return ((pixels.astype("float32") / 255 - mean) / std).astype("float16")


@pytest.mark.simd
@settings(max_examples=3 * settings().max_examples)
@given(drawn=st.data(), given_=operands(3, numbers=NUMBERS[:13]))
def test_a_fused_function_equals_its_steps_bit_for_bit(device, drawn, given_):
    arguments = [gt.asarray(x) if isinstance(x, np.ndarray) else x for x in placed(given_, device)]
    # A step with no operand on the GPU would run on the CPU, whose exp may differ within its tolerance.
    arguments = [x.to(device) if isinstance(x, gt.Tensor) else x for x in arguments]
    values, steps = [*arguments, drawn.draw(one_of(NUMBERS))], []
    for _ in range(drawn.draw(st.integers(2, 10))):
        function, arity = drawn.draw(one_of(STEPS))
        places = [
            len(values) - 1 if steps else 0,
            *(drawn.draw(one_of(range(len(values)))) for _ in range(arity - 1)),
        ]
        places = drawn.draw(st.permutations(places))
        try:
            values.append(function(*(values[place] for place in places)))
            steps.append((function, places))
        except (TypeError, OverflowError):
            pass
    assume(steps)

    def chain(*traced):
        known = [*traced, values[3]]
        for function, places in steps:
            known.append(function(*(known[place] for place in places)))
        return known[-1]

    fused, stepwise = host(gt.fuse(chain)(*arguments)), host(values[-1])
    assert_same(fused, stepwise)
    if device == "cpu" or not any(getattr(value, "dtype", "") == "float64" for value in values):
        assert fused.tobytes() == stepwise.tobytes()  # NaNs included


def test_images_take_one_launch_and_no_temporaries(sim):
    images, mean = random_values((2, 5, 7, 3), "uint8", "bits"), np.float32([0.4, 0.5, 0.6])[:, None, None]
    pixels, on_gpu = gt.asarray(images, device="cuda").permute(0, 3, 1, 2), gt.asarray(mean, device="cuda")
    out, stream = normalise(pixels, on_gpu, 0.25), sim.create_stream()
    gt.empty_cache()
    with sim.counting() as change:
        assert normalise(pixels, on_gpu, 0.2, out=out, stream=stream) is out
    assert (change["launches"], change["live_allocations"], out.stream) == (1, 0, stream)
    assert_same(out, ((images.transpose(0, 3, 1, 2).astype("float32") / 255 - mean) / 0.2).astype("float16"))


def test_it_is_traced_once_and_its_surroundings_are_fixed_then():
    offset, runs = 1, []

    @gt.fuse
    def scale(x, factor=2):
        runs.append(x)
        return x * factor + offset

    for args, named in [
        ((X,), {}),
        ((X.T, 0.5), {}),
        ((X[0] > 0,), {"factor": 7}),
        ((), {"factor": X, "x": 3}),
    ]:
        assert_same(scale(*args, **named), (lambda x, factor=2: x * factor + 1)(*args, **named))
        offset += 1
    assert len(runs) == 1


@pytest.mark.parametrize("alpha", [0.1, 3, True, np.float64(0.1), np.float32([0.1])], ids=repr)
def test_arithmetic_on_numbers_is_pythons(alpha):
    def blend(x, alpha):
        weight = 1 - alpha
        weight *= 2**70 // 2**69
        return x * weight + (alpha + alpha) ** 2 * x

    assert_same(gt.fuse(blend)(X, alpha), blend(X, alpha))


def test_other_ways_to_write_steps(device):
    inner = gt.fuse(lambda x, scale=3: x * scale)
    x, wider = gt.asarray(X, device=device), gt.asarray(X[0] / 3, "float64", device=device)

    def in_place(x, y):
        total = x * 2
        total += y
        return total

    for function, arguments in [
        (in_place, (x, wider)),
        (in_place, (2, x)),
        (lambda x, y: (x * y).astype(x.dtype), (x, wider)),
        (lambda x, like: x.astype(like.dtype), (x, gt.zeros(99, "int8"))),
        (lambda _, x, unused: inner(x) - inner(x, scale=0.5), (wider, x, [1] * 99)),
        (lambda x, bias: x if bias is None else x + bias, (x, None)),
        (lambda *terms: sum(terms), (x, wider, 1)),
        (functools.partial(gt.clip, max=0.5), (x,)),
    ]:
        assert_same(gt.fuse(function)(*arguments), function(*arguments))
    assert_same(gt.fuse(lambda x: np.float64(0.1) * x - np.int8(1))(x), np.float64(0.1) * X - np.int8(1))
    assert gt.fuse(lambda x: x)(x).data_ptr != x.data_ptr


@pytest.mark.parametrize("constant", [math.nan, -math.nan, -0.0, 5e-324, -math.inf, 10**30])
def test_a_constant_keeps_every_bit(constant):
    fused = gt.fuse(lambda x: gt.where(True, constant, x))
    assert host(fused(np.zeros(1))).tobytes() == np.float64(constant).tobytes()


def test_it_stands_in_for_its_function():
    assert (normalise.__name__, normalise.__doc__) == ("normalise", "Scale an image.")
    assert pickle.loads(pickle.dumps(normalise)) is normalise
    with pytest.raises(TypeError, match="missing a required argument: 'std'"):
        normalise(X, 1)


def test_threads_share_one():
    scale = gt.fuse(lambda x, k: x * (k + 1))
    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        for k, result in enumerate(pool.map(lambda k: scale(np.tile(X, 500), k), range(16))):
            assert_same(result, np.tile(X, 500) * (k + 1))


def changes_its_argument(x):
    x += 1
    return x


def changes_an_alias(x):
    y = alias = x * 2
    y += 1
    return alias


def does_not_fit(x):
    y = x > 0
    y += x
    return y


@pytest.mark.parametrize(
    ("function", "error", "cause"),
    [
        (lambda x: x + X, TypeError, "array .* from its surroundings"),
        (lambda x: X * x, TypeError, "from its surroundings"),
        (lambda x: gt.asarray(X) < x, TypeError, "from its surroundings"),
        (lambda x: gt.where(x, [1, 2], 0), TypeError, "from its surroundings"),
        (lambda x: gt.exp(X), TypeError, "from its surroundings"),
        (lambda x: gt.fuse(lambda y: x + y)(X), TypeError, "from its surroundings"),
        (lambda x: x if x > 0 else -x, TypeError, "branches on an argument"),
        (lambda x: max(x, 0), TypeError, "branches on an argument"),
        (lambda x: x if x.dtype == "float32" else -x, TypeError, "branches on an argument"),
        (math.exp, TypeError, "needs its value"),
        (gt.softmax, TypeError, "softmax is not .* element-wise"),
        (lambda x: gt.concat([x, x]), TypeError, "concat is not .* element-wise"),
        (lambda x: x - x.mean(), TypeError, r"\.mean is not .* element-wise"),
        (gt.sum, TypeError, "sum is not .* element-wise"),
        (gt.sort, TypeError, "is not .* element-wise"),
        (lambda x: gt.stack([x, x]), TypeError, "stack is not .* element-wise"),
        (lambda x: gt.asarray(X)[x], TypeError, "element-wise"),
        (lambda x: x[0], TypeError, "indexing is not .* element-wise"),
        (lambda x: np.exp(x), TypeError, "a NumPy function.* element-wise"),
        (lambda x: gt.asarray(x), TypeError, "element-wise"),
        (lambda x: (x, x + 1), TypeError, "several results"),
        (lambda x: None, TypeError, "gives None"),
        (lambda x: gt.exp(x, out=x), TypeError, "cannot take out="),
        (lambda x: gt.exp(X, out=x), TypeError, "element-wise"),
        (lambda x: normalise(x, 1, 2, out=x), TypeError, "cannot take out="),
        (changes_its_argument, TypeError, "changes an argument in place"),
        (changes_an_alias, TypeError, "under another name"),
        (does_not_fit, TypeError, "float32, which cannot be written in place to bool"),
        (lambda x: ~(x + 1), TypeError, "bitwise_invert: an operand is float32"),
        (lambda x: sum(range(65), x), ValueError, "65 numbers, and the most is 64"),
        (lambda x: sum([x] * 257), ValueError, "more than 256 steps"),
        (lambda x: sum([x] * 20_000), ValueError, "at most 256 steps"),
    ],
)
def test_what_cannot_be_fused_is_named(function, error, cause):
    out = gt.zeros(X.shape)
    with pytest.raises(error, match=cause):
        gt.fuse(function)(X, out=out)
    assert not host(out).any()


def test_the_limits_can_be_reached(device):
    total, x = gt.fuse(lambda *terms: functools.reduce(operator.add, terms)), gt.full(3, 1, device=device)
    assert total(*[x] * 16, *range(64)).tolist() == [16 + sum(range(64))] * 3
    assert gt.fuse(lambda x: sum([x] * 256))(x).tolist() == [256] * 3
    with pytest.raises(ValueError, match="17 arrays, and the most is 16"):
        total(*[x] * 17)
