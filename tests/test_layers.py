"""The Python package's modules import only from lower layers, so that each can be read without those above it."""

import ast
from pathlib import Path

import gotensor as gt

# From the bottom up. A module below _tensor knows a tensor only as _core.TensorBase, which mypy holds it to.
LAYERS = [
    {"_core", "_errors"},
    {"_peers"},
    {"_arguments"},
    {"_framework", "_pressure", "_streams", "_tracing"},
    {"_gpu_interface", "_strings", "_system", "_values"},
    {"_columns", "_export"},
    {"_arrow", "_foreign"},
    {"_display", "_operators", "_pickling", "_ragged"},
    {"_batches", "_lists", "_tensor"},
    {"_segments"},
    {
        "_axes",
        "_creation",
        "_elementwise",
        "_embeddings",
        "_fusion",
        "_operations",
        "_reductions",
        "_scattered",
        "_tokens",
    },
    {"__init__", "_guests", "_torch_guest"},
    {"_torch_shapes"},
    {"_cupy_guest", "_torch_elementwise"},
    {"_torch_library"},
    {"__main__", "cupy", "dask", "torch"},
]
HEIGHTS = {name: height for height, layer in enumerate(LAYERS) for name in layer}
SOURCES = {path.stem: path for kind in ("*.pyi", "*.py") for path in Path(gt.__file__).parent.glob(kind)}


def modules_imported_by(source):
    """Counts imports wherever they stand: in a function, or only for the type checker."""
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import | ast.ImportFrom):
            origin = ["gotensor" if getattr(node, "level", 0) else None, getattr(node, "module", None)]
            for alias in node.names:
                package, *inside = ".".join(filter(None, [*origin, alias.name])).split(".")
                if package == "gotensor":
                    yield inside[0] if inside and inside[0] in SOURCES else "__init__"


def test_every_module_has_a_layer():
    assert set(SOURCES) == set(HEIGHTS)


def test_imports_only_go_down():
    imports = {
        (name, used) for name, path in SOURCES.items() for used in modules_imported_by(path.read_text())
    }
    assert {("_tensor", "_foreign"), ("_foreign", "_core"), ("dask", "__init__")} <= imports
    assert sorted((name, used) for name, used in imports if HEIGHTS[used] >= HEIGHTS[name]) == []
