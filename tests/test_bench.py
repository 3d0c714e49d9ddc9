"""The benchmark runs, catches wrong results and judges its targets. Nothing here depends on speed."""

import sys
from pathlib import Path

import gotensor as gt
import pytest

for package in ("torch", "numba", "matplotlib", "threadpoolctl"):
    pytest.importorskip(package)
sys.path.append(str(Path(__file__).resolve().parent.parent))

from bench import __main__ as command  # noqa: E402
from bench import awkward, cases, computing, grouping, lists, measure, ours, peers, searching, targets, timing  # noqa: E402
from bench.inputs import Shape  # noqa: E402

TINY = Shape(256, 3)


@pytest.fixture(autouse=True)
def one_round(monkeypatch):
    monkeypatch.setattr(measure, "race", lambda *arguments, **options: None)


def results_of(operations, shape=TINY, segments=("short",)):
    return list(measure.Bench("cpu").run(list(cases.cases(operations, shape, segments))))


@pytest.mark.parametrize("shape", [TINY, Shape(256, 20, "float16", "F")], ids=str)
def test_every_formulation_agrees_with_gotensor(shape):
    for result in results_of(
        (name for name in ours.OPERATIONS if name != "fused_job"), shape, cases.SEGMENTS
    ):
        assert not result.problems, result
        assert result.seconds.keys() == {"gotensor", "NumPy", "torch"}, result


@pytest.mark.parametrize(
    ("operation", "wrong"),
    [
        ("sigmoid", lambda x: gt.sigmoid(x.astype("float16")).astype("float32")),
        ("sigmoid", lambda x: gt.full(x.shape, float("nan"))),
        ("sigmoid", lambda x: gt.sigmoid(x.astype("float64"))),
        ("reduce_sum", lambda x, ids: gt.reduce_max(x, ids)),
        ("topk", lambda x, k: (gt.topk(x, k)[0], gt.zeros((len(x), k), "int64"))),
        ("filter_rows", lambda x, mask: gt.filter_rows(x, mask)[:-1]),
    ],
)
def test_a_wrong_result_is_caught_and_not_timed(monkeypatch, operation, wrong):
    monkeypatch.setitem(ours.OPERATIONS, operation, wrong)
    (result,) = results_of([operation])
    assert not result.seconds
    assert "no peer confirms" in result.problems[-1]


def test_the_torch_module_agrees_with_torch(monkeypatch):
    monkeypatch.delitem(peers.PEERS["cpu"], "Numba")  # slow to compile
    monkeypatch.setattr("bench.peers.pytorch.compiled", lambda function: function)  # so is this
    chosen = [case for case in cases.plan("cpu", True, False) if case.guest]
    results = list(measure.Bench("cpu").run(chosen))
    assert len(results) == 2
    for result in results:
        assert not result.problems, result
        assert result.seconds.keys() >= {"gotensor", "torch"}, result
    assert "torch.compile" in results[-1].seconds


def test_every_awkward_input_agrees_with_its_peers(monkeypatch):
    pytest.importorskip("pandas")
    monkeypatch.setattr(awkward, "ELEMENTS", 1 << 19)
    for result in measure.Bench("cpu").run(list(cases.races(awkward.RACES["cpu"]))):
        assert not result.problems, result
        assert result.seconds.keys() == {"gotensor", "NumPy"}, result


def test_all_arithmetic_agrees_with_its_peers(monkeypatch):
    pytest.importorskip("numexpr")
    monkeypatch.setattr(computing, "INPUT_BYTES", 16 * computing.WIDE)
    monkeypatch.setattr(computing, "IMAGES", (2, 8, 8, 3))
    monkeypatch.setattr("torch.compile", lambda function, **options: function)  # it is slow
    for result in measure.Bench("cpu").run(list(cases.races(computing.RACES))):
        assert not result.problems, result
        assert result.seconds.keys() >= {"gotensor", "torch", measure.COPY}, result
    assert computing.first_call_seconds() > 0


def test_search_agrees_with_its_peers(monkeypatch):
    pytest.importorskip("faiss")
    monkeypatch.setattr(searching, "CORPUS", (2000, 384))
    for result in measure.Bench("cpu").run(list(cases.races(searching.RACES))):
        assert not result.problems, result
        assert result.seconds.keys() == {"gotensor", "faiss", "torch", measure.COPY}, result


@pytest.mark.filterwarnings("ignore:index_reduce")
def test_segments_agree_with_their_peers(monkeypatch):
    monkeypatch.setattr(computing, "INPUT_BYTES", 4 * 1920 * 3)
    monkeypatch.setattr(grouping, "IDS", 300)
    monkeypatch.setattr(grouping, "SEGMENTS", 90)
    for result in measure.Bench("cpu").run(list(cases.races(grouping.RACES))):
        assert not result.problems, result
        assert len(result.seconds) == 2 + (result.case.operation == grouping.BY_OFFSETS), result


