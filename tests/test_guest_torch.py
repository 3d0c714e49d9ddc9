"""gotensor.torch with autograd, torch.compile, torch.export and torch's CUDA graphs."""

import gotensor as gt
import numpy as np
import pytest
from elementwise import ARITY
from environment import public_names

torch = pytest.importorskip("torch")
gtt = pytest.importorskip("gotensor.torch")

X = torch.randn(12, 4, generator=torch.Generator().manual_seed(1)) - 1
IDS = torch.arange(12) // 3
PARTS = [torch.tensor([0, 5, 12]), torch.arange(12).roll(5)]  # the offsets and the order of some segments
WINDOWS = torch.tensor([[0, 0, 2], [0, 1, 3]])

UNCHECKED = {"rows": 5, "first_id": 0, "check": False}
REDUCTIONS = ["reduce_max", "reduce_min", "reduce_sum", "reduce_mean", "reduce_argmax", "reduce_argmin"]

# Calls of each registered operation, as (name, arguments, options).
CALLS = [
    ("all", (IDS,), {}),
    ("any", (X, [0]), {}),
    ("arange", (5,), {}),
    ("arange", (7, -2, -4, torch.int8), {}),
    ("arange", (0, 1, 0.3), {}),
    ("argmax", (X, -1, True), {}),
    ("argmin", (X,), {}),
    ("argsort", (X, None), {"descending": True}),
    ("concat", ([X, X[:2]],), {}),
    ("concat", ([IDS[:0], X, X[:, :2]], -1), {}),
    ("concat", ([X, X[0]], None), {}),
    ("cumulative_sum", (IDS.int(),), {"include_initial": True}),
    ("cumulative_sum", (X, 1), {"dtype": torch.float64}),
    ("max", (X, [0, -1], True), {}),
    ("mean", (IDS,), {}),
    ("min", (X, []), {}),
    ("nonzero", (X > 0,), {}),
    ("sort", (X, 0), {}),
    ("stack", ([X, X.double()], -1), {}),
    ("sum", (X > 0, [1]), {}),
    ("copy_rows", (X, torch.tensor([[1, 4], [0, 2]])), {}),
    ("create_seq_ids", (3, 4), {}),
    ("create_seq_ids", (3, 4, torch.int64), {"start": 2}),
    ("detect", (X, IDS, 0.5), {}),
    ("detect", (X.bfloat16(), None, 0.5), {"dtype": torch.float32}),
    ("detect_tensor", (X, IDS, X[0]), UNCHECKED),
    ("evaluate", ("where", [X > 0, None, X[0].half()], [2]), {}),
    ("evaluate", ("astype(add(x0, x1), x2)", [IDS[:, None], None, X[0]], [0.5]), {}),
    ("filter_rows", (X, IDS > 1), {}),
    ("filter_rows", (X, IDS > 1), {"size": 9, "fill": -1.5}),
    ("full", ([2, 3], 7, torch.int8), {}),
    ("full_tensor", ([2, 4], X[0]), {}),
    ("mean_pool", (X[None], IDS[None], True), {}),
    ("pool", (X[None], IDS[None]), {}),
    ("pool", (X[None], IDS[None], "last", True), {}),
    ("normalize", (X.T,), {}),
    ("search", (X[0], X.half(), 3), {}),
    ("search", (X[:2].double(), X, 3, "cosine"), {}),
    ("offset_seq_ids", (IDS, 3), {}),
    *(
        (name, (X.T.contiguous().T, IDS), options)
        for name in REDUCTIONS
        for options in ({}, UNCHECKED | {"rows": 4})
    ),
    ("reduce_sum", (IDS.byte(), IDS), {}),
    ("reduce_sum", (IDS > 0, IDS), {}),
    ("reduce_mean", (X, IDS * 2), {"fill": 0}),
    ("segment_softmax", (X, IDS), {}),
    ("segment_topk", (X[:, 0], IDS, 2), {}),
    *((f"{name}_segments", (X, PARTS), {"rows": 12}) for name in [*REDUCTIONS, "segment_softmax"]),
    ("segment_topk_segments", (X[:, 0], PARTS, 2), {"rows": 12}),
    ("detect_segments", (X, PARTS, 0.5), {"rows": 12}),
    ("detect_segments_tensor", (X, PARTS, X[0]), {"rows": 12}),
    ("row_ranges", (IDS % 2 == 0,), {}),
    ("sigmoid", (X.T,), {}),
    ("softmax", (X.half(),), {}),
    ("take_rows", (X, IDS.reshape(2, 6)), {}),
    ("take_rows", (X, IDS - 1), {"fill": 0}),
    ("threshold", (X, 0, True), {}),
    ("threshold_tensor", (X, X[0]), {}),
    ("topk", (X, 2), {}),
    ("transpose", (X,), {}),
    ("windows", (IDS, torch.tensor([0, 5, 12]), 6), {"overlap": 1, "prefix": [9]}),
    ("windows_tensor", (IDS, IDS[::4], 6), {"prefix": gt.Ragged(IDS, IDS[3::3]), "return_type_ids": True}),
    ("pad", (X, torch.tensor([0, 5, 12])), {"side": "left", "multiple_of": 4}),
    ("pad", (IDS, torch.tensor([0, 5, 12]), 6), {"fill": -1}),
    ("ragged", (X, torch.float16), {"mask": IDS[:, None] > torch.arange(4)}),
    ("unwindow", (X[:2], WINDOWS), {"skip": 1}),
    ("unwindow_tensor", (X[:2], WINDOWS), {"skip": IDS[:1], "how": "center"}),
    ("zeros", ([2],), {}),
]


