"""A .duckdb file: its locks, its format version, and its views in plain DuckDB."""

import sqlite3
import subprocess
import sys
from contextlib import closing

import duckdb
import pytest
from loading.kit import STEPCLOCK, compute_us, copy_store, whole_job, write_job

import stepclock
from stepclock import StepclockError
from stepclock.queries import catalog


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    return write_job(tmp_path_factory.mktemp("database") / "job")


@pytest.fixture(scope="module")
def loaded(job):
    stepclock.ingest(job, db := job.parent / "job.duckdb")
    return db


@pytest.fixture
def db(loaded, tmp_path):
    return copy_store(loaded, tmp_path / "block.duckdb")


def alter(db, sql):
    with duckdb.connect(db) as connection:
        connection.execute(sql)


@pytest.mark.usefixtures("bound_views")
@pytest.mark.slow
def test_plain_duckdb_sees_the_same_views_and_nothing_of_a_failed_load(db, tmp_path):
    (write_job(tmp_path / "bad", pid=7) / "rank1.pt.trace.json.gz").write_bytes(b"")
    with pytest.raises(StepclockError, match="is empty"):
        stepclock.ingest(tmp_path / "bad", db, jobs=1)
    queries = {
        view.name: f"SELECT v::VARCHAR AS row FROM {view.name} AS v ORDER BY 1" for view in catalog.public_views()
    }
    with stepclock.load(db) as run:
        expected = {name: run.session.column(query) for name, query in queries.items()}
    with duckdb.connect(db, read_only=True) as plain:
        assert plain.execute("SELECT count(*) FROM _files").fetchall() == [(3,)]
        assert {
            name: [row for (row,) in plain.execute(query).fetchall()] for name, query in queries.items()
        } == expected
    assert len(expected["kernels"]) == 4


def test_a_load_renews_old_views_and_keeps_the_users_own(db, job):
    alter(
        db,
        """UPDATE _stamps SET stamp = 'old'; CREATE OR REPLACE VIEW kernels AS SELECT 0 AS rank;
        CREATE TABLE _gone AS SELECT 1; INSERT INTO _stamps VALUES ('_gone', 'old');
        CREATE VIEW mine AS SELECT count(*) FROM kernels; CREATE SCHEMA s; CREATE VIEW s._mine AS SELECT 1""",
    )
    stepclock.ingest(job, db)
    with duckdb.connect(db, read_only=True) as plain:
        assert plain.execute("FROM mine, s._mine").fetchall() == [(4, 1)]
        assert not plain.execute("FROM duckdb_tables() WHERE table_name = '_gone'").fetchall()


def sqlite_file(db):
    db.unlink()
    with closing(sqlite3.connect(db)) as connection:
        connection.execute("CREATE TABLE t (a)")


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda db: alter(db, "UPDATE _format SET version = 99"), "format version 99, which is newer"),
        (lambda db: db.unlink() or alter(db, "CREATE TABLE sales AS SELECT 1"), "someone else's tables"),
        (lambda db: db.unlink() or alter(db, "CREATE SCHEMA s; CREATE TABLE s.t (a INT)"), "someone else's tables"),
        (sqlite_file, "not a stepclock database"),
        (lambda db: db.write_text("my notes"), "not a stepclock database"),
        (lambda db: db.write_bytes(db.read_bytes()[:100_000]), "is truncated"),
    ],
)
def test_a_newer_or_foreign_file_is_refused_and_left_alone(db, job, cli, spoil, cause):
    spoil(db)
    before = db.read_bytes()
    for command in (["decompose", db], ["ingest", job, "--db", db]):
        (line,) = cli(*command, status=1).stderr.splitlines()
        assert str(db) in line and cause in line
    assert db.read_bytes() == before


@pytest.mark.parametrize("size", [0, 4096])
@pytest.mark.slow_variants
def test_a_file_that_was_only_begun_is_made_anew(db, job, cli, size):
    db.write_bytes(db.read_bytes()[:size])
    assert "is empty" in cli("runs", db, status=1).stderr
    stepclock.ingest(job / "rank0.pt.trace.json.gz", db)
    assert compute_us(db) == whole_job(1)


def test_a_second_writer_and_a_reader_are_told_of_a_load(db, job, cli):
    pause = "lambda *_: print() or sys.stdin.read()"
    pausing = f"import stepclock, sys; stepclock.ingest(*sys.argv[1:], run='b', progress={pause})"
    command = [sys.executable, "-u", "-c", pausing, job, db]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as load:
        load.stdout.readline()
        for arguments in (["decompose", db], ["ingest", job, "--db", db, "--run", "c"]):
            (line,) = cli(*arguments, status=1).stderr.splitlines()
            assert f"{db} is locked: another process" in line
        load.communicate()
    assert sorted(stepclock.runs(db)["run"]) == ["b", "job"]


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has locks that belong to a handle")
def test_an_open_reader_keeps_writers_out(db, job):
    with stepclock.load(db):
        with pytest.raises(StepclockError, match="is locked by this process"):
            stepclock.ingest(job, db, run="b")
        assert compute_us(db) == whole_job()  # a second reader, which comes and goes
        other = subprocess.run([*STEPCLOCK, "ingest", job, "--db", db, "--run", "b"], capture_output=True, text=True)
        assert "is locked: another process" in other.stderr
    assert stepclock.ingest(job, db, run="b")["ranks"].to_list() == [2]


@pytest.mark.parametrize("name", ["why?/deeper/a.duckdb", "a?b=c.duckdb", "back\\slash/a\\b.duckdb", "[a]*'.duckdb"])
@pytest.mark.slow_variants
def test_a_path_is_only_a_path(job, tmp_path, name):
    stepclock.ingest(job, tmp_path / name)
    stepclock.ingest(job, tmp_path / name, run="again")
    assert compute_us(tmp_path / name, run="again") == whole_job()
    assert {*tmp_path.rglob("*"), tmp_path} == {tmp_path / name, *(tmp_path / name).parents} - {*tmp_path.parents}


def test_a_new_database_has_the_columns_that_its_caches_are_computed_with(db, job):
    """After a change to a cache's columns, make the same in store/empty_caches.sql."""
    with duckdb.connect(db, read_only=True) as stored, stepclock.load(job) as run:
        run.session.define(*catalog.cache_names())
        for name in catalog.cache_names():
            declared, computed = (
                own.execute(f"DESCRIBE {name}").fetchall() for own in (stored, run.session.connection)
            )
            assert declared == computed, name
