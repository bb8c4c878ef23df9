"""Each run's summary in a database: a cache that Python makes, and so keeps as text."""

from contextlib import suppress
from typing import NamedTuple

import duckdb

from stepclock.base.results import Result
from stepclock.store.engine import Connection, literal
from stepclock.store.records import Run

TABLE = "_summaries"


class Summary(NamedTuple):
    stamp: str
    text: str


class Description(NamedTuple):
    """What `ingest` works out of a run."""

    row: Result  # of the view `runs`
    summary: Summary | None  # for the store to keep


def add(connection: Connection, run: Run, summary: Summary, *, has_table: bool) -> None:
    """To the database `store`, in place of the run's earlier one."""
    table = f"store.main.{TABLE}"
    if not has_table:
        connection.execute(
            f"CREATE OR REPLACE TABLE {table} (run VARCHAR, revision INTEGER, stamp VARCHAR, summary VARCHAR)"
        )
    connection.execute(f"DELETE FROM {table} WHERE run = ?", [run.run])
    connection.execute(f"INSERT INTO {table} VALUES (?, ?, ?, ?)", [run.run, run.revision, *summary])


def find(connection: Connection, database: str, run: str, stamp: str) -> str | None:
    """That of the run's last revision, if it has this stamp."""
    query = f"""SELECT summary::VARCHAR FROM {database}.main.{TABLE}
        WHERE run = {literal(run)} AND stamp = {literal(stamp)}
            AND revision = (SELECT max(revision) FROM {database}.main._runs WHERE run = {literal(run)})"""
    with suppress(duckdb.BinderException, duckdb.ConversionException):  # someone has changed the table
        return next((text for (text,) in connection.execute(query).fetchall()), None)
    return None
