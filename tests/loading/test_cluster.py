"""Other executors: a pool of processes, and a real Dask scheduler with two workers, all on 127.0.0.1."""

import json
import multiprocessing
import os
import socket
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

import pytest
from loading.kit import EXAMPLE, compute_us, results, whole_job, write_job

import stepclock
from stepclock import StepclockError
from stepclock.ingest import cluster

LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]

# A worker that has this preloaded stops for good once it has stored a trace's events, before committing them.
STALL = """
import time
from stepclock.store import parquet
from stepclock.store.publish import publish
def stall(content, target):
    publish(content, target)
    target.with_name("stalled").touch()
    time.sleep(600)
parquet.publish = stall
"""


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return found


@contextmanager
def dask(folder, program, *arguments):
    command = [sys.executable, "-m", f"distributed.cli.dask_{program}", *LOOPBACK, *map(str, arguments)]
    environment = os.environ | {"TMPDIR": str(folder)}
    with subprocess.Popen(command, env=environment, cwd=folder) as process:
        try:
            yield process
        finally:
            process.kill()


@pytest.mark.slow
def test_a_dask_cluster_that_loses_a_worker_gives_the_local_results(tmp_path, cli):
    pytest.importorskip("distributed")
    store, contact = tmp_path / "store.parquet", tmp_path / "scheduler.json"
    (tmp_path / "stall.py").write_text(STALL)
    joining = ["--scheduler-file", contact, "--no-nanny", "--nthreads", 1]
    with ThreadPoolExecutor(1) as background, ExitStack() as stack:
        stack.enter_context(dask(tmp_path, "scheduler", "--port", 0, "--scheduler-file", contact))
        doomed = stack.enter_context(dask(tmp_path, "worker", *joining, "--preload", tmp_path / "stall.py"))
        wait_until(lambda: contact.exists() and contact.read_text().endswith("}"))
        address = json.loads(contact.read_text())["address"]
        load = background.submit(cli, "ingest", EXAMPLE, "--db", store, "--scheduler", address)
        wait_until(lambda: (load.done() and load.result()) or list(store.glob("traces/*/stalled")))
        stack.enter_context(dask(tmp_path, "worker", *joining))
        wait_until(lambda: list(store.glob("traces/*/_files.json")))
        with pytest.raises(StepclockError, match="no complete run"):
            stepclock.load(store)
        doomed.kill()
        assert "4 ranks, 4 files" in load.result(120).stdout
        (write_job(tmp_path / "bad") / "rank0.pt.trace.json.gz").write_bytes(b"")
        with pytest.raises(StepclockError, match=r"rank0.pt.trace.json.gz is empty. --skip-bad"):
            stepclock.ingest(tmp_path / "bad", tmp_path / "other.parquet", scheduler=address)
    assert results(store) == results(EXAMPLE)


def test_a_scheduler_needs_a_parquet_store_and_must_answer(tmp_path, monkeypatch):
    pytest.importorskip("distributed")
    monkeypatch.setattr(cluster, "_CONNECT_TIMEOUT_S", 0.2)
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{silent.getsockname()[1]}"
        with pytest.raises(StepclockError, match="give --db a Parquet store"):
            stepclock.ingest(EXAMPLE, tmp_path / "store.duckdb", scheduler=address)
        with pytest.raises(StepclockError, match=f"no Dask scheduler answers at {address}"):
            stepclock.ingest(EXAMPLE, tmp_path / "store.parquet", scheduler=address)
    assert not list(tmp_path.iterdir())


def test_a_pool_of_processes_loads_and_its_death_is_one_line(tmp_path):
    job = write_job(tmp_path / "job", 1)
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        assert compute_us(job, executor=pool) == whole_job(1)
        for store in (tmp_path / "store.duckdb", tmp_path / "store.parquet"):
            stepclock.ingest(job, store, executor=pool)
            assert compute_us(store) == whole_job(1)
        pool.submit(os._exit, 1).exception()
        with pytest.raises(StepclockError, match=r"workers failed while loading .*rank.*BrokenProcessPool.*resume"):
            stepclock.load(job, executor=pool)
