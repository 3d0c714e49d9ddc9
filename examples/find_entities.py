"""List the people, places and organisations that text files name. The files may be of any length."""

import argparse
import dataclasses
import itertools
import sys
from pathlib import Path

import gotensor as gt
import torch
from transformers import AutoModelForTokenClassification, AutoTokenizer

MODEL = "dslim/bert-base-NER"
LENGTH, OVERLAP = 512, 128
OUTSIDE = (
    "O"  # the label of a word that names nothing. The others are like B-PER, which begins a name, and I-PER.
)


@dataclasses.dataclass
class Entity:
    kind: str
    start: int  # in characters
    end: int
    score: float


class Tagger:
    def __init__(self, model: str = MODEL) -> None:
        self.device = "cuda" if torch.cuda.is_available() and gt.cuda_available() else "cpu"
        self.tokenizer = AutoTokenizer.from_pretrained(model)
        self.model = AutoModelForTokenClassification.from_pretrained(model).to(self.device).eval()
        labels = [label for _, label in sorted(self.model.config.id2label.items())]
        self.kinds = [label.removeprefix("B-").removeprefix("I-") for label in labels]
        self.kind_ids = gt.asarray([self.kinds.index(kind) for kind in self.kinds])
        self.begins = gt.asarray([label.startswith("B-") for label in labels])

    def find(self, texts: list[str], progress: bool = False) -> list[list[Entity]]:
        """Give each text's entities. A token is labelled by the window that shows it the most context."""
        encoded = self.tokenizer(texts, add_special_tokens=False, return_offsets_mapping=True, verbose=False)
        tokens, offsets = gt.ragged(encoded.input_ids)
        special = {"prefix": [self.tokenizer.cls_token_id], "suffix": [self.tokenizer.sep_token_id]}
        ids, mask, seq_ids = gt.windows(
            tokens.to(self.device),
            offsets,
            LENGTH,
            overlap=OVERLAP,
            pad=self.tokenizer.pad_token_id,
            **special,
        )
        by_window = gt.batches(mask).map(self.label, ids, mask, per_token=True, progress=progress)
        logits = gt.unwindow(by_window, seq_ids, skip=1, how="center").values.to("cpu")
        return [
            self.join(logits[start:stop], encoded.word_ids(i), encoded.offset_mapping[i])
            if start < stop
            else []
            for i, (start, stop) in enumerate(itertools.pairwise(offsets.tolist()))
        ]

    @torch.inference_mode()
    def label(self, ids: gt.Tensor, mask: gt.Tensor) -> torch.Tensor:
        return self.model(input_ids=ids.to_torch(), attention_mask=mask.to_torch()).logits

    def join(self, logits: gt.Tensor, word_ids: list[int], spans: list[tuple[int, int]]) -> list[Entity]:
        """Join one text's tokens into words, each labelled as its first token is, and the words into entities."""
        words = gt.segments(keys=word_ids)
        probs = gt.softmax(logits[words.offsets[:-1]])
        labels = probs.argmax(axis=1)
        kinds = self.kind_ids[labels]
        begins = gt.concat([[True], (kinds[1:] != kinds[:-1]) | self.begins[labels[1:]]])
        runs = gt.segments(keys=gt.cumulative_sum(begins))
        characters = gt.asarray(spans)
        columns = (
            labels[begins],
            gt.reduce_min(characters[:, 0], words)[begins],
            gt.reduce_max(gt.reduce_max(characters[:, 1], words), runs),
            gt.reduce_mean(probs.max(axis=1), runs),
        )
        rows = zip(*(column.tolist() for column in columns), strict=True)
        return [Entity(self.kinds[label], *rest) for label, *rest in rows if self.kinds[label] != OUTSIDE]


def read_text(path: Path, encoding: str) -> str:
    try:
        return path.read_text(encoding)
    except UnicodeError as error:
        raise ValueError(f"{path}: {error}; convert it to text, or name its --encoding") from error


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--threshold", type=float, default=0.5, help="the score above which a name is shown")
    parser.add_argument("--encoding", default="utf-8-sig", help="of the files; by default UTF-8")
    parser.add_argument("--model", default=MODEL, help="a BERT tagger's name on the hub, or its folder")
    options = parser.parse_args()
    try:
        texts = [read_text(path, options.encoding) for path in options.files]
        found = Tagger(options.model).find(texts, progress=True)
    except (OSError, ValueError, LookupError) as error:
        sys.exit(f"error: {error}")

    for path, text, entities in zip(options.files, texts, found, strict=True):
        shown = [entity for entity in entities if entity.score > options.threshold]
        print(f"{path}: {len(shown)} found")
        for entity in shown:
            name = " ".join(text[entity.start : entity.end].split())
            print(f"{entity.start:>9}  {entity.score:.4f}  {entity.kind:<4}  {name}")


if __name__ == "__main__":
    main()
