"""The code in the docs runs, and the reference is complete."""

import doctest
import importlib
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
BLOCK = re.compile(r"(?:<!-- from (\S+) -->\n)?```(python|sh)\n(.*?)```", re.DOTALL)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_pages_code_runs_from_top_to_bottom_and_its_links_lead_somewhere(
    page, tmp_path, monkeypatch, capsys
):
    pytest.importorskip("streamscore.cli.page")
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    text, names = page.read_text(encoding="utf-8"), {}
    for example, language, code in BLOCK.findall(text):
        if example:  # An excerpt from an example, which test_examples.py runs.
            source = (ROOT / example).read_text()
            assert all(line.strip() in source for line in code.splitlines()), code
        elif language == "python":
            exec(code, names)
            printed = capsys.readouterr().out.splitlines()
            shown = re.findall(r"^# (.*)", code, re.MULTILINE)  # Whole-line comments are output.
            assert not shown or shown == printed
        elif "venv" not in code:  # .ci/run is the test of the commands that install.
            subprocess.run(["bash", "-e", "-c", code], check=True)
    for link in re.findall(r"\]\(([^)#:]+)[)#]", text):
        assert (page.parent / link).exists(), link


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
