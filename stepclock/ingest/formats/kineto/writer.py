"""From traces' text to their events in Parquet. This thread scans, while others run the SQL on the templates."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable
from concurrent.futures import Executor, Future
from functools import partial

import numpy as np

from stepclock.ingest.formats import kineto
from stepclock.ingest.formats.kineto import chunks
from stepclock.ingest.formats.kineto.chunks import Chunk, RowPool, Scanner
from stepclock.ingest.formats.kineto.pieces import TraceReader
from stepclock.ingest.formats.kineto.validity import values_of
from stepclock.ingest.formats.reading import PLAIN_PARQUET, Reading
from stepclock.queries.catalog import sql_beside
from stepclock.store.details import APART
from stepclock.store.engine import cursor_of, literal, over
from stepclock.store.staged import SharedTable, StagedTrace

_sql = sql_beside(__file__)

_TEMPLATES = over(over(f"(\n{_sql('piece')})", _sql("args")), _sql("templates"))
_EVENTS = f"(\n{_sql('scanned_events')})"
_DETAILS = f"(\n{_sql('scanned_details')})"
_KINDS = "SELECT template, enum_code(kind::kinds) FROM templates"
_ARGS_ONLY = ("a", "b", "d")  # the counters that no other column is made from
# Enums bring their own dictionaries, and numbers need none. Small row groups mostly hold one kind of event.
_CODED_PARQUET = f"{PLAIN_PARQUET}, DICTIONARY_SIZE_LIMIT 0, ROW_GROUP_SIZE 30720"
_REUSED_BYTES = 8 << 20


def best_scanner() -> type[Scanner]:
    if kineto.has_scanner():
        from stepclock.ingest.formats.kineto.scanner import CompiledScanner

        return CompiledScanner
    from stepclock.ingest.formats.kineto.array_scanner import ArrayScanner

    return ArrayScanner


class Writer:
    """All the traces that it writes share their files."""

    def __init__(self, pool: Executor, first: Reading) -> None:
        self._pool = pool
        self._with_args = first.with_args
        self._most_waiting = first.threads - 1  # each chunk holds memory
        self._rows = RowPool(chunks.CHUNK_EVENTS, unread=() if first.with_args else _ARGS_ONLY)
        self._pending: deque[Future[None]] = deque()
        self._connection, self._folder = first.connection, first.scratch / "scanned"
        self._tables = {name: SharedTable(self._folder / name) for name in APART}
        for table in self._tables.values():
            table.folder.mkdir(parents=True)
        # Once glibc has freed a block this large, it keeps smaller ones for reuse, and spares their page faults.
        np.empty(_REUSED_BYTES, np.uint8)
        self._scanner = best_scanner()(self._submit, self._rows, pool if self._most_waiting else None)

    def write(self, trace: StagedTrace, blocks: Iterable[bytes]) -> TraceReader:
        """Returns the reader, at the end of the text. The events are in place only after `finish`."""
        trace_id = trace.file.trace_id
        trace.share(self._tables)
        reader = TraceReader(blocks, self._scanner.text_bytes, partial(self._scanner.scan, trace_id))
        for piece in reader:  # what the scanner stopped at, now checked and repaired
            self._scanner.add(trace_id, values_of(piece.text), piece.first_event)
        return reader

    def finish(self) -> None:
        self._scanner.flush()
        while self._pending:
            self._pending.popleft().result()
        del self._scanner, self._rows  # the scanner refers to us, so their memory would wait for a collection

    def _submit(self, chunk: Chunk) -> None:
        self._pending.append(self._pool.submit(self._convert, chunk))
        if len(self._pending) > self._most_waiting:
            self._pending.popleft().result()

    def _convert(self, chunk: Chunk) -> None:
        (text := self._folder / f"{chunk.first_detail}.json").write_bytes(chunk.templates)  # DuckDB reads no memory
        with cursor_of(self._connection) as cursor:
            parameters = {"path": str(text), "bytes": len(chunk.templates) + 1024, "first_detail": chunk.first_detail}
            cursor.execute(f"CREATE TEMP TABLE templates AS FROM {_TEMPLATES}", parameters)
            cursor.execute(_sql("coded_templates"))
            templates, kinds = cursor.execute(_KINDS).fetchnumpy().values()
            cursor.register("scanned", chunk.grouped(templates, kinds, self._rows.unread))
            for name, rows, of_args, options in (
                ("_events", _EVENTS, "counters", _CODED_PARQUET),
                ("_details", _DETAILS, "args", PLAIN_PARQUET),
            ):
                columns = "*" if self._with_args else f"* REPLACE (NULL AS {of_args})"
                target = self._tables[name].folder / f"{chunk.first_detail:012}.parquet"
                cursor.execute(f"COPY (SELECT {columns} FROM {rows}) TO {literal(target)} ({options})")
        text.unlink()
        self._rows.give_back(chunk)
