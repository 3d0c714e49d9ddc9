"""The docs' examples run, their links lead somewhere, and the reference leaves nothing out."""

import doctest
import re

import gotensor as gt
import pytest
from environment import TESTS, public_names

ROOT = TESTS.parent
REFERENCE = [ROOT / "docs/api.md", ROOT / "docs/computing.md", ROOT / "docs/ragged.md"]
README_EXAMPLES = re.findall(r"```python\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)


@pytest.mark.parametrize("page", [*REFERENCE, ROOT / "docs/migrating.md"], ids=lambda page: page.name)
def test_reference_examples(page):
    outcome = doctest.testfile(str(page), module_relative=False)
    assert outcome.attempted == page.read_text().count(">>> ") > 0
    assert outcome.failed == 0


def test_reference_names_everything():
    members = [name for kind in (gt.Tensor, gt.ScatteredTensor) for name in dir(kind)]
    # A name has an entry if it is in the first cell of a table's row, or is the call that a paragraph begins with.
    text = "".join(page.read_text() for page in REFERENCE)
    entries = re.findall(r"^\| (`.*?) \||^(`[^`]*`)", text, re.MULTILINE)
    words = set(re.findall(r"`(?:t\.|plan\.|with gt\.)?(\w+)", " ".join(map("".join, entries))))
    # The two classes are named by their sections.
    unnamed = {name for name in [*public_names(gt), *members] if not name.startswith("_")} - words
    assert unnamed == {"Tensor", "ScatteredTensor"}


def test_readme_example(run_python):
    assert "shape=(2, 2)" in run_python(README_EXAMPLES[0]).stdout


def test_readme_example_for_torch(run_python):
    pytest.importorskip("torch")
    assert "tensor([ True, False,  True])" in run_python("".join(README_EXAMPLES[:2]) + "print(keep)").stdout


@pytest.mark.models
def test_readme_search(run_python):
    pytest.importorskip("transformers")
    assert run_python(README_EXAMPLES[2]).stdout == "Put the code in a try block.\n"


def prose(page):
    """Leaves out inline code, where a Go call with a type argument looks like a link."""
    return re.sub(r"`[^`\n]+`", "", page.read_text())


def test_links():
    pages = [*ROOT.glob("*.md"), *(ROOT / "docs").glob("*.md")]
    target = re.compile(r"\]\((?!https:)([^)#\s]+)[)#]")  # a space tells a C++ lambda from a link
    links = [(page, link) for page in pages for link in target.findall(prose(page))]
    assert links
    assert [(page.name, link) for page, link in links if not (page.parent / link).exists()] == []
