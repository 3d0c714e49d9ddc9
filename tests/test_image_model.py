"""The image example, against torch and the Hugging Face pipeline. It downloads ResNet-50."""

import runpy
from pathlib import Path

import numpy as np
import pytest

pytestmark = [pytest.mark.models, pytest.mark.usefixtures("device_for_models")]

EXAMPLE = Path(__file__).resolve().parent.parent / "examples" / "classify_images.py"


@pytest.fixture(scope="module")
def example():
    for package in ("torch", "transformers", "tqdm", "PIL"):
        pytest.importorskip(package)
    return runpy.run_path(str(EXAMPLE))


@pytest.fixture(scope="module")
def classifier(example):
    return example["Classifier"]()


@pytest.fixture(scope="module")
def photo():
    return Path(pytest.importorskip("matplotlib.cbook").get_sample_data("grace_hopper.jpg", asfileobj=False))


def test_labels_are_those_of_plain_torch(example, classifier, photo):
    import torch

    pixels = example["decode"](photo)
    images = [pixels, pixels[:, ::-1], pixels[::-1]]
    batch = torch.from_numpy(np.stack(images)).permute(0, 3, 1, 2).contiguous().to(classifier.device)
    mean, std = (torch.tensor(example[name], device=batch.device)[:, None, None] for name in ("MEAN", "STD"))
    with torch.inference_mode():
        probs, classes = classifier.model(pixel_values=(batch / 255 - mean) / std).logits.softmax(1).topk(5)
    answers = list(classifier.classify(images, 5))
    names = classifier.model.config.id2label
    assert [[label for label, _ in row] for row in answers] == [
        [names[i] for i in row] for row in classes.tolist()
    ]
    difference = np.abs([[chance for _, chance in row] for row in answers] - probs.cpu().numpy()).max()
    print(f"largest difference in a probability: {difference:.1e}")
    assert difference < 1e-5


def test_the_best_label_is_the_pipelines(example, photo, monkeypatch, capsys):
    import transformers

    best = transformers.pipeline("image-classification", example["MODEL"])(str(photo))[0]
    monkeypatch.setattr("sys.argv", ["classify_images.py", str(photo), "--top", "2"])
    example["main"]()
    name, first, _ = capsys.readouterr().out.splitlines()
    chance, label = first.split(maxsplit=1)
    assert (name, label) == (str(photo), best["label"])
    assert float(chance) == pytest.approx(best["score"], abs=0.05)  # the two crops differ by part of a pixel


def test_other_kinds_of_image_give_the_same_pixels(example, photo, tmp_path):
    from PIL import ExifTags, Image

    with Image.open(photo) as stored:
        grey = stored.convert("L")
    turned = Image.Exif()
    turned[ExifTags.Base.Orientation] = 3
    grey.save(tmp_path / "grey.png")
    grey.convert("RGBA").save(tmp_path / "alpha.png")
    grey.rotate(180).save(tmp_path / "turned.png", exif=turned)
    Image.fromarray(np.asarray(grey, np.uint16) * 257).save(tmp_path / "deep.png")
    first, *others = (example["decode"](path).to_numpy() for path in tmp_path.iterdir())
    assert first.shape == (224, 224, 3) and len(others) == 3
    for other in others:
        np.testing.assert_array_equal(other, first)


def test_a_bad_file_is_named(example, photo, tmp_path):
    (tmp_path / "text.jpg").write_text("not an image")
    (tmp_path / "cut.jpg").write_bytes(photo.read_bytes()[:9000])
    for name in ("text.jpg", "cut.jpg", "absent.jpg"):
        with pytest.raises(ValueError, match=f"cannot read .*{name}"):
            example["decode"](tmp_path / name)
