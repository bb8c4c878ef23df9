"""The manual: its examples run, its links lead somewhere, and its reference pages are current."""

import os
import re
import runpy
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import click
import pytest

from stepclock.cli.main import main

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
ALWAYS_RUN = (
    "README",
    "advice",
    "decompose",
    "serving",
)  # each example is a process, so the other pages are slow tests
BLOCK = re.compile(r"^```(sh|python)( not-run)?\n(.*?)^```", re.MULTILINE | re.DOTALL)


def blocks(page, *, run):
    return [(language, code) for language, mark, code in BLOCK.findall(page.read_text("utf-8")) if run != bool(mark)]


def each(pages):
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.name)


def shown_output(page, code):
    """The lines of a text block that follows `code` at once. A line of … stands for any that are left out."""
    shown = re.search(re.escape(code) + r"```\n\n```text\n(.*?)^```", page.read_text("utf-8"), re.MULTILINE | re.DOTALL)
    return [line for line in shown[1].splitlines() if line != "…"] if shown else []


def with_its_marks(page):
    return pytest.param(page, marks=[pytest.mark.slow] * (page.stem not in ALWAYS_RUN))


@each([with_its_marks(page) for page in PAGES if blocks(page, run=True)])
def test_examples_run(page, tmp_path):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    environment = os.environ | {
        "COLUMNS": "80",
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
    }
    for language, code in blocks(page, run=True):
        command = ["bash", "-euo", "pipefail", "-c", code] if language == "sh" else [sys.executable, "-c", code]
        done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True, timeout=600)
        assert done.returncode == 0, f"{code}\n{done.stderr}"
        assert [line for line in shown_output(page, code) if line not in done.stdout.splitlines()] == []


@each([page for page in PAGES if blocks(page, run=False)])
def test_examples_that_cannot_run_here_parse(page):
    for language, code in blocks(page, run=False):
        if language == "python":
            compile(code, page.name, "exec")
            continue
        for line in re.findall(r"(?:^|\s)stepclock ([a-z].*)", code.replace("\\\n", " "), re.MULTILINE):
            command, words = main, shlex.split(re.split(r" -- | && |;", line)[0], comments=True)
            while isinstance(command, click.Group):
                command = command.get_command(click.Context(command), words.pop(0))
            known = {flag for parameter in command.params for flag in (*parameter.opts, *parameter.secondary_opts)}
            assert {word.split("=")[0] for word in words if word.startswith("--")} <= known, line


@each(PAGES)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w\- ]", "", text.lower()).replace(" ", "-") for text in headings]


def test_the_readme_lists_every_page():
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in PAGES[0].read_text("utf-8")] == []


def test_the_reference_is_current():
    for name, write in runpy.run_path(ROOT / "docs/reference.py")["PAGES"].items():
        assert (ROOT / "docs" / name).read_text("utf-8") == write(), "run python docs/reference.py"
