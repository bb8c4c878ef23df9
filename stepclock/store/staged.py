"""Traces as Parquet in a scratch folder: what reading one gives, and what a store takes in."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from stepclock.queries import catalog
from stepclock.store import records
from stepclock.store.details import APART, WHOLE, column_types, from_whole, joined
from stepclock.store.engine import Connection, literal, scan_parquet
from stepclock.store.records import Run, TraceFile
from stepclock.store.session import Session

SCRATCH_PARQUET = "FORMAT parquet, COMPRESSION snappy"
_CACHE_PARQUET = f"{SCRATCH_PARQUET}, ROW_GROUP_SIZE 16384"  # a group is held in memory until it is whole
_RECORDS = ("_files", "_runs")


@dataclass
class SharedTable:
    """A folder of Parquet files that several traces were written to at once."""

    folder: Path
    trace_ids: set[int] = field(default_factory=set)  # all that have rows there, even if they were refused later


@dataclass
class StagedTrace:
    file: TraceFile
    folder: Path  # holds a folder of Parquet files for each table that it does not share
    event_columns: str = "*"  # the SELECT list that makes its own files of events into all of `_detailed_events`
    shared: dict[str, SharedTable] = field(default_factory=dict)

    @property
    def is_apart(self) -> bool:
        """Whether it has `_details`. If not, its files of events are whole."""
        return "_details" in self.shared

    def share(self, tables: Mapping[str, SharedTable]) -> None:
        self.shared |= tables
        for table in tables.values():
            table.trace_ids.add(self.file.trace_id)

    def parts(self, table: str) -> list[str]:
        return _parts(self.shared[table].folder if table in self.shared else self.folder / table)

    def scan(self, table: str) -> str | None:
        return StagedTables([self]).scan(table)


@dataclass
class StagedTables:
    traces: list[StagedTrace]

    def scan(self, name: str) -> str | None:
        if name not in (*APART, WHOLE):
            return scan_files(self.traces, name) if all(name in trace.shared for trace in self.traces) else None
        whole: dict[str, list[StagedTrace]] = defaultdict(list)
        for trace in self.traces:
            if not trace.is_apart:
                whole[trace.event_columns].append(trace)
        scans = [from_whole(name, scan_files(traces, "_events", columns)) for columns, traces in whole.items()]
        if apart := [trace for trace in self.traces if trace.is_apart]:
            tables = {table: scan_files(apart, table, ", ".join(column_types(table))) for table in APART}
            scans.append(joined(*tables.values()) if name == WHOLE else tables[name])
        return f"(FROM {' UNION ALL FROM '.join(scans)})"


def scan_files(traces: list[StagedTrace], table: str, columns: str = "*") -> str:
    """SQL that follows FROM, for the rows of these traces as they were written. All must have the same columns."""
    wanted: dict[Path, set[int]] = defaultdict(set)
    present: dict[Path, set[int]] = {}
    for trace in traces:
        found = trace.shared.get(table) or SharedTable(trace.folder / table, {trace.file.trace_id})
        wanted[found.folder].add(trace.file.trace_id)
        present[found.folder] = found.trace_ids
    parts: dict[str, list[str]] = defaultdict(list)  # by their condition
    for folder, ids in wanted.items():
        parts["" if ids == present[folder] else f" WHERE trace_id IN {literal(sorted(ids))}"] += _parts(folder)
    selects = (f"SELECT {columns} FROM {scan_parquet(paths)}{where}" for where, paths in parts.items())
    return f"({' UNION ALL '.join(selects)})"


def _parts(folder: Path) -> list[str]:
    return sorted(map(str, folder.glob("*.parquet")))


class StagedSession(Session):
    """Queries traces where they lie, without a store. Until `on`, it can define only what needs no trace."""

    def __init__(self, connection: Connection, at_once: int = 1) -> None:
        self._traces: list[StagedTrace] = []
        for table in _RECORDS:
            records.create_table(connection, table)
        super().__init__(connection, StagedTables(self._traces), defined=_RECORDS, at_once=at_once)

    def on(self, traces: list[StagedTrace], run: Run) -> Self:
        self._traces += traces
        records.insert(self.connection, "_files", [records.encode(trace.file) for trace in traces])
        records.insert(self.connection, "_runs", [records.encode(run)])
        return self


def build_caches(session: Session, traces: list[StagedTrace], folder: Path, on_built: Callable[[str], None]) -> None:
    """Compute every cache of some traces, into `folder`. They never depend on each other, but share the planning.

    `on_built` is told the name of each, and may raise to stop the rest.
    """
    names = catalog.cache_names()
    with session.expecting(*names):
        for name in names:
            session.define(name)
            (cache := SharedTable(folder / name)).folder.mkdir()
            session.connection.execute(f"COPY {name} TO {literal(cache.folder / '0.parquet')} ({_CACHE_PARQUET})")
            for trace in traces:
                trace.share({name: cache})
            on_built(name)
