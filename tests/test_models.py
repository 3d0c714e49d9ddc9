"""The search examples and the recipes, against the libraries that people use for the same work. It downloads models."""

import copy
import doctest
import importlib
import json
import runpy
import subprocess
from pathlib import Path
from pydoc_data.topics import topics

import gotensor as gt
import numpy as np
import pytest

pytestmark = [pytest.mark.models, pytest.mark.usefixtures("device_for_models")]

EXAMPLES = Path(__file__).resolve().parent.parent / "examples"
QUERY = "How do I catch an exception?"
AWKWARD = (
    "Ça coûte 5 €, naïve İstanbul Straße! ΟΔΟΣ 東京タワー 한국어 don\u2019t\u200b\tx\xady 🙂 a+b=$c "
    + "z" * 101
)
TEXTS = [topics["try"], topics["lambda"], "", topics["integers"], AWKWARD, topics["while"]]


@pytest.fixture(scope="module")
def example():
    for package in ("torch", "transformers", "tqdm"):
        pytest.importorskip(package)
    return runpy.run_path(str(EXAMPLES / "rank_documents.py"))


@pytest.fixture(scope="module")
def ranker(example):
    return example["Ranker"]()


def overflowing(ranker, texts, length, overlap, *query):
    """Gives the windows that tokenizers itself cuts from each text, after the query if there is one."""
    tokenizer = copy.deepcopy(ranker.tokenizer.backend_tokenizer)
    tokenizer.enable_truncation(length, stride=overlap, strategy="only_second" if query else "only_first")
    tokenizer.enable_padding(length=length)
    encodings = (tokenizer.encode(*query, text) for text in texts)
    return [[first, *first.overflowing] for first in encodings]


@pytest.mark.parametrize(("length", "overlap"), [(128, 32), (256, 0), (16, 13)])
def test_windows_are_those_of_tokenizers(ranker, device, length, overlap):
    texts = TEXTS + [topics[name] for name in sorted(topics)[:12]]
    tokens, offsets = gt.ragged(ranker.tokenizer(texts, add_special_tokens=False, verbose=False).input_ids)
    ids, mask, seq_ids = gt.windows(
        tokens.to(device),
        offsets,
        length,
        overlap=overlap,
        prefix=[ranker.tokenizer.cls_token_id],
        suffix=[ranker.tokenizer.sep_token_id],
    )
    documents = overflowing(ranker, texts, length, overlap)
    assert len(ids) > 2 * len(texts)
    assert ids.tolist() == [window.ids for windows in documents for window in windows]
    assert mask.tolist() == [window.attention_mask for windows in documents for window in windows]
    assert seq_ids[:, 0].tolist() == [index for index, windows in enumerate(documents) for _ in windows]


def test_scores_are_those_of_plain_torch(example, ranker):
    torch = pytest.importorskip("torch")
    matches = ranker.rank(QUERY, TEXTS)
    assert matches[0].document == 0 and matches[0].relevant and not matches[-1].relevant

    documents = overflowing(ranker, TEXTS, example["LENGTH"], example["OVERLAP"], QUERY)
    fields = {"input_ids": "ids", "attention_mask": "attention_mask", "token_type_ids": "type_ids"}
    differences = []
    for match in matches:
        windows = documents[match.document]
        inputs = {name: torch.tensor([getattr(w, field) for w in windows]) for name, field in fields.items()}
        with torch.inference_mode():
            logits = ranker.model(**{name: value.to(ranker.device) for name, value in inputs.items()}).logits
        differences.append(abs(match.score - logits.max().sigmoid().item()))
        best = windows[logits.argmax()]
        spans = [span for span, part in zip(best.offsets, best.sequence_ids, strict=True) if part == 1]
        assert match.passage == (TEXTS[match.document][spans[0][0] : spans[-1][1]] if spans else "")
    print(f"largest difference in a score: {max(differences):.1e}")
    assert max(differences) < 1e-5


@pytest.mark.parametrize("script", ["rank_documents.py", "semantic_search.py"])
@pytest.mark.parametrize(("encoding", "flags"), [("utf-8-sig", []), ("utf-16", ["--encoding", "utf-16"])])
def test_ranking_files(example, script, encoding, flags, tmp_path, monkeypatch, capsys):
    files = ["while.txt", "try.txt", "lambda.txt"]
    for name in files:
        (tmp_path / name).write_text(topics[name.removesuffix(".txt")][:2000], encoding)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sys.argv", [script, QUERY, *files, "--top", "1", *flags])
    runpy.run_path(str(EXAMPLES / script), run_name="__main__")
    shown = capsys.readouterr()
    assert "try.txt" in shown.out and "while.txt" not in shown.out and " rows" in shown.err


@pytest.mark.parametrize("script", ["rank_documents.py", "semantic_search.py", "find_entities.py"])
def test_a_file_that_cannot_be_read_is_named(example, script, tmp_path, monkeypatch):
    (tmp_path / "old.txt").write_text("café €5", "cp1252")
    monkeypatch.chdir(tmp_path)
    for arguments, message in [
        (["old.txt"], r"old\.txt.*--encoding"),
        (["absent.txt"], r"No such file.*absent\.txt"),
        (["old.txt", "--encoding", "unheard-of"], "unknown encoding"),
    ]:
        monkeypatch.setattr("sys.argv", [script, *[QUERY] * (script != "find_entities.py"), *arguments])
        with pytest.raises(SystemExit, match=message):
            runpy.run_path(str(EXAMPLES / script), run_name="__main__")


