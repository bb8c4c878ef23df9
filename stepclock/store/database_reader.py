"""Reads a store in one DuckDB file."""

from __future__ import annotations

import secrets
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from stepclock.base.errors import StepclockError
from stepclock.base.resources import Resources
from stepclock.queries import catalog
from stepclock.store import format_1, summaries
from stepclock.store.attach import attach, is_blank, is_stub, plain_tables
from stepclock.store.details import APART, WHOLE, from_whole
from stepclock.store.engine import Connection, identifier, literal
from stepclock.store.records import FORMAT_VERSION, check_format
from stepclock.store.session import Session

VIEWS_STAMP = "views"  # that of all stored views, kept among those of the caches


@dataclass
class DatabaseTables:
    database: str  # the name that it is attached under
    stamps: dict[str, str]
    trace_ids: list[int] | None = None  # None for all
    version: int = FORMAT_VERSION

    def scan(self, name: str) -> str | None:
        is_cache = catalog.definitions()[name].kind == "cache"
        if is_cache and self.stamps.get(name) != catalog.stamp(name):
            return None
        chosen = "" if self.trace_ids is None else f" WHERE trace_id IN {literal(self.trace_ids)}"
        if self.version == 1 and name in (*APART, WHOLE):
            return from_whole(name, format_1.upgraded("_events", f"{self.database}.main._events{chosen}"))
        if name == WHOLE:
            return None
        rows = f"{self.database}.main.{name}{chosen}"
        return format_1.upgraded(name, rows) if self.version == 1 and not is_cache else rows


class DatabaseReader:
    def __init__(self, connection: Connection, path: Path, resources: Resources, scratch: Path) -> None:
        self._connection = connection
        self._resources = resources
        if not (was_only_begun := is_stub(path)):
            attach(connection, path, "store", "READ_ONLY", scratch)
        if was_only_begun or is_blank(connection, "store"):
            raise StepclockError(f"{path} is empty, not a stepclock database. If a load into it was stopped, repeat it")
        tables = plain_tables(connection, "store")
        self._version, self._stamps = check_store(connection, path, tables)
        self._has_summaries = summaries.TABLE in tables
        # Hidden and without a name to guess, so that neither a query nor a listing of the catalog meets its views.
        self._name = f"store_{secrets.token_hex(8)}"
        connection.execute("DETACH store")
        attach(connection, path, self._name, "READ_ONLY, HIDDEN true", scratch)
        for table in map(identifier, sorted(name for name in tables if not name.startswith("_"))):  # the user's own
            connection.execute("CREATE SCHEMA IF NOT EXISTS store")
            connection.execute(f"CREATE VIEW store.{table} AS FROM {self._name}.main.{table}")

    def run_names(self) -> list[str]:
        rows = self._connection.execute(f"SELECT DISTINCT run FROM {self._name}.main._runs ORDER BY 1").fetchall()
        return [name for (name,) in rows]

    def session(self, connection: Connection, run: str | None) -> Session:
        """On one run, or on all."""
        chosen = "" if run is None else f"WHERE run = {literal(run)}"
        runs = DatabaseTables(self._name, self._stamps, version=self._version).scan("_runs")
        connection.execute(f"CREATE VIEW _runs AS FROM {runs} {chosen}")
        ids = connection.execute("SELECT DISTINCT unnest(members).trace_id::BIGINT FROM _runs").fetchall()
        events = dict(connection.execute(f"SELECT trace_id, events FROM {self._name}.main._files").fetchall())
        own = [trace_id for (trace_id,) in ids]
        tables = DatabaseTables(self._name, self._stamps, None if len(own) == len(events) else own, self._version)
        has_room = self._resources.has_room_beside(sum(events.get(trace_id, 0) for trace_id in own))
        session = Session(connection, tables, defined=["_runs"], at_once=self._resources.jobs if has_room else 1)
        if self._has_summaries:
            session.stored_summary = partial(summaries.find, connection, self._name)
        return session


def check_store(connection: Connection, path: Path, tables: set[str]) -> tuple[int, dict[str, str]]:
    """Refuse a foreign, newer or altered database. Returns its format, and the stamps of its plain caches."""
    own = {"_format", "_stamps", *(name for name, found in catalog.definitions().items() if found.kind == "fact")}
    if own.isdisjoint(tables):
        raise StepclockError(f"{path} is not a stepclock database: it holds someone else's tables")
    version = FORMAT_VERSION
    if "_format" in tables:
        version = check_format(connection.execute("SELECT max(version) FROM store.main._format").fetchall()[0][0], path)
    if altered := own - tables - ({"_details"} if version == 1 else set()):
        raise StepclockError(f"{path} was changed outside stepclock: {min(altered)} is missing, or is no plain table")
    stamps = connection.execute("SELECT name::VARCHAR, stamp FROM store.main._stamps").fetchall()
    return version, {name: stamp for name, stamp in stamps if name in tables or name == VIEWS_STAMP}
