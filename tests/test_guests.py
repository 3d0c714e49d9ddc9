"""What gotensor.cupy and gotensor.torch have in common: every operation, on the framework's own arrays."""

import builtins
import importlib
import inspect
import runpy
import sys
import weakref

import gotensor as gt
import numpy as np
import pytest
from arrays import assert_same, random_values
from calls import NAMES, Operand, calls
from elementwise import ARITY
from environment import CUDA, TESTS, public_names
from gpu_peers import COUNT, CupyPeer
from hypothesis import given, settings
from hypothesis import strategies as st

SCORES, IDS = random_values((12, 4), "float32"), np.arange(12) // 3
NOT_OPERATIONS = {"asarray", "from_buffers", "from_cupy", "from_dlpack", "stream"}


class Guest:
    def __init__(self, name, device):
        self.framework, self.device = pytest.importorskip(name), device
        self.module = importlib.import_module(f"gotensor.{name}")
        self.array_type = self.framework.ndarray if name == "cupy" else self.framework.Tensor

    def array(self, values):
        tensor = gt.asarray(values, device=self.device)
        return tensor.to_torch() if self.framework.__name__ == "torch" else tensor.to_cupy()

    def read(self, result):
        arrays = result if isinstance(result, tuple) else (result,)
        assert all(type(array) is self.array_type for array in arrays)
        tensors = tuple(map(gt.asarray, arrays))
        assert all(tensor.device == self.device and tensor.is_compact for tensor in tensors)
        return tensors if isinstance(result, tuple) else tensors[0]


@pytest.fixture(params=["torch cpu", *(["torch cuda:0", "cupy cuda:0"] if CUDA != "none" else [])])
def guest(request):
    if request.param == "torch cuda:0" and not pytest.importorskip("torch").cuda.is_available():
        pytest.skip("this torch cannot use the GPU")
    return Guest(*request.param.split())


def guest_of(peer):
    return importlib.import_module(f"gotensor.{peer.module.__name__}")


