"""Trace files into rows. Several share the work of planning, and nothing else."""

from __future__ import annotations

import json
import shutil
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from string import Template
from typing import Any

from stepclock.ingest.faults import Empty, NotATrace, Truncated, Unreadable
from stepclock.ingest.formats.kineto.bundle import BUNDLE_KEY, EXPORT_KEY, split_bundle, starts_with_key
from stepclock.ingest.formats.kineto.merged import Interleaved, metadata_of, processes_in
from stepclock.ingest.formats.kineto.writer import Writer
from stepclock.ingest.formats.reading import Reading
from stepclock.ingest.stream import TextBlocks, read_ahead
from stepclock.queries.catalog import sql_beside
from stepclock.store.details import APART, joined
from stepclock.store.engine import Connection, over, scan_parquet
from stepclock.store.records import Gpu, ProcessGroup, StoredWarning, TraceFile
from stepclock.store.staged import StagedTrace, scan_files

_sql = sql_beside(__file__)

Metadata = dict[str, Any]  # every top-level key but the events

_METADATA_SQL = "SELECT metadata, gpus, process_groups FROM " + over(
    "(SELECT unnest(?::VARCHAR[]) AS metadata)", _sql("metadata")
)
_YEAR_2001_NS = 10**18  # a later `ts` counts from 1970 already, not from the trace's base
_INTERLEAVED = StoredWarning(
    "several_processes",
    "holds several processes that cannot be told apart, so their work is mixed up: load each rank's own file",
)


@dataclass
class _Read:
    """A trace whose text has been read to its end."""

    reading: Reading
    trace: StagedTrace
    metadata: Metadata
    mended: list[str]
    cut_after: int | None  # the count of whole events in a truncated file


def read_traces(readings: list[Reading]) -> list[list[StagedTrace] | Unreadable]:
    """Each file's traces or its fault, in bounded memory. Only an export or a merged file holds more than one trace."""
    first = readings[0]
    files: list[list[_Read] | Unreadable] = []
    with ThreadPoolExecutor(first.threads) as pool:
        writer = Writer(pool, first)
        for reading in readings:
            try:
                files.append(_read_file(reading, writer))
            except Unreadable as fault:
                files.append(fault)
        writer.finish()
    whole = [read for file in files if isinstance(file, list) for read in file]
    processes = _processes(first.connection, whole) if whole else []
    if processes:
        first.finish(*(read.trace for read in processes))
        _describe(first.connection, processes)
    return [
        file if isinstance(file, Unreadable) else _in_order([own.trace for own in processes if own.reading is reading])
        for reading, file in zip(readings, files, strict=True)
    ]


def _in_order(traces: list[StagedTrace]) -> list[StagedTrace]:
    return sorted(traces, key=lambda trace: trace.file.part)


def _read_file(reading: Reading, writer: Writer) -> list[_Read]:
    if not starts_with_key(reading.path, BUNDLE_KEY):
        return [_read_text(reading, writer, reading.path, reading.on_read)]
    with closing(split_bundle(reading.path, reading.scratch / "part.json", reading.on_read)) as parts:
        return [_read_text(reading, writer, part, lambda _: reading.on_read(0)) for part in parts]


def _read_text(reading: Reading, writer: Writer, path: Path, on_read: Callable[[int], None]) -> _Read:
    trace = reading.begin()
    with ExitStack() as stack:
        blocks = TextBlocks(stack.enter_context(path.open("rb")), on_read)
        text = stack.enter_context(closing(read_ahead(blocks))) if reading.threads > 1 else blocks
        try:
            reader = writer.write(trace, text)
        except (Empty, NotATrace) as error:
            if blocks.cut_off:  # whatever the first few bytes looked like
                raise Unreadable("is truncated before its first event") from error
            raise
    is_truncated = reader.cut_off or blocks.cut_off
    if is_truncated and not (reading.salvage and reader.events):
        raise Truncated if reader.events else Unreadable("is truncated before its first whole event")
    if not reader.events:
        raise Unreadable("is empty: its list of events holds none")
    trace.file.events = reader.events
    return _Read(reading, trace, reader.metadata, sorted(reader.mended), reader.events if is_truncated else None)


def _processes(connection: Connection, reads: list[_Read]) -> list[_Read]:
    """The same traces with their begins and ends paired, and with one for each process of a merged file."""
    events, details = (scan_files([read.trace for read in reads], table) for table in APART)
    unusual = Template(_sql("unusual")).substitute(events=events, details=details)
    has_edges = dict(connection.execute(unusual).fetchall())
    found = []
    for read in reads:
        if read.trace.file.trace_id not in has_edges:
            found.append(read)
            continue
        _make_whole(read.reading, read.trace)
        if has_edges[read.trace.file.trace_id]:
            _pair_begins_and_ends(read.reading, read.trace)
        parts = _by_process(read.reading, read.trace, read.metadata)
        found += [replace(read, trace=trace, metadata=metadata) for trace, metadata in parts]
    return found


