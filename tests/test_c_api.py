"""The C API, from programs that are built against whichever gotensor is installed, under AddressSanitizer."""

import ctypes
import importlib.metadata
import re
import subprocess
from pathlib import Path

import gotensor as gt
import pytest
from c_programs import STRICT, build_and_run, main_job_output
from environment import TESTS

HEADER = Path(gt.get_include()) / "gotensor.h"
COMPILERS = {"c": ["gcc", "-xc", "-std=c99"], "c++": ["g++", "-xc++", "-std=c++11"]}


@pytest.mark.parametrize("compiler", COMPILERS.values(), ids=COMPILERS)
def test_header_compiles_alone(compiler):
    assert subprocess.run([*compiler, *STRICT, "-fsyntax-only", HEADER]).returncode == 0


@pytest.mark.parametrize("compiler", COMPILERS.values(), ids=COMPILERS)
def test_an_ignored_status_draws_a_warning(compiler):
    def warnings(statement, *flags):
        source = f"#include <gotensor.h>\nvoid f(void) {{ {statement}; }}\n"
        command = [*compiler, *STRICT, *flags, "-fsyntax-only", "-"]
        return subprocess.run(command, input=source, capture_output=True, text=True).stderr

    assert "unused-result" in warnings("gt_synchronize()")
    assert warnings("(void)gt_synchronize()") == ""
    assert warnings("gt_synchronize()", "-DGT_NO_NODISCARD") == ""


def test_versions(tmp_path):
    assert build_and_run(TESTS / "c/versions_test.c", tmp_path, "cpu", "-std=c99") == f"{gt.__version__}\n"


def test_library_defines_all_that_the_header_declares():
    declared = re.findall(r"^(?:gt_err |int |const \w+ \*)(gt_\w+)\(", HEADER.read_text(), re.MULTILINE)
    library = ctypes.CDLL(gt.get_library())
    assert len(declared) > 80
    assert [name for name in declared if not hasattr(library, name)] == []


def test_library_needs_neither_python_nor_a_driver():
    dynamic = subprocess.run(["readelf", "-d", gt.get_library()], capture_output=True, text=True, check=True)
    needed = re.findall(r"\(NEEDED\).*\[(lib\w+)", dynamic.stdout)
    assert "libc" in needed
    assert set(needed) <= {"libc", "libdl", "libpthread", "libresolv"}


def test_example(tmp_path, device):
    output = build_and_run(TESTS.parent / "examples/c/main.c", tmp_path, device, "-std=c99")
    assert output == main_job_output(device)


def test_api(tmp_path, device):
    try:
        dlpack = importlib.metadata.distribution("apache-tvm-ffi").locate_file("tvm_ffi/include")
    except importlib.metadata.PackageNotFoundError:
        pytest.skip("needs dlpack.h, from the package apache-tvm-ffi")
    output = build_and_run(TESTS / "c/api_test.c", tmp_path, device, "-std=gnu11", f"-isystem{dlpack}")
    assert f"passed on {device}\n" in output