@pytest.mark.parametrize("name", [name for name in NAMES if name in public_names(gt)])
@settings(max_examples=settings().max_examples // 5)
@given(drawn=st.data())
def test_results_are_the_plain_ones(guest, name, drawn):
    call = drawn.draw(calls(name))

    def given_as(argument):
        if isinstance(argument, list):
            return [given_as(member) for member in argument]
        if isinstance(argument, Operand):
            placed = argument.on(guest.device)
            return guest.array(placed) if argument.form == "device" else placed
        return argument

    result = getattr(guest.module, name)(*given_as(call.arguments), **call.options)
    assert_same(guest.read(result), call.run(call.on(guest.device)))


def test_every_operation_is_there_with_its_arguments_and_help(guest):
    takes_arrays = {
        name
        for name in public_names(gt)
        if inspect.isfunction(plain := getattr(gt, name))
        and {"stream", "shape"} & {*inspect.signature(plain).parameters}
    }
    assert public_names(guest.module) == takes_arrays - NOT_OPERATIONS | {"fuse"} > {"abs", "detect", "zeros"}
    assert [name for name in [*gt.__all__, *guest.module.__all__] if hasattr(builtins, name)] == []
    for name in public_names(guest.module):
        ours, plain = getattr(guest.module, name), getattr(gt, name)
        assert [*inspect.signature(ours).parameters] == [
            n for n in inspect.signature(plain).parameters if n != "stream"
        ]
        assert (ours.__doc__, ours.__name__, ours.__module__) == (plain.__doc__, name, guest.module.__name__)
    assert inspect.get_annotations(guest.module.sigmoid, eval_str=True)["return"] is guest.array_type


@pytest.mark.parametrize("name", ["cupy", "torch"])
def test_the_stubs_are_current(name):
    script = runpy.run_path(str(TESTS.parent / "scripts/write_stubs.py"))
    shipped = (script["Path"](gt.__file__).parent / f"{name}.pyi").read_text()
    assert shipped == script["stub"](name), "run scripts/write_stubs.py"


def test_gotensor_alone_imports_neither(run_python):
    run_python(
        "import sys, gotensor; gotensor.sigmoid([0.0]); assert not {'cupy', 'torch'} & set(sys.modules)"
    )


def test_segments_hold_the_frameworks_arrays(guest):
    keys = np.array([9, -4, 9] * 4)
    for given_as in (guest.array, list) if guest.framework.__name__ == "cupy" else (guest.array,):
        segments = guest.module.segments(keys=given_as(keys))
        held = guest.read((segments.keys, segments.offsets, segments.lengths))
        assert [part.tolist() for part in held] == [[-4, 9], [0, 4, 12], [4, 8]]
        maxima = np.stack([SCORES[keys == key].max(0) for key in (-4, 9)])
        assert_same(guest.read(guest.module.reduce_max(guest.array(SCORES), segments)), maxima)
        assert_same(gt.reduce_max(guest.array(SCORES), segments), maxima)
    plain = gt.segments(keys=gt.asarray(keys, device=guest.device))
    assert_same(guest.read(guest.module.reduce_max(guest.array(SCORES), plain)), maxima)


def test_out_and_in_place(guest):
    table = guest.array(np.zeros((12, 8), "float32"))
    out = table[:, ::2]
    assert guest.module.sigmoid(guest.array(SCORES), out=out) is out
    assert_same(gt.asarray(table)[:, ::2], gt.sigmoid(gt.asarray(SCORES, device=guest.device)))
    ids = guest.array(IDS.copy())
    assert guest.module.offset_seq_ids(ids, 5) is None
    assert guest.module.create_seq_ids(2, 4, out=(made := guest.array(np.zeros((2, 3), "int32")))) is made
    assert (ids.tolist(), made.tolist()) == ((IDS + 5).tolist(), [[0, 0, 3], [1, 0, 3]])


@pytest.mark.parametrize("dtype", [None, "float16"])
def test_ragged_joins_lists_and_the_frameworks_arrays(guest, dtype):
    items, expected = [SCORES[:2], SCORES[:0], SCORES[2:]], gt.ragged([SCORES[:2], [], SCORES[2:]], dtype)
    assert_same(guest.read(guest.module.ragged([guest.array(item) for item in items], dtype)), expected)
    assert_same(guest.read(guest.module.ragged(guest.array(SCORES), dtype)), gt.ragged(SCORES, dtype))
    for lists in ([[1, 2], []], [[]]):
        found = guest.module.ragged(lists, dtype)
        assert [type(part) for part in found] == [guest.array_type] * 2
        assert found.tolist() == pytest.importorskip("pyarrow").array(found).to_pylist() == lists


def test_a_ragged_and_a_plan_hold_the_frameworks_arrays(guest):
    mask = np.arange(4) <= IDS[:, None]
    items = guest.module.ragged(guest.array(SCORES), mask=guest.array(mask))
    assert type(items) is gt.Ragged
    assert_same(guest.read(items), gt.ragged(SCORES, mask=mask))

    def model(x):
        assert type(x) is guest.array_type
        return guest.module.negative(x)

    plan = guest.module.batches(guest.array(mask), max_rows=3)
    assert [rows.tolist() for rows, _ in plan] == [[9, 10, 11], [6, 7, 8], [3, 4, 5], [0, 1, 2]]
    assert_same(guest.read(plan.map(model, guest.array(SCORES), per_token=True)), np.where(mask, -SCORES, 0))


def test_constructors(guest):
    module, device = guest.module, {"device": guest.device} if guest.framework.__name__ == "torch" else {}
    assert guest.read(module.empty((2, 0), **device)).shape == (2, 0)
    assert_same(guest.read(module.zeros(3, "int8", **device)), np.zeros(3, "int8"))
    assert_same(guest.read(module.full((2, 2), [1, 2], **device)), np.float32([[1, 2], [1, 2]]))
    assert guest.read(module.create_seq_ids(1, 4, start=7, **device)).tolist() == [[7, 0, 3]]


def test_other_forms_of_an_argument(guest):
    x, expected = guest.array(SCORES), gt.take_rows(SCORES, [1, 99], fill=3).tolist()
    for rows, indices, fill in [
        (gt.asarray(SCORES, device=guest.device), [1, 99], 3),
        (x, gt.asarray([1, 99], device=guest.device), np.float32(3)),
        (x, np.int8([1, 99]), guest.array(np.float32(3))),
    ]:
        assert guest.read(guest.module.take_rows(rows, indices, fill=fill)).tolist() == expected
    assert guest.module.take_rows(SCORES, [1, 99], fill=3).tolist() == expected
    ids = guest.array(IDS)
    assert len(guest.module.reduce_max(x, ids, rows=gt.asarray(ids)[-1].item() + 2)) == 5


def test_errors_are_the_plain_ones_and_end_the_visit(guest):
    with pytest.raises(ValueError, match="reduce_max: seq_ids must never decrease"):
        guest.module.reduce_max(guest.array(SCORES), guest.array(IDS[::-1].copy()))
    with pytest.raises(TypeError, match="strings"):
        guest.module.take_rows(["a"], [0])
    with pytest.raises(TypeError, match="stream"):
        guest.module.sigmoid(guest.array(SCORES), stream=1)
    assert type(gt.sigmoid(guest.array(SCORES))) is gt.Tensor


def test_no_reference_and_no_memory_of_ours_outlives_a_call(guest):
    x = guest.module.sigmoid(guest.array(SCORES))
    gt.synchronize()
    references, live = sys.getrefcount(x), gt.memory_stats(guest.device)["live_bytes"]
    probs, keep = guest.module.detect(x, IDS, [0.5] * 4)
    assert sys.getrefcount(x) == references
    assert gt.memory_stats(guest.device)["live_bytes"] == live
    watched = weakref.ref(probs)
    del probs, keep
    assert watched() is None


def test_a_call_only_launches(sim, peer):
    guest, x = guest_of(peer), peer.empty(COUNT)
    with peer.using(peer.new_stream()):
        guest.sigmoid(x)
        with sim.counting() as change:
            guest.sigmoid(x)
    assert (change["calls"], change["launches"]) == (4, 1)  # with push, pop and the capture's status
    assert not any(change[name] for name in ("fences", "host_waits", "live_events", "live_allocations"))


def test_streams_stay_independent(sim, peer):
    guest, results = guest_of(peer), {}
    with sim.hold():
        peer.full(1)  # on the legacy stream
        for stream in (peer.new_stream(), peer.new_stream()):
            with peer.using(stream):
                x = peer.full(0)
                results[stream] = guest.filter_rows(guest.sigmoid(x), [True] * COUNT, size=COUNT)
        held, free = results
        with peer.using(free):
            assert peer.values(guest.take_rows(results[free], [0])) == {
                0.5
            }  # which waits, to check the index
        for stream in (held, peer.default_stream):
            assert not (stream.done if isinstance(peer, CupyPeer) else stream.query())


def test_results_are_on_the_first_arguments_device(sim, peer):
    x = peer.from_dlpack(gt.zeros(2, device="cuda:0"))
    if isinstance(peer, CupyPeer):
        with peer.module.cuda.Device(1):
            result, made = guest_of(peer).sigmoid(x), guest_of(peer).zeros(1)
            assert peer.module.cuda.Device().id == 1
    else:
        with peer.module.cuda.device(1), peer.module.device("cuda"):
            result, made = guest_of(peer).sigmoid(x), guest_of(peer).zeros(1)
            assert peer.module.cuda.current_device() == 1
    assert (gt.asarray(result).device, gt.asarray(made).device, result.tolist()) == (
        "cuda:0",
        "cuda:1",
        [0.5] * 2,
    )


@pytest.mark.parametrize("name", ARITY)
def test_elementwise_results_are_the_plain_ones(guest, name):
    values = [IDS[:, None].astype("int16"), 3, SCORES][: ARITY[name]]
    given = [guest.array(x) if isinstance(x, np.ndarray) else x for x in values]
    assert_same(guest.read(getattr(guest.module, name)(*given)), getattr(gt, name)(*given))


def test_elementwise_operands_in_other_forms(guest):
    module, x = guest.module, guest.array(SCORES.copy())
    for first in (2, np.float32(2), np.float32([2] * 4), gt.full(4, 2, device=guest.device)):
        assert_same(guest.read(module.subtract(first, x)), 2 - SCORES)
    for result, wanted in [
        (module.add(1, [2]), [3]),
        (module.add(1, 2), 3),
        (module.clip([1, 5], max=2), [1, 2]),
    ]:
        assert (type(result), result.tolist()) == (guest.array_type, wanted)
    assert module.multiply(x, 2, out=x) is x
    assert_same(guest.read(x), SCORES * 2)


def test_fuse(guest):
    module, x = guest.module, guest.array(SCORES)
    inner = module.fuse(lambda x: module.sigmoid(x))

    def steps(scale, x):
        return module.where(x > 0, inner(x), gt.abs(x) * module.maximum(1 - scale, x))

    fused, out = module.fuse(steps), guest.array(np.zeros((4, 12), "float32")).T
    wanted = gt.fuse(steps)(0.25, x)
    assert_same(guest.read(fused(0.25, x)), wanted)
    assert fused(x=x, scale=0.25, out=out) is out
    assert_same(gt.asarray(out), wanted)
    assert type(fused(0.25, SCORES)) is guest.array_type
    with pytest.raises(TypeError, match="softmax is not"):
        module.fuse(module.softmax)(x)
    with pytest.raises(TypeError, match="from its surroundings"):
        module.fuse(lambda y: x * y)(x)
    with pytest.raises(TypeError, match="stream"):
        fused(0.25, x, stream=1)


def test_a_fused_call_is_one_launch(sim, peer):
    fused, x = guest_of(peer).fuse(lambda x, k: x * k + 1), peer.full(3)
    fused(x, 1)
    with sim.counting() as change:
        result = fused(x, 2)
    assert (change["launches"], change["fences"], change["host_waits"], peer.values(result)) == (1, 0, 0, {7})
