"""Statements that run at once keep the order of their needs, and stop together."""

import threading

import duckdb
import pytest
from tracekit import GEMM, Trace

import stepclock
from stepclock.base.resources import usable_cores
from stepclock.store import session as session_module
from stepclock.store.side_by_side import Plan, SideBySide


def run_all(connection, needs, run):
    with SideBySide(connection, 2) as statements:
        statements.start(needs, run)
        statements.wait_for(needs)


def test_each_runs_after_its_needs_and_beside_the_others():
    queries = {"a": "SELECT 1 AS n", "b": "SELECT n + 1 AS n FROM a", "c": "SELECT n + 2 AS n FROM a"}
    queries["d"] = "SELECT b.n * c.n FROM b, c"
    both = threading.Barrier(2, timeout=60)

    def create(cursor, name):
        if name in "bc":
            both.wait()
        cursor.execute(f"CREATE TABLE {name} AS {queries[name]}")

    with duckdb.connect() as connection:
        run_all(connection, {"a": [], "b": ["a"], "c": ["a"], "d": ["b", "c"]}, create)
        assert connection.execute("FROM d").fetchall() == [(6,)]


def test_one_that_turns_out_to_need_more_runs_again_before_those_that_wait_for_it():
    ran = []

    def run(cursor, name):
        ran.append(name)
        return Plan({"more": [], "unsure": ["more"]}, run) if ran == ["unsure"] else None

    with duckdb.connect() as connection:
        run_all(connection, {"unsure": [], "last": ["unsure"]}, run)
    assert ran == ["unsure", "more", "unsure", "last"]


def test_a_failure_stops_the_one_under_way_and_starts_no_other():
    queries = {"endless": "SELECT sum(hash(range)) FROM range(1::BIGINT << 60)", "bad": "SELECT error('no good')"}
    started = []

    def run(cursor, name):
        started.append(name)
        cursor.execute(queries[name]).fetchall()

    with duckdb.connect() as connection, pytest.raises(duckdb.InvalidInputException, match="no good"):
        run_all(connection, {"endless": [], "bad": [], "later": ["bad"]}, run)
    assert sorted(started) == ["bad", "endless"]


def test_one_in_the_background_holds_up_only_those_that_need_it_and_runs_once():
    may_end, ended = threading.Event(), []

    def run(cursor, name):
        assert name != "slow" or may_end.wait(60)
        ended.append(name)

    with duckdb.connect() as connection, SideBySide(connection, 2) as statements:
        statements.start({"slow": []}, run)
        statements.start({"slow": [], "later": ["slow"], "quick": []}, run)
        statements.wait_for(["quick"])
        assert statements.unfinished() == {"slow", "later"}
        may_end.set()
        statements.wait_for(["later"])
    assert ended == ["quick", "slow", "later"]


def test_a_failure_in_the_background_reaches_only_whoever_waits_for_it():
    def run(cursor, name):
        if name == "bad":
            raise MemoryError

    with duckdb.connect() as connection, SideBySide(connection, 1) as statements:
        statements.start({"bad": [], "later": ["bad"], "good": []}, run)
        statements.wait_for(["good"])
        with pytest.raises(MemoryError):
            statements.wait_for(["later"])


def test_a_setting_that_changes_within_the_block_also_changes_what_was_under_way(tmp_path):
    trace = Trace().kernel(GEMM, 10, 20, launch=1).kernel(GEMM, 110, 120, launch=101).step(1, 0, 100).step(2, 100, 200)
    with stepclock.load(trace.write(tmp_path / "trace.json"), jobs=2) as run, run.session.expecting("_steps"):
        with run.session.overriding({"_group_steps": "() AS 2"}):
            assert run.session.column("SELECT count(*) FROM _steps") == [1]
        assert run.session.column("SELECT count(*) FROM _steps") == [2]


@pytest.mark.parametrize("jobs", [1, 2])
def test_a_query_may_take_the_views_for_temporary_ones_with_any_count_of_jobs(tmp_path, jobs):
    trace = Trace().kernel(GEMM, 10, 20, launch=1).write(tmp_path / "trace.json")
    with stepclock.load(trace, db=tmp_path / "run.duckdb", jobs=jobs) as run:
        assert stepclock.sql(run, "SELECT dur_ns FROM temp.kernels").rows() == [(10_000,)]
        assert stepclock.sql(run, "SELECT dur_ns, layer FROM kernels").rows() == [(10_000, None)]  # defined anew


@pytest.mark.parametrize("jobs", [1, 2])
def test_an_expected_statement_runs_once_for_each_time_that_it_is_asked(tmp_path, jobs):
    trace = Trace().kernel(GEMM, 10, 20, launch=1).write(tmp_path / "trace.json")
    insert = "INSERT INTO noted SELECT dur_ns FROM _kernels"
    with stepclock.load(trace, jobs=jobs) as run:
        run.session.query("CREATE TABLE noted (dur_ns BIGINT)")
        with run.session.expecting(queries=[insert]):
            run.session.query(insert)
            assert run.session.column("FROM noted") == [10_000]
            run.session.query(insert)
        assert run.session.column("FROM noted") == [10_000, 10_000]


def test_an_answer_from_before_a_setting_changed_is_not_given(tmp_path):
    trace = Trace().kernel(GEMM, 10, 20, launch=1).kernel(GEMM, 110, 120, launch=101).step(1, 0, 100).step(2, 100, 200)
    count = "SELECT count(*) FROM _steps"
    with stepclock.load(trace.write(tmp_path / "trace.json"), jobs=2) as run, run.session.expecting(queries=[count]):
        run.session.wait_for(count)
        with run.session.overriding({"_group_steps": "() AS 2"}):
            assert run.session.column(count) == [1]


@pytest.mark.skipif(usable_cores() < 2, reason="needs two cores")
def test_a_released_table_goes_with_its_views_and_is_made_anew_when_needed(tmp_path):
    trace = Trace().kernel(GEMM, 10, 20, launch=1).write(tmp_path / "trace.json")
    present = "FROM information_schema.tables WHERE table_name IN ('_surroundings', '_context')"
    with stepclock.load(trace, jobs=2) as run, run.session.expecting("_kernels"):
        session = run.session
        session.wait_for("_kernels")
        assert len(session.connection.execute(present).fetchall()) == 2
        session.release("_surroundings")
        assert session.connection.execute(present).fetchall() == []
        assert session.column("SELECT dur_ns FROM _kernels") == [10_000]
        assert session.column("SELECT count(*) FROM _context") == [0]


@pytest.mark.skipif(usable_cores() < 2, reason="needs two cores")
def test_a_table_that_an_expected_query_reads_through_a_view_is_not_released(tmp_path, monkeypatch):
    def fetch_late(cursor, fetch=session_module.fetch):
        assert has_released.wait(60)
        return fetch(cursor)

    trace, has_released = Trace().kernel(GEMM, 10, 20, launch=1).write(tmp_path / "trace.json"), threading.Event()
    with stepclock.load(trace, jobs=2) as run:
        run.session.define("_context")
        monkeypatch.setattr(session_module, "fetch", fetch_late)
        with run.session.expecting(queries=["FROM _context"]):
            run.session.release("_surroundings")
            has_released.set()
            assert run.session.connection.execute("SELECT count(*) FROM _surroundings").fetchall() == [(0,)]
