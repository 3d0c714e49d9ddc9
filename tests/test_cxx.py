"""The C++ header, the CMake package and the pkg-config file, by the steps in docs/c.md."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import gotensor as gt
import pytest
from c_programs import SANITIZERS, WARNINGS, build, main_job_output, run_program
from environment import TESTS, child_environment

ROOT = TESTS.parent
PACKAGE = Path(gt.__file__).parent
PATH = os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]])
FIND, WITH_CMAKE, WITH_PKG_CONFIG = re.findall(
    r"```sh\n(.*?)```", (ROOT / "docs/c.md").read_text(), re.DOTALL
)[:3]


def needs(program):
    return pytest.mark.skipif(not shutil.which(program, path=PATH), reason=f"needs {program}")


def shell(steps, **variables):
    variables = child_environment(PATH=PATH, **{name: str(value) for name, value in variables.items()})
    done = subprocess.run(["bash", "-ec", steps], cwd=ROOT, env=variables, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module", params=["package", "make-lib"])
def prefix(request, tmp_path_factory):
    if request.param == "package":
        return shell(FIND + 'printf %s "$prefix"')
    if not PACKAGE.is_relative_to(ROOT / "python"):
        pytest.skip("needs gotensor to be built in place")
    folder = tmp_path_factory.mktemp("prefix")
    shell('make --assume-old=build lib PREFIX="$folder"', folder=folder / "first")
    return (folder / "first").rename(folder / "moved")


@pytest.fixture(scope="module")
def cmake_example(prefix, tmp_path_factory):
    folder = tmp_path_factory.mktemp("cmake")
    flags = " ".join(WARNINGS + SANITIZERS)
    shell(
        WITH_CMAKE,
        prefix=prefix,
        out=folder,
        CXXFLAGS=flags,
        ASAN_OPTIONS="protect_shadow_gap=0:detect_leaks=0",
    )
    return folder / "main"


@needs("cmake")
def test_example_with_find_package(cmake_example, device):
    assert b"__asan_init" in cmake_example.read_bytes()
    assert run_program(cmake_example, device) == main_job_output(device)


@needs("cmake")
def test_find_package_compares_versions(tmp_path):
    version = gt.__version__
    served = ["", "0.1", f"{version} EXACT", f"0.1...{version}", "0.1...<99"]
    refused = ["99", f"{version}.1", "0.1 EXACT", f"0.1...<{version}", "0.0...0.1"]
    lines = ["cmake_minimum_required(VERSION 3.19)", "project(versions NONE)"]
    for wanted in served + refused:
        lines += [f"find_package(gotensor {wanted} QUIET)", 'message(STATUS "found=${gotensor_FOUND}")']
    (tmp_path / "CMakeLists.txt").write_text("\n".join(lines))
    output = shell('cd "$folder" && cmake . -DCMAKE_PREFIX_PATH="$prefix"', folder=tmp_path, prefix=PACKAGE)
    assert re.findall(r"found=(\d)", output) == ["1"] * len(served) + ["0"] * len(refused)


@needs("pkg-config")
def test_example_with_pkg_config(prefix, tmp_path):
    output = shell(WITH_PKG_CONFIG + "pkg-config --modversion gotensor", prefix=prefix, out=tmp_path)
    assert "flagged: 3\n" in output
    assert output.endswith(f"\n{gt.__version__}\n")


@pytest.fixture(scope="module")
def owners_test(tmp_path_factory):
    flags = ["-std=c++17", "-Wconversion", "-Wshadow"]
    return build(TESTS / "c/owners_test.cpp", tmp_path_factory.mktemp("owners"), *flags)


def test_owners(owners_test, device):
    assert f"passed on {device}\n" in run_program(owners_test, device)
