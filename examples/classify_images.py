"""Name what is in each image with ResNet-50. All the arithmetic outside the model is gotensor's."""

import argparse
import sys
from collections.abc import Iterator
from pathlib import Path

import gotensor as gt
import torch
from PIL import Image, ImageOps
from tqdm import tqdm
from transformers import AutoModelForImageClassification

MODEL, BATCH = "microsoft/resnet-50", 16
# How ImageNet models expect their pixels: the middle seven eighths, with each channel standardised.
SIZE, MARGIN = (224, 224), 1 / 16
MEAN, STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


@gt.fuse
def normalise(pixels: gt.Tensor, mean: gt.Tensor, std: gt.Tensor) -> gt.Tensor:
    return (pixels.astype("float32") / 255 - mean) / std


def decode(path: Path) -> gt.Tensor:
    """Give uint8 pixels of shape (height, width, 3)."""
    try:
        with Image.open(path) as stored:
            image = ImageOps.exif_transpose(stored)
    except (OSError, Image.DecompressionBombError) as error:
        raise ValueError(f"cannot read {path}: {error}") from error
    if image.mode == "I;16":  # convert() would clip it to white
        image = image.point(lambda level: level / 256)
    return gt.asarray(ImageOps.fit(image.convert("RGB"), SIZE, Image.Resampling.BICUBIC, MARGIN))


class Classifier:
    def __init__(self, model: str = MODEL) -> None:
        self.device = "cuda" if torch.cuda.is_available() and gt.cuda_available() else "cpu"
        self.model = AutoModelForImageClassification.from_pretrained(model).to(self.device).eval()
        self.mean, self.std = (
            gt.asarray(row, "float32", device=self.device)[:, None, None] for row in (MEAN, STD)
        )

    def classify(self, images: list[gt.Tensor], top: int) -> Iterator[list[tuple[str, float]]]:
        """Give each image's likeliest labels, with their probabilities."""
        pixels = gt.asarray(gt.stack(images), device=self.device)  # as bytes, a quarter of the floats' size
        batch = normalise(pixels.permute(0, 3, 1, 2), self.mean, self.std)
        with torch.inference_mode():
            logits = self.model(pixel_values=batch.to_torch()).logits
        probs, classes = gt.topk(gt.softmax(logits), min(top, logits.shape[1]))
        for found, chances in zip(classes.tolist(), probs.tolist(), strict=True):
            yield [(self.model.config.id2label[i], chance) for i, chance in zip(found, chances, strict=True)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--top", type=int, default=5, help="how many labels to show for each image")
    parser.add_argument("--model", default=MODEL, help="a ResNet's name on the hub, or its folder")
    options = parser.parse_args()
    if options.top < 1:
        parser.error("--top must be at least 1")
    try:
        classifier = Classifier(options.model)
        with tqdm(
            total=len(options.files), desc=f"Classifying on {classifier.device}", unit="image"
        ) as progress:
            for start in range(0, len(options.files), BATCH):
                paths = options.files[start : start + BATCH]
                answers = classifier.classify([decode(path) for path in paths], options.top)
                for path, labels in zip(paths, answers, strict=True):
                    progress.write(
                        "\n".join([str(path), *(f"  {chance:.4f}  {label}" for label, chance in labels)])
                    )
                progress.update(len(paths))
    except (OSError, ValueError) as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main()
