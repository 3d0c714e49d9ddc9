"""The demo, the notebook and the Dask example run as a user would run them."""

import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from environment import CUDA, child_environment

EXAMPLES = Path(__file__).resolve().parent.parent / "examples"


def run(script, *arguments, cuda=False):
    command = [sys.executable, EXAMPLES / script, *arguments]
    return subprocess.run(command, env=child_environment(cuda), capture_output=True, text=True, timeout=200)


def output_of(script, *arguments, cuda=False):
    done = run(script, *arguments, cuda=cuda)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_demo_flags_what_numpy_flags():
    shown = output_of("demo.py")
    assert "device:   cpu" in shown
    assert re.findall(r"flagged:  ([\d,]+)", shown) == re.findall(r"it flags ([1-9][\d,]+)", shown) != []


def test_demo_on_the_users_files(device, tmp_path):
    logits = np.array([[-1, -2], [-3, 2], [-1, -1], [np.nan, 3], [1, -1]], ">f8", order="F")
    np.save(tmp_path / "logits.npy", logits)
    np.save(tmp_path / "ids.npy", [7, 7, 8, 10, 11])
    shown = output_of("demo.py", tmp_path / "logits.npy", "--ids", tmp_path / "ids.npy", cuda=device != "cpu")
    assert f"device:   {device}" in shown
    assert "3 messages in 2 runs" in shown and "it flags 3" in shown
    assert "message 10: class 1 has probability 0.953" in shown


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "No such file"),
        (b"", "not a .npy file"),
        (b"0.5,0.25\n", "not a .npy file"),
        (np.array([None]), "not a .npy file"),
        (np.zeros((2, 2), int), "needs floats"),
        (np.zeros((2, 2, 2)), "needs floats"),
        (np.zeros((0, 2)), "needs floats"),
    ],
)
def test_demo_refuses_a_bad_file(tmp_path, content, message):
    path = tmp_path / "logits.npy"
    if isinstance(content, bytes):
        path.write_bytes(content)
    elif content is not None:
        np.save(path, content)
    done = run("demo.py", path)
    assert done.returncode == 1 and message in done.stderr and "Traceback" not in done.stderr


def test_dask_example():
    pytest.importorskip("distributed")
    shown = output_of("dask_cluster.py", "--rows", "1200000")
    flagged = int(re.findall(r"flagged ([\d,]+) of 400,000 messages", shown)[0].replace(",", ""))
    assert flagged / 400_000 == pytest.approx(1 - 0.99379**30, abs=0.005)  # 30 logits, each 2.5 sigma below 0


def shown(notebook):
    """Gives what each cell prints or gives, with charts as their type alone."""
    return [
        [
            output.get("text") or ("chart" if "image/png" in output.data else output.data["text/plain"])
            for output in cell.outputs
        ]
        for cell in notebook.cells
        if cell.cell_type == "code"
    ]


def test_notebook(device):
    nbformat, nbclient = pytest.importorskip("nbformat"), pytest.importorskip("nbclient")
    pytest.importorskip("matplotlib")
    if device != "cpu":
        pytest.importorskip("cupy")
    notebook = nbformat.read(EXAMPLES / "quickstart.ipynb", as_version=4)
    stored = shown(notebook)
    nbclient.NotebookClient(notebook, timeout=200, coalesce_streams=True).execute(
        env=child_environment(device != "cpu")
    )
    fresh = shown(notebook)
    assert fresh[-1] == stored[-1] == ["chart"]
    assert ("the replay flags" in str(fresh)) == (device != "cpu")
    if device != "cpu" and CUDA == "sim":
        assert fresh == stored, "the stored outputs are stale: run `make notebook`"
