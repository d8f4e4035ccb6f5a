"""The examples in the docs print what the docs show, and the reference is complete.

A page's `python` and `sh` blocks run in order, in one namespace and one folder. A `text` block
right after one is its output, in which a line of `...` stands for lines that are left out.
A page that shows any output must show that of each Python example that prints. A `py` block is a
fragment, and does not run.
"""

import contextlib
import doctest
import importlib
import io
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from support import ROOT

import streamscore as ss

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
EXAMPLE = re.compile(
    r"(?:<!-- from (?P<source>\S+) -->\n)?"
    r"```(?P<language>python|sh)\n(?P<code>.*?)```"
    r"(?:\n\n```text\n(?P<output>.*?)```)?",
    re.DOTALL,
)


def run(language, code, names):
    """What an example prints. A command's standard error is part of that, as in a terminal."""
    if language == "python":
        with contextlib.redirect_stdout(io.StringIO()) as printed:
            exec(code, names)
        return printed.getvalue()
    done = subprocess.run(
        ["bash", "-e", "-c", code], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    )
    assert done.returncode == 0, done.stdout
    return done.stdout


def is_shown_as(printed, shown):
    """Whether the lines agree, but for trailing spaces and those that `...` stands for."""
    pattern = "".join(
        r"(?:.*\n)+" if line == "..." else re.escape(line) + r" *\n" for line in shown.splitlines()
    )
    return re.fullmatch(pattern, printed) is not None


def without_code(page):
    return re.sub(r"```.*?```", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)


def anchors(page):
    """The names that GitHub gives to a page's headings."""
    headings = re.findall(r"^#+ (.*)", without_code(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_pages_examples_run_in_order_and_print_what_it_shows(page, tmp_path, monkeypatch):
    pytest.importorskip("streamscore.cli")
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    examples, names = EXAMPLE.findall(page.read_text(encoding="utf-8")), {}
    for source, language, code, shown in examples:
        if source:  # An excerpt from an example, which test_examples.py runs.
            whole = (ROOT / source).read_text()
            assert all(line.strip() in whole for line in code.splitlines()), code
        elif "venv" not in code:  # .ci/run is the test of the commands that install.
            printed = run(language, code, names)
            if shown or language == "python":
                assert is_shown_as(printed, shown), f"{code}\nprints:\n{printed}"


@pytest.mark.parametrize(
    ("shown", "agrees"),
    [
        ("a\nb\nc\n", True),
        ("a\n...\n", True),
        ("...\nb\n...\n", True),
        ("a\nb\n", False),
        ("a\n.\nc\n", False),
        ("a\nb\nc\n...\n", False),
    ],
)
def test_only_a_line_of_dots_stands_for_other_lines(shown, agrees):
    assert is_shown_as("a  \nb\nc\n", shown) == agrees


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_pages_links_lead_to_files_and_headings(page):
    for path, anchor in re.findall(r"\]\(([^)#:]*)(?:#([^)]+))?\)", without_code(page)):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_the_reference_names_everything_public():
    text = (ROOT / "docs" / "api.md").read_text(encoding="utf-8")
    kinds = ss.BinaryMetrics, ss.MulticlassMetrics, ss.MultilabelMetrics, ss.Monitor, ss.LabelJoin
    names = {*ss.__all__, *(name for kind in kinds for name in dir(kind) if name[0] != "_")}
    assert {name for name in names if not re.search(rf"[`.]{name}\b", text)} == set()


@pytest.mark.parametrize(
    "module",
    [
        "accumulators.binary",
        "accumulators.grouped",
        "accumulators.multiclass",
        "accumulators.multilabel",
        "accumulators.readout",
        "monitoring.monitor",
        "monitoring.rolling",
    ],
)
def test_docstring_examples(module):
    failed, attempted = doctest.testmod(importlib.import_module(f"streamscore.{module}"))
    assert attempted > failed == 0
