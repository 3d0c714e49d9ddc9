"""Write what a C or C++ program needs beside libgotensor.so: headers, a CMake package and a pkg-config file.

Usage: c_package.py PREFIX, for a library in PREFIX/lib.
"""

import re
import sys
from pathlib import Path

CAPI = Path(__file__).resolve().parent.parent / "capi"
SOURCES = {
    "include/gotensor.h": "gotensor.h",
    "include/gotensor.hpp": "gotensor.hpp",
    "lib/cmake/gotensor/gotensorConfig.cmake": "package/gotensorConfig.cmake.in",
    "lib/cmake/gotensor/gotensorConfigVersion.cmake": "package/gotensorConfigVersion.cmake.in",
    "lib/pkgconfig/gotensor.pc": "package/gotensor.pc.in",
}


def write(prefix: Path, library_folder: str) -> None:
    """Write the files under prefix. library_folder is "" if the library is in prefix itself, or such as "/lib"."""
    header = (CAPI / "gotensor.h").read_text()
    version = ".".join(re.findall(r"^#define GT_VERSION_\w+ (\d+)$", header, re.MULTILINE))
    for place, source in SOURCES.items():
        text = (CAPI / source).read_text()
        (prefix / place).parent.mkdir(parents=True, exist_ok=True)
        (prefix / place).write_text(
            text.replace("@VERSION@", version).replace("@LIBRARY_FOLDER@", library_folder)
        )


if __name__ == "__main__":
    write(Path(sys.argv[1]), "/lib")
