"""Small files load together, and each still fares as it would alone."""

import shutil
from unittest import mock

import duckdb
import pytest
from loading.kit import EXAMPLE, STORES, compute_us, rank_trace, traces_read, whole_job, write_job

import stepclock
from stepclock import StepclockError
from stepclock.base.resources import usable_cores
from stepclock.ingest import batches, tasks
from stepclock.ingest.discover import Candidate
from stepclock.queries import catalog
from stepclock.store import database
from stepclock.store.session import Session


@pytest.mark.parametrize(
    ("megabytes", "workers", "expected"),
    [
        ([3] * 256, 2, [64] * 4),
        ([3] * 8, 2, [4, 4]),
        ([3] * 3, 256, [1, 1, 1]),
        ([60] * 8, 2, [4, 4]),
        ([3, 3, 3000, 3, 0], 1, [2, 1, 2]),
    ],
)
def test_the_sizes_of_batches(megabytes, workers, expected):
    files = [Candidate(f"{number}.json", size * 10**6) for number, size in enumerate(megabytes)]
    found = batches.in_batches(files, workers)
    assert list(map(len, found)) == expected and [file for batch in found for file in batch] == files


def test_a_batch_stores_what_its_files_would_alone(tmp_path, monkeypatch):
    job = shutil.copytree(EXAMPLE, tmp_path / "job", ignore=shutil.ignore_patterns("rank[03]*"))
    stepclock.ingest(job, tmp_path / "together.duckdb", jobs=1)
    monkeypatch.setattr(batches, "MOST_FILES", 1)
    stepclock.ingest(job, tmp_path / "alone.duckdb", jobs=1)
    with duckdb.connect() as plain:
        plain.execute(f"ATTACH '{tmp_path}/together.duckdb' (READ_ONLY); ATTACH '{tmp_path}/alone.duckdb' (READ_ONLY)")
        for table in ("events", "ops", "_files", *catalog.cache_stamps()):
            together, alone = (plain.sql(f"FROM {name}.{table} ORDER BY ALL") for name in ("together", "alone"))
            assert together.fetchall() == alone.fetchall(), table


@pytest.mark.parametrize("name", STORES)
def test_a_bad_file_or_a_copy_does_not_lose_its_batch(tmp_path, name):
    job, store = write_job(tmp_path / "job", 3), tmp_path / name
    shutil.copy(job / "rank2.pt.trace.json.gz", job / "rank2-copy.json.gz")
    (bad := job / "rank1.pt.trace.json.gz").write_bytes(rank_trace(1, 3).text()[:-60])  # after some whole events
    with pytest.raises(StepclockError, match=r"rank1.* is truncated"):
        stepclock.ingest(job, store, jobs=1)
    rank_trace(1, 3).write(bad)
    with traces_read() as read:
        stepclock.ingest(job, store, jobs=1)
    assert read == [bad.name] and compute_us(store) == whole_job(3)


def test_a_file_on_which_the_sql_fails_is_named_and_the_others_are_kept(tmp_path):
    def fail_on_rank_1(session, traces, *others, build_caches=tasks.build_caches):
        if any(trace.file.declared_rank == 1 for trace in traces):
            raise duckdb.ConversionException("no such number")
        build_caches(session, traces, *others)

    job, store = write_job(tmp_path / "job", 3), tmp_path / "store.duckdb"
    with (
        mock.patch.object(tasks, "build_caches", fail_on_rank_1),
        pytest.raises(StepclockError, match=r"rank1.*number"),
    ):
        stepclock.ingest(job, store, jobs=1)
    with traces_read() as read:
        stepclock.ingest(job, store, jobs=1)
    assert read == ["rank1.pt.trace.json.gz"]


def test_a_copy_in_another_batch_counts_once(tmp_path, monkeypatch):
    monkeypatch.setattr(batches, "MOST_FILES", 2)
    job = write_job(tmp_path / "job", 3)
    shutil.copy(job / "rank0.pt.trace.json.gz", job / "z.json.gz")
    assert compute_us(job, jobs=1) == whole_job(3)


@pytest.mark.skipif(usable_cores() < 2, reason="needs two cores")
def test_a_lone_file_is_written_while_it_is_attributed_and_still_all_or_nothing(tmp_path):
    def fail_late(session, name, stream=Session.stream):
        if name == catalog.cache_names()[-1]:
            raise duckdb.ConversionException("no such number")
        return stream(session, name)

    first, second = sorted(write_job(tmp_path / "job", 2).iterdir())
    stepclock.ingest(first, store := tmp_path / "store.duckdb", run="job", jobs=2)
    with mock.patch.object(Session, "stream", fail_late), pytest.raises(StepclockError, match=r"rank1.*number"):
        stepclock.ingest(second, store, run="job", jobs=2)
    with duckdb.connect(store, read_only=True) as plain:
        for table in ("_files", "_events", "_kernels"):
            assert plain.sql(f"SELECT count(DISTINCT trace_id) FROM {table}").fetchall() == [(1,)]
    stepclock.ingest(second, store, run="job", jobs=2)
    assert compute_us(store) == whole_job(2)


@pytest.mark.skipif(usable_cores() < 2, reason="needs two cores")
def test_a_new_database_whose_views_failed_gets_them_from_the_next_load(tmp_path):
    job, store = write_job(tmp_path / "job", 1), tmp_path / "store.duckdb"
    with (
        mock.patch.object(database, "create_views", side_effect=duckdb.IOException("disk full")),
        pytest.raises(StepclockError, match="disk full"),
    ):
        stepclock.ingest(job, store, jobs=2)
    with traces_read() as read:
        stepclock.ingest(job, store, jobs=2)

    assert read == [] and compute_us(store) == whole_job(1)
    with duckdb.connect(store, read_only=True) as plain:
        assert plain.sql("SELECT count(*) FROM kernels").fetchall() == [(2,)]
