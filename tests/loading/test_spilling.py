"""Loads with less memory than their work needs."""

from importlib import import_module
from pathlib import Path

import duckdb
import pytest
from loading.kit import EXAMPLE, results, write_job

import stepclock
from stepclock.base.resources import MB, Resources
from stepclock.ingest import load
from stepclock.store import database

LARGE = EXAMPLE.with_name("llama8b-flash")
SEGMENTS = "SELECT count(*), sum(hash(s)) FROM segments AS s"


def starve(monkeypatch, megabytes):
    """Gives the writer that little memory. The list then gets the folders that it spilled to."""
    spills = []

    class Starved(database.DatabaseWriter):
        def __init__(self, path, resources, scratch):
            super().__init__(path, Resources(1, megabytes * MB), scratch)

        def __exit__(self, *error):
            self._connection.execute("CHECKPOINT store")
            spills.extend(self._scratch.glob("spill-*"))
            super().__exit__(*error)

    monkeypatch.setattr(load, "DatabaseWriter", Starved)
    return spills


def test_a_second_run_loads(tmp_path, monkeypatch):
    stepclock.ingest(write_job(tmp_path / "small"), db := tmp_path / "runs.duckdb")
    spills = starve(monkeypatch, 38)
    stepclock.ingest(LARGE, db)
    assert spills and results(f"{db}:llama8b-flash") == results(LARGE)


def test_stale_caches_are_rebuilt_a_few_traces_at_a_time(tmp_path, monkeypatch):
    stepclock.ingest(LARGE, db := tmp_path / "runs.duckdb")
    stepclock.ingest(small := write_job(tmp_path / "small"), db)
    with duckdb.connect(db) as plain:
        before = plain.execute(SEGMENTS).fetchall()
        plain.execute("UPDATE _stamps SET stamp = 'old'; DELETE FROM _segments")
    spills = starve(monkeypatch, 70)
    monkeypatch.setattr(database, "_EVENTS_AT_ONCE", 5)
    stepclock.ingest(small, db)
    with duckdb.connect(db, read_only=True) as plain:
        assert spills and plain.execute(SEGMENTS).fetchall() == before


@pytest.mark.slow
def test_a_trace_of_2_gb_loads_within_the_least_limit(tmp_path, monkeypatch):
    """DuckDB spills each join, sort and grouping, but too many in one statement leave each other no room."""
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "benchmarks")
    tiling, (example,) = import_module("tiling"), LARGE.iterdir()
    tiling.write_tiled(tiling.read(example), trace := tmp_path / "rank0.json.gz", 2000)

    stepclock.ingest(trace, db := tmp_path / "runs.duckdb", memory_limit="400MB")
    assert stepclock.sql(db, "SELECT count(*) FROM kernels").item() > 800_000
