"""Build the kernels, the Go library and the module that loads it. The rest is in pyproject.toml."""

import os
import runpy
import shutil
import subprocess
from pathlib import Path

from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

toolchain = runpy.run_path(str(Path(__file__).parent / "scripts" / "toolchain.py"))

LINK_FLAGS = "-s -w -extldflags=-Wl,-soname,libgotensor.so"


class BuildWithGo(build_ext):
    """Puts libgotensor.so and gotensor.h beside the extension module."""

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
        subprocess.run(["go", "generate", "-tags=cuda", "./kernels"], env=environment, check=True)
        subprocess.run(["go", "build", *flags, "-o", library, "./capi"], env=environment, check=True)
        # Renamed into place, since overwriting a library crashes the processes that have it loaded.
        os.replace(shutil.copy(library, package / "libgotensor.so.new"), package / library.name)
        (package / "include").mkdir(exist_ok=True)
        shutil.copy("capi/gotensor.h", package / "include")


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
            extra_compile_args=["-fvisibility=hidden", "-g0"],
            libraries=["dl"],
            py_limited_api=True,
        )
    ],
)
