"""A load that is killed, interrupted or out of disk loses nothing, and the same command resumes it."""

import errno
import multiprocessing
import os
import re
import shutil
import signal
import sys
import tempfile
import threading
from itertools import count
from pathlib import Path
from unittest import mock

import duckdb
import pytest
from loading.kit import STORES, compute_us, copy_store, traces_read, whole_job, write_job

import stepclock
from stepclock import StepclockError
from stepclock.base.scratch import scratch_folder
from stepclock.cli.main import main
from stepclock.store import database, format_1

resource = pytest.importorskip("resource", reason="needs POSIX signals and limits")

POINTS = int(os.environ.get("STEPCLOCK_TEST_KILL_POINTS", 3))  # for each store and signal
PROCESSES = multiprocessing.get_context("forkserver")
PROCESSES.set_forkserver_preload(["stepclock.ingest.load", "stepclock.attribute.runs.result", "pytest"])
WRITING = ("store/database.py", "store/format_1.py", "store/parquet.py", "store/publish.py", "ingest/commit.py")


def command_in_child(arguments, log, scratch, lines, stop_at, signal_number, disk_bytes):
    """Counts the lines that it runs of the code that writes, and signals itself at one of them."""
    tempfile.tempdir = str(scratch)
    sys.stdout = sys.stderr = log.open("w", buffering=1)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    numbers = count(1)

    def on_line(frame, event, _):
        lines.value = number = next(numbers)
        if number == stop_at:
            os.kill(os.getpid(), signal_number)
        return on_line

    def on_call(frame, *_):
        code = frame.f_code
        return (
            on_line
            if code.co_filename.endswith(WRITING) and not code.co_name.startswith(("<", "_file", "scan"))
            else None
        )

    if disk_bytes:
        resource.setrlimit(resource.RLIMIT_FSIZE, (disk_bytes, disk_bytes))
    threading.settrace(on_call)
    sys.settrace(on_call)
    main(arguments)


def load_in_child(job, store, stop_at=None, signal_number=None, disk_bytes=None):
    """Its exit status, its output less any progress, and its count of lines."""
    scratch, log, lines = store.parent / "scratch", store.parent / "log", PROCESSES.RawValue("i")
    scratch.mkdir(exist_ok=True)
    arguments = ["ingest", str(job), "--db", str(store), "--jobs", "1"]
    child = PROCESSES.Process(
        target=command_in_child, args=(arguments, log, scratch, lines, stop_at, signal_number, disk_bytes)
    )
    child.start()
    child.join(120)
    child.kill()
    return child.exitcode, re.sub(r"(?m)^loading: .*\n", "", log.read_text()), lines.value


@pytest.fixture(scope="module", params=STORES)
def scene(request, tmp_path_factory):
    """A job, a store with an earlier run, and how many lines it takes to add the job."""
    folder = tmp_path_factory.mktemp("scene")
    job = write_job(folder / "job")
    stepclock.ingest(write_job(folder / "earlier", 1, pid=7), store := folder / request.param)
    status, output, lines = load_in_child(job, copy_store(store, folder / f"whole-{store.name}"))
    assert status == 0, output
    return job, store, lines


def stored_ranks(store):
    if store.is_dir():
        return len(list(store.glob("traces/*/_files.json"))) - 1
    with duckdb.connect(store, read_only=True) as connection:
        return connection.execute("SELECT count(*) - 1 FROM _files").fetchone()[0]


def assert_whole_and_resumes(job, store, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(store.parent / "scratch"))
    with stepclock.load(store) as runs:
        kernels = runs.session.rows("SELECT run, count(*) AS n FROM kernels GROUP BY run ORDER BY run")
    assert [tuple(row.values()) for row in kernels] in ([("earlier", 2)], [("earlier", 2), ("job", 4)])
    finished = stored_ranks(store)
    with traces_read() as read:
        stepclock.ingest(job, store)
    assert len(read) == 2 - finished
    assert compute_us(store, run="job") == whole_job()
    assert not list((store.parent / "scratch").iterdir())
    assert not list(store.parent.glob("*.wal")) and not list(store.parent.glob("*/traces/*/.*"))


@pytest.mark.parametrize("point", [pytest.param(n, marks=[pytest.mark.slow] * (n == 0)) for n in range(POINTS)])
@pytest.mark.parametrize("signal_number", [signal.SIGKILL, signal.SIGINT], ids=["kill", "ctrl-c"])
def test_a_stopped_load(scene, tmp_path, monkeypatch, signal_number, point):
    job, earlier, lines = scene
    share = (point + (0.3 if signal_number == signal.SIGKILL else 0.7)) / POINTS
    store = copy_store(earlier, tmp_path / earlier.name)
    status, output, _ = load_in_child(job, store, 1 + int(lines * share), signal_number)
    if signal_number == signal.SIGINT:
        assert (status, output.split()) == (1, ["Aborted!"])
        assert not list((tmp_path / "scratch").iterdir())
    else:
        assert status == -signal.SIGKILL
    assert_whole_and_resumes(job, store, monkeypatch)


