"""The build's own errors, and the Go example from a module of its own, by the steps in docs/go.md."""

import re
import shutil
import subprocess
import sys

import pytest
from environment import TESTS, child_environment

ROOT = TESTS.parent


def test_a_missing_tool_is_named():
    done = subprocess.run(
        [sys.executable, ROOT / "scripts/toolchain.py"], env={"PATH": ""}, capture_output=True, text=True
    )
    assert done.returncode == 1
    assert re.fullmatch(
        r"Building gotensor needs Go .* and gcc on PATH\. No CUDA toolkit is needed\.\n", done.stderr
    )


def test_free_threaded_python_is_refused_by_name():
    pytest.importorskip("setuptools")
    pretend = "import runpy, sysconfig; sysconfig.get_config_vars()['Py_GIL_DISABLED'] = 1; runpy.run_path('setup.py')"
    done = subprocess.run([sys.executable, "-c", pretend], cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 1
    assert done.stderr.startswith("gotensor does not support free-threaded Python")


@pytest.mark.skipif(not shutil.which("go"), reason="needs Go")
def test_go_example_from_another_module(tmp_path, device):
    set_up, on_cpu, on_gpu = re.findall(r"```sh\n(.*?)```", (ROOT / "docs/go.md").read_text(), re.DOTALL)[:3]
    variables = child_environment(cuda=device != "cpu", GOTENSOR=str(ROOT))
    steps = set_up + (on_cpu if device == "cpu" else on_gpu)
    done = subprocess.run(["bash", "-ec", steps], cwd=tmp_path, env=variables, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert done.stdout.endswith(f"device: {device}\nflagged: 3\n0.881 0.269\n0.269 0.953\n0.731 0.002\n")