@pytest.fixture(scope="module")
def sentence_transformer():
    return pytest.importorskip("sentence_transformers").SentenceTransformer(
        "sentence-transformers/all-MiniLM-L6-v2"
    )


@pytest.fixture(scope="module")
def embedder(example):
    return runpy.run_path(str(EXAMPLES / "semantic_search.py"))["Embedder"]()


def test_embeddings_are_those_of_sentence_transformers(embedder, sentence_transformer):
    texts = [QUERY, "", AWKWARD, *(text[:600] for text in topics["try"].split("\n\n"))]
    assert max(map(len, embedder.tokenizer(texts).input_ids)) <= 256
    difference = np.abs(embedder.embed(texts).to_numpy() - sentence_transformer.encode(texts)).max()
    print(f"largest difference in an embedding from Python: {difference:.1e}")
    assert difference < 1e-4


def test_the_whole_job_is_timed_only_if_it_is_right(sentence_transformer, monkeypatch, capsys):
    monkeypatch.syspath_prepend(EXAMPLES.parent)
    job = importlib.import_module("bench.whole_job")
    monkeypatch.setattr("sys.argv", ["whole_job", "--paragraphs", "3", "--rounds", "1"])
    job.main()
    assert "3 paragraphs" in capsys.readouterr().out
    with pytest.raises(SystemExit, match="differ from gotensor's"):
        job.race({"gotensor": lambda texts: np.zeros(2), "peer": lambda texts: np.full(2, np.nan)}, ["a"], 1)
    verdicts = job.report({job.OURS: 2, job.AS_IT_COMES: 3, "tuned": 1.9}).splitlines()[-2:]
    assert [verdict.split()[-1] for verdict in verdicts] == ["met.", "missed."]


def test_recipes(example):
    outcome = doctest.testfile(str(EXAMPLES.parent / "docs/recipes.md"), module_relative=False)
    assert outcome.attempted > 30
    assert outcome.failed == 0


@pytest.fixture(scope="module")
def embed(tmp_path_factory):
    """Builds the Go example, and gives the start of its command line."""
    hub, runtime = pytest.importorskip("huggingface_hub"), pytest.importorskip("onnxruntime")
    hub.hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")
    folder = Path(hub.hf_hub_download("Xenova/all-MiniLM-L6-v2", "vocab.txt")).parent
    (library,) = (Path(runtime.__file__).parent / "capi").glob("libonnxruntime.so*")
    program = tmp_path_factory.mktemp("embed") / "embed"
    subprocess.run(["go", "build", "-o", program, "."], cwd=EXAMPLES / "embed", check=True)
    return [program, "-model", folder, "-runtime", library]


def test_go_embeddings_are_those_of_sentence_transformers(embed, embedder, sentence_transformer, tmp_path):
    model, texts = sentence_transformer, [*TEXTS, "Un café à 5 €\x0b!\u2028" + "a," * 400]
    encodings = ["utf-8", "utf-16", "utf-8", "utf-8-sig", "utf-8", "utf-8", "utf-8"]
    for index, (text, encoding) in enumerate(zip(texts, encodings, strict=True)):
        (tmp_path / f"{index}.txt").write_text(text, encoding)
    arguments = ["-save", "saved.json", "-top", "3", QUERY, *(f"{index}.txt" for index in range(len(texts)))]
    shown = subprocess.run(
        [*embed, *arguments], cwd=tmp_path, check=True, stdout=subprocess.PIPE, text=True
    ).stdout
    saved = json.loads((tmp_path / "saved.json").read_text("utf-8"))

    tokens = model.tokenizer([QUERY, *texts], add_special_tokens=False, verbose=False)["input_ids"]
    assert [document["tokens"] for document in saved] == tokens
    embeddings = np.array([document["embedding"] for document in saved])
    fits = np.array([len(document) <= 254 for document in tokens])
    from_python = np.abs(embeddings - embedder.embed([QUERY, *texts]).to_numpy()).max()
    print(f"largest difference between Go and Python: {from_python:.1e}")
    assert from_python < 1e-4
    assert 3 < fits.sum() < len(fits)
    difference = np.abs(embeddings - model.encode([QUERY, *texts]))[fits].max()
    print(f"largest difference in an embedding from Go: {difference:.1e}")
    assert difference < 1e-4
    best = np.argsort(-embeddings[1:] @ embeddings[0])[:3]
    assert shown.split()[1::2] == [f"{index}.txt" for index in best] and best[0] == 0


@pytest.mark.parametrize(
    ("content", "message"),
    [(b"\x89PNG\0\0", "not plain text"), (b"caf\xe9", "UTF-8"), (None, "no such file")],
)
def test_go_example_refuses_a_bad_file(embed, tmp_path, content, message):
    if content is not None:
        (tmp_path / "file").write_bytes(content)
    done = subprocess.run([*embed, QUERY, tmp_path / "file"], capture_output=True, text=True)
    assert done.returncode == 1 and message in done.stderr