@pytest.mark.parametrize("scene", STORES[:1], indirect=True)
def test_full_scratch_space(scene, tmp_path, monkeypatch):
    """A limit on the size of files fails writes as a full disk does."""
    job, earlier, _ = scene
    store = copy_store(earlier, tmp_path / earlier.name)
    status, output, _ = load_in_child(job, store, disk_bytes=2000)
    (line,) = output.splitlines()
    assert status == 1 and "cannot load" in line and "File too large" in line
    assert_whole_and_resumes(job, store, monkeypatch)


def test_a_full_disk_under_the_store(scene, tmp_path, monkeypatch):
    job, earlier, _ = scene
    store = copy_store(earlier, tmp_path / earlier.name)
    if store.is_file():
        status, line, _ = load_in_child(job, store, disk_bytes=store.stat().st_size // 2)
        assert status == 1 and "File too large" in line and len(line.splitlines()) == 1
    else:

        def copy_half(source, target):
            target.write(source.read(100))
            raise OSError(errno.ENOSPC, "No space left on device")

        (tmp_path / "scratch").mkdir()
        with mock.patch("shutil.copyfileobj", copy_half), pytest.raises(StepclockError, match="No space left") as error:
            stepclock.ingest(job, store)
        line = str(error.value)
    assert f"cannot write to {store}" in line
    assert_whole_and_resumes(job, store, monkeypatch)


@pytest.mark.parametrize("name", STORES)
def test_a_first_load_that_is_killed_early(tmp_path, name):
    job, store = write_job(tmp_path / "job", 1), tmp_path / name
    assert load_in_child(job, store, 60, signal.SIGKILL)[0] == -signal.SIGKILL
    with pytest.raises(StepclockError, match="repeat"):
        stepclock.load(store)
    stepclock.ingest(job, store)
    assert compute_us(store) == whole_job(1)


def migrate_and_die(job, store, owner, name):
    step = getattr(owner, name)

    def then_die(*arguments):
        step(*arguments)
        os.kill(os.getpid(), signal.SIGKILL)

    tempfile.tempdir = str(store.parent)
    setattr(owner, name, then_die)
    stepclock.ingest(job, store)


def die_before_the_commit(job, store):
    migrate_and_die(job, store, format_1, "migrate")


def die_before_the_checkpoint(job, store):
    migrate_and_die(job, store, database.DatabaseWriter, "_refresh")


@pytest.mark.parametrize(("load", "version"), [(die_before_the_commit, 1), (die_before_the_checkpoint, 2)])
def test_a_killed_migration_is_all_or_nothing(tmp_path, load, version):
    released = Path(__file__).parents[1] / "fixtures/stores/format-1/store.duckdb"
    job, store = write_job(tmp_path / "new", 1, pid=7), copy_store(released, tmp_path / "store.duckdb")
    (child := PROCESSES.Process(target=load, args=(job, store))).start()
    child.join(120)
    assert child.exitcode == -signal.SIGKILL
    with duckdb.connect(store, read_only=True) as plain:
        assert plain.execute("FROM _format, (SELECT count(*) FROM kernels WHERE run = 'job')").fetchall() == [
            (version, 4)
        ]
    assert compute_us(store, run="job") == whole_job()
    stepclock.ingest(job, store)
    assert compute_us(store, run="job") == whole_job() and compute_us(store, run="new") == whole_job(1)


def test_ctrl_c_inside_a_query(tmp_path):
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    ctrl_c = threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT))
    try:
        with stepclock.load(write_job(tmp_path, 1)) as run, pytest.raises(KeyboardInterrupt):
            ctrl_c.start()
            for _ in range(100):  # many short ones: DuckDB may look for the signal only between its tasks
                run.session.rows("SELECT sum(hash(range)) FROM range(50_000_000)")
    finally:
        ctrl_c.cancel()
        signal.signal(signal.SIGINT, previous)


def test_scratch_space_in_use_is_left_alone(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    with scratch_folder() as first, scratch_folder() as second:
        assert set(tmp_path.iterdir()) == {first, second}
    assert not list(tmp_path.iterdir())
    with scratch_folder() as third:  # once its lock is dropped, another process may be the first to remove it
        shutil.rmtree(third)
