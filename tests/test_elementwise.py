"""The element-wise functions against NumPy, on both back ends."""

import itertools

import gotensor as gt
import numpy as np
import pytest
from arrays import WRITABLE_LAYOUTS, Guarded, assert_same, host, random_values
from calls import one_of
from elementwise import ARITY, NUMBERS, check, expected, extreme_values, operands, placed, values_of
from hypothesis import given, settings
from hypothesis import strategies as st
from reference import DTYPES

pytestmark = pytest.mark.simd


def each_function(arity):
    return pytest.mark.parametrize("name", [name for name in ARITY if ARITY[name] == arity])


def check_all(name, cases, device):
    """The simulator gets a sample, which is another for each function, since a launch takes it milliseconds."""
    cases, step = list(cases), 1 if device == "cpu" else 11
    for values in cases[list(ARITY).index(name) % step :: step] if len(cases) > len(DTYPES) else cases:
        try:
            check(
                name,
                values,
                [gt.asarray(x, device=device) if isinstance(x, np.ndarray) else x for x in values],
            )
        except Exception as error:
            error.add_note(f"for {[getattr(x, 'dtype', x) for x in values]}")
            raise


EXTREMES = [extreme_values(dtype) for dtype in DTYPES]


@each_function(1)
def test_extreme_values_of_each_dtype(device, name):
    check_all(name, [(x,) for x in EXTREMES], device)


@each_function(2)
def test_extreme_values_of_each_pair_of_dtypes(device, name):
    check_all(name, [(a[:, None], b) for a, b in itertools.product(EXTREMES, repeat=2)], device)


@each_function(2)
def test_each_dtype_with_python_numbers(device, name):
    pairs = list(itertools.product(EXTREMES, NUMBERS))
    check_all(name, pairs + [pair[::-1] for pair in pairs[::2]], device)


@each_function(3)
def test_three_operands(device, name):
    seconds, thirds = [x[:, None] for x in EXTREMES] + NUMBERS[:13], EXTREMES + NUMBERS[:13]
    cases = itertools.product([x[:, None, None] for x in EXTREMES], seconds, thirds)
    check_all(name, list(cases)[::17], device)


