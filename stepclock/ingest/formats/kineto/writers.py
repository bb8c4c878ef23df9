"""Two ways from a trace's text to its events in Parquet. In both, this thread reads while others run the SQL."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from stepclock.ingest.formats.kineto.bundle import EXPORT_KEY
from stepclock.ingest.formats.kineto.pieces import TraceReader
from stepclock.ingest.formats.kineto.validity import values_of
from stepclock.ingest.formats.reading import PLAIN_PARQUET, Reading
from stepclock.queries.catalog import sql_beside
from stepclock.store.details import APART
from stepclock.store.engine import literal, over
from stepclock.store.staged import SharedTable, StagedTrace

if TYPE_CHECKING:
    from stepclock.ingest.formats.kineto.scanner import Chunk

_sql = sql_beside(__file__)

_PIECE = f"(\n{_sql('piece')})"
_PIECE_WITH_ARGS = over(f"(SELECT * EXCLUDE (input_dims, collective_call) FROM {_PIECE})", _sql("args"))
_PIECES_AT_ONCE = 4
# Enums bring their own dictionaries, and numbers need none. Small row groups mostly hold one kind of event.
_CODED_PARQUET = f"{PLAIN_PARQUET}, DICTIONARY_SIZE_LIMIT 0, ROW_GROUP_SIZE 30720"


class Writer:
    def __init__(self, pool: Executor, most_waiting: int) -> None:
        self._pool = pool
        self._most_waiting = most_waiting  # each holds memory or scratch space
        self._pending: deque[Future[None]] = deque()

    def write(self, reading: Reading, trace: StagedTrace, blocks: Iterable[bytes]) -> TraceReader:
        """Returns the reader, at the end of the text. The events are in place only after `finish`."""
        raise NotImplementedError

    def finish(self) -> None:
        while self._pending:
            self._pending.popleft().result()

    def _submit(self, work: Callable[[], None]) -> None:
        self._pending.append(self._pool.submit(work))
        if len(self._pending) > self._most_waiting:
            self._pending.popleft().result()


class ParsingWriter(Writer):
    """DuckDB parses every event."""

    def write(self, reading: Reading, trace: StagedTrace, blocks: Iterable[bytes]) -> TraceReader:
        reader = TraceReader(blocks)
        for texts in self._batches(reading, trace, reader):
            with_args = reading.with_args or EXPORT_KEY in reader.metadata  # an export states its steps in arguments
            self._submit(partial(self._convert, reading, trace, texts, with_args))
        return reader

    @staticmethod
    def _batches(reading: Reading, trace: StagedTrace, reader: TraceReader) -> Iterator[list[Path]]:
        """Pieces as files, named by their first events: DuckDB reads no JSON from memory, and they take none on disk.

        Planning the query with arguments is a fifth of the work, so once all threads are busy, pieces share it.
        """
        texts = []
        for number, piece in enumerate(reader):
            texts.append(trace.folder / f"{piece.first_event}.json")
            texts[-1].write_bytes(piece.text)
            if not reading.with_args or number < 2 * reading.threads or len(texts) == _PIECES_AT_ONCE:
                yield texts
                texts = []
        if texts:
            yield texts

    @staticmethod
    def _convert(reading: Reading, trace: StagedTrace, texts: list[Path], with_args: bool) -> None:
        first_event = int(texts[0].stem)
        query = "FROM " + over(_PIECE_WITH_ARGS if with_args else _PIECE, _sql("defaults"))
        reading.write_events(trace, first_event, query, _piece_parameters(texts, first_event, with_args))
        for text in texts:
            text.unlink()


class ScanningWriter(Writer):
    """DuckDB parses only the scanner's templates. All the traces that it writes share their files."""

    def __init__(self, pool: Executor, most_waiting: int, first: Reading) -> None:
        from stepclock.ingest.formats.kineto.scanner import Scanner

        super().__init__(pool, most_waiting)
        self._connection, self._folder = first.connection, first.scratch / "scanned"
        self._tables = {name: SharedTable(self._folder / name) for name in APART}
        for table in self._tables.values():
            table.folder.mkdir(parents=True)
        self._scanner = Scanner(lambda chunk: self._submit(partial(self._convert, chunk)))

    def write(self, reading: Reading, trace: StagedTrace, blocks: Iterable[bytes]) -> TraceReader:
        trace_id = trace.file.trace_id
        trace.share(self._tables)
        reader = TraceReader(blocks, scan=partial(self._scanner.scan, trace_id))
        for piece in reader:  # what the scanner stopped at, now checked and repaired
            self._scanner.add(trace_id, values_of(piece.text), piece.first_event)
        return reader

    def finish(self) -> None:
        self._scanner.flush()
        super().finish()

    def _convert(self, chunk: Chunk) -> None:
        (text := self._folder / f"{chunk.first_detail}.json").write_bytes(chunk.templates())
        events = over(f"(\n{_sql('scanned_events')})", _sql("defaults"))
        with self._connection.cursor() as cursor:
            cursor.execute("SET enable_progress_bar = false")
            templates = over(_PIECE_WITH_ARGS, _sql("templates"))
            parameters = _piece_parameters([text], 0, True) | {"first_detail": chunk.first_detail}
            cursor.execute(f"CREATE TEMP TABLE templates AS FROM {templates}", parameters)
            cursor.execute(_sql("coded_templates"))
            kinds = cursor.execute("SELECT template, enum_code(kind::kinds) FROM templates").fetchnumpy()
            cursor.register("scanned", chunk.group(*kinds.values()))
            for name, query, options in (
                ("_events", f"FROM {events}", _CODED_PARQUET),
                ("_details", _sql("scanned_details"), PLAIN_PARQUET),
            ):
                target = self._tables[name].folder / f"{chunk.first_detail:012}.parquet"
                cursor.execute(f"COPY (\n{query}\n) TO {literal(target)} ({options})")
        text.unlink()


def _piece_parameters(texts: list[Path], first_event: int, with_args: bool) -> dict[str, object]:
    size = max(text.stat().st_size for text in texts) + 1024
    return {"paths": list(map(str, texts)), "bytes": size, "first_event": first_event, "with_args": with_args}
