"""No import runs upward."""

import ast
from pathlib import Path

import streamscore

PACKAGE = Path(streamscore.__file__).parent
LAYERS = [
    {"kernels", "extras"},
    {"state"},
    {"formulas", "inputs", "storage"},
    {"metrics"},
    {"accumulators"},
    {"comparing", "monitoring"},
    {"loading"},
    {"joining", "charts"},
    {"studies"},
    {"pages"},
    {"__init__"},
    {"files", "integrations", "plots"},
    {"cli"},
    {"__main__"},
]
HEIGHT = {part: height for height, layer in enumerate(LAYERS) for part in layer}


def imported_parts(path):
    folder = path.relative_to(PACKAGE).parts[:-1]
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.ImportFrom) and node.level:
            start = folder[: len(folder) + 1 - node.level]
            yield (*start, *(node.module or "__init__").split("."))[0]


def test_each_part_imports_only_from_itself_and_from_below():
    paths = list(PACKAGE.rglob("*.py"))
    assert len(paths) > 50
    for path in paths:
        own = path.relative_to(PACKAGE).parts[0].removesuffix(".py")
        upward = {
            part for part in imported_parts(path) if part != own and HEIGHT[part] >= HEIGHT[own]
        }
        assert not upward, path


def test_reading_files_needs_no_command_line():
    for path in (PACKAGE / "files").glob("*.py"):
        assert "click" not in path.read_text(encoding="utf-8"), path


def test_adapters_use_public_names_only():
    for path in (PACKAGE / "integrations").glob("*.py"):
        assert set(imported_parts(path)) <= {"__init__", "extras", "integrations"}, path
