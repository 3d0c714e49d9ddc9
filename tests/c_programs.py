"""Builds C programs against whichever gotensor is installed, and runs them under AddressSanitizer."""

import subprocess
from pathlib import Path

import gotensor as gt
from environment import CUDA, child_environment

STRICT = ["-Wall", "-Wextra", "-Werror", "-pedantic", f"-I{gt.get_include()}"]


def build_and_run(source, folder, device, *flags):
    program, library = folder / "program", Path(gt.get_library())
    linking = [library, f"-Wl,-rpath,{library.parent}", "-lm", "-pthread"]
    sanitizers = ["-g", "-fsanitize=address,undefined", "-fno-sanitize-recover=all"]
    subprocess.run(["gcc", *STRICT, *sanitizers, *flags, source, *linking, "-o", program], check=True)
    # A real driver maps memory into the gap that AddressSanitizer protects, and never frees its own.
    options = "protect_shadow_gap=0:detect_leaks=0" if CUDA == "gpu" else "detect_leaks=1"
    variables = child_environment(cuda=device != "cpu", ASAN_OPTIONS=options)
    done = subprocess.run([program], env=variables, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr
    return done.stdout
