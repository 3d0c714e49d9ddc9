"""Builds C and C++ programs against whichever gotensor is installed, and runs them under AddressSanitizer."""

import subprocess
from pathlib import Path

import gotensor as gt
from environment import CUDA, child_environment

WARNINGS = ["-Wall", "-Wextra", "-Werror", "-pedantic"]
STRICT = [*WARNINGS, f"-I{gt.get_include()}"]
SANITIZERS = ["-g", "-fsanitize=address,undefined", "-fno-sanitize-recover=all"]


def main_job_output(device):
    return f"device: {device}\nflagged: 3\n0.881 0.269\n0.269 0.953\n0.731 0.002\n"


def run_program(program, device):
    # A real driver maps memory into the gap that AddressSanitizer protects, and never frees its own.
    options = "protect_shadow_gap=0:detect_leaks=0" if CUDA == "gpu" else "detect_leaks=1"
    variables = child_environment(cuda=device != "cpu", ASAN_OPTIONS=options)
    done = subprocess.run([program], env=variables, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr
    return done.stdout


def build(source, folder, *flags):
    program, library = folder / "program", Path(gt.get_library())
    compiler = "g++" if source.suffix == ".cpp" else "gcc"
    linking = [library, f"-Wl,-rpath,{library.parent}", "-lm", "-pthread"]
    subprocess.run([compiler, *STRICT, *SANITIZERS, *flags, source, *linking, "-o", program], check=True)
    return program


def build_and_run(source, folder, device, *flags):
    return run_program(build(source, folder, *flags), device)
