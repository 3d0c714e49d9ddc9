"""Build the kernels, the Go library and the module that loads it. The rest is in pyproject.toml."""

import os
import runpy
import shutil
import subprocess
import sysconfig
from pathlib import Path

from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

if sysconfig.get_config_var("Py_GIL_DISABLED"):
    raise SystemExit(
        "gotensor does not support free-threaded Python, since it is built on the stable ABI and relies on the GIL. "
        "Install it under a standard build, such as python3.14 in place of python3.14t."
    )

ROOT = Path(__file__).resolve().parent
toolchain = runpy.run_path(str(ROOT / "scripts" / "toolchain.py"))

EXPORTS = ROOT / "capi" / "exports.map"
LINK_FLAGS = f"""-s -w -extldflags '-Wl,-soname,libgotensor.so -Xlinker "--version-script={EXPORTS}"'"""


class BuildWithGo(build_ext):
    """Puts libgotensor.so, and what C programs need to use it, beside the extension module."""

    def run(self) -> None:
        toolchain["require_programs"]()
        super().run()
        package = Path(self.get_ext_fullpath("gotensor._core")).parent
        library = Path(self.build_temp).resolve() / "libgotensor.so"
        environment = os.environ | toolchain["go_environment"]()
        flags = [
            "-tags=cuda",
            "-buildmode=c-shared",
            "-buildvcs=false",
            "-trimpath",
            f"-ldflags={LINK_FLAGS}",
        ]
        # The generator runs here, even where GOARCH and CC are set to build for another machine.
        native = environment | {"GOARCH": "", "CC": "gcc"}
        subprocess.run(["go", "generate", "-tags=cuda", "./kernels"], env=native, check=True)
        subprocess.run(["go", "build", *flags, "-o", library, "./capi"], env=environment, check=True)
        # Renamed into place, since overwriting a library crashes the processes that have it loaded.
        os.replace(shutil.copy(library, package / "libgotensor.so.new"), package / library.name)
        runpy.run_path(str(ROOT / "scripts" / "c_package.py"))["write"](package, "")


setup(
    cmdclass={"build_ext": BuildWithGo},
    options={"bdist_wheel": {"py_limited_api": "cp311"}},
    ext_modules=[
        Extension(
            "gotensor._core",
            sources=sorted(str(source) for source in Path("pybind").glob("*.c")),
            depends=["pybind/module.h", "capi/bridge.h", "capi/gotensor.h"],
            include_dirs=["capi", str(toolchain["dlpack_include"]())],
            define_macros=[("Py_LIMITED_API", "0x030B0000")],
            extra_compile_args=["-fvisibility=hidden", "-fno-plt", "-g0"],
            libraries=["dl"],
            py_limited_api=True,
        )
    ],
)
