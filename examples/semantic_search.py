"""Find the text files whose meaning is nearest to a query's, with an embedding model. They may be of any length."""

import argparse
import sys
from pathlib import Path

import gotensor as gt
import torch
from transformers import AutoModel, AutoTokenizer

MODEL = "sentence-transformers/all-MiniLM-L6-v2"
LENGTH, OVERLAP = 256, 32


class Embedder:
    def __init__(self, model: str = MODEL) -> None:
        self.device = "cuda" if torch.cuda.is_available() and gt.cuda_available() else "cpu"
        self.tokenizer = AutoTokenizer.from_pretrained(model)
        self.model = AutoModel.from_pretrained(model).to(self.device).eval()

    def embed(self, texts: list[str], progress: bool = False) -> gt.Tensor:
        """Give each text the mean of its windows' embeddings, at length 1."""
        tokenizer = self.tokenizer
        tokens, offsets = gt.ragged(tokenizer(texts, add_special_tokens=False, verbose=False).input_ids)
        ids, mask, seq_ids = gt.windows(
            tokens.to(self.device),
            offsets,
            LENGTH,
            overlap=OVERLAP,
            pad=tokenizer.pad_token_id,
            prefix=[tokenizer.cls_token_id],
            suffix=[tokenizer.sep_token_id],
        )
        vectors = gt.batches(mask).map(self.embed_windows, ids, mask, progress=progress)
        return gt.normalize(gt.reduce_mean(vectors, seq_ids))

    @torch.inference_mode()
    def embed_windows(self, ids: gt.Tensor, mask: gt.Tensor) -> gt.Tensor:
        hidden = self.model(input_ids=ids.to_torch(), attention_mask=mask.to_torch()).last_hidden_state
        return gt.pool(hidden, mask, normalize=True)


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
    parser.add_argument("--encoding", default="utf-8-sig", help="of the files; by default UTF-8")
    parser.add_argument(
        "--model", default=MODEL, help="a mean-pooled encoder's name on the hub, or its folder"
    )
    options = parser.parse_args()
    if options.top < 1:
        parser.error("--top must be at least 1")
    try:
        texts = [read_text(path, options.encoding) for path in options.files]
        vectors = Embedder(options.model).embed([options.query, *texts], progress=True)
    except (OSError, ValueError, LookupError) as error:
        sys.exit(f"error: {error}")

    scores, best = gt.search(vectors[0], vectors[1:], min(options.top, len(texts)))
    for score, row in zip(scores.tolist(), best.tolist(), strict=True):
        print(f"{score:7.4f}  {options.files[row]}")


if __name__ == "__main__":
    main()
