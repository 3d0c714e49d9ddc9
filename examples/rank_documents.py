"""Rank long text files for a query with a cross-encoder, and show the passage of each that matched best."""

import argparse
import dataclasses
import sys
import textwrap
from pathlib import Path

import gotensor as gt
import torch
from transformers import AutoModelForSequenceClassification, AutoTokenizer

MODEL = "cross-encoder/ms-marco-MiniLM-L6-v2"
LENGTH, OVERLAP = 256, 64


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

    def rank(
        self, query: str, texts: list[str], threshold: float = 0.5, progress: bool = False
    ) -> list[Match]:
        """Give a match for each text, best first. A text scores as its best window does."""
        prefix = self.tokenizer(query)["input_ids"]  # [CLS] query [SEP]
        if len(prefix) > LENGTH // 2:
            raise ValueError(f"the query has {len(prefix)} tokens, and may have {LENGTH // 2}")
        encoded = self.tokenizer(texts, add_special_tokens=False, return_offsets_mapping=True, verbose=False)
        tokens, offsets = gt.ragged(encoded["input_ids"])
        ids, mask, seq_ids, type_ids = gt.windows(
            tokens.to(self.device),
            offsets,
            LENGTH,
            overlap=OVERLAP,
            pad=self.tokenizer.pad_token_id,
            prefix=prefix,
            suffix=[self.tokenizer.sep_token_id],
            return_type_ids=True,
        )
        logits = gt.batches(mask).map(self.score, ids, mask, type_ids, progress=progress)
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
    def score(self, ids: gt.Tensor, mask: gt.Tensor, type_ids: gt.Tensor) -> torch.Tensor:
        return self.model(
            input_ids=ids.to_torch(), attention_mask=mask.to_torch(), token_type_ids=type_ids.to_torch()
        ).logits


def read_text(path: Path, encoding: str) -> str:
    try:
        return path.read_text(encoding)
    except UnicodeError as error:
        raise ValueError(f"{path}: {error}; convert it to text, or name its --encoding") from error


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("query")
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--top", type=int, default=5, help="how many files to show")
    parser.add_argument(
        "--threshold", type=float, default=0.5, help="the score above which a file is relevant"
    )
    parser.add_argument("--encoding", default="utf-8-sig", help="of the files; by default UTF-8")
    parser.add_argument(
        "--model", default=MODEL, help="a BERT cross-encoder's name on the hub, or its folder"
    )
    options = parser.parse_args()
    if options.top < 1:
        parser.error("--top must be at least 1")
    try:
        texts = [read_text(path, options.encoding) for path in options.files]
        matches = Ranker(options.model).rank(options.query, texts, options.threshold, progress=True)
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
