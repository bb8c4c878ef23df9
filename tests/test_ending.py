"""A process that ends without freeing its memory still finishes all else."""

import json
import os
import subprocess
import sys

import pytest
from tracekit import GEMM, Trace

pytestmark = pytest.mark.skipif(os.name != "posix", reason="elsewhere it ends as usual")

SCRIPT = """
import atexit, sys
from stepclock.base.ending import ending_at_once

atexit.register(print, "usual end")
with ending_at_once():
    atexit.register(print, "handler")
    print("buffered")
    {ending}
"""


@pytest.mark.parametrize(
    ("ending", "status", "lines"),
    [
        ("sys.exit(0)", 0, ["buffered", "handler"]),
        ("sys.exit(3)", 3, ["buffered", "handler", "usual end"]),
        ("raise ValueError", 1, ["buffered", "handler", "usual end"]),
    ],
)
def test_only_success_ends_at_once_and_no_output_is_lost(ending, status, lines):
    command = [sys.executable, "-c", SCRIPT.format(ending=ending)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert (done.returncode, done.stdout.splitlines()) == (status, lines)


def test_commands_leave_no_scratch_space_and_no_log(tmp_path):
    trace = Trace().kernel(GEMM, 10, 20, launch=1).write(tmp_path / "trace.json")
    (scratch := tmp_path / "scratch").mkdir()

    def run(*arguments):
        command = [sys.executable, "-m", "stepclock", *arguments, "--jobs", "2", "--format", "json"]
        done = subprocess.run(command, env=os.environ | {"TMPDIR": str(scratch)}, capture_output=True, timeout=120)
        assert (done.returncode, list(scratch.iterdir())) == (0, [])
        return json.loads(done.stdout)["rows"][0]

    assert run("decompose", trace)["compute_ns"] == 10_000
    assert run("ingest", trace, "--db", tmp_path / "store.duckdb")["traces"] == 1
    assert {path.name for path in tmp_path.iterdir()} == {"trace.json", "scratch", "store.duckdb"}