def _make_whole(reading: Reading, trace: StagedTrace) -> None:
    """Gives a scanned trace files of its own, which can be written anew."""
    if trace.is_apart:
        events = joined(*(scan_files([trace], table) for table in APART))
        trace.shared.clear()
        reading.write_events(trace, 0, f"SELECT * EXCLUDE (trace_id) FROM {events}", {})


def _pair_begins_and_ends(reading: Reading, trace: StagedTrace) -> None:
    with _taken_out(trace) as events:
        paired = over(events, _sql("pairs"))
        reading.write_events(trace, 0, f"SELECT * EXCLUDE (trace_id) FROM {paired} ORDER BY event_id", {})


def _by_process(reading: Reading, trace: StagedTrace, metadata: Metadata) -> list[tuple[StagedTrace, Metadata]]:
    if EXPORT_KEY in metadata:  # which is one process by now
        return [(trace, metadata)]
    try:
        world_size = _whole(_distributed(metadata).get("world_size"), below=2**31)
        processes = processes_in(reading.connection, scan_parquet(trace.parts("_events")), world_size)
    except Interleaved:
        trace.file.warnings.append(_INTERLEAVED)
        processes = []
    traces = [trace, *(reading.begin() for _ in processes[1:])]
    if len(traces) > 1:
        with _taken_out(trace) as events:
            for own, process in zip(traces, processes, strict=True):
                reading.on_read(0)
                rows = f"FROM {events} WHERE {process.condition}"
                reading.write_events(own, 0, f"SELECT * EXCLUDE (trace_id) {rows}", {})
                ((own.file.events,),) = reading.connection.execute(f"SELECT count(*) {rows}").fetchall()
    return list(zip(traces, [metadata_of(process, metadata) for process in processes] or [metadata], strict=True))


@contextmanager
def _taken_out(trace: StagedTrace) -> Iterator[str]:
    """Empties the trace, for writing it anew. Yields SQL that follows FROM to read the events that it had."""
    taken = (trace.folder / "_events").rename(trace.folder / "taken")
    (trace.folder / "_events").mkdir()
    yield scan_parquet(trace.parts(taken.name))
    shutil.rmtree(taken)


def _distributed(metadata: Metadata) -> Metadata:
    return metadata["distributedInfo"] if isinstance(metadata.get("distributedInfo"), dict) else {}


def _describe(connection: Connection, reads: list[_Read]) -> None:
    texts = [json.dumps(read.metadata, separators=(",", ":")) for read in reads]
    rows = connection.execute(_METADATA_SQL, [texts]).fetchall()
    for read, (text, gpus, process_groups) in zip(reads, rows, strict=True):
        read.trace.file = replace(
            _described(read),
            metadata=text,
            gpus=[Gpu(**gpu) for gpu in gpus],
            process_groups=[ProcessGroup(**group) for group in process_groups],
        )


def _described(read: _Read) -> TraceFile:
    file, metadata = read.trace.file, read.metadata
    distributed = _distributed(metadata)
    warnings = list(file.warnings)
    if read.mended:
        warnings.insert(0, StoredWarning("repaired_json", f"invalid JSON was repaired: {', '.join(read.mended)}"))
    if read.cut_after:
        message = f"is truncated: its {read.cut_after:,} whole events were loaded, and the rest is missing"
        warnings.append(StoredWarning("truncated", message))
    counts_from_base = (file.end_ns or 0) < _YEAR_2001_NS
    return replace(
        file,
        declared_rank=_whole(distributed.get("rank"), below=2**31),
        world_size=_whole(distributed.get("world_size"), below=2**31),
        host=str(metadata["host_name"]) if "host_name" in metadata else None,
        base_ns=(_whole(metadata.get("baseTimeNanoseconds"), below=2**62) or 0) if counts_from_base else 0,
        salvaged=bool(read.cut_after),
        warnings=warnings,
    )


def _whole(value: object, *, below: int) -> int | None:
    """A count from the metadata, which some writers quote, and tools such as jq turn into a float."""
    if isinstance(value, str) and value.isdecimal() and len(value) < 20:
        value = int(value)
    return int(value) if isinstance(value, int | float) and 0 <= value < below else None