@pytest.mark.parametrize("name", ARITY)
@settings(max_examples=settings().max_examples // 5)
@given(drawn=st.data())
def test_any_shapes_strides_and_out(device, name, drawn):
    given_ = drawn.draw(operands(ARITY[name]))
    values, arguments = values_of(given_), placed(given_, device)
    if (result := check(name, values, arguments)) is not None:
        assert (type(result), result.device, result.is_compact) == (gt.Tensor, device, True)
        out = Guarded(np.zeros(result.shape, result.dtype), device, drawn.draw(one_of(WRITABLE_LAYOUTS)))
        assert getattr(gt, name)(*arguments, out=out.view) is out.view
        out.assert_holds(host(result))


@st.composite
def windows(draw, side):
    """Gives a function that views a square of that side in a flat buffer of 4 * side * side elements."""
    start, step = draw(one_of([0, 0, 1, side, side * side])), draw(one_of([1, 1, 2]))
    turn = draw(one_of([lambda x: x, lambda x: x, lambda x: x.T, lambda x: x[::-1], lambda x: x[:, ::-1]]))
    return lambda flat: turn(flat[start::step][: side * side].reshape(side, side))


@given(drawn=st.data(), side=one_of([3, 8, 33, 70]), dtype=one_of(["float32", "int8", "float64", "uint16"]))
def test_out_may_overlap_the_operands(device, drawn, side, dtype):
    model = random_values(4 * side * side, dtype)
    buffer = gt.asarray(model, device=device, copy=True)
    out, a, b = (drawn.draw(windows(side)) for _ in range(3))
    part = drawn.draw(one_of([np.s_[:], np.s_[0], np.s_[:, :1], np.s_[1, 1, ...]]))
    out(model)[...] = a(model) - b(model)[part]
    gt.subtract(a(buffer), b(buffer)[part], out=out(buffer))
    assert_same(buffer, model)


def test_out_may_be_an_operands_bytes_in_another_dtype():
    values = random_values(50_000, "float32")
    wanted, flags = values > 0, values.view(bool)[: values.size]
    gt.greater(values, 0, out=flags)
    assert_same(flags, wanted)


def test_more_axes_than_a_plan_has(device):
    a, b = random_values((2, 1) * 6, "int16"), random_values((1, 2) * 6, "float32")
    operands_ = gt.asarray(a, device=device), gt.asarray(b, device=device)
    assert_same(gt.add(*operands_), a + b)
    assert_same(gt.add(*operands_, out=gt.empty((2,) * 12, device=device).T), a + b)


def test_other_forms_of_an_operand(device):
    t = gt.asarray([1, 2], "float16", device=device)
    for other in (
        [3, 4],
        (0.5,),
        range(2),
        np.float32(3),
        np.float64(3),
        np.int8(3),
        np.True_,
        np.array(3.0),
    ):
        assert_same(gt.multiply(other, t), np.multiply(np.asarray(other), host(t)))
    for numbers in [(1, 2), (True, True), (1, 0.5), (True, 2)]:
        assert_same(gt.add(*numbers), expected("add", *numbers))
    assert gt.add(1, 2, out=gt.empty((), "int64", device)).item() == 3
    assert_same(gt.clip(t, max=1.5), np.float16([1, 1.5]))
    assert_same(gt.clip(t, 1.5), np.float16([1.5, 2]))
    assert_same(gt.clip(t), t)


def test_the_dtypes():
    for dtype in DTYPES:
        named = getattr(gt, dtype.name)
        assert gt.zeros(1, named).dtype == named == dtype
        assert gt.zeros(1).astype(named).dtype == dtype.name


def test_bfloat16_is_loaded_on_demand_and_a_star_import_shadows_no_builtin(run_python):
    run_python(
        """
        import builtins, sys, gotensor
        assert "ml_dtypes" not in sys.modules and not hasattr(gotensor, "__array_namespace__")
        from gotensor import *
        assert str(bfloat16) == "bfloat16" and where is gotensor.where
        assert not [name for name in dir() if name[0] != "_" and hasattr(builtins, name)]
        """
    )


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (
            lambda t: gt.add(t, t[:, :2], out=t),
            ValueError,
            r"add: shapes \(2, 3\) and \(2, 2\) do not broadcast",
        ),
        (
            lambda t: gt.add(t, 1, out=t[0]),
            ValueError,
            r"out has shape \(3,\), and the result has shape \(2, 3\)",
        ),
        (lambda t: gt.divide(t, 2, out=t), TypeError, "out is int8, and the result is float64"),
        (lambda t: t.__iadd__(t[None]), ValueError, r"shape \(1, 2, 3\), which cannot be written in place"),
        (lambda t: t.__imul__(0.5), TypeError, "float64, which cannot be written in place to int8"),
        (lambda t: t.__iadd__(128), OverflowError, "128 does not fit int8"),
        (lambda t: gt.where(t, t, -200, out=t), OverflowError, "-200 does not fit int8"),
        (lambda t: t / 10**5000, OverflowError, "too large for a float"),
        (lambda t: gt.add(t, None), TypeError, "add: an operand is None"),
        (lambda t: gt.add(t, "a"), TypeError, "operand 2 is string"),
        (lambda t: gt.add(t, 1j), TypeError, "complex"),
        (lambda t: -(t > 0), TypeError, "negative: it takes no bools"),
        (lambda t: t & 0.5, TypeError, "bitwise_and: the operands promote to float64"),
    ],
)
def test_errors_name_the_cause_and_change_nothing(device, call, error, message):
    t = gt.full((2, 3), 5, "int8", device)
    with pytest.raises(error, match=message):
        call(t)
    assert t.tolist() == [[5] * 3] * 2


def test_a_result_too_large_to_make_is_refused():
    column = np.broadcast_to(np.float32(0), (2**31, 1))
    with pytest.raises((MemoryError, ValueError), match="add: "):
        gt.add(column, column.T)


def test_operands_on_two_gpus(sim):
    with pytest.raises(ValueError, match="the operands are on cuda:0 and cuda:1"):
        gt.zeros(1, device="cuda:0") + gt.zeros(1, device="cuda:1")


def test_small_operands_with_a_large_result_let_other_threads_run(run_python):
    run_python(
        """
        import sys, threading, gotensor as gt
        column, go, ran = gt.zeros((4000, 1)), threading.Event(), []
        thread = threading.Thread(target=lambda: go.wait() and ran.append(True))
        thread.start()
        sys.setswitchinterval(1000)
        go.set()
        assert any((column < column.T).size and ran for _ in range(500))
        """
    )