def test_ragged_agrees_with_fromiter(monkeypatch):
    monkeypatch.setattr(lists, "VALUES", 1000)
    for result in measure.Bench("cpu").run(list(cases.races(lists.RACES))):
        assert not result.problems, result
        assert result.seconds.keys() == {"gotensor", "NumPy"}, result


def test_a_wrong_result_for_an_awkward_input_is_not_timed(monkeypatch):
    monkeypatch.setattr(gt, "reduce_max", gt.reduce_min)
    (result,) = measure.Bench("cpu").run(
        [c for c in cases.races(awkward.RACES["cpu"]) if c.operation.startswith("one-column")]
    )
    assert not result.seconds
    assert "no peer confirms" in result.problems[-1]


def test_a_failing_peer_is_reported_and_the_rest_are_timed(monkeypatch):
    monkeypatch.setitem(peers.PEERS["cpu"], "NumPy", ("arrays", "NUMPY", "not_installed"))
    (result,) = results_of(["sigmoid"])
    assert result.seconds.keys() == {"gotensor", "torch"}
    assert "NumPy failed" in result.problems[0]


def test_targets_compare_with_the_faster_peer():
    def verdicts(seconds):
        result = measure.Result(cases.Case("five_steps", cases.JOB_SHAPE, "short"), seconds)
        return [
            (*target.ratios.values(), bool(target.missed))
            for target in targets.on_cpu([result], [])
            if target.ratios
        ]

    assert verdicts({"gotensor": 1, "NumPy": 9, "torch": 3}) == [(3, True)]
    assert verdicts({"gotensor": 1, "NumPy": 5, "torch": 8}) == [(5, False)]
    assert verdicts({"gotensor": 1, "NumPy": 5}) == []


@pytest.mark.parametrize(("losses", "met"), [(0, True), (2, True), (3, False)])
def test_under_three_in_a_hundred_cases_may_lose(losses, met):
    results = [
        measure.Result(
            cases.Case("copy", Shape(i, 1)), {"gotensor": 1 + (i < losses), "NumPy": 1, "torch": 9}
        )
        for i in range(100)
    ]
    assert targets.sweep(results, "cpu").is_met == met


def test_the_floor_is_the_faster_copy():
    result = measure.Result(cases.Case("copy", TINY))
    times = [("gotensor", "", 4), (measure.COPY, "torch", 2), (measure.COPY, "ours", 3)]
    result.record(*(timing.Contender(library, "", {}, way, seconds) for library, way, seconds in times))
    assert (result.speedup(measure.COPY), result.formulations[measure.COPY]) == (0.5, "torch")


def test_a_quick_run_has_every_kind_of_case():
    quick, whole = ({case.operation for case in cases.plan("cpu", quick, False)} for quick in (True, False))
    assert quick == whole


@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_the_plan_has_a_case_for_every_target(device):
    libraries = dict.fromkeys(
        [
            "gotensor",
            measure.COPY,
            measure.IN_STEPS,
            "torch.compile",
            "numexpr",
            "faiss",
            *peers.PEERS[device],
        ],
        1.0,
    )
    results = [measure.Result(case, libraries, scratch=0) for case in cases.plan(device, False, False)]
    goals = targets.on_cpu(results, results) if device == "cpu" else targets.on_gpu(results)
    assert [target.name for target in goals if not target.ratios] == []
    assert {result.case.operation for result in results} >= ours.OPERATIONS.keys()


def test_a_run_writes_the_tables_and_the_chart(monkeypatch, tmp_path):
    monkeypatch.undo()
    monkeypatch.setattr(
        "sys.argv", ["bench", "--only", "^(call|sigmoid 1024x2 float32 C)", "--out", str(tmp_path)]
    )
    command.main()
    assert "Over 1 cases" in (tmp_path / "cpu.md").read_text("utf-8")
    assert "call slice" in (tmp_path / "cpu-cases.md").read_text("utf-8")
    assert (tmp_path / "cpu.png").read_bytes().startswith(b"\x89PNG")


def test_the_simulated_driver_is_not_timed(sim, monkeypatch):
    monkeypatch.setattr("sys.argv", ["bench", "--device", "cuda"])
    with pytest.raises(SystemExit, match="simulated driver"):
        command.main()


@pytest.mark.parametrize(
    ("first_call", "samples", "settled"),
    [
        (0.166, [], False),
        (0.166, [0.01], False),
        (0.01, [0.166], False),
        (0.166, [0.166], True),
        (5, [], True),
    ],
)
def test_one_stall_does_not_settle_a_peer(first_call, samples, settled):
    peer = timing.Contender("copy", "", {}, estimate=first_call, samples=samples)
    assert timing.is_settled(peer, timing.Contender("gotensor", "", {}, estimate=0.01)) == settled
