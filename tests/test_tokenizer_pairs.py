"""Windows of a question and a passage, against those that tokenizers cuts. It downloads one vocabulary."""

from pydoc_data.topics import topics

import gotensor as gt
import numpy as np
import pytest

pytestmark = pytest.mark.models

PAIRS = [
    ("How do I catch an exception?", topics["try"]),
    ("Why?", topics["lambda"]),
    ("What does a passage with no words in it answer, if anything at all?", ""),
    ("", topics["while"]),
    ("Combien ça coûte à 東京?", "Ça coûte 5 €."),
    *((f"What is said of {name}?", topics[name]) for name in sorted(topics)[:8]),
]


def as_ragged(encodings, device):
    items = [encoding.ids for encoding in encodings]
    return gt.Ragged(
        gt.asarray([token for item in items for token in item], device=device),
        np.cumsum([0, *map(len, items)]),
    )


@pytest.mark.parametrize(("length", "overlap"), [(128, 32), (384, 128), (64, 0), (32, 11)])
def test_pair_windows_and_type_ids_are_those_of_tokenizers(device, length, overlap):
    tokenizer = pytest.importorskip("tokenizers").Tokenizer.from_pretrained(
        "cross-encoder/ms-marco-MiniLM-L6-v2"
    )
    tokenizer.no_truncation()
    tokenizer.no_padding()
    questions = as_ragged(tokenizer.encode_batch([question for question, _ in PAIRS]), device)
    passages = as_ragged(
        tokenizer.encode_batch([text for _, text in PAIRS], add_special_tokens=False), device
    )
    suffix = [tokenizer.token_to_id("[SEP]")]
    ids, mask, seq_ids, type_ids = gt.windows(
        *passages, length, overlap=overlap, prefix=questions, suffix=suffix, return_type_ids=True
    )

    tokenizer.enable_truncation(length, stride=overlap, strategy="only_second")
    tokenizer.enable_padding(length=length)
    cut = [[first, *first.overflowing] for first in tokenizer.encode_batch(PAIRS)]
    theirs = [window for windows in cut for window in windows]
    assert len(theirs) > len(PAIRS)
    assert ids.tolist() == [window.ids for window in theirs]
    assert mask.tolist() == [window.attention_mask for window in theirs]
    assert type_ids.tolist() == [window.type_ids for window in theirs]
    assert seq_ids[:, 0].tolist() == [number for number, windows in enumerate(cut) for _ in windows]
    assert (
        gt.unwindow(ids, seq_ids, skip=np.diff(questions.offsets), how="center").tolist() == passages.tolist()
    )
