"""The example on named entities, against the Hugging Face pipeline. It downloads a model."""

import runpy
from pathlib import Path

import pytest

pytestmark = [pytest.mark.models, pytest.mark.usefixtures("device_for_models")]

SCRIPT = str(Path(__file__).resolve().parent.parent / "examples/find_entities.py")
TEXTS = [
    "Ada Lovelace met Charles Babbage in London, years before the Royal Society read her notes.",
    "",
    "Nothing is named here.",
    "Tchaikovsky",
    "Flights: Paris Berlin Reykjavík 🙂 東京, by Lufthansa or Air France-KLM.\nAsk José Núñez in São Paulo",
    "The Dutch programmer Guido van Rossum wrote Python at Centrum Wiskunde & Informatica in Amsterdam.",
]


@pytest.fixture(scope="module")
def tagger():
    pytest.importorskip("transformers")
    return runpy.run_path(SCRIPT)["Tagger"]()


@pytest.fixture(scope="module")
def pipeline(tagger):
    return pytest.importorskip("transformers").pipeline(
        "ner", tagger.model, tokenizer=tagger.tokenizer, aggregation_strategy="first", device=tagger.device
    )


def test_entities_are_those_of_the_pipeline(tagger, pipeline):
    differences = []
    for text, found in zip(TEXTS, tagger.find(TEXTS), strict=True):
        expected = pipeline(text) if text else []
        assert [(e.kind, e.start, e.end) for e in found] == [
            (e["entity_group"], e["start"], e["end"]) for e in expected
        ]
        differences += [
            abs(ours.score - theirs["score"]) for ours, theirs in zip(found, expected, strict=True)
        ]
    print(f"largest difference in the scores of {len(differences)} entities: {max(differences):.1e}")
    assert len(differences) > 12 and max(differences) < 1e-4


def test_each_half_of_an_overlap_is_labelled_by_the_nearer_window(tagger, pipeline):
    people = ["Marie Curie", "Alan Turing", "Grace Hopper", "Niels Bohr", "Emmy Noether"]
    cities = ["Warsaw", "Manchester", "Boston", "Copenhagen"]
    visits = [(people[i % 5], cities[i % 4]) for i in range(60)]
    text = " ".join(f"That spring, {person} gave a long lecture in {city}." for person, city in visits)
    text = "In short, " + text  # so that no window starts within a word, and no name lies across the middle
    spans = tagger.tokenizer(text, add_special_tokens=False, return_offsets_mapping=True).offset_mapping
    assert 700 < len(spans) < 892  # so there are two windows, of the tokens before 510 and of those from 382
    second, middle, first_end = spans[382][0], spans[446][0], spans[509][1]
    expected = [
        (e["entity_group"], shift + e["start"], shift + e["end"])
        for shift, window in ((0, text[:first_end]), (second, text[second:]))
        for e in pipeline(window)
        if (shift + e["start"] >= middle) == bool(shift)
    ]
    _, found = tagger.find(["Oslo", text])
    assert [(e.kind, e.start, e.end) for e in found] == expected
    assert len(found) >= 2 * len(visits)


def test_listing_files(tagger, tmp_path, monkeypatch, capsys):
    (tmp_path / "notes.txt").write_text(TEXTS[0], "utf-8-sig")
    (tmp_path / "empty.txt").touch()
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sys.argv", [SCRIPT, "notes.txt", "empty.txt"])
    runpy.run_path(SCRIPT, run_name="__main__")
    heading, first, *_, last = capsys.readouterr().out.splitlines()
    assert (heading, last) == ("notes.txt: 4 found", "empty.txt: 0 found")
    assert first.split()[0] == "0" and first.endswith("PER   Ada Lovelace")
