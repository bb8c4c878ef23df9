"""`ingest` keeps what `decompose` will say, and that is used only while it would be the same."""

import shutil
import subprocess
import sys
from pathlib import Path
from unittest import mock

import duckdb
import pytest
from loading.kit import compute_us, whole_job, write_job

import stepclock
from stepclock.attribute.decompose import api, stored
from stepclock.attribute.runs import api as runs
from stepclock.base.resources import usable_cores

EXAMPLE = Path(__file__).parents[2] / "examples/traces/slow-loader/before"


@pytest.fixture(scope="module", autouse=True)
def with_summaries(without_summaries):
    with mock.patch.object(runs, "_new_summary", without_summaries):
        yield


@pytest.fixture(scope="module")
def original(with_summaries, tmp_path_factory):
    stepclock.ingest(EXAMPLE, database := tmp_path_factory.mktemp("summary") / "runs.duckdb")
    return database


@pytest.fixture
def moved(original, tmp_path):
    return shutil.copy(original, tmp_path / "my runs.duckdb")


def is_stored(database, **options):
    with mock.patch.object(api, "split", return_value=None):
        return stepclock.decompose.result(database, **options) is not None


def test_it_is_what_would_be_worked_out_and_names_the_database_where_it_now_is(moved):
    assert is_stored(moved, run="before", jobs=1)
    kept = stepclock.decompose.result(moved, run="before")
    with stepclock.load(moved, run="before") as analysis:
        fresh = api.split(analysis)
    assert kept == fresh and kept.to_dict() == fresh.to_dict()
    assert kept.advice.command == f"stepclock advise '{moved}' --run before"
    assert f"'{moved}' --run before" in kept.findings[0].command


def test_printing_it_imports_nothing_that_only_working_it_out_needs(moved):
    command = [sys.executable, "-X", "importtime", "-m", "stepclock", "decompose", moved]
    ran = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in ran.stderr.splitlines()}
    assert "duckdb" in imported and imported.isdisjoint({"numpy", "polars", "yaml"})


def test_other_options_or_other_code_work_it_out_anew(moved):
    assert not is_stored(moved, window="gpu") and not is_stored(moved, ranks=0)
    with mock.patch.object(stored, "stamp", lambda: "another release's"):
        assert not is_stored(moved)


@pytest.mark.parametrize(
    "change", ["UPDATE _summaries SET summary = '{\"rows\": 5}'", "ALTER TABLE _summaries DROP stamp"]
)
def test_one_that_was_changed_is_not_used(moved, change):
    with duckdb.connect(moved) as plain:
        plain.execute(change)
    assert not is_stored(moved)


def test_a_run_that_grows_gets_a_new_one(tmp_path):
    first, second = sorted(write_job(tmp_path / "job", 2).iterdir())
    stepclock.ingest(first, database := tmp_path / "runs.duckdb", run="job")
    assert is_stored(database)
    assert "missing_ranks" in [warning.code for warning in stepclock.decompose.result(database).warnings]
    assert compute_us(second, db=database, run="job") == whole_job(2)  # a report's --db keeps no summary
    assert not is_stored(database)
    stepclock.ingest(second, database, run="job")
    assert is_stored(database) and compute_us(database) == whole_job(2)


def layout(database):
    with duckdb.connect(database, read_only=True) as plain:
        columns = "SELECT table_name, column_name, data_type FROM duckdb_columns() WHERE NOT internal"
        queries = (f"{columns} ORDER BY table_name, column_index", "FROM _stamps ORDER BY name")
        return [plain.sql(query).fetchall() for query in queries]


@pytest.mark.skipif(usable_cores() < 2, reason="needs two cores")
def test_a_lone_file_whose_stages_overlap_gives_the_same_database(tmp_path, bound_views):
    in_turn, overlapped = tmp_path / "one.duckdb", tmp_path / "two.duckdb"
    row = stepclock.ingest(EXAMPLE, in_turn, jobs=1).drop("loaded_at")
    with mock.patch("stepclock.attribute.analysis.open_session", side_effect=AssertionError("opened again")):
        assert stepclock.ingest(EXAMPLE, overlapped, jobs=2).drop("loaded_at").equals(row)

    assert layout(overlapped) == layout(in_turn)
    with duckdb.connect(overlapped, read_only=True) as plain:  # DuckDB 1 reads only views that were bound
        assert plain.sql("SELECT DISTINCT is_bound FROM duckdb_views() WHERE NOT internal").fetchall() == [(True,)]
    assert is_stored(overlapped)
    kept, expected = (stepclock.decompose.result(database) for database in (overlapped, in_turn))
    assert (kept.rows, kept.advice.rows, kept.warnings) == (expected.rows, expected.advice.rows, expected.warnings)
