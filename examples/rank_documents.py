"""Rank long text files for a query with a cross-encoder, and show the passage of each that matched best."""

import argparse
import codecs
import dataclasses
import itertools
import sys
import textwrap
from pathlib import Path

import gotensor as gt
import numpy as np
import torch
from tqdm import tqdm
from transformers import AutoModelForSequenceClassification, AutoTokenizer

MODEL = "cross-encoder/ms-marco-MiniLM-L6-v2"
LENGTH, OVERLAP, BATCH = 256, 64, 16
MARKS = {  # UTF-32's little-endian mark starts with UTF-16's, so it comes first
    (codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE): "utf-32",
    (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE): "utf-16",
}


@dataclasses.dataclass
class Match:
    document: int
    score: float
    relevant: bool
    passage: str


class Ranker:
    def __init__(self, model: str = MODEL) -> None:
        self.device = "cuda" if torch.cuda.is_available() and gt.cuda_available() else "cpu"
        self.tokenizer = AutoTokenizer.from_pretrained(model)
        self.model = AutoModelForSequenceClassification.from_pretrained(model).to(self.device).eval()

    def rank(self, query: str, texts: list[str], threshold: float = 0.5) -> list[Match]:
        """Give a match for each text, best first. A text scores as its best window does."""
        prefix = self.tokenizer(query)["input_ids"]  # [CLS] query [SEP]
        if len(prefix) > LENGTH // 2:
            raise ValueError(f"the query has {len(prefix)} tokens, and may have {LENGTH // 2}")
        encoded = self.tokenizer(texts, add_special_tokens=False, return_offsets_mapping=True, verbose=False)
        tokens = np.fromiter(itertools.chain.from_iterable(encoded["input_ids"]), np.int64)
        offsets = np.cumsum([0, *map(len, encoded["input_ids"])])

        ids, mask, seq_ids = gt.windows(
            gt.asarray(tokens, device=self.device),
            offsets,
            LENGTH,
            overlap=OVERLAP,
            pad=self.tokenizer.pad_token_id,
            prefix=prefix,
            suffix=[self.tokenizer.sep_token_id],
        )
        logits = self.score(ids.to_torch(), mask.to_torch(), len(prefix))
        probs, keep = gt.detect(logits, seq_ids, threshold)
        best_windows = gt.take_rows(seq_ids, gt.reduce_argmax(logits[:, 0], seq_ids))

        matches = []
        for (document, first, last), (score,), relevant in zip(
            best_windows.tolist(), probs.tolist(), keep.tolist(), strict=True
        ):
            spans = encoded["offset_mapping"][document]
            passage = texts[document][spans[first][0] : spans[last][1]] if spans else ""
            matches.append(Match(document, score, relevant, passage))
        return sorted(matches, key=lambda match: -match.score)

    @torch.inference_mode()
    def score(self, ids: torch.Tensor, mask: torch.Tensor, query_length: int) -> torch.Tensor:
        in_passage = torch.arange(LENGTH, device=self.device) >= query_length
        logits = []
        with tqdm(total=len(ids), desc=f"Scoring on {self.device}", unit="window") as progress:
            for batch, attended in zip(ids.split(BATCH), mask.split(BATCH), strict=True):
                types = attended * in_passage
                logits.append(
                    self.model(input_ids=batch, attention_mask=attended, token_type_ids=types).logits
                )
                progress.update(len(batch))
        return torch.cat(logits)


def read_text(path: Path, encoding: str | None = None) -> str:
    data = path.read_bytes()
    encoding = encoding or next((name for marks, name in MARKS.items() if data.startswith(marks)), None)
    if encoding is None and b"\0" in data:
        raise ValueError(f"{path} is not plain text; convert it, or name its --encoding")
    try:
        return data.decode(encoding or "utf-8-sig")
    except UnicodeDecodeError as error:
        if encoding is not None:
            raise ValueError(f"{path} is not {encoding}: {error.reason} at byte {error.start}") from error
    print(f"{path} is not UTF-8, so it is read as Windows-1252; --encoding names another", file=sys.stderr)
    return data.decode("cp1252", errors="replace")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("query")
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--top", type=int, default=5, help="how many files to show")
    parser.add_argument(
        "--threshold", type=float, default=0.5, help="the score above which a file is relevant"
    )
    parser.add_argument("--encoding", help="of the files; by default UTF-8, or as a byte order mark says")
    parser.add_argument(
        "--model", default=MODEL, help="a BERT cross-encoder's name on the hub, or its folder"
    )
    options = parser.parse_args()
    if options.top < 1:
        parser.error("--top must be at least 1")
    try:
        texts = [read_text(path, options.encoding) for path in options.files]
        matches = Ranker(options.model).rank(options.query, texts, options.threshold)
    except (OSError, ValueError, LookupError) as error:
        sys.exit(f"error: {error}")

    print(
        f"{sum(match.relevant for match in matches)} of {len(matches)} files score above {options.threshold}"
    )
    for match in matches[: options.top]:
        print(f"\n{match.score:.4f}  {options.files[match.document]}")
        print(textwrap.indent(textwrap.fill(" ".join(match.passage.split()), 100), " " * 8))


if __name__ == "__main__":
    main()
