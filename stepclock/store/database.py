"""Writes a store in one DuckDB file."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Self

import duckdb

from stepclock.base.resources import Resources
from stepclock.queries import catalog
from stepclock.store import format_1, records, summaries
from stepclock.store.attach import Unusable, attach, is_blank, is_stub, log_files, plain_tables
from stepclock.store.backlog import Backlog
from stepclock.store.database_reader import VIEWS_STAMP, DatabaseTables, check_store
from stepclock.store.details import APART
from stepclock.store.engine import Connection, confine, connect, cursor_of, identifier, limit_memory
from stepclock.store.records import FORMAT_VERSION, Run, TraceFile
from stepclock.store.session import Session
from stepclock.store.staged import StagedTables, StagedTrace
from stepclock.store.stored_views import (
    create_early_views,
    create_unbound_views,
    create_views,
    hide_functions,
    in_store,
)

_sql = catalog.sql_beside(__file__)

# The file format of DuckDB 1.4, the oldest that is to read it. Small blocks keep a small store small.
_WRITE_OPTIONS = "STORAGE_VERSION 'v1.4.0', BLOCK_SIZE 65536"
_EVENTS_AT_ONCE = 1_000_000  # in the traces whose caches are rebuilt together


class DatabaseWriter:
    """Holds the file's lock. Each batch is one transaction, so a killed load loses at most the files under way."""

    def __init__(self, path: Path, resources: Resources, scratch: Path) -> None:
        self._path = path
        self._scratch = scratch
        self._memory_bytes = resources.memory_bytes
        self._is_new = self._was_blank = False
        self._is_bare = False  # it has no views or stamps yet
        self._early_views: set[str] = set()  # the views that it has all the same
        self._backlog = Backlog()
        self.has_renewed = False  # the file's format, caches or views

    def __enter__(self) -> Self:
        path = self._path
        path.parent.mkdir(parents=True, exist_ok=True)
        with ExitStack() as stack:
            logs = stack.enter_context(log_files(path))
            # More threads are no faster at this, and leave a third of the file as free blocks.
            connection = self._connection = connect(Resources(1, self._memory_bytes), self._scratch, logs)
            stack.callback(connection.close)
            if is_stub(path):
                with suppress(Unusable):  # but it may be locked, by a load that has just begun
                    attach(connection, path, "store", "READ_WRITE", self._scratch)
                    connection.execute("DETACH store")
                path.unlink()
            self._is_new = not path.exists()
            attach(connection, path, "store", _WRITE_OPTIONS if self._is_new else "READ_WRITE", self._scratch)
            confine(connection)
            stack.callback(self._backlog.abandon)
            self._was_blank = is_blank(connection, "store")
            if self._was_blank:
                self._create_tables()
                self._is_bare = True
            else:
                self._refresh(*check_store(connection, path, plain_tables(connection, "store")))
            self._close = stack.pop_all().close
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        is_useless = False
        try:
            if error_type is None:
                self._backlog.finish()
                self._connection.execute("CHECKPOINT store")
            elif self._is_new:
                self._roll_back()
                with suppress(duckdb.Error):
                    is_useless = not self._connection.execute("SELECT 1 FROM store.main._files LIMIT 1").fetchall()
        finally:
            self._close()
        if is_useless:
            self._path.unlink()

    def prepare(self) -> None:
        """A hint that `add_traces` will follow. A new database meanwhile writes its views, for half a second."""
        if self._is_bare:
            self._is_bare = False
            self._backlog.add(self._write_first_views)

    def prepare_for_adding(self) -> None:
        """A hint that `adding` may follow. A new database meanwhile writes the views that need no cache."""
        if self._is_bare:
            self._backlog.add(self._write_early_views)

    def limit_memory(self, memory_bytes: int) -> None:
        self._backlog.add(partial(limit_memory, self._connection, min(memory_bytes, self._memory_bytes)))

    def files(self) -> dict[int, TraceFile]:
        """The summaries of those that it had when it was opened, by id."""
        if self._was_blank:
            return {}
        summaries = "SELECT * REPLACE ('' AS metadata, [] AS process_groups) FROM store.main._files"
        rows = self._free().execute(f"SELECT to_json(f) FROM ({summaries}) AS f")
        return {file.trace_id: file for file in (records.decode(text, TraceFile) for (text,) in rows.fetchall())}

    def has_run(self, name: str) -> bool:
        return not self._is_bare and name in self.runs()

    def find(self, trace_id: int) -> TraceFile | None:
        query = "SELECT to_json(f) FROM store.main._files AS f WHERE trace_id = ?"
        row = self._free().execute(query, [trace_id]).fetchone()
        return records.decode(row[0], TraceFile) if row else None

    def runs(self) -> dict[str, Run]:
        query = "SELECT run, to_json(r) FROM store.main._runs AS r ORDER BY revision"
        return {name: records.decode(text, Run) for name, text in self._free().execute(query).fetchall()}

    def add_run(self, run: Run) -> bool:
        records.insert(self._free(), "store.main._runs", [records.encode(run)])
        return True  # the lock keeps other loads out

    def add_summary(self, run: Run, summary: summaries.Summary) -> None:
        connection = self._free()
        with self._transaction():
            has_table = not self._was_blank and summaries.TABLE in plain_tables(connection, "store")
            summaries.add(connection, run, summary, has_table=has_table)

    def add_traces(self, traces: list[StagedTrace]) -> None:
        stored = {trace_id for (trace_id,) in self._free().execute("SELECT trace_id FROM store.main._files").fetchall()}
        # The same content may come under two names.
        if new := [trace for trace in traces if trace.file.trace_id not in stored]:
            with self._transaction():
                for table in (*APART, *catalog.cache_names()):
                    self._insert(table, new)
                self._insert_files(new)

    @contextmanager
    def adding(self, traces: list[StagedTrace], session: Session) -> Iterator[None]:
        """Adds new traces, with the caches that a session on them builds first. Writing goes on during the block."""
        self._backlog.add(self._connection.begin)
        try:
            for table in APART:
                self._backlog.add(partial(self._insert, table, traces))
            self._backlog.add(partial(self._insert_files, traces))
            if self._is_bare:  # while it would else wait for the caches
                self._backlog.add(self._try_first_views)
            with session.expecting(*catalog.cache_names()):
                for name in catalog.cache_names():
                    self._backlog.add(partial(self._insert_stream, name, session.stream(name)))
            self._backlog.add(self._connection.commit)
            yield
        except BaseException:
            self._roll_back()
            raise
        self._backlog.finish()  # it reads from the session

    def _insert(self, table: str, traces: list[StagedTrace]) -> None:
        self._connection.execute(f"INSERT INTO store.main.{table} FROM {StagedTables(traces).scan(table)}")

    def _insert_stream(self, table: str, stream: object) -> None:
        self._connection.register("stream", stream)
        self._connection.execute(f"INSERT INTO store.main.{table} FROM temp.main.stream")
        self._connection.unregister("stream")

    def _insert_files(self, traces: list[StagedTrace]) -> None:
        records.insert(self._connection, "store.main._files", [records.encode(trace.file) for trace in traces])

    def _free(self) -> Connection:
        """The connection, once no other thread uses it."""
        self.prepare()
        self._backlog.finish()
        return self._connection

    def _roll_back(self) -> None:
        self._backlog.abandon()
        with suppress(duckdb.Error):  # if no transaction is open
            self._connection.rollback()

    @contextmanager
    def _transaction(self) -> Iterator[None]:
        self._connection.begin()
        try:
            yield
        except BaseException:
            with suppress(duckdb.Error):
                self._connection.rollback()
            raise
        self._connection.commit()

    def _create_tables(self) -> None:
        with self._transaction():
            self._connection.execute(f"CREATE TABLE store.main._format AS SELECT {FORMAT_VERSION} AS version")
            self._connection.execute("CREATE TABLE store.main._stamps (name VARCHAR, stamp VARCHAR)")
            for definition in catalog.definitions().values():
                if definition.kind == "fact":
                    self._connection.execute(f"CREATE TABLE store.main.{definition.name}{definition.body}")
            self._connection.execute(_sql("empty_caches"))

    def _refresh(self, version: int, stamps: dict[str, str]) -> None:
        """Bring the stored facts, caches and views up to today's, in one transaction."""
        current = _current_stamps()
        if version == FORMAT_VERSION and stamps == current:
            return
        self.has_renewed = True
        stale = [name for name in catalog.cache_stamps() if stamps.get(name) != current[name]]
        with self._transaction():
            connection = self._connection
            users_macros = self._drop_views()
            for name in {*stale, *(name for name in stamps.keys() - current.keys() if name.startswith("_"))}:
                connection.execute(f"DROP TABLE IF EXISTS store.main.{identifier(name)}")
            if version == 1:
                format_1.migrate(connection, "store")
            self._rebuild(stale, stamps)
            _write_views(connection, users_macros=users_macros)

    def _write_early_views(self) -> None:
        with self._transaction(), in_store(self._connection):
            self._early_views = create_early_views(self._connection, catalog.stored_views())

    def _write_first_views(self) -> None:
        """In a transaction of their own, beside any that adds traces."""
        with cursor_of(self._connection) as cursor:
            cursor.begin()
            _write_views(cursor, early=self._early_views)
            cursor.commit()

    def _try_first_views(self) -> None:
        """A failure loses no trace: `prepare` meets it again once they are stored."""
        with suppress(duckdb.Error):
            self._write_first_views()
            self._is_bare = False

    def _rebuild(self, caches: list[str], stamps: dict[str, str]) -> None:
        """A few traces at a time, so that a store of any size takes the memory and scratch space of one load."""
        query = """SELECT list(trace_id::BIGINT)
            FROM (SELECT trace_id, sum(events) OVER (ORDER BY rowid) // ? AS batch FROM store.main._files)
            GROUP BY batch ORDER BY batch"""
        batches = [ids for (ids,) in self._connection.execute(query, [_EVENTS_AT_ONCE]).fetchall()] or [None]
        for number, trace_ids in enumerate(batches):
            session = Session(self._connection, DatabaseTables("store", stamps, trace_ids))
            session.define(*caches)
            for name in caches:
                write = f"INSERT INTO store.main.{name}" if number else f"CREATE TABLE store.main.{name} AS"
                self._connection.execute(f"{write} FROM temp.main.{name}")
            session.forget()

    def _drop_views(self) -> list[str]:
        """Views and macros that users added to the file are theirs, and stay. Returns the names of those macros."""
        found = self._connection.execute(
            """SELECT kind, name FROM (
                SELECT 'VIEW' AS kind, view_name AS name, database_name, schema_name FROM duckdb_views()
                UNION SELECT 'MACRO', function_name, database_name, schema_name FROM duckdb_functions()
            ) WHERE database_name = 'store' AND schema_name = 'main'"""
        ).fetchall()
        users_macros = []
        for kind, name in found:
            if name.startswith("_") or name.lower() in catalog.definitions():
                self._connection.execute(f"DROP {kind} store.main.{identifier(name)}")
            elif kind == "MACRO" and name != "if":
                users_macros.append(name.lower())
        return users_macros


def _write_views(connection: Connection, *, users_macros: Sequence[str] = (), early: Collection[str] = ()) -> None:
    """And the stamps, so the caches must be today's."""
    stamps = _current_stamps()
    create = create_unbound_views if hide_functions(connection, users_macros) else create_views
    with in_store(connection):
        create(connection, catalog.stored_views(), early)
    connection.execute("DELETE FROM store.main._stamps")
    connection.execute(
        "INSERT INTO store.main._stamps SELECT unnest(?), unnest(?)", [list(stamps), list(stamps.values())]
    )


def _current_stamps() -> dict[str, str]:
    return catalog.cache_stamps() | {VIEWS_STAMP: catalog.stamp_of(view.name for view in catalog.stored_views())}