@pytest.fixture(autouse=True)
def fresh_compiler():
    torch.compiler.reset()


def test_every_operation_is_registered_and_has_calls_here():
    registered = {
        name.removeprefix("gotensor::")
        for name in torch._C._dispatch_get_all_op_names()
        if "gotensor::" in name
    }
    assert registered == {name for name, _, _ in CALLS}
    offered = {name.removesuffix("_tensor").removesuffix("_segments") for name in registered - {"evaluate"}}
    assert offered == public_names(gtt) - {"batches", "empty", "fuse", "segments", *ARITY}


@pytest.mark.parametrize(("name", "args", "options"), CALLS, ids=[call[0] for call in CALLS])
def test_opcheck(name, args, options):
    checks = ["test_schema", "test_autograd_registration", "test_faketensor", "test_aot_dispatch_dynamic"]
    if args[:1] and getattr(args[0], "dtype", None) == torch.uint8:
        checks.pop()  # it compares the results, which torch cannot do for uint64
    assert set(
        torch.library.opcheck(getattr(torch.ops.gotensor, name), args, options, test_utils=checks).values()
    ) == {"SUCCESS"}


def test_every_function_compiles_into_one_graph():
    def everything(calls):
        return [getattr(gtt, name.removesuffix("_tensor"))(*args, **options) for name, args, options in calls]

    calls = [
        call for call in CALLS if call[0] not in ("evaluate", "offset_seq_ids") and "_segments" not in call[0]
    ]
    compiled = torch.compile(everything, fullgraph=True, backend="aot_eager")
    torch.testing.assert_close(compiled(calls), everything(calls), rtol=0, atol=0)


def test_batches_run_between_graphs():
    def job(x, mask):
        return gtt.batches(mask, max_tokens=8).map(lambda part: part.sum(1), x * mask) + 1

    mask = IDS[:, None] > torch.arange(4)
    torch.testing.assert_close(torch.compile(job, backend="eager")(X, mask), (X * mask).sum(1) + 1)


def test_segments_go_into_one_graph_and_are_made_between_graphs():
    def job(x, segments):
        weights = gtt.segment_softmax(x, segments)
        return gtt.reduce_sum(weights * x, segments, fill=7) + 1, gtt.detect(x, segments, x[0].sigmoid())

    def whole(x, ids):
        return job(x + 1, gtt.segments(ids % 3))

    compiled = torch.compile(job, fullgraph=True, backend="aot_eager")
    for segments in (gtt.segments(IDS.flip(0) * 2), gtt.segments(lengths=[5, 7])):
        torch.testing.assert_close(compiled(X, segments), job(X, segments), rtol=0, atol=0)
    with pytest.raises(ValueError, match="the segments are of 11 rows, and the data has 12"):
        compiled(X, gtt.segments(lengths=[5, 6]))
    torch.testing.assert_close(torch.compile(whole, backend="eager")(X, IDS), whole(X, IDS), rtol=0, atol=0)


