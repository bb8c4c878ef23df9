"""What the reader of every format is given: one file, and the means to turn it into traces."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from itertools import count
from pathlib import Path

from stepclock.queries import catalog
from stepclock.store.details import WHOLE, column_types
from stepclock.store.engine import Connection, literal, over, scan_parquet, with_values
from stepclock.store.records import StoredWarning, TraceFile
from stepclock.store.session import fetch
from stepclock.store.staged import SCRATCH_PARQUET, StagedTables, StagedTrace

_sql = catalog.sql_beside(__file__)

# Without arguments the rows are small already, and they are scanned many times.
PLAIN_PARQUET = "FORMAT parquet, COMPRESSION uncompressed, PARQUET_VERSION V2"
_DAY_NS = 86400 * 10**9  # an event that lasts longer, or lies further from the others, is garbage


@dataclass
class Reading:
    """For each trace in the file, a reader calls `begin`, `write_events` and `finish`, and then adds what it knows."""

    path: Path  # a local file
    blank_record: Callable[[int], TraceFile]  # of the file's trace at that place
    connection: Connection
    scratch: Path  # a folder for this file alone
    threads: int
    salvage: bool  # whether to load the whole events of a truncated file
    with_args: bool  # False where a report reads no event's `args`, which may then be NULL
    on_read: Callable[[int], None]  # call it with each count of bytes read, or with 0; it raises if the load stopped
    _parts: "count[int]" = field(default_factory=count, init=False)

    def begin(self) -> StagedTrace:
        """The file's next trace, with no events yet. The same file must always give its traces in the same order."""
        part = next(self._parts)
        trace = StagedTrace(self.blank_record(part), self.scratch / f"trace-{part}")
        (trace.folder / "_events").mkdir(parents=True)
        return trace

    def write_events(self, trace: StagedTrace, batch: int, query: str, parameters: Mapping[str, object]) -> None:
        """Add the rows of `query`, from any thread. Every batch gives the same columns of `_detailed_events`.

        A column whose name starts with an underscore is the reader's own, and is not stored.
        """
        target = trace.folder / "_events" / f"{batch:012}.parquet"
        rows = f"SELECT {trace.file.trace_id}::BIGINT AS trace_id, * FROM ({query})"
        options = SCRATCH_PARQUET if self.with_args else PLAIN_PARQUET
        with self.connection.cursor() as cursor:
            cursor.execute("SET enable_progress_bar = false")
            cursor.execute(f"COPY ({rows}) TO {literal(target)} ({options})", dict(parameters))

    def finish(self, *traces: StagedTrace) -> None:
        """Note each trace's extent, process and devices, and mark its garbage so that no query by kind sees it."""
        for trace in traces:
            if not trace.is_apart:
                trace.event_columns = self._event_columns(trace)
        by_id = {trace.file.trace_id: trace for trace in traces}
        survey = with_values(_sql("survey"), day_ns=_DAY_NS, trace_ids=[*by_id])
        events = str(StagedTables(list(traces)).scan("_events"))
        for found in fetch(self.connection.execute(f"FROM {over(events, survey)}")).rows:
            trace, is_suspect = by_id[found["trace_id"]], found.pop("is_suspect")
            trace.file = replace(trace.file, **found)
            if is_suspect:
                self._set_garbage_aside(trace)

    def _set_garbage_aside(self, trace: StagedTrace) -> None:
        judged = over(str(trace.scan("_events")), with_values(_sql("garbage"), day_ns=_DAY_NS))
        self.connection.execute(f"CREATE OR REPLACE TEMP TABLE survey AS FROM {judged}")
        (found,) = fetch(self.connection.execute("SELECT * REPLACE (len(garbage) AS garbage) FROM survey")).rows
        garbage, garbage_work = found["garbage"], found.pop("garbage_work")
        trace.file = replace(trace.file, **found)
        if garbage:
            message = f"events with impossible times were set aside: {garbage:,}, of which GPU work: {garbage_work:,}"
            trace.file.warnings.append(StoredWarning("impossible_times", message))
            for path in trace.parts("_events"):
                self._mark_garbage(trace, Path(path))

    def _event_columns(self, trace: StagedTrace) -> str:
        """Columns that the reader left out become NULL as they are read: writing them would slow every report."""
        wanted = column_types(WHOLE)
        given = self.connection.sql(f"FROM {scan_parquet(trace.parts('_events')[:1])}").columns
        given = [name for name in given if not name.startswith("_")]
        assert set(given) <= set(wanted), f"{WHOLE} has no column {min(set(given) - set(wanted))}"
        return ", ".join(f"{name if name in given else 'NULL'}::{kind} AS {name}" for name, kind in wanted.items())

    def _mark_garbage(self, trace: StagedTrace, path: Path) -> None:
        marked = path.with_suffix(".marked")
        is_garbage = f"trace_id = {trace.file.trace_id} AND event_id IN (SELECT unnest(garbage) FROM survey)"
        self.connection.execute(
            f"""COPY (
                SELECT * REPLACE (if({is_garbage}, 'garbage', kind) AS kind)
                FROM {scan_parquet([str(path)])}
            ) TO {literal(marked)} ({SCRATCH_PARQUET})"""
        )
        marked.replace(path)