class Job(torch.nn.Module):
    def forward(self, logits, ids, limit=0.5):
        probs = gtt.sigmoid(gtt.reduce_max(logits * 2, ids))
        stepwise = gtt.copy_rows(probs, gtt.row_ranges(gtt.threshold(probs, limit, by_row=True)))
        return stepwise + 1, gtt.filter_rows(*gtt.detect(logits * 2, ids, limit, dtype="float32"))


def test_the_compiled_job_equals_the_eager_one():
    compiled, sizes = torch.compile(Job(), fullgraph=True), set()
    for x, ids, limit in [(X, IDS, 0.5), (X - 1, IDS, 0.5), (X[:9] + 1, IDS[3:], 0.9), (X - 9, IDS, 0.5)]:
        expected = Job()(x, ids, limit)
        torch.testing.assert_close(compiled(x, ids, limit), expected, rtol=0, atol=0)
        sizes.add(len(expected[0]))
    assert len(sizes) > 2


@pytest.mark.parametrize("tracer", ["export", "strict export", "make_fx"])
def test_a_traced_job_follows_new_inputs(tracer):
    if tracer == "make_fx":
        traced = torch.fx.experimental.proxy_tensor.make_fx(lambda x, ids: Job()(x, ids))(X, IDS)
    else:
        traced = torch.export.export(Job(), (X, IDS), strict=tracer != "export").module()
    torch.testing.assert_close(traced(X + 1, IDS // 2), Job()(X + 1, IDS // 2), rtol=0, atol=0)


def test_other_forms_of_arguments_compile():
    def forms(x, ids, out):
        gtt.offset_seq_ids(ids, 2)
        gtt.threshold(x, [0.1, 0.2, 0.3, -1], out=out)
        return gtt.take_rows(x, [1, 0]), gtt.empty(2, "int8").shape, gtt.zeros((2,), np.int16, "cpu")

    outcomes = []
    for function in (forms, torch.compile(forms, fullgraph=True, backend="aot_eager")):
        ids, out = IDS.clone(), torch.zeros(12, 4, dtype=bool)
        outcomes.append((function(X, ids, out), ids, out))
    torch.testing.assert_close(*outcomes)


def test_every_elementwise_function_compiles_into_one_graph():
    def everything(x, whole):
        results = [gtt.clip(x, max=0), gtt.add(x, [1, 2, 3, 4]), gtt.exp(x, out=torch.empty_like(x))]
        for function, count in functions:
            results.append(function(*(whole, 3, x)[:count]))
        return results

    functions = [(getattr(gtt, name), count) for name, count in ARITY.items()]
    compiled = torch.compile(everything, fullgraph=True, backend="aot_eager")
    arguments = X, IDS[:, None].short()
    torch.testing.assert_close(compiled(*arguments), everything(*arguments), rtol=0, atol=0)


@pytest.mark.parametrize("tracer", ["compile", "export", "strict export", "make_fx"])
def test_a_fused_function_is_traced_before_its_first_call(tracer):
    inner = gtt.fuse(lambda x: gtt.sigmoid(x))
    blend = gtt.fuse(lambda x, y, alpha: gt.where(x > 0, alpha * inner(x), (1 - alpha) * gtt.abs(y)))

    class Blend(torch.nn.Module):
        def forward(self, x):
            return blend(x * 2, x[0], alpha=0.25) + inner(x)

    if tracer == "compile":
        traced = torch.compile(Blend(), fullgraph=True, backend="aot_eager")
    elif tracer == "make_fx":
        traced = torch.fx.experimental.proxy_tensor.make_fx(lambda x: Blend()(x))(X)
    else:
        traced = torch.export.export(Blend(), (X,), strict=tracer != "export").module()
    x = X + 1
    result = traced(x)
    assert torch.equal(result, Blend()(x))
    torch.testing.assert_close(
        result, torch.where(x > 0, (x * 2).sigmoid() / 4, 0.75 * x[0].abs()) + x.sigmoid()
    )


def test_compiled_code_tells_fused_functions_and_numbers_apart():
    scalings = [gtt.fuse(lambda x, k, factor=factor: x * (k + factor)) for factor in range(10)]
    apply = torch.compile(lambda function, x, k: function(x, k), fullgraph=True, backend="aot_eager")
    for factor, rows, k in [(1, 12, 1), (2, 12, 1), (2, 5, 7), (2, 6, 8), (2, 6, 0.5), (2, 6, 1.5)]:
        assert torch.equal(apply(scalings[factor], X[:rows], k), X[:rows] * (k + factor))
    for factor, function in enumerate(scalings):  # more than torch's limit for one function
        assert torch.equal(torch.compile(function, fullgraph=True, backend="eager")(X, 1), X * (1 + factor))


def test_a_gradient_is_refused_only_where_one_is_needed():
    x = torch.nn.Parameter(X.clone())
    for call in (
        gtt.sigmoid,
        torch.ops.gotensor.sigmoid,
        lambda x: gtt.sigmoid(X, out=x),
        lambda x: gtt.concat([X, x * 1]),
        lambda x: gtt.add(1, x),
        lambda x: gtt.add(X, 1, out=x),
        gtt.fuse(lambda x: x * 2),
    ):
        with pytest.raises(BufferError, match="detach"):
            call(x)
    for call in (gtt.sigmoid, gtt.exp):
        with pytest.raises(Exception, match="detach"):
            torch.compile(call, fullgraph=True, backend="eager")(x)
    for call in (gtt.threshold, gtt.greater, gtt.fuse(lambda x, limit: x > limit)):
        assert torch.equal(call(x, 0), x > 0)
    for mode in (torch.no_grad, torch.inference_mode):
        with mode():
            assert torch.equal(gtt.transpose(x), X.T)
            assert torch.equal(gtt.transpose(x, out=torch.empty(4, 12)), X.T)


def test_autograd_notices_a_write():
    saved = X.clone()
    loss = (torch.nn.Parameter(X.clone()) * saved).sum()
    gtt.sigmoid(X, out=saved)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


@pytest.mark.parametrize("module", [gt, gtt], ids=["plain", "guest"])
def test_what_the_exchange_table_does_not_check(module):
    module.sigmoid(X)  # from now on, torch tensors take the quick way
    negated = torch.complex(X, X).conj().imag
    assert np.array_equal(module.transpose(negated), -X.T)
    unaligned = torch.frombuffer(bytearray(9), dtype=torch.float32, offset=1)
    assert module.sigmoid(unaligned).tolist() == [0.5, 0.5]
    for tensor, cause in [
        (X.clone().requires_grad_(), "detach"),
        (torch.complex(X, X).conj(), "complex"),
        (X.to_sparse(), "to_dense"),
        (X.to("meta"), "meta"),
    ]:
        with pytest.raises((TypeError, ValueError, BufferError), match=cause):
            module.sigmoid(tensor)


def test_torchs_own_cuda_graphs(cuda_torch):
    logits, ids = torch.empty(12, 4, device="cuda"), IDS.cuda()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        with pytest.raises(gt.CudaError, match="check=False"):
            gtt.detect(logits, ids, 0.5)
        hits = gtt.filter_rows(*gtt.detect(logits, ids, 0.5, **UNCHECKED), size=4)
    for x in (X, X + 1):
        logits.copy_(x)
        graph.replay()
        torch.testing.assert_close(hits.cpu(), gtt.filter_rows(*gtt.detect(x, IDS, 0.5), size=4))


def test_record_stream_holds_for_a_result(sim, cuda_torch):
    result, side = gtt.zeros(1 << 19, device="cuda"), torch.cuda.Stream()
    address = result.data_ptr()
    with sim.hold():
        side.wait_stream(torch.cuda.current_stream())
        result.record_stream(side)
        del result
        assert gtt.empty(1 << 19, device="cuda").data_ptr() != address
